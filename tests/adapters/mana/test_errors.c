/* Each error's status and vendor code at both ends, and the flush that follows. */
#include "support/fixture.h"

enum {
	FIRST_FLUSHED = 0x1c7,
	LATER_FLUSHED = 0xfff,
	SMALL_REGION = 100,
	UNKNOWN_KEY = 0x7fffff01,
};

/* Three ways for a key to be wrong for 2 * SMALL_REGION bytes, in the order of `codes` below. */
static uint32_t bad_key(const struct end *end, size_t way, unsigned lacking_access)
{
	if (way == 0)
		return UNKNOWN_KEY;
	if (way == 1)
		return end_register(end, SMALL_REGION, ALL_ACCESS)->lkey;
	return end_register(end, MEMORY_SIZE, lacking_access)->lkey;
}

TEST_CASE(a_bad_local_key_fails_the_request_but_not_the_peer)
{
	static const uint32_t codes[] = { 0x208, 0x207, 0x206 };

	for (size_t way = 0; way < ARRAY_SIZE(codes); way++) {
		struct end *end = END();
		struct end *peer = end_join(end, END());

		RECEIVE(peer, .length = 1000);
		POST(end, way == 2 ? IBV_WR_RDMA_READ : IBV_WR_SEND, .id = 1,
		     .length = 2 * SMALL_REGION, .lkey = bad_key(end, way, 0));
		expect_failure(end->send_cq, 1, IBV_WC_LOC_PROT_ERR, codes[way]);
		assert_cq_stays_empty(peer->recv_cq);
	}
}

TEST_CASE(an_inline_send_still_needs_its_key)
{
	struct end *end = END();

	end_join(end, END());
	POST(end, IBV_WR_SEND, .length = 8, .lkey = UNKNOWN_KEY, .flags = IBV_SEND_INLINE);
	expect_failure(end->send_cq, 0, IBV_WC_LOC_PROT_ERR, 0x208);
}

TEST_CASE(a_bad_remote_key_fails_both_ends)
{
	static const uint32_t codes[] = { 0x043, 0x0c3, 0x083 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(codes); i++) {
		struct end *end = END();
		struct end *peer = end_join(end, END());

		pattern_fill(end->memory, SMALL_REGION, 1);
		RECEIVE(peer, .id = 2, .length = 8);
		POST(end, i % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, .id = 1,
		     .length = 2 * SMALL_REGION,
		     .rkey = bad_key(peer, i / 2, IBV_ACCESS_LOCAL_WRITE));
		expect_failure(end->send_cq, 1, IBV_WC_REM_ACCESS_ERR, 0x162);
		expect_failure(peer->recv_cq, 2, IBV_WC_REM_ACCESS_ERR, codes[i / 2]);
		assert_zeroed(peer->memory, SMALL_REGION);
		assert_pattern(end->memory, SMALL_REGION, 1);
	}
}

TEST_CASE(a_key_of_another_pd_or_of_a_region_that_has_gone_is_unknown)
{
	for (int has_gone = 0; has_gone <= 1; has_gone++) {
		struct end *end = END();
		struct end *peer = end_join(end, END());

		if (has_gone)
			assert_int_equal(ibv_dereg_mr(peer->mr), 0);
		RECEIVE(peer, .length = 8, .lkey = UNKNOWN_KEY);
		POST(end, IBV_WR_RDMA_WRITE, .length = 8, .rkey = has_gone ? 0 : end->mr->rkey);
		expect_failure(peer->recv_cq, 0, IBV_WC_REM_ACCESS_ERR, 0x043);
	}
}

TEST_CASE(a_bad_receive_key_fails_both_ends)
{
	static const uint32_t codes[] = { 0x143, 0x1c3, 0x183 };

	for (size_t way = 0; way < ARRAY_SIZE(codes); way++) {
		struct end *end = END();
		struct end *peer = end_join(end, END());

		RECEIVE(peer, .id = 2, .length = 2 * SMALL_REGION, .lkey = bad_key(peer, way, 0));
		POST(end, IBV_WR_SEND, .id = 1, .length = 2 * SMALL_REGION);
		expect_failure(end->send_cq, 1, IBV_WC_REM_OP_ERR, 0x163);
		expect_failure(peer->recv_cq, 2,
			       way == 2 ? IBV_WC_LOC_ACCESS_ERR : IBV_WC_LOC_PROT_ERR, codes[way]);
	}
}

TEST_CASE(too_short_a_receive_fails_both_ends)
{
	struct end *end = END();
	struct end *peer = end_join(end, END());

	pattern_fill(end->memory, 3000, 1);
	RECEIVE(peer, .id = 1, .length = 2999);
	RECEIVE(peer, .id = 2, .length = 3000);
	POST(end, IBV_WR_SEND, .length = 3000);
	expect_failure(end->send_cq, 0, IBV_WC_REM_OP_ERR, 0x161);
	expect_failure(peer->recv_cq, 1, IBV_WC_LOC_LEN_ERR, 0x102);
	expect_failure(peer->recv_cq, 2, IBV_WC_WR_FLUSH_ERR, LATER_FLUSHED);
	assert_zeroed(peer->memory + 2999, 1);
}

TEST_CASE(a_read_of_a_responder_with_no_read_depth_is_invalid)
{
	struct end *end = END();
	struct end *peer = END();

	peer->attr.max_dest_rd_atomic = 0;
	end_aim(peer, end->own);
	end_advance(peer, IBV_QPS_RTR);
	end_connect(end, peer->own);
	RECEIVE(peer, .length = 8);
	POST(end, IBV_WR_RDMA_READ, .length = 8);
	expect_failure(end->send_cq, 0, IBV_WC_REM_OP_ERR, 0x161);
	expect_failure(peer->recv_cq, 0, IBV_WC_REM_INV_REQ_ERR, 0x003);
}

TEST_CASE(each_access_flag_of_a_qp_allows_only_its_own_request)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };
	static const unsigned flags[] = { IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_REMOTE_READ };

	for (size_t allowed = 0; allowed < ARRAY_SIZE(flags); allowed++) {
		struct end *end = END();
		struct end *peer = END();

		peer->attr.qp_access_flags = flags[allowed];
		end_join(end, peer);
		RECEIVE(peer, .length = 8);
		POST(end, opcodes[allowed], .length = 8);
		cq_next_success(end->send_cq);
		POST(end, opcodes[!allowed], .length = 8);
		expect_failure(end->send_cq, 0, IBV_WC_REM_OP_ERR, 0x161);
		expect_failure(peer->recv_cq, 0, IBV_WC_REM_INV_REQ_ERR, 0x003);
	}
}

TEST_CASE(a_message_may_be_16_mib_and_no_more)
{
	enum {
		LIMIT = 16 << 20
	};
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						      IBV_WR_SEND };
	uint8_t *bytes = suite_alloc(2 * LIMIT + 2);

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct end *end = END();
		struct end *peer = END(.beside = end);
		struct ibv_mr *mr = ibv_reg_mr(end->pd, bytes, 2 * LIMIT + 2, ALL_ACCESS);
		struct end large;

		end_join(end, peer);
		large = *end;
		large.memory = bytes;
		large.peer.memory = (uintptr_t)bytes + LIMIT + 1;
		if (opcodes[i] != IBV_WR_SEND) {
			POST(&large, opcodes[i], .length = LIMIT, .lkey = mr->lkey,
			     .rkey = mr->rkey);
			cq_next_success(end->send_cq);
		}
		POST(&large, opcodes[i], .length = LIMIT + 1, .lkey = mr->lkey, .rkey = mr->rkey);
		expect_failure(end->send_cq, 0, IBV_WC_LOC_QP_OP_ERR, 0x216);
		assert_int_equal(ibv_dereg_mr(mr), 0);
	}
}

TEST_CASE(a_zero_based_region_is_addressed_by_offset)
{
	struct end *end = END();
	struct end *peer = end_join(end, END());
	uint32_t rkey = end_register(peer, MEMORY_SIZE, ALL_ACCESS | IBV_ACCESS_ZERO_BASED)->rkey;

	pattern_fill(end->memory, SMALL_REGION, 1);
	end->peer.memory = 0;
	POST(end, IBV_WR_RDMA_WRITE, .length = SMALL_REGION, .remote_offset = 7, .rkey = rkey);
	cq_next_success(end->send_cq);
	assert_pattern(peer->memory + 7, SMALL_REGION, 1);
	end->peer.memory = peer->own.memory;
	POST(end, IBV_WR_RDMA_WRITE, .length = SMALL_REGION, .rkey = rkey);
	expect_failure(end->send_cq, 0, IBV_WC_REM_ACCESS_ERR, 0x162);
}

TEST_CASE(a_send_with_no_receive_and_no_retries_fails_only_its_sender)
{
	struct end *end = END();
	struct end *peer;

	end->attr.rnr_retry = 0;
	peer = end_join(end, END());
	POST(end, IBV_WR_SEND, .id = 1, .length = 8);
	expect_failure(end->send_cq, 1, IBV_WC_RNR_RETRY_EXC_ERR, 0x164);
	RECEIVE(peer, .length = 8);
	assert_cq_stays_empty(peer->recv_cq);
}

TEST_CASE(a_failure_is_reported_for_its_request_and_flushes_both_sides)
{
	struct end *end = END();
	struct end *peer = end_join(end, END());

	RECEIVE(end, .id = 11, .length = 8);
	RECEIVE(end, .id = 12, .length = 8);
	POST(end, IBV_WR_SEND, .id = 1, .length = 8);
	POST(end, IBV_WR_RDMA_WRITE, .id = 2, .length = 8, .is_unsignaled = true);
	POST(end, IBV_WR_RDMA_WRITE, .id = 3, .length = 8, .rkey = UNKNOWN_KEY,
	     .is_unsignaled = true);
	POST(end, IBV_WR_RDMA_WRITE, .id = 4, .length = 8, .is_unsignaled = true);
	RECEIVE(peer, .length = 8);
	assert_int_equal(cq_next_success(end->send_cq).wr_id, 1);
	expect_failure(end->send_cq, 3, IBV_WC_REM_ACCESS_ERR, 0x162);
	expect_failure(end->send_cq, 4, IBV_WC_WR_FLUSH_ERR, LATER_FLUSHED);
	expect_failure(end->recv_cq, 11, IBV_WC_WR_FLUSH_ERR, FIRST_FLUSHED);
	expect_failure(end->recv_cq, 12, IBV_WC_WR_FLUSH_ERR, LATER_FLUSHED);
	assert_int_equal(TRY_POST(end, IBV_WR_SEND, .length = 8), EINVAL);
	assert_int_equal(TRY_RECEIVE(end, .length = 8), EINVAL);
	assert_cq_stays_empty(end->send_cq);
}

TEST_CASE(moving_to_error_flushes_and_a_reset_recovers)
{
	struct end *end = END();
	struct end *peer = end_join(end, END());

	assert_message_arrives(end, peer, 10001);
	RECEIVE(end, .id = 3, .length = 8);
	POST(end, IBV_WR_SEND, .id = 1, .length = 8);
	POST(end, IBV_WR_SEND, .id = 2, .length = 8);
	assert_int_equal(qp_move(end->qp, IBV_QPS_ERR), 0);
	expect_failure(end->send_cq, 1, IBV_WC_WR_FLUSH_ERR, FIRST_FLUSHED);
	expect_failure(end->send_cq, 2, IBV_WC_WR_FLUSH_ERR, LATER_FLUSHED);
	expect_failure(end->recv_cq, 3, IBV_WC_WR_FLUSH_ERR, FIRST_FLUSHED);
	assert_int_equal(qp_move(end->qp, IBV_QPS_RESET), 0);
	assert_int_equal(qp_move(peer->qp, IBV_QPS_RESET), 0);
	assert_message_arrives(end, end_join(end, peer), 10001);
	assert_message_arrives(peer, end, 10001);
}

static struct end *silently_failed_target(void)
{
	struct end *end = END();
	struct end *target = end_join(end, END());

	POST(end, IBV_WR_RDMA_WRITE, .length = 8, .rkey = UNKNOWN_KEY);
	expect_failure(end->send_cq, 0, IBV_WC_REM_ACCESS_ERR, 0x162);
	assert_false(becomes_readable(end->context->async_fd, 0));
	return target;
}

TEST_CASE(an_error_that_no_request_can_carry_is_an_event)
{
	struct end *target = silently_failed_target();

	assert_ptr_equal(expect_async_event(target->context, IBV_EVENT_QP_FATAL), target->qp);
	assert_int_equal(TRY_RECEIVE(target, .length = 8), EINVAL);
}

TEST_CASE(what_is_posted_before_the_error_is_noticed_is_flushed)
{
	struct end *target = silently_failed_target();

	RECEIVE(target, .id = 1, .length = 8);
	expect_failure(target->recv_cq, 1, IBV_WC_WR_FLUSH_ERR, FIRST_FLUSHED);
	target = silently_failed_target();
	POST(target, IBV_WR_SEND, .id = 2, .length = 8);
	expect_failure(target->send_cq, 2, IBV_WC_WR_FLUSH_ERR, FIRST_FLUSHED);
}
