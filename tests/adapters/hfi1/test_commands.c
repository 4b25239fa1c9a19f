/* The data path as commands, including those that only the oldest providers used, and bad ones. */
#include <rdma/ib_user_verbs.h>
#include <unistd.h>

#include "support/fixture.h"

struct bytes {
	void *start;
	size_t size;
};

#define BYTES(object) ((struct bytes){ &(object), sizeof(object) })

/* Returns 0 or an errno. A request that has a reply starts with its address. */
static int execute(const struct end *end, uint32_t number, struct bytes request, struct bytes reply)
{
	size_t size = sizeof(struct ib_uverbs_cmd_hdr) + request.size;
	struct ib_uverbs_cmd_hdr *header = suite_alloc(size);

	*header = (struct ib_uverbs_cmd_hdr){ number, size / 4, reply.size / 4 };
	memcpy(header + 1, request.start, request.size);
	if (reply.size)
		*(uint64_t *)(header + 1) = (uintptr_t)reply.start;
	return write(end->context->cmd_fd, header, size) < 0 ? errno : 0;
}

/* The head of all three commands that post. */
struct post_head {
	uint64_t reply;
	uint32_t handle;
	uint32_t wr_count;
	uint32_t sge_count;
	uint32_t wqe_size;
};

struct two_sends {
	struct post_head head;
	struct ib_uverbs_send_wr wrs[2];
	struct ibv_sge sges[2];
};

static struct two_sends two_sends(const struct end *end)
{
	const struct ib_uverbs_send_wr wr = { .num_sge = 1,
					      .opcode = IBV_WR_SEND,
					      .send_flags = IBV_SEND_SIGNALED };

	return (struct two_sends){ { 0, end->qp->handle, 2, 2, sizeof(wr) },
				   { wr, wr },
				   { sge_at(end, 0, 8), sge_at(end, 8, 9) } };
}

static void assert_sends_refused(const struct end *end, struct two_sends request, int error,
				 uint32_t bad_number)
{
	uint32_t bad = UINT32_MAX;

	assert_int_equal(execute(end, IB_USER_VERBS_CMD_POST_SEND, BYTES(request), BYTES(bad)),
			 error);
	assert_int_equal(bad, bad_number);
}

static int post_receive(const struct end *end, uint32_t number, uint32_t handle, uint64_t id)
{
	struct {
		struct post_head head;
		struct ib_uverbs_recv_wr wr;
		struct ibv_sge sge;
	} request = { { 0, handle, 1, 1, sizeof(request.wr) }, { id, 1, 0 }, sge_at(end, 0, 100) };
	uint32_t bad;

	return execute(end, number, BYTES(request), BYTES(bad));
}

TEST_CASE(counts_that_do_not_add_up_are_refused)
{
	struct end *near = PAIR(.type = IBV_QPT_UC).near;
	struct two_sends requests[6];

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		requests[i] = two_sends(near);
	requests[0].head.wr_count = UINT32_MAX;
	requests[1].head.sge_count = UINT32_MAX;
	requests[2].head.wqe_size = 48;
	requests[3].head.handle = near->pd->handle;
	requests[4].wrs[0].num_sge = UINT32_MAX;
	requests[5].wrs[1].num_sge = 2;
	assert_sends_refused(near, requests[0], ENOSPC, 0);
	assert_sends_refused(near, requests[1], ENOSPC, 0);
	assert_sends_refused(near, requests[2], EINVAL, 0);
	assert_sends_refused(near, requests[3], EINVAL, 0);
	assert_sends_refused(near, requests[4], EINVAL, 1);
	assert_cq_stays_empty(near->send_cq);
	assert_sends_refused(near, requests[5], EINVAL, 2);
	assert_int_equal(cq_next_success(near->send_cq).byte_len, 8);
}

TEST_CASE(a_datagram_needs_the_handle_of_an_ah)
{
	struct end *near = PAIR(.type = IBV_QPT_UD).near;
	struct two_sends request = two_sends(near);

	request.wrs[0].wr.ud.ah = near->ah->handle;
	request.wrs[1].wr.ud.ah = near->mr->handle;
	assert_sends_refused(near, request, EINVAL, 2);
}

TEST_CASE(receives_can_be_posted_by_command)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	uint32_t handle = pair.far->qp->handle;

	assert_int_equal(post_receive(pair.far, IB_USER_VERBS_CMD_POST_RECV, handle, 1), EINVAL);
	pair_connect(pair);
	assert_int_equal(post_receive(pair.far, IB_USER_VERBS_CMD_POST_RECV, handle, 2), 0);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	expect_completion(pair.far->recv_cq, 2, IBV_WC_SUCCESS);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_ERR), 0);
	assert_int_equal(post_receive(pair.far, IB_USER_VERBS_CMD_POST_RECV, handle, 3), 0);
	expect_completion(pair.far->recv_cq, 3, IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE(an_srq_takes_commands_and_survives_a_bad_address)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	struct ibv_srq *srq =
		ibv_create_srq(pair.far->pd, &(struct ibv_srq_init_attr){ .attr = { 2, 1, 0 } });
	struct end *far = END(.beside = pair.far, .srq = srq);
	uint32_t resize[] = {
		srq->handle, IBV_SRQ_MAX_WR, 100, 0, /* where the new key goes: */ 8, 0
	};

	end_join(pair.near, far);
	assert_int_equal(post_receive(far, IB_USER_VERBS_CMD_POST_RECV, far->qp->handle, 1),
			 EINVAL);
	assert_int_equal(post_receive(far, IB_USER_VERBS_CMD_POST_SRQ_RECV, srq->handle, 2), 0);
	assert_int_equal(
		execute(far, IB_USER_VERBS_CMD_MODIFY_SRQ, BYTES(resize), (struct bytes){ 0 }),
		EFAULT);
	POST(pair.near, IBV_WR_SEND, .id = 3, .length = 8);
	expect_completion(far->recv_cq, 2, IBV_WC_SUCCESS);
	expect_completion(pair.near->send_cq, 3, IBV_WC_SUCCESS);
	assert_message_arrives(pair.near, far, 8);
}

TEST_CASE(only_a_cq_without_a_mapping_is_polled_by_command)
{
	struct end *end = END(.type = IBV_QPT_UD);
	struct ib_uverbs_create_cq create = { .cqe = 4, .comp_channel = -1 };
	struct ib_uverbs_create_cq_resp created = { 0 };
	struct ib_uverbs_poll_cq poll = { .cq_handle = end->send_cq->handle, .ne = 100 };
	struct {
		uint64_t count;
		struct ib_uverbs_wc wcs[2];
	} polled = { 0 };
	struct ibv_cq bare = { .context = end->context };
	struct ibv_qp_init_attr attr = {
		.send_cq = &bare, .recv_cq = &bare, .cap = { 4, 4, 1, 1, 0 }, .qp_type = IBV_QPT_UD
	};

	assert_int_equal(execute(end, IB_USER_VERBS_CMD_POLL_CQ, BYTES(poll), BYTES(polled)),
			 EINVAL);
	assert_int_equal(execute(end, IB_USER_VERBS_CMD_CREATE_CQ, BYTES(create), BYTES(created)),
			 0);
	bare.handle = created.cq_handle;
	poll.cq_handle = created.cq_handle;
	end->qp = ibv_create_qp(end->pd, &attr);
	end_connect(end, end->own);
	for (int id = 1; id <= 3; id++)
		POST(end, IBV_WR_SEND, .id = id);
	for (uint64_t count = 2; count; count--) {
		assert_int_equal(
			execute(end, IB_USER_VERBS_CMD_POLL_CQ, BYTES(poll), BYTES(polled)), 0);
		assert_int_equal(polled.count, count);
		assert_int_equal(polled.wcs[0].wr_id, count == 2 ? 1 : 3);
	}
}
