/* How RC requests fail at each end, and send with invalidate. */
#include "adapters/hfi1/support/requests.h"

/* The first request fails with `status`, and takes the next one and the QP with it. */
static void assert_ends_in(struct endpoint *near, struct ibv_send_wr *wr, enum ibv_wc_status status)
{
	wr->wr_id = 1;
	wr->send_flags = 0;
	wr->next = BUILD(near, IBV_WR_RDMA_WRITE, .id = 2);
	assert_int_equal(request_post(near, wr), 0);
	assert_int_equal(expect_completion(near->send_cq, 1, status).vendor_err, 0);
	expect_completion(near->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(endpoint_state(near), IBV_QPS_ERR);
}

static void assert_responder_fails(struct endpoint *far, enum ibv_event_type event)
{
	assert_ptr_equal(expect_event(far->context, event), far->qp);
	assert_int_equal(endpoint_state(far), IBV_QPS_ERR);
	assert_zeroed(far->memory, MEMORY_SIZE);
}

static const enum ibv_wr_opcode one_sided[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						IBV_WR_ATOMIC_FETCH_AND_ADD };

static void memory_out_of_reach_is_an_access_error(NO_STATE)
{
	for (size_t i = 0; i < 3 * ARRAY_SIZE(one_sided); i++) {
		struct pair pair = pair_connected(IBV_QPT_RC);
		struct ibv_mr *private =
			ibv_reg_mr(pair.far->pd, pair.far->memory, 8, IBV_ACCESS_LOCAL_WRITE);
		const struct request requests[] = {
			{ .length = 8, .operand = 1, .rkey = pair.far->own.rkey + 1 },
			{ .length = 8, .operand = 1, .rkey = private->rkey },
			{ .length = 8, .operand = 1, .remote_offset = MEMORY_SIZE },
		};

		pattern_fill(pair.near->memory, 8, 1);
		RECEIVE(pair.far, .id = 3, .length = 8);
		assert_ends_in(pair.near,
			       request_build(pair.near, one_sided[i / 3], requests[i % 3]),
			       IBV_WC_REM_ACCESS_ERR);
		assert_responder_fails(pair.far, IBV_EVENT_QP_ACCESS_ERR);
		expect_completion(pair.far->recv_cq, 3, IBV_WC_WR_FLUSH_ERR);
	}
}

static void what_the_qp_does_not_allow_is_an_invalid_request(NO_STATE)
{
	for (size_t i = 0; i < ARRAY_SIZE(one_sided); i++) {
		struct pair pair = pair_create(IBV_QPT_RC);

		pair.far->attr.qp_access_flags = 0;
		endpoints_connect(pair.near, pair.far);
		assert_ends_in(pair.near, BUILD(pair.near, one_sided[i], .length = 8, .operand = 1),
			       IBV_WC_REM_INV_REQ_ERR);
		assert_responder_fails(pair.far, IBV_EVENT_QP_REQ_ERR);
	}
}

static void a_misaligned_atomic_is_an_invalid_request(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);

	assert_ends_in(pair.near,
		       BUILD(pair.near, IBV_WR_ATOMIC_FETCH_AND_ADD, .length = 8, .operand = 1,
			     .remote_offset = 4),
		       IBV_WC_REM_INV_REQ_ERR);
	assert_responder_fails(pair.far, IBV_EVENT_QP_REQ_ERR);
}

static void too_short_a_receive_fails_both_ends(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);

	RECEIVE(pair.far, .id = 3, .length = 99);
	RECEIVE(pair.far, .id = 4, .length = 100);
	assert_ends_in(pair.near, BUILD(pair.near, IBV_WR_SEND, .length = 100),
		       IBV_WC_REM_INV_REQ_ERR);
	expect_completion(pair.far->recv_cq, 3, IBV_WC_LOC_QP_OP_ERR);
	expect_completion(pair.far->recv_cq, 4, IBV_WC_WR_FLUSH_ERR);
	assert_no_event(pair.far->context);
}

static void a_receive_is_checked_beyond_what_the_message_needs(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);

	RECEIVE(pair.far, .id = 3, .length = MEMORY_SIZE + 1);
	assert_ends_in(pair.near, BUILD(pair.near, IBV_WR_SEND, .length = 8), IBV_WC_REM_OP_ERR);
	expect_completion(pair.far->recv_cq, 3, IBV_WC_LOC_PROT_ERR);
}

static void rnr_retries_run_out(NO_STATE)
{
	struct pair pair = pair_create(IBV_QPT_RC);

	pair.near->attr.rnr_retry = 2;
	endpoints_connect(pair.near, pair.far);
	assert_ends_in(pair.near, BUILD(pair.near, IBV_WR_SEND, .length = 8),
		       IBV_WC_RNR_RETRY_EXC_ERR);
	assert_int_equal(endpoint_state(pair.far), IBV_QPS_RTS);
}

static void a_timeout_of_zero_is_short_rather_than_endless(NO_STATE)
{
	const struct address nobody[] = { { .lid = 9, .qpn = 2 },
					  { .lid = 2, .qpn = 0x800002 },
					  { .lid = 1, .qpn = 999 } };

	for (size_t i = 0; i < ARRAY_SIZE(nobody); i++) {
		struct endpoint *near = ENDPOINT();

		near->attr.timeout = 0;
		endpoint_aim(near, nobody[i], IBV_QPS_RTS);
		assert_ends_in(near, BUILD(near, IBV_WR_SEND, .length = 8), IBV_WC_RETRY_EXC_ERR);
	}
}

static void a_qp_hears_only_its_peers_lid_and_partition(NO_STATE)
{
	for (int is_partitioned = 0; is_partitioned <= 1; is_partitioned++) {
		struct pair pair = pair_create(IBV_QPT_RC);
		struct address peer = pair.near->own;

		peer.lid = is_partitioned ? peer.lid : 9;
		pair.far->attr.pkey_index = is_partitioned;
		endpoint_aim(pair.far, peer, IBV_QPS_RTS);
		endpoint_aim(pair.near, pair.far->own, IBV_QPS_RTS);
		pattern_fill(pair.near->memory, 8, 1);
		assert_ends_in(pair.near, BUILD(pair.near, IBV_WR_RDMA_WRITE, .length = 8),
			       IBV_WC_RETRY_EXC_ERR);
		assert_zeroed(pair.far->memory, 8);
	}
}

static void a_send_can_invalidate_a_key(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);
	struct ibv_mr *lent = ibv_reg_mr(pair.far->pd, pair.far->memory, 64, ALL_ACCESS);
	struct ibv_wc wc;

	RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_RDMA_WRITE, .length = 8, .rkey = lent->rkey, .is_unsignaled = true);
	POST(pair.near, IBV_WR_SEND_WITH_INV, .length = 8, .immediate = lent->rkey);
	wc = cq_next_success(pair.far->recv_cq);
	assert_int_equal(wc.wc_flags, IBV_WC_WITH_INV);
	assert_int_equal(wc.invalidated_rkey, lent->rkey);
	assert_int_equal(cq_next_success(pair.near->send_cq).opcode, IBV_WC_SEND);
	assert_ends_in(pair.near,
		       BUILD(pair.near, IBV_WR_RDMA_WRITE, .length = 8, .rkey = lent->rkey),
		       IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_dereg_mr(lent), 0);
}

static void a_key_of_another_pd_is_not_invalidated(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);
	struct ibv_mr *foreign =
		ibv_reg_mr(ibv_alloc_pd(pair.far->context), pair.far->memory, 64, ALL_ACCESS);

	RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_SEND_WITH_INV, .length = 8, .immediate = foreign->rkey);
	assert_int_equal(cq_next_success(pair.far->recv_cq).wc_flags, 0);
	cq_next_success(pair.near->send_cq);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(memory_out_of_reach_is_an_access_error),
		TEST(what_the_qp_does_not_allow_is_an_invalid_request),
		TEST(a_misaligned_atomic_is_an_invalid_request),
		TEST(too_short_a_receive_fails_both_ends),
		TEST(a_receive_is_checked_beyond_what_the_message_needs),
		TEST(rnr_retries_run_out),
		TEST(a_timeout_of_zero_is_short_rather_than_endless),
		TEST(a_qp_hears_only_its_peers_lid_and_partition),
		TEST(a_send_can_invalidate_a_key),
		TEST(a_key_of_another_pd_is_not_invalidated),
	};

	return RUN_SUITE(tests);
}
