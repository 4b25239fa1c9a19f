/* How RC requests fail at each end, and send with invalidate. */
#include "conformance/verbs/cases.h"

/* The request fails with `status`, which puts the QP in error and flushes the next one. */
static void assert_ends_in(struct end *near, struct ibv_send_wr *wr, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	wr->wr_id = 1;
	wr->send_flags = 0;
	wr->next = BUILD_WR(near, IBV_WR_RDMA_WRITE, .id = 2);
	assert_int_equal(wr_post(near, wr), 0);
	wc = expect_completion(near->send_cq, 1, status);
	/* A code tells the cause, so only an adapter's own tests know which. */
	assert_int_equal(wc.vendor_err != 0, traits()->vendor_errors[status] != 0);
	expect_completion(near->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
	assert_state_if_known(near, IBV_QPS_ERR);
}

/* A request that the responder refuses fails both QPs, and changes no memory. */
static void assert_responder_refuses(struct end_pair pair, struct request request,
				     enum ibv_wc_status status, enum ibv_event_type event)
{
	request.length = 8;
	request.operand = 1;
	pattern_fill(pair.near->memory, 8, 1);
	RECEIVE(pair.far, .id = 3, .length = 8);
	assert_ends_in(pair.near, wr_build(pair.near, request), status);
	if (adapter_has(HAS_QP_EVENTS))
		assert_ptr_equal(expect_async_event(pair.far->context, event), pair.far->qp);
	expect_completion(pair.far->recv_cq, 3,
			  adapter_has(HAS_QP_EVENTS) ? IBV_WC_WR_FLUSH_ERR : status);
	assert_state_if_known(pair.far, IBV_QPS_ERR);
	assert_zeroed(pair.far->memory, MEMORY_SIZE);
}

static const enum ibv_wr_opcode one_sided[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						IBV_WR_ATOMIC_FETCH_AND_ADD };

static size_t one_sided_count(void)
{
	return ARRAY_SIZE(one_sided) - !adapter_has(HAS_ATOMICS);
}

CASE(memory_out_of_reach_is_an_access_error, ON_RC)
{
	for (size_t i = 0; i < 3 * one_sided_count(); i++) {
		struct end_pair pair = PAIR();
		const struct request requests[] = {
			{ one_sided[i / 3], .rkey = pair.far->own.rkey + 1 },
			{ one_sided[i / 3],
			  .rkey = end_register(pair.far, 8, IBV_ACCESS_LOCAL_WRITE)->rkey },
			{ one_sided[i / 3], .remote_offset = MEMORY_SIZE },
		};

		assert_responder_refuses(pair, requests[i % 3], IBV_WC_REM_ACCESS_ERR,
					 IBV_EVENT_QP_ACCESS_ERR);
	}
}

CASE_IF(!adapter_does(IGNORES_QP_ACCESS_FLAGS), what_the_qp_does_not_allow_is_an_invalid_request,
	ON_RC)
{
	for (size_t i = 0; i < one_sided_count(); i++) {
		struct end_pair pair = UNCONNECTED_PAIR();

		pair.far->attr.qp_access_flags = 0;
		assert_responder_refuses(pair_connect(pair), REQUEST(one_sided[i]),
					 IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
	}
}

CASE_IF(adapter_has(HAS_ATOMICS), a_misaligned_atomic_is_an_invalid_request, ON_RC)
{
	const struct request request = { IBV_WR_ATOMIC_FETCH_AND_ADD, .remote_offset = 4,
					 .length = 8 };

	if (adapter_does(CHECKS_ATOMICS_ON_POSTING))
		assert_int_equal(request_post(PAIR().near, request), EINVAL);
	else
		assert_responder_refuses(PAIR(), request, IBV_WC_REM_INV_REQ_ERR,
					 IBV_EVENT_QP_REQ_ERR);
}

CASE(too_short_a_receive_fails_both_ends, ON_RC)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .id = 3, .length = 99);
	RECEIVE(pair.far, .id = 4, .length = 100);
	assert_ends_in(pair.near, BUILD_WR(pair.near, IBV_WR_SEND, .length = 100),
		       traits()->short_receive_at_requester);
	expect_completion(pair.far->recv_cq, 3, traits()->short_receive_at_responder);
	expect_completion(pair.far->recv_cq, 4, IBV_WC_WR_FLUSH_ERR);
	assert_no_async_event(pair.far->context);
}

static void assert_bad_receive_fails_both_ends(size_t offset, uint32_t length)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .id = 3, .offset = offset, .length = length);
	assert_ends_in(pair.near, BUILD_WR(pair.near, IBV_WR_SEND, .length = 8), IBV_WC_REM_OP_ERR);
	expect_completion(pair.far->recv_cq, 3, IBV_WC_LOC_PROT_ERR);
}

CASE(a_receive_outside_its_region_fails_both_ends, ON_RC)
{
	assert_bad_receive_fails_both_ends(MEMORY_SIZE - 7, 8);
}

CASE_IF(adapter_does(CHECKS_WHOLE_RECEIVES), a_receive_is_checked_beyond_what_the_message_needs,
	ON_RC)
{
	assert_bad_receive_fails_both_ends(0, MEMORY_SIZE + 1);
}

CASE(rnr_retries_run_out, ON_RC)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	pair.near->attr.rnr_retry = 2;
	pair_connect(pair);
	assert_ends_in(pair.near, BUILD_WR(pair.near, IBV_WR_SEND, .length = 8),
		       IBV_WC_RNR_RETRY_EXC_ERR);
	assert_state_if_known(pair.far, IBV_QPS_RTS);
}

CASE(a_qp_hears_only_its_peers_host, ON_RC)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	end_connect(pair.far, on_absent_host(pair.near->own));
	end_connect(pair.near, pair.far->own);
	pattern_fill(pair.near->memory, 8, 1);
	assert_ends_in(pair.near, BUILD_WR(pair.near, IBV_WR_RDMA_WRITE, .length = 8),
		       IBV_WC_RETRY_EXC_ERR);
	assert_zeroed(pair.far->memory, 8);
}

CASE(a_connected_qp_does_not_answer_a_third, ON_RC)
{
	struct end *end = END();
	struct end *third = END(.adapter = 1);

	end_join(end, END());
	end_connect(third, end->own);
	POST(third, IBV_WR_RDMA_WRITE, .length = 8);
	expect_timeout(third, 0);
}

/* A key to the start of the end's memory that its peer can invalidate: a window's, or `mr`'s. */
static uint32_t key_to_invalidate(const struct end *end, struct ibv_mr *mr)
{
	struct ibv_send_wr bind = { .opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED };
	struct ibv_mw *window;

	if (!adapter_has(HAS_WINDOWS))
		return mr->rkey;
	window = ibv_alloc_mw(end->pd, IBV_MW_TYPE_2);
	assert_non_null(window);
	bind.bind_mw.mw = window;
	bind.bind_mw.rkey = ibv_inc_rkey(window->rkey);
	bind.bind_mw.bind_info = (struct ibv_mw_bind_info){ mr, end->own.memory, mr->length,
							    IBV_ACCESS_REMOTE_WRITE };
	assert_int_equal(wr_post(end, &bind), 0);
	cq_next_success(end->send_cq);
	return bind.bind_mw.rkey;
}

CASE_IF(adapter_has(HAS_SEND_WITH_INV), a_send_can_invalidate_a_key, ON_RC)
{
	struct end_pair pair = PAIR();
	struct ibv_mr *mr = end_register(pair.far, 64, ALL_ACCESS | IBV_ACCESS_MW_BIND);
	uint32_t key = key_to_invalidate(pair.far, mr);
	struct ibv_wc wc;

	RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_RDMA_WRITE, .length = 8, .rkey = key, .is_unsignaled = true);
	POST(pair.near, IBV_WR_SEND_WITH_INV, .length = 8, .immediate = key);
	wc = cq_next_success(pair.far->recv_cq);
	assert_int_equal(wc.wc_flags, IBV_WC_WITH_INV | connected_receive_flags());
	assert_int_equal(wc.invalidated_rkey, key);
	assert_int_equal(cq_next_success(pair.near->send_cq).opcode, IBV_WC_SEND);
	assert_ends_in(pair.near, BUILD_WR(pair.near, IBV_WR_RDMA_WRITE, .length = 8, .rkey = key),
		       IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

CASE_IF(adapter_has(HAS_SEND_WITH_INV), a_key_of_another_pd_is_not_invalidated, ON_RC)
{
	struct end_pair pair = PAIR();
	struct ibv_mr *foreign =
		ibv_reg_mr(ibv_alloc_pd(pair.far->context), pair.far->memory, 64, ALL_ACCESS);

	RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_SEND_WITH_INV, .length = 8, .immediate = foreign->rkey);
	if (adapter_has(HAS_WINDOWS))
		expect_completion(pair.far->recv_cq, 0, IBV_WC_REM_INV_REQ_ERR);
	else
		assert_int_equal(cq_next_success(pair.far->recv_cq).wc_flags, 0);
	cq_next_success(pair.near->send_cq);
}
