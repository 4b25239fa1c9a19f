/* 28. The statuses and events of RC requests that fail. test_datagrams.c has those of UC and UD. */
#include "operations.h"

/* The completion has only its id, status and QP number. */
static void expect_bare_failure(const struct end *end, struct ibv_cq *cq, enum ibv_wc_status status)
{
	struct ibv_wc wc = expect_completion(cq, 7, status);

	assert_int_equal(wc.qp_num, end->own.qpn);
	assert_int_equal(wc.opcode | wc.vendor_err | wc.byte_len | wc.imm_data | wc.src_qp |
				 wc.wc_flags | wc.pkey_index | wc.slid | wc.sl,
			 0);
	assert_int_equal(end_state(end), IBV_QPS_ERR);
}

static void assert_fails_locally(struct end_pair pair, struct request request,
				 enum ibv_wc_status status)
{
	const struct end *end = pair_beside(pair).near;

	request.id = 7;
	request.is_unsignaled = true;
	assert_int_equal(request_post(end, request), 0);
	expect_bare_failure(end, end->send_cq, status);
}

/* Departure: for a send or a write, Soft-RoCE gives LOC_QP_OP_ERR or WR_FLUSH_ERR. */
TEST_CASE(a_bad_local_buffer_gives_a_protection_error)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	struct end_pair pair = PAIR();
	struct ibv_mr *foreign = ibv_reg_mr(ibv_alloc_pd(pair.near->context), pair.near->memory, 8,
					    IBV_ACCESS_LOCAL_WRITE);
	struct ibv_mr *read_only = end_register(pair.near, 8, 0);

	assert_non_null(foreign);
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		assert_fails_locally(pair, REQUEST(opcodes[i], .length = 8, .lkey = BAD_KEY),
				     IBV_WC_LOC_PROT_ERR);
		assert_fails_locally(pair, REQUEST(opcodes[i], .length = 8, .lkey = foreign->lkey),
				     IBV_WC_LOC_PROT_ERR);
		assert_fails_locally(pair,
				     REQUEST(opcodes[i], .offset = MEMORY_SIZE - 7, .length = 8),
				     IBV_WC_LOC_PROT_ERR);
	}
	assert_fails_locally(pair, REQUEST(IBV_WR_RDMA_READ, .length = 8, .lkey = read_only->lkey),
			     IBV_WC_LOC_PROT_ERR);
}

/* Departure. */
TEST_CASE(a_message_over_max_msg_sz_gives_a_length_error)
{
	assert_fails_locally(PAIR(), REQUEST(IBV_WR_RDMA_WRITE, .length = (1 << 30) + 1),
			     IBV_WC_LOC_LEN_ERR);
}

/* Departure. */
TEST_CASE(an_atomic_of_more_than_8_bytes_gives_a_length_error)
{
	assert_fails_locally(PAIR(), REQUEST(IBV_WR_ATOMIC_FETCH_AND_ADD, .length = 16),
			     IBV_WC_LOC_LEN_ERR);
}

/* Departure. */
TEST_CASE(a_read_or_an_atomic_cannot_be_inline)
{
	struct end_pair pair = PAIR();

	assert_fails_locally(pair, REQUEST(IBV_WR_RDMA_READ, .length = 8, .is_inline = true),
			     IBV_WC_LOC_QP_OP_ERR);
	assert_fails_locally(pair,
			     REQUEST(IBV_WR_ATOMIC_CMP_AND_SWP, .length = 8, .is_inline = true),
			     IBV_WC_LOC_QP_OP_ERR);
}

TEST_CASE(a_bad_request_fails_in_its_turn)
{
	struct end_pair pair = PAIR();

	POST(pair.near, IBV_WR_SEND, .id = 1, .length = 8);
	POST(pair.near, IBV_WR_RDMA_READ, .id = 2, .length = 8, .is_inline = true);
	POST(pair.near, IBV_WR_SEND, .id = 3, .length = 8);
	RECEIVE(pair.far, .length = 8);
	expect_completion(pair.near->send_cq, 1, IBV_WC_SUCCESS);
	expect_completion(pair.near->send_cq, 2, IBV_WC_LOC_QP_OP_ERR);
	expect_completion(pair.near->send_cq, 3, IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE(a_bad_rkey_range_or_right_gives_an_access_error)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_CMP_AND_SWP };
	struct end_pair pair = PAIR();
	uint32_t local_key = end_register(pair.far, 8, IBV_ACCESS_LOCAL_WRITE)->rkey;

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		assert_access_denied(pair, REQUEST(opcodes[i], .length = 8, .rkey = BAD_KEY));
		assert_access_denied(pair, REQUEST(opcodes[i], .length = 8, .rkey = local_key));
		assert_access_denied(
			pair, REQUEST(opcodes[i], .length = 8, .remote_offset = MEMORY_SIZE));
	}
}

/* Departure: Soft-RoCE fails the receive, and raises no event. */
TEST_CASE(a_refused_write_with_immediate_raises_the_event_too)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .id = 7, .length = 8);
	POST(pair.near, IBV_WR_RDMA_WRITE_WITH_IMM, .length = 8, .rkey = BAD_KEY);
	expect_access_error(pair);
	expect_bare_failure(pair.far, pair.far->recv_cq, IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE(a_transfer_of_no_bytes_has_no_key_checked)
{
	const struct end *near = PAIR().near;

	POST(near, IBV_WR_RDMA_WRITE, .lkey = BAD_KEY, .rkey = BAD_KEY);
	POST(near, IBV_WR_RDMA_READ, .has_no_sge = true, .rkey = BAD_KEY);
	cq_next_success(near->send_cq);
	cq_next_success(near->send_cq);
}

/* Departure: Soft-RoCE raises no event. */
TEST_CASE(what_the_responding_qp_forbids_is_an_invalid_request)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	pair.far->attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
	POST(pair_connect(pair).near, IBV_WR_RDMA_WRITE, .length = 8);
	expect_invalid_request(pair);

	pair = UNCONNECTED_PAIR();
	pair.far->attr.max_dest_rd_atomic = 0;
	POST(pair_connect(pair).near, IBV_WR_RDMA_READ, .length = 8);
	expect_invalid_request(pair);
}

/* Departure: Soft-RoCE gives REM_OP_ERR and LOC_QP_OP_ERR. */
TEST_CASE(a_short_receive_gives_a_length_error)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .id = 7, .length = 99);
	POST(pair.near, IBV_WR_SEND, .length = 100);
	expect_last_answer(pair.near, IBV_WC_REM_INV_REQ_ERR);
	expect_bare_failure(pair.far, pair.far->recv_cq, IBV_WC_LOC_LEN_ERR);
}

/* Departure: Soft-RoCE gives the receive LOC_QP_OP_ERR. */
TEST_CASE(a_receive_with_a_bad_lkey_gives_a_protection_error)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .id = 7, .length = 100, .lkey = BAD_KEY);
	POST(pair.near, IBV_WR_SEND, .length = 100);
	expect_last_answer(pair.near, IBV_WC_REM_OP_ERR);
	expect_bare_failure(pair.far, pair.far->recv_cq, IBV_WC_LOC_PROT_ERR);
}

TEST_CASE(rnr_retries_run_out)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	uint64_t before = port_counter(pair.near->context, "retry_rnr_exceeded_err");

	pair.near->attr.rnr_retry = 2;
	POST(pair_connect(pair).near, IBV_WR_SEND, .id = 7, .length = 8);
	expect_bare_failure(pair.near, pair.near->send_cq, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_int_equal(port_counter(pair.near->context, "retry_rnr_exceeded_err"), before + 1);
}

/* Departure: on Soft-RoCE, 7 is endless. Over UDP a silent peer is given several seconds. */
TEST_CASE_IF(!is_over_udp(), a_retry_count_of_7_is_seven)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	uint64_t retries = port_counter(pair.near->context, "completer_retry_err");
	uint64_t failures = port_counter(pair.near->context, "retry_exceeded_err");

	end_connect(pair.near, pair.far->own);
	POST(pair.near, IBV_WR_SEND, .id = 7, .length = 8);
	expect_bare_failure(pair.near, pair.near->send_cq, IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(port_counter(pair.near->context, "completer_retry_err"), retries + 7);
	assert_int_equal(port_counter(pair.near->context, "retry_exceeded_err"), failures + 1);
}
