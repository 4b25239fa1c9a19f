/* UC: messages arrive in order or not at all, and the sender never knows which. */
#include "conformance/verbs/cases.h"

enum {
	LENGTH = 9000
};

static uint32_t packets_of_message(const struct end *end)
{
	return LENGTH / mtu_bytes(end->attr.path_mtu) + 1;
}

CASE_IF(adapter_has(HAS_QUERY_QP), any_psn_may_start_a_message, ON_UC)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	pair.near->attr.sq_psn = 0xffffff;
	pair_connect(pair);
	assert_message_arrives(pair.near, pair.far, LENGTH);
	assert_int_equal(qp_query(pair.far->qp, IBV_QP_RQ_PSN).rq_psn,
			 wrapped_psn(0xffffff + packets_of_message(pair.near)));
}

CASE_IF(adapter_has(HAS_QUERY_QP), a_message_without_a_receive_is_dropped, ON_UC)
{
	struct end_pair pair = PAIR();

	POST(pair.near, IBV_WR_SEND, .length = LENGTH);
	cq_next_success(pair.near->send_cq);
	wait_until(qp_query(pair.far->qp, IBV_QP_RQ_PSN).rq_psn == packets_of_message(pair.near));
	assert_message_arrives(pair.near, pair.far, 100);
}

CASE_IF(adapter_does(DROPS_LONG_MESSAGES), too_long_a_message_leaves_its_receive_for_the_next,
	ON_UC)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .id = 7, .length = 100000);
	POST(pair.near, IBV_WR_SEND, .length = 100001);
	POST(pair.near, IBV_WR_SEND, .length = 10);
	assert_int_equal(expect_completion(pair.far->recv_cq, 7, IBV_WC_SUCCESS).byte_len, 10);
}

CASE_IF(!adapter_does(DROPS_LONG_MESSAGES), too_long_a_message_fails_its_receive, ON_UC | ON_UD)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .id = 7, .length = 100);
	POST(pair.near, IBV_WR_SEND, .length = 101);
	cq_next_success(pair.near->send_cq);
	expect_completion(pair.far->recv_cq, 7, IBV_WC_LOC_LEN_ERR);
}

CASE(a_forbidden_write_is_dropped_and_harms_nothing, ON_UC)
{
	for (int is_allowed = 0; is_allowed <= 1; is_allowed++) {
		struct end_pair pair = UNCONNECTED_PAIR();

		pair.far->attr.qp_access_flags = is_allowed ? READ_WRITE_ACCESS : 0;
		pair_connect(pair);
		pattern_fill(pair.near->memory, LENGTH, 1);
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = LENGTH, .rkey = is_allowed);
		cq_next_success(pair.near->send_cq);
		assert_message_arrives(pair.near, pair.far, 100);
		assert_zeroed(pair.far->memory, LENGTH);
	}
}

CASE_IF(!adapter_does(SURVIVES_ERRORS), a_receive_with_a_bad_key_fails_its_qp, ON_UC | ON_UD)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .id = 1, .length = 100, .lkey = 1);
	RECEIVE(pair.far, .id = 2, .length = 100);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	cq_next_success(pair.near->send_cq);
	expect_completion(pair.far->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_completion(pair.far->recv_cq, 2, IBV_WC_WR_FLUSH_ERR);
	assert_state_if_known(pair.far, IBV_QPS_ERR);
}
