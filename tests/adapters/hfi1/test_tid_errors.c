/* How TID RDMA's failures reach a program. */
#include "adapters/hfi1/negotiated.h"

TEST_CASE(a_bad_rkey_has_the_status_that_it_has_without_conversion)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct end_pair pair = pair_negotiate(PAIR());

		POST(pair.near, opcodes[i], .id = 1, .length = MIB);
		POST(pair.near, opcodes[i], .id = 2, .length = MIB, .rkey = ~pair.far->own.rkey);
		expect_completion(pair.near->send_cq, 1, IBV_WC_SUCCESS);
		expect_completion(pair.near->send_cq, 2, IBV_WC_REM_ACCESS_ERR);
		expect_async_event(pair.far->context, IBV_EVENT_QP_ACCESS_ERR);
	}
}

/* False if the write got too far before it could be stopped. */
static bool abandon_write(struct end_pair pair)
{
	uint64_t acknowledged = port_counter(pair.near->context, "tid_write_bytes");

	POST(pair.near, IBV_WR_RDMA_WRITE, .length = MEMORY_SIZE);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_ERR), 0);
	/* Four more segments may be in flight, and the write has twelve. */
	return port_counter(pair.near->context, "tid_write_bytes") - acknowledged <= MIB;
}

TEST_CASE(a_responder_whose_grants_go_unused_fails)
{
	struct end_pair pair;

	do
		pair = pair_negotiate(PAIR());
	while (!abandon_write(pair));
	expect_completion(pair.near->send_cq, 0, IBV_WC_WR_FLUSH_ERR);
	assert_ptr_equal(expect_async_event(pair.far->context, IBV_EVENT_QP_FATAL), pair.far->qp);
	assert_int_equal(end_state(pair.far), IBV_QPS_ERR);
}

TEST_CASE(nothing_lands_once_the_target_is_deregistered)
{
	struct end_pair pair = pair_negotiate(PAIR());
	enum ibv_wc_status status = IBV_WC_SUCCESS;

	pattern_fill(pair.near->memory, MEMORY_SIZE, 1);
	for (unsigned i = 0; i < DEPTH / 2; i++)
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = MEMORY_SIZE);
	assert_int_equal(ibv_dereg_mr(pair.far->mr), 0);
	memset(pair.far->memory, 0, MEMORY_SIZE);
	POST(pair.near, IBV_WR_RDMA_WRITE, .length = MEMORY_SIZE);
	while (status == IBV_WC_SUCCESS)
		status = cq_next(pair.near->send_cq).status;
	assert_int_equal(status, IBV_WC_REM_ACCESS_ERR);
	assert_zeroed(pair.far->memory, MEMORY_SIZE);
}
