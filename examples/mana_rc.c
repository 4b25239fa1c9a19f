/*
 * RC on MANA: connect two QPs by GID, write and send from several buffers, and read the bytes back.
 * The comments mark where MANA differs from other RC adapters.
 */
#include "rc_example.h"

enum {
	LENGTH = 100000,
	HEADER = 100,
};

static void connect_to_own_adapter(struct ibv_qp *qp, uint32_t peer_qp_num)
{
	/* RoCE has no LIDs, so the address must be global. */
	struct ibv_ah_attr peer = { .is_global = 1, .grh.hop_limit = 64, .port_num = PORT };

	CHECK(ibv_query_gid(qp->context, PORT, 0, &peer.grh.dgid) == 0);
	rc_connect(qp, peer, peer_qp_num, IBV_MTU_1024);
}

/* Moves all of `local`, as a header and a body, to or from `remote`. */
static void post(struct ibv_qp *qp, enum ibv_wr_opcode opcode, unsigned flags,
		 const struct ibv_mr *local, const struct ibv_mr *remote)
{
	struct ibv_sge sges[] = {
		{ (uintptr_t)local->addr, HEADER, local->lkey },
		{ (uintptr_t)local->addr + HEADER, LENGTH - HEADER, local->lkey },
	};
	struct ibv_send_wr wr = {
		.sg_list = sges,
		.num_sge = 2,
		.opcode = opcode,
		.send_flags = flags,
		.wr.rdma = { (uintptr_t)remote->addr, remote->rkey },
	};
	struct ibv_send_wr *refused;

	/* The classic verb is the only one: MANA has no ibv_wr_*. */
	CHECK(ibv_post_send(qp, &wr, &refused) == 0);
}

int main(void)
{
	struct ibv_context *context = first_device_open("mana");
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_cq *cq = ibv_create_cq(context, DEPTH, NULL, NULL, 0);
	CHECK(pd && cq);
	struct ibv_qp *initiator = rc_create(pd, cq);
	struct ibv_qp *target = rc_create(pd, cq);
	connect_to_own_adapter(initiator, target->qp_num);
	connect_to_own_adapter(target, initiator->qp_num);

	struct ibv_mr *source = region_create(pd, LENGTH, 0);
	struct ibv_mr *copy = region_create(pd, LENGTH, IBV_ACCESS_LOCAL_WRITE);
	struct ibv_mr *remote = region_create(pd, LENGTH,
					      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
						      IBV_ACCESS_REMOTE_WRITE);

	/* RC keeps order, so the read sees the write. Its completion has no byte_len. */
	fill(source->addr, LENGTH, 1);
	post(initiator, IBV_WR_RDMA_WRITE, 0, source, remote);
	post(initiator, IBV_WR_RDMA_READ, IBV_SEND_SIGNALED, copy, remote);
	CHECK(await_success(cq).opcode == IBV_WC_RDMA_READ);
	CHECK(memcmp(copy->addr, source->addr, LENGTH) == 0);
	printf("write, then read: %d bytes verified\n", LENGTH);

	struct ibv_sge buffer = { (uintptr_t)remote->addr, LENGTH, remote->lkey };
	struct ibv_recv_wr receive = { .sg_list = &buffer, .num_sge = 1 };
	struct ibv_recv_wr *refused;
	fill(source->addr, LENGTH, 2);
	CHECK(ibv_post_recv(target, &receive, &refused) == 0);
	post(initiator, IBV_WR_SEND, 0, source, remote);
	CHECK(await_success(cq).byte_len == LENGTH);
	CHECK(memcmp(remote->addr, source->addr, LENGTH) == 0);
	printf("send: %d bytes verified\n", LENGTH);

	CHECK(ibv_destroy_qp(initiator) == 0 && ibv_destroy_qp(target) == 0);
	CHECK(ibv_destroy_cq(cq) == 0);
	region_destroy(source);
	region_destroy(copy);
	region_destroy(remote);
	CHECK(ibv_dealloc_pd(pd) == 0 && ibv_close_device(context) == 0);
	return EXIT_SUCCESS;
}
