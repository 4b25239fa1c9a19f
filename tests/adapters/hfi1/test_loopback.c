/*
 * Requests to the port's own LID end as rdmavt's loopback ends them. Each requester's timeout is
 * longer than a test waits, so only a failure that comes at once passes.
 */
#include "support/peer.h"

enum {
	LONG_TIMEOUT = 26 /* 4.6 minutes */
};

static struct end *requester(void)
{
	struct end *end = END();

	end->attr.timeout = LONG_TIMEOUT;
	return end;
}

static struct end *requester_to(struct address target)
{
	struct end *end = requester();

	end_connect(end, target);
	return end;
}

static void assert_fails_at_once(const struct end *end, enum ibv_wr_opcode opcode, uint32_t length)
{
	POST(end, opcode, .id = 1, .length = length, .is_unsignaled = true);
	POST(end, IBV_WR_SEND, .id = 2, .length = 8);
	expect_failure(end->send_cq, 1, IBV_WC_RETRY_EXC_ERR, 0);
	expect_completion(end->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(end_state(end), IBV_QPS_ERR);
}

static void assert_send_fails_at_once(struct address target)
{
	assert_fails_at_once(requester_to(target), IBV_WR_SEND, 8);
}

TEST_CASE(a_qp_that_is_not_yet_ready_fails_its_sender)
{
	struct end *target = END();

	assert_send_fails_at_once(target->own);
	end_advance(target, IBV_QPS_INIT);
	RECEIVE(target, .length = 8);
	assert_send_fails_at_once(target->own);
	assert_int_equal(end_state(target), IBV_QPS_INIT);
	assert_cq_stays_empty(target->recv_cq);
}

TEST_CASE(every_kind_of_request_fails)
{
	struct address target = END()->own;

	assert_fails_at_once(requester_to(target), IBV_WR_SEND, MIB);
	assert_fails_at_once(requester_to(target), IBV_WR_RDMA_WRITE, 2 * MIB);
	assert_fails_at_once(requester_to(target), IBV_WR_RDMA_READ, MIB);
	assert_fails_at_once(requester_to(target), IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
}

TEST_CASE(a_qp_in_error_fails_only_what_comes_later)
{
	struct end *end = requester();
	struct end *target = end_join(end, END());

	assert_message_arrives(end, target, MIB);
	assert_int_equal(qp_move(target->qp, IBV_QPS_ERR), 0);
	assert_fails_at_once(end, IBV_WR_SEND, 8);
}

TEST_CASE(a_destroyed_qp_fails_its_sender_and_no_other)
{
	struct end *end = requester();
	struct end *bystander = requester();
	struct end *target = end_join(bystander, END());

	assert_int_equal(ibv_destroy_qp(end_join(end, END())->qp), 0);
	/* With no receive yet, this request stays in flight, and has the same PSN. */
	POST(bystander, IBV_WR_SEND, .id = 5, .length = 8);
	assert_fails_at_once(end, IBV_WR_SEND, 8);
	RECEIVE(target, .length = 8);
	expect_completion(bystander->send_cq, 5, IBV_WC_SUCCESS);
}

TEST_CASE(a_qp_of_another_type_fails_its_sender)
{
	const enum ibv_qp_type types[] = { IBV_QPT_UC, IBV_QPT_UD };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct end *end = requester();
		struct end *target = end_join(end, END(.type = types[i]));

		RECEIVE(target, .length = 100);
		assert_fails_at_once(end, IBV_WR_SEND, 8);
		assert_cq_stays_empty(target->recv_cq);
	}
}

TEST_CASE(another_process_fails_it_too)
{
	assert_send_fails_at_once(peer_fork()->own);
}

TEST_CASE(a_process_that_was_killed_has_no_qps)
{
	struct peer *peer = peer_fork();
	struct end *end = requester();

	peer_meet(peer, end);
	peer_kill(peer);
	assert_fails_at_once(end, IBV_WR_SEND, 8);
	assert_send_fails_at_once(peer->own);
}

TEST_CASE(a_qp_number_that_no_process_has_fails)
{
	const uint32_t qpns[] = { 999, 0x400002, 0x800002, 0xffffff };

	for (size_t i = 0; i < ARRAY_SIZE(qpns); i++)
		assert_send_fails_at_once(
			(struct address){ .lid = END()->own.lid, .qpn = qpns[i] });
}

/* The responder is in error by the time that the later packets reach it. */
TEST_CASE(a_refused_request_keeps_its_own_status)
{
	struct end *end = requester();
	struct end *target = end_join(end, END());
	struct ibv_send_wr *good = BUILD_WR(end, IBV_WR_RDMA_WRITE, .id = 1, .length = 8);

	good->next = BUILD_WR(end, IBV_WR_RDMA_WRITE, .id = 2, .length = 2 * MIB,
			      .rkey = ~target->own.rkey);
	good->next->next = BUILD_WR(end, IBV_WR_RDMA_WRITE, .id = 3, .length = 8);
	assert_int_equal(wr_post(end, good), 0);
	expect_completion(end->send_cq, 1, IBV_WC_SUCCESS);
	expect_completion(end->send_cq, 2, IBV_WC_REM_ACCESS_ERR);
	expect_completion(end->send_cq, 3, IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE(an_unreliable_send_succeeds)
{
	struct end *end = END(.type = IBV_QPT_UC);

	end_connect(end, END(.type = IBV_QPT_UC)->own);
	POST(end, IBV_WR_SEND, .id = 1, .length = 8);
	expect_completion(end->send_cq, 1, IBV_WC_SUCCESS);
	assert_int_equal(end_state(end), IBV_QPS_RTS);
}

TEST_CASE(a_request_to_another_lid_waits_for_its_timeout)
{
	struct end *end = requester_to(END(.adapter = 1)->own);

	POST(end, IBV_WR_SEND, .length = 8);
	assert_cq_stays_empty(end->send_cq);
	assert_int_equal(end_state(end), IBV_QPS_RTS);
}
