/* Memory windows and their invalidation. The far end owns the windows, and the near end uses them.
 */
#include "operations.h"
#include "support/live_fault.h"

enum {
	START = 4096,
	LENGTH = 20000,
};

static const enum ibv_mw_type both_types[] = { IBV_MW_TYPE_1, IBV_MW_TYPE_2 };

static struct end_pair bindable_pair(void)
{
	return PAIR(.access = BINDABLE_ACCESS);
}

static struct ibv_mw_bind_info usual_range(const struct end *end)
{
	return range_of(end, START, LENGTH, WINDOW_RIGHTS);
}

static struct ibv_mw *bound_window(const struct end *end, enum ibv_mw_type type)
{
	struct ibv_mw *mw = window_new(end, type);

	assert_status(window_bind(end, mw, usual_range(end)), IBV_WC_SUCCESS);
	return mw;
}

static struct request write_through(uint32_t rkey)
{
	return REQUEST(IBV_WR_RDMA_WRITE, .remote_offset = START, .length = LENGTH, .rkey = rkey);
}

static void assert_key_works(struct end_pair pair, uint32_t rkey)
{
	assert_write_lands(pair.near, write_through(rkey), pair.far->memory + START);
}

/* On the pair's own connection, which a type 2 window needs. */
static void assert_denied_here(struct end_pair pair, struct request request)
{
	assert_int_equal(request_post(pair.near, request), 0);
	expect_access_error(pair);
}

TEST_CASE(a_window_carries_writes_reads_and_atomics_that_its_region_forbids)
{
	struct end_pair pair = bindable_pair();
	const uint64_t *word = (const void *)(pair.far->memory + START);

	pair.far->mr =
		end_register(pair.far, MEMORY_SIZE, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	for (size_t i = 0; i < ARRAY_SIZE(both_types); i++) {
		struct ibv_mw *mw = bound_window(pair.far, both_types[i]);
		uint64_t before;

		assert_key_works(pair, mw->rkey);
		POST(pair.near, IBV_WR_RDMA_READ, .offset = PAGE, .remote_offset = START,
		     .length = LENGTH, .rkey = mw->rkey);
		cq_next_success(pair.near->send_cq);
		assert_memory_equal(pair.near->memory + PAGE, word, LENGTH);
		before = *word;
		POST(pair.near, IBV_WR_ATOMIC_FETCH_AND_ADD, .remote_offset = START, .length = 8,
		     .operand = 5, .rkey = mw->rkey);
		cq_next_success(pair.near->send_cq);
		assert_int_equal(*word, before + 5);
		assert_int_equal(ibv_dealloc_mw(mw), 0);
	}
	assert_int_equal(ibv_dereg_mr(pair.far->mr), 0);
}

/* 21. window_bind() checks the new key. */
TEST_CASE(each_bind_of_a_type_1_window_ends_its_old_key)
{
	struct end_pair pair = bindable_pair();
	struct ibv_mw *mw = window_new(pair.far, IBV_MW_TYPE_1);

	assert_access_denied(pair, write_through(mw->rkey));
	for (int i = 0; i < 3; i++) {
		uint32_t old_key = mw->rkey;

		assert_status(window_bind(pair.far, mw, usual_range(pair.far)), IBV_WC_SUCCESS);
		assert_key_works(pair, mw->rkey);
		assert_key_works(pair_beside(pair), mw->rkey);
		assert_access_denied(pair, write_through(old_key));
	}
	assert_status(window_bind(pair.far, mw, range_of(pair.far, START, 0, WINDOW_RIGHTS)),
		      IBV_WC_SUCCESS);
	assert_access_denied(pair, write_through(mw->rkey));
	assert_int_equal(ibv_dereg_mr(pair.far->mr), 0);
}

TEST_CASE(the_low_byte_of_a_key_wraps_round)
{
	struct end_pair pair = bindable_pair();
	struct ibv_mw *mw = bound_window(pair.far, IBV_MW_TYPE_1);
	uint32_t first_key = mw->rkey;

	for (int i = 0; i < 256; i++)
		assert_status(window_bind(pair.far, mw, usual_range(pair.far)), IBV_WC_SUCCESS);
	assert_key_works(pair, first_key);
}

/* 22. */
TEST_CASE(a_type_2_window_serves_only_its_own_qp)
{
	struct end_pair pair = bindable_pair();
	uint32_t rkey = bound_window(pair.far, IBV_MW_TYPE_2)->rkey;

	assert_access_denied(pair, write_through(rkey));
	assert_key_works(pair, rkey);
}

/* 22. */
TEST_CASE(a_type_2_window_cannot_be_bound_twice)
{
	struct end_pair pair = bindable_pair();
	struct ibv_mw *mw = bound_window(pair.far, IBV_MW_TYPE_2);

	assert_status(window_bind(pair.far, mw, usual_range(pair.far)), IBV_WC_MW_BIND_ERR);
	assert_int_equal(end_state(pair.far), IBV_QPS_ERR);
}

/* 22. Invalidating a free window does nothing. */
TEST_CASE(a_local_invalidate_frees_a_type_2_window)
{
	struct end_pair pair = bindable_pair();
	struct ibv_mw *mw = bound_window(pair.far, IBV_MW_TYPE_2);

	assert_status(key_invalidate(pair.far, mw->rkey), IBV_WC_SUCCESS);
	assert_status(key_invalidate(pair.far, mw->rkey), IBV_WC_SUCCESS);
	assert_status(window_bind(pair.far, mw, usual_range(pair.far)), IBV_WC_SUCCESS);
	assert_key_works(pair, mw->rkey);
	assert_status(key_invalidate(pair.far, mw->rkey), IBV_WC_SUCCESS);
	assert_denied_here(pair, write_through(mw->rkey));
}

/* 23. */
TEST_CASE(a_send_with_invalidate_reports_the_key_and_ends_it)
{
	struct end_pair pair = bindable_pair();
	struct ibv_mw *mw = window_new(pair.far, IBV_MW_TYPE_2);

	for (uint32_t length = 0; length <= 10000; length += 5000) {
		struct ibv_wc wc;

		assert_status(window_bind(pair.far, mw, usual_range(pair.far)), IBV_WC_SUCCESS);
		assert_key_works(pair, mw->rkey);
		RECEIVE(pair.far, .offset = PAGE, .length = length);
		POST(pair.near, IBV_WR_SEND_WITH_INV, .length = length, .immediate = mw->rkey);
		wc = cq_next_success(pair.far->recv_cq);
		assert_int_equal(wc.wc_flags, IBV_WC_GRH | IBV_WC_WITH_INV);
		assert_int_equal(wc.invalidated_rkey, mw->rkey);
		assert_int_equal(wc.byte_len, length);
		assert_int_equal(cq_next_success(pair.near->send_cq).opcode, IBV_WC_SEND);
	}
	assert_denied_here(pair, write_through(mw->rkey));
}

/* 23. */
TEST_CASE(a_zero_based_window_starts_at_address_0)
{
	struct end_pair pair = bindable_pair();
	struct ibv_mw *mw = window_new(pair.far, IBV_MW_TYPE_2);
	struct ibv_mw_bind bind = { .bind_info = range_of(pair.far, START, LENGTH,
							  WINDOW_RIGHTS | IBV_ACCESS_ZERO_BASED) };

	assert_int_equal(ibv_bind_mw(pair.far->qp, window_new(pair.far, IBV_MW_TYPE_1), &bind),
			 EINVAL);
	assert_status(window_bind(pair.far, mw, bind.bind_info), IBV_WC_SUCCESS);
	pair.near->peer.memory = 0;
	assert_write_lands(pair.near, BUFFER(.length = LENGTH, .rkey = mw->rkey),
			   pair.far->memory + START);
	assert_denied_here(pair, REQUEST(IBV_WR_RDMA_WRITE, .remote_offset = LENGTH, .length = 1,
					 .rkey = mw->rkey));
}

/* Departure: Soft-RoCE checks only the region's range. */
TEST_CASE(a_window_has_its_own_bounds_and_rights)
{
	static const struct request beyond[] = {
		{ IBV_WR_RDMA_WRITE, .remote_offset = START - 1, .length = 2 },
		{ IBV_WR_RDMA_WRITE, .remote_offset = START + LENGTH - 1, .length = 2 },
		{ IBV_WR_RDMA_WRITE, .remote_offset = START, .length = LENGTH + 1 },
		{ IBV_WR_RDMA_READ, .remote_offset = START, .length = 8 },
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, .remote_offset = START, .length = 8, .operand = 1 },
	};
	struct end_pair first = bindable_pair();

	memset(first.near->memory, 1, LENGTH + 1);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(beyond); i++) {
		struct end_pair pair = pair_beside(first);
		struct ibv_mw *mw = window_new(pair.far, both_types[i % 2]);
		struct request request = beyond[i / 2];

		assert_status(
			window_bind(pair.far, mw,
				    range_of(pair.far, START, LENGTH, IBV_ACCESS_REMOTE_WRITE)),
			IBV_WC_SUCCESS);
		request.rkey = mw->rkey;
		assert_denied_here(pair, request);
	}
	assert_zeroed(first.far->memory, PAGE);
}

TEST_CASE(the_key_of_a_window_is_no_lkey)
{
	struct end_pair pair = bindable_pair();

	POST(pair.far, IBV_WR_RDMA_WRITE, .offset = START, .length = 8,
	     .lkey = bound_window(pair.far, IBV_MW_TYPE_1)->rkey);
	expect_completion(pair.far->send_cq, 0, IBV_WC_LOC_PROT_ERR);
}

static void assert_bind_fails(struct end_pair pair, struct ibv_mw *mw,
			      struct ibv_mw_bind_info range)
{
	const struct end *end = pair_beside(pair).far;

	assert_status(window_bind(end, mw, range), IBV_WC_MW_BIND_ERR);
	assert_int_equal(end_state(end), IBV_QPS_ERR);
}

/* 24. */
TEST_CASE(a_bind_needs_a_suitable_region)
{
	struct end_pair pair = bindable_pair();
	const struct end *far = pair.far;
	struct ibv_mr *unsuitable[] = {
		end_register(far, MEMORY_SIZE, ALL_ACCESS),
		end_register(far, MEMORY_SIZE, IBV_ACCESS_MW_BIND),
		end_register(far, START + LENGTH - 1, BINDABLE_ACCESS),
		ibv_reg_mr(far->pd, far->memory + START + 1, LENGTH, BINDABLE_ACCESS),
		ibv_reg_mr(ibv_alloc_pd(far->context), far->memory, PAGE, BINDABLE_ACCESS),
		end_register(far, MEMORY_SIZE, BINDABLE_ACCESS | IBV_ACCESS_ZERO_BASED),
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(unsuitable); i++) {
		struct ibv_mw *mw = window_new(far, both_types[i % 2]);
		struct ibv_mw_bind_info range = usual_range(far);
		struct ibv_mw_bind bind;

		range.mr = unsuitable[i / 2];
		assert_non_null(range.mr);
		bind = (struct ibv_mw_bind){ .bind_info = range };
		/* verbs.h itself compares the PDs of a type 1 window and its region. */
		if (mw->type == IBV_MW_TYPE_1 && range.mr->pd != far->pd)
			assert_int_equal(ibv_bind_mw(far->qp, mw, &bind), EPERM);
		else
			assert_bind_fails(pair, mw, range);
	}
}

TEST_CASE(a_bind_needs_a_window_of_its_pd_and_of_type_2_some_bytes)
{
	struct end_pair pair = bindable_pair();
	struct ibv_mw *foreign = ibv_alloc_mw(ibv_alloc_pd(pair.far->context), IBV_MW_TYPE_2);
	struct ibv_mw *mw = window_new(pair.far, IBV_MW_TYPE_2);
	struct ibv_mw gone = *mw;

	assert_bind_fails(pair, foreign, usual_range(pair.far));
	assert_bind_fails(pair, mw, range_of(pair.far, START, 0, WINDOW_RIGHTS));
	assert_int_equal(ibv_dealloc_mw(mw), 0);
	assert_bind_fails(pair, &gone, usual_range(pair.far));
	assert_refused(ibv_alloc_mw(pair.far->pd, 3), EINVAL);
}

TEST_CASE(a_failed_bind_leaves_the_window_as_it_was)
{
	struct end_pair pair = bindable_pair();
	struct ibv_mw *mw = bound_window(pair.far, IBV_MW_TYPE_1);

	assert_bind_fails(pair, mw, range_of(pair.far, MEMORY_SIZE, 1, WINDOW_RIGHTS));
	assert_key_works(pair, mw->rkey);
}

TEST_CASE(ud_cannot_bind)
{
	const struct end *end = PAIR(.type = IBV_QPT_UD, .access = BINDABLE_ACCESS).near;
	struct ibv_send_wr *wr = BUILD_WR(end, IBV_WR_BIND_MW, .has_no_sge = true);

	wr->bind_mw.mw = window_new(end, IBV_MW_TYPE_2);
	wr->bind_mw.bind_info = usual_range(end);
	assert_int_equal(wr_post(end, wr), EINVAL);
}

/* 24. */
TEST_CASE(a_window_keeps_its_region_and_its_pd)
{
	struct end_pair pair = bindable_pair();
	struct ibv_pd *pd = ibv_alloc_pd(pair.far->context);
	struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
	uint32_t rkey;

	assert_int_equal(ibv_dealloc_pd(pd), EBUSY);
	assert_int_equal(ibv_dealloc_mw(mw), 0);
	assert_int_equal(ibv_dealloc_pd(pd), 0);

	mw = bound_window(pair.far, IBV_MW_TYPE_1);
	rkey = mw->rkey;
	assert_int_equal(ibv_dereg_mr(pair.far->mr), EINVAL);
	assert_key_works(pair, rkey);
	assert_int_equal(ibv_dealloc_mw(mw), 0);
	assert_access_denied(pair, write_through(rkey));
	assert_int_equal(ibv_dereg_mr(pair.far->mr), 0);
}

/* Departure: Soft-RoCE needs the window's present key, which verbs.h does not keep for type 2. */
TEST_CASE(a_bind_ignores_the_low_byte_of_the_windows_key)
{
	struct end_pair pair = bindable_pair();
	struct ibv_mw *mw = window_new(pair.far, IBV_MW_TYPE_2);

	mw->rkey ^= 0x55;
	assert_status(window_bind(pair.far, mw, usual_range(pair.far)), IBV_WC_SUCCESS);
	assert_key_works(pair, mw->rkey);
}

/* Departure: Soft-RoCE gives EBUSY. */
TEST_CASE(the_qp_of_a_type_2_window_can_be_destroyed)
{
	struct end_pair pair = bindable_pair();
	struct end_pair other = pair_beside(pair);
	struct ibv_mw *mw = bound_window(pair.far, IBV_MW_TYPE_2);

	assert_int_equal(ibv_destroy_qp(pair.far->qp), 0);
	assert_access_denied(other, write_through(mw->rkey));
	assert_status(key_invalidate(other.far, mw->rkey), IBV_WC_SUCCESS);
	assert_status(window_bind(other.far, mw, usual_range(other.far)), IBV_WC_SUCCESS);
	assert_key_works(other, mw->rkey);
}

enum {
	BAD_KEY_COUNT = 5
};

/* The keys that a QP of this end's PD cannot invalidate. */
static void make_bad_keys(const struct end *end, uint32_t keys[BAD_KEY_COUNT])
{
	keys[0] = BAD_KEY;
	keys[1] = end->mr->rkey;
	keys[2] = bound_window(end, IBV_MW_TYPE_1)->rkey;
	keys[3] = ibv_inc_rkey(bound_window(end, IBV_MW_TYPE_2)->rkey);
	keys[4] = ibv_alloc_mw(ibv_alloc_pd(end->context), IBV_MW_TYPE_2)->rkey;
}

/* 28. Departure: Soft-RoCE gives LOC_QP_OP_ERR. */
TEST_CASE(a_local_invalidate_of_a_bad_key_fails)
{
	struct end_pair pair = bindable_pair();
	uint32_t keys[BAD_KEY_COUNT];

	make_bad_keys(pair.far, keys);
	for (size_t i = 0; i < BAD_KEY_COUNT; i++)
		assert_status(key_invalidate(pair_beside(pair).far, keys[i]), IBV_WC_MW_BIND_ERR);
	assert_key_works(pair, keys[1]);
	assert_key_works(pair, keys[2]);
}

/* 28. The last key is of a window that another QP has bound. */
TEST_CASE(a_send_with_invalidate_of_a_bad_key_fails_its_receive)
{
	struct end_pair first = bindable_pair();
	uint32_t keys[BAD_KEY_COUNT + 1];

	make_bad_keys(first.far, keys);
	keys[BAD_KEY_COUNT] = bound_window(first.far, IBV_MW_TYPE_2)->rkey;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		struct end_pair pair = pair_beside(first);

		RECEIVE(pair.far, .id = 1, .length = 8);
		RECEIVE(pair.far, .id = 2, .length = 8);
		POST(pair.near, IBV_WR_SEND_WITH_INV, .length = 8, .immediate = keys[i]);
		expect_last_answer(pair.near, IBV_WC_SUCCESS);
		expect_completion(pair.far->recv_cq, 1, IBV_WC_REM_INV_REQ_ERR);
		expect_completion(pair.far->recv_cq, 2, IBV_WC_WR_FLUSH_ERR);
	}
	assert_key_works(first, keys[BAD_KEY_COUNT]);
}

/* Departure: Soft-RoCE has no local invalidate on UC. */
TEST_CASE_IF(!is_lossy(), uc_binds_and_invalidates)
{
	struct end_pair pair = PAIR(.type = IBV_QPT_UC, .access = BINDABLE_ACCESS);
	uint32_t rkey = bound_window(pair.far, IBV_MW_TYPE_2)->rkey;

	for (uint8_t value = 1; value <= 2; value++) {
		pair.near->memory[0] = value;
		POST(pair.near, IBV_WR_RDMA_WRITE, .remote_offset = START, .length = 1,
		     .rkey = rkey);
		cq_next_success(pair.near->send_cq);
		assert_message_arrives(pair.near, pair.far, 8);
		assert_int_equal(pair.far->memory[START], 1);
		assert_status(key_invalidate(pair.far, rkey), IBV_WC_SUCCESS);
	}
}

/* Queues a send that has no receive yet, a bind, and a second send. Returns the window's new key.
 */
static uint32_t queue_bind_between_sends(const struct end *end)
{
	struct ibv_mw *mw = window_new(end, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = { 2, IBV_SEND_SIGNALED, usual_range(end) };

	POST(end, IBV_WR_SEND, .id = 1, .length = 8);
	assert_int_equal(ibv_bind_mw(end->qp, mw, &bind), 0);
	POST(end, IBV_WR_SEND, .id = 3, .length = 8);
	assert_cq_stays_empty(end->send_cq);
	return mw->rkey;
}

/* Departure: on Soft-RoCE only a local invalidate waits. */
TEST_CASE(a_bind_waits_for_earlier_requests_and_holds_later_ones)
{
	struct end_pair pair = bindable_pair();
	uint32_t rkey = queue_bind_between_sends(pair.far);

	assert_access_denied(pair, write_through(rkey));
	RECEIVE(pair.near, .length = 8);
	RECEIVE(pair.near, .length = 8);
	cq_next_success(pair.near->recv_cq);
	cq_next_success(pair.near->recv_cq);
	assert_key_works(pair, rkey);
	for (uint64_t id = 1; id <= 3; id++)
		expect_completion(pair.far->send_cq, id, IBV_WC_SUCCESS);
}

TEST_CASE(a_flushed_bind_has_no_effect)
{
	struct end_pair pair = bindable_pair();
	uint32_t rkey = queue_bind_between_sends(pair.far);

	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_ERR), 0);
	for (uint64_t id = 1; id <= 3; id++)
		expect_completion(pair.far->send_cq, id, IBV_WC_WR_FLUSH_ERR);
	assert_access_denied(pair, write_through(rkey));
	assert_int_equal(ibv_dereg_mr(pair.far->mr), 0);
}

TEST_CASE(a_bind_waits_in_sqd)
{
	struct end_pair pair = bindable_pair();
	struct ibv_mw *mw = window_new(pair.far, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = { 1, IBV_SEND_SIGNALED, usual_range(pair.far) };

	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_SQD), 0);
	assert_int_equal(ibv_bind_mw(pair.far->qp, mw, &bind), 0);
	assert_cq_stays_empty(pair.far->send_cq);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_RTS), 0);
	expect_completion(pair.far->send_cq, 1, IBV_WC_SUCCESS);
	assert_key_works(pair, mw->rkey);
}

/* 10. Both ends have the builders. */
TEST_CASE(the_builders_bind_and_invalidate)
{
	struct end *near = end_extend(end_prepare((struct end_options){ 0 }));
	const struct end_options owner = { .adapter = 1, .access = BINDABLE_ACCESS };
	struct end *far = end_join(near, end_extend(end_prepare(owner)));
	const struct ibv_mw_bind_info range = usual_range(far);
	struct ibv_mw *mw = window_new(far, IBV_MW_TYPE_2);
	uint32_t rkey = mw->rkey;
	struct ibv_qp_ex *qp;

	ibv_wr_bind_mw(batch_start(far), mw, rkey = ibv_inc_rkey(rkey), &range);
	batch_finish(far, IBV_WC_BIND_MW);
	assert_key_works((struct end_pair){ near, far }, rkey);
	ibv_wr_local_inv(batch_start(far), rkey);
	batch_finish(far, IBV_WC_LOCAL_INV);

	ibv_wr_bind_mw(batch_start(far), mw, rkey = ibv_inc_rkey(rkey), &range);
	batch_finish(far, IBV_WC_BIND_MW);
	RECEIVE(far, .length = 8);
	ibv_wr_send_inv(qp = batch_start(near), rkey);
	ibv_wr_set_sge(qp, near->lkey, near->own.memory, 8);
	batch_finish(near, IBV_WC_SEND);
	assert_int_equal(cq_next_success(far->recv_cq).invalidated_rkey, rkey);
	assert_int_equal(ibv_dereg_mr(far->mr), 0);
}

TEST_CASE_IF(!is_lossy() && !is_over_udp(), the_verbs_of_windows_can_be_made_to_fail)
{
	const struct end *end = END();
	struct ibv_mw *mw;

	live_fault_give("fail=alloc_mw fail=dealloc_mw,errno=EBUSY");
	assert_refused(ibv_alloc_mw(end->pd, IBV_MW_TYPE_1), ENOMEM);
	mw = window_new(end, IBV_MW_TYPE_1);
	assert_int_equal(ibv_dealloc_mw(mw), EBUSY);
	assert_int_equal(ibv_dealloc_mw(mw), 0);
}
