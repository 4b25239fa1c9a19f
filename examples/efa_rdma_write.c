/*
 * RDMA write on EFA, three ways: silently; with an immediate, which uses up a posted receive; and
 * with an immediate between "unsolicited" QPs, which needs none.
 */
#include <arpa/inet.h>

#include "efa_example.h"

enum {
	LENGTH = 100000, /* more than a send can carry, and more than 16 bits can count */
	IMMEDIATE = 0x01020304,
	RECEIVE_ID = 7,
};

struct route {
	const struct adapter *adapter;
	struct ibv_cq *writer_cq;
	struct ibv_cq_ex *target_cq;
	struct ibv_qp *writer;
	struct ibv_qp *target;
	struct ibv_mr *source;
	struct ibv_mr *sink;
};

static struct route route_create(const struct adapter *adapter, uint16_t qp_flags)
{
	struct ibv_cq_init_attr_ex cq_attr = {
		.cqe = DEPTH,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM,
	};
	struct efadv_cq_init_attr efa_attr = { .wc_flags = EFADV_WC_EX_WITH_IS_UNSOLICITED };
	struct route route = {
		.adapter = adapter,
		.writer_cq = ibv_create_cq(adapter->context, DEPTH, NULL, NULL, 0),
		.target_cq =
			efadv_create_cq(adapter->context, &cq_attr, &efa_attr, sizeof(efa_attr)),
		.source = region_create(adapter->pd, LENGTH, 0),
		.sink = region_create(adapter->pd, LENGTH,
				      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
	};
	CHECK(route.writer_cq && route.target_cq);

	/* Both ends must agree on EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV. */
	struct ibv_qp_init_attr_ex attr =
		srd_attr(adapter, route.writer_cq,
			 IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM);
	route.writer = srd_create(&attr, qp_flags);
	attr = srd_attr(adapter, ibv_cq_ex_to_cq(route.target_cq), 0);
	route.target = srd_create(&attr, qp_flags);
	CHECK(route.writer && route.target);
	return route;
}

static void route_destroy(struct route *route)
{
	CHECK(ibv_destroy_qp(route->writer) == 0 && ibv_destroy_qp(route->target) == 0);
	CHECK(ibv_destroy_cq(route->writer_cq) == 0);
	CHECK(ibv_destroy_cq(ibv_cq_ex_to_cq(route->target_cq)) == 0);
	region_destroy(route->source);
	region_destroy(route->sink);
}

static void write_and_compare(struct route *route, bool with_immediate)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(route->writer);
	const struct ibv_mr *source = route->source;
	const struct ibv_mr *sink = route->sink;

	fill(source->addr, LENGTH, with_immediate ? 1 : 2);
	ibv_wr_start(qp);
	if (with_immediate)
		ibv_wr_rdma_write_imm(qp, sink->rkey, (uintptr_t)sink->addr, htonl(IMMEDIATE));
	else
		ibv_wr_rdma_write(qp, sink->rkey, (uintptr_t)sink->addr);
	ibv_wr_set_sge(qp, source->lkey, (uintptr_t)source->addr, LENGTH);
	ibv_wr_set_ud_addr(qp, route->adapter->ah, route->target->qp_num, QKEY);
	CHECK(ibv_wr_complete(qp) == 0);

	CHECK(await_success(route->writer_cq).opcode == IBV_WC_RDMA_WRITE);
	CHECK(memcmp(sink->addr, source->addr, LENGTH) == 0);
}

/* The data goes where the writer says, so the receive needs no room of its own. */
static void post_receive(struct route *route)
{
	struct ibv_sge sge = { (uintptr_t)route->sink->addr, 0, route->sink->lkey };
	struct ibv_recv_wr wr = { .wr_id = RECEIVE_ID, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	CHECK(ibv_post_recv(route->target, &wr, &refused) == 0);
}

static void await_immediate(struct ibv_cq_ex *cq, bool unsolicited)
{
	struct ibv_poll_cq_attr attr = { 0 };
	int error;

	do
		error = ibv_start_poll(cq, &attr);
	while (error == ENOENT);
	CHECK(error == 0 && cq->status == IBV_WC_SUCCESS);
	CHECK(ibv_wc_read_opcode(cq) == IBV_WC_RECV_RDMA_WITH_IMM);
	CHECK(ibv_wc_read_byte_len(cq) == LENGTH);
	CHECK(ntohl(ibv_wc_read_imm_data(cq)) == IMMEDIATE);
	CHECK(efadv_wc_is_unsolicited(efadv_cq_from_ibv_cq_ex(cq)) == unsolicited);
	CHECK(unsolicited || cq->wr_id == RECEIVE_ID);
	ibv_end_poll(cq);
}

int main(void)
{
	struct adapter adapter = adapter_open(EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE |
					      EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV);
	CHECK(adapter.attr.max_rdma_size >= LENGTH);

	struct route route = route_create(&adapter, 0);
	write_and_compare(&route, false);
	printf("write: %d bytes verified\n", LENGTH);

	post_receive(&route);
	write_and_compare(&route, true);
	await_immediate(route.target_cq, false);
	printf("write with immediate: %d bytes verified\n", LENGTH);
	route_destroy(&route);

	route = route_create(&adapter, EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV);
	write_and_compare(&route, true);
	await_immediate(route.target_cq, true);
	printf("unsolicited write with immediate: %d bytes verified\n", LENGTH);
	route_destroy(&route);

	adapter_close(&adapter);
	return EXIT_SUCCESS;
}
