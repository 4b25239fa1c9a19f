#include "rig.h"

#include <sys/mman.h>
#include <unistd.h>

#include "util/clock.h"

enum {
	WAIT_LIMIT_S = 90,
	SPIN_LIMIT_MS =
		10, /* after this a wait sleeps between polls, since dozens may run at once */
};

void rig_open(struct rig *rig)
{
	endpoint_open(&rig->sender, rig->kind, DEPTH, MEMORY_BYTES);
	endpoint_open(&rig->target, rig->kind, DEPTH, MEMORY_BYTES);
}

static void aim(struct endpoint *end, const struct endpoint *peer)
{
	end->peer = (struct endpoint_address){ .qp_num = peer->qp->qp_num, .lid = peer->port.lid };
	must_succeed(ibv_query_gid(peer->context, ENDPOINT_PORT, endpoint_gid_index(peer),
				   &end->peer.gid),
		     "ibv_query_gid");
	end->kind->connect(end);
}

void rig_connect(struct rig *rig)
{
	aim(&rig->sender, &rig->target);
	aim(&rig->target, &rig->sender);
}

void rig_close(struct rig *rig)
{
	endpoint_close(&rig->sender);
	endpoint_close(&rig->target);
}

void rig_replace_cq(struct endpoint *end, int depth, struct ibv_comp_channel *channel)
{
	must_succeed(ibv_destroy_qp(end->qp), "ibv_destroy_qp");
	must_succeed(ibv_destroy_cq(end->cq), "ibv_destroy_cq");
	end->cq = must_exist(ibv_create_cq(end->context, depth, NULL, channel, 0), "ibv_create_cq");
	end->kind->create(end);
}

struct ibv_send_wr rig_request(const struct rig *rig, enum ibv_wr_opcode opcode,
			       struct ibv_sge *sge)
{
	return (struct ibv_send_wr){
		.wr_id = SEND_ID,
		.sg_list = sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)rig->target.memory, rig->target.mr->rkey },
	};
}

int rig_post(struct rig *rig, struct ibv_send_wr wr)
{
	return rig->kind->post(&rig->sender, &wr);
}

void rig_send(struct rig *rig, struct ibv_sge sge)
{
	must_succeed(rig_post(rig, rig_request(rig, IBV_WR_SEND, &sge)), "posting a send");
}

void rig_post_receive(struct rig *rig, struct ibv_sge sge)
{
	endpoint_post_receive(&rig->target, RECEIVE_ID, &sge, 1);
}

enum ibv_wc_status rig_await(const struct endpoint *end)
{
	uint64_t start_ns = clock_now_ns();
	struct ibv_wc wc;

	while (ibv_poll_cq(end->cq, 1, &wc) != 1) {
		if (clock_now_ns() > start_ns + WAIT_LIMIT_S * NS_PER_S)
			errx(EXIT_FAILURE, "no completion for %d s", WAIT_LIMIT_S);
		if (clock_now_ns() > start_ns + SPIN_LIMIT_MS * NS_PER_MS)
			usleep(SPIN_LIMIT_MS * 1000);
	}
	return wc.status;
}

void rig_expect(const struct rig *rig, const struct endpoint *end)
{
	enum ibv_wc_status status = rig_await(end);

	if (status != IBV_WC_SUCCESS && !rig->is_buggy)
		errx(EXIT_FAILURE, "a correct request failed: %s", ibv_wc_status_str(status));
}

void rig_attempt(struct rig *rig, struct ibv_send_wr wr)
{
	bool has_failed = rig_post(rig, wr) || rig_await(&rig->sender) != IBV_WC_SUCCESS;

	if (has_failed != rig->is_buggy)
		errx(EXIT_FAILURE, "the request %s", has_failed ? "failed" : "did not fail");
}

struct ibv_mr *rig_register(const struct endpoint *end, unsigned access)
{
	void *bytes = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	if (bytes == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	memset(bytes, 'x', MEMORY_BYTES);
	return must_exist(ibv_reg_mr(end->pd, bytes, MEMORY_BYTES, access), "ibv_reg_mr");
}
