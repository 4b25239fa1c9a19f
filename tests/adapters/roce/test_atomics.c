/* Atomics, atomic write and flush. */
#include "operations.h"
#include "support/peer.h"
#include "util/flush_verb.h"

enum {
	PLACEMENT_GLOBAL = 1,
	PLACEMENT_PERSISTENT = 2,
	FLUSH_RANGE = 0,
	FLUSH_WHOLE_MR = 1,
	FLUSHABLE_ACCESS = ALL_ACCESS | FLUSH_GLOBAL_ACCESS,
};

static uint64_t first_word(const struct end *end)
{
	return __atomic_load_n((const uint64_t *)end->memory, __ATOMIC_ACQUIRE);
}

/* 25. */
TEST_CASE(additions_from_several_processes_lose_no_count)
{
	enum {
		ROUNDS = 25,
		BURST = 8
	};
	struct peer *peers[] = { peer_fork(), peer_fork(), peer_fork() };
	const struct end *target = END(.adapter = 1);

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		peer_meet(peers[i], END(.beside = target));
	for (int round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < BURST * ARRAY_SIZE(peers); i++)
			peer_post(peers[i % ARRAY_SIZE(peers)],
				  REQUEST(IBV_WR_ATOMIC_FETCH_AND_ADD, .length = 8, .operand = 1));
		for (size_t i = 0; i < BURST * ARRAY_SIZE(peers); i++)
			assert_status(peer_next_send(peers[i % ARRAY_SIZE(peers)]).status,
				      IBV_WC_SUCCESS);
	}
	assert_int_equal(first_word(target), ARRAY_SIZE(peers) * ROUNDS * BURST);
}

/* 25. */
TEST_CASE(posting_refuses_a_misaligned_or_short_atomic)
{
	const struct end *near = PAIR().near;

	assert_int_equal(
		TRY_POST(near, IBV_WR_ATOMIC_FETCH_AND_ADD, .remote_offset = 4, .length = 8),
		EINVAL);
	assert_int_equal(TRY_POST(near, IBV_WR_ATOMIC_CMP_AND_SWP, .length = 4), EINVAL);
}

/* 10. */
TEST_CASE(the_builders_of_atomics_return_the_old_value)
{
	struct end_pair pair = EXTENDED_PAIR();
	const struct end *near = pair.near;
	struct ibv_qp_ex *qp;

	ibv_wr_atomic_fetch_add(qp = batch_start(near), near->peer.rkey, near->peer.memory, 5);
	ibv_wr_set_sge(qp, near->lkey, near->own.memory, 8);
	batch_finish(near, IBV_WC_FETCH_ADD);
	for (uint64_t guess = 4; guess <= 5; guess++) {
		ibv_wr_atomic_cmp_swp(batch_start(near), near->peer.rkey, near->peer.memory, guess,
				      9);
		ibv_wr_set_sge(qp, near->lkey, near->own.memory, 8);
		batch_finish(near, IBV_WC_COMP_SWAP);
		assert_int_equal(first_word(near), 5);
		assert_int_equal(first_word(pair.far), guess == 5 ? 9 : 5);
	}
}

/* 28. The builders do not look at the address. */
TEST_CASE(the_responder_refuses_a_misaligned_atomic)
{
	struct end_pair pair = EXTENDED_PAIR();
	struct ibv_qp_ex *qp = batch_start(pair.near);

	ibv_wr_atomic_fetch_add(qp, pair.near->peer.rkey, pair.near->peer.memory + 4, 1);
	ibv_wr_set_sge(qp, pair.near->lkey, pair.near->own.memory, 8);
	assert_int_equal(ibv_wr_complete(qp), 0);
	expect_invalid_request(pair);
	assert_zeroed(pair.far->memory, 16);
}

/* 10, 26. This thread watches the word while the adapter's thread stores it. */
TEST_CASE(an_atomic_write_lands_whole_and_after_earlier_data)
{
	struct end_pair pair = EXTENDED_PAIR();
	const struct end *near = pair.near;
	uint64_t old = 0;

	for (uint64_t round = 1; round <= 50; round++) {
		const uint64_t value = round * UINT64_C(0x0101010101010101);
		struct ibv_qp_ex *qp = batch_start(near);
		uint64_t seen;

		pattern_fill(near->memory, 50000, round);
		ibv_wr_rdma_write(qp, near->peer.rkey, near->peer.memory + 8);
		ibv_wr_set_sge(qp, near->lkey, near->own.memory, 50000);
		ibv_wr_atomic_write(qp, near->peer.rkey, near->peer.memory, &value);
		assert_int_equal(ibv_wr_complete(qp), 0);
		wait_until((seen = first_word(pair.far)) != old);
		assert_int_equal(seen, value);
		assert_pattern(pair.far->memory + 8, 50000, round);
		assert_int_equal(cq_next_success(near->send_cq).opcode, IBV_WC_RDMA_WRITE);
		assert_int_equal(cq_next_success(near->send_cq).opcode, IBV_WC_ATOMIC_WRITE);
		old = value;
	}
}

static void post_atomic_write(const struct end *end, uint32_t rkey, size_t offset)
{
	const uint64_t value = UINT64_MAX;
	struct ibv_qp_ex *qp = batch_start(end);

	ibv_wr_atomic_write(qp, rkey, end->peer.memory + offset, &value);
	assert_int_equal(ibv_wr_complete(qp), 0);
}

static void set_qp_access(const struct end *end, unsigned access)
{
	struct ibv_qp_attr attr = { .qp_access_flags = access };

	assert_int_equal(ibv_modify_qp(end->qp, &attr, IBV_QP_ACCESS_FLAGS), 0);
}

TEST_CASE(an_atomic_write_needs_alignment_and_remote_write)
{
	const unsigned all_but_write = ALL_ACCESS & ~IBV_ACCESS_REMOTE_WRITE;
	struct end_pair pair = EXTENDED_PAIR();

	post_atomic_write(pair.near, pair.far->own.rkey, 4);
	expect_invalid_request(pair);
	assert_zeroed(pair.far->memory, 16);

	pair = EXTENDED_PAIR();
	set_qp_access(pair.far, all_but_write);
	post_atomic_write(pair.near, pair.far->own.rkey, 0);
	expect_invalid_request(pair);

	pair = EXTENDED_PAIR();
	post_atomic_write(pair.near, end_register(pair.far, 8, all_but_write)->rkey, 0);
	expect_access_error(pair);
	assert_zeroed(pair.far->memory, 8);
}

static void post_flush(const struct end *end, uint32_t rkey, size_t length, uint8_t placement,
		       uint8_t selectivity)
{
	struct ibv_qp_ex *qp = batch_start(end);

	(*wr_flush_of(qp))(qp, rkey, end->peer.memory, length, placement, selectivity);
	assert_int_equal(ibv_wr_complete(qp), 0);
}

/* 10. However long its range, a flush is one packet, and the requests after it go on. */
TEST_CASE_SINCE(45, a_flush_completes_after_earlier_writes)
{
	struct end_pair pair = EXTENDED_PAIR(.access = FLUSHABLE_ACCESS);

	for (uint64_t round = 0; round < 20; round++) {
		pattern_fill(pair.near->memory, 50000, round);
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = 50000, .is_unsignaled = true);
		post_flush(pair.near, pair.far->own.rkey, MEMORY_SIZE, PLACEMENT_GLOBAL,
			   round % 2 ? FLUSH_WHOLE_MR : FLUSH_RANGE);
		assert_int_equal(cq_next_success(pair.near->send_cq).opcode, WC_FLUSH);
		assert_pattern(pair.far->memory, 50000, round);
	}
}

/* 26. */
TEST_CASE_SINCE(45, a_flush_needs_its_right_on_the_qp_and_the_region)
{
	struct end_pair pair = EXTENDED_PAIR(.access = FLUSHABLE_ACCESS);

	set_qp_access(pair.far, ALL_ACCESS);
	post_flush(pair.near, pair.far->own.rkey, 8, PLACEMENT_GLOBAL, FLUSH_RANGE);
	expect_invalid_request(pair);

	pair = EXTENDED_PAIR(.access = FLUSHABLE_ACCESS);
	post_flush(pair.near, pair.far->own.rkey, 8, PLACEMENT_PERSISTENT, FLUSH_RANGE);
	expect_invalid_request(pair);

	for (int selectivity = FLUSH_RANGE; selectivity <= FLUSH_WHOLE_MR; selectivity++) {
		pair = EXTENDED_PAIR(.access = FLUSHABLE_ACCESS);
		post_flush(pair.near, end_register(pair.far, 8, ALL_ACCESS)->rkey, 8,
			   PLACEMENT_GLOBAL, selectivity);
		expect_access_error(pair);
	}

	pair = EXTENDED_PAIR(.access = FLUSHABLE_ACCESS);
	post_flush(pair.near, pair.far->own.rkey, MEMORY_SIZE + 1, PLACEMENT_GLOBAL, FLUSH_RANGE);
	expect_access_error(pair);
}

TEST_CASE(ordinary_memory_is_not_persistent)
{
	const struct end *end = END();

	assert_refused(ibv_reg_mr(end->pd, end->memory, 8, ALL_ACCESS | FLUSH_PERSISTENT_ACCESS),
		       EINVAL);
}
