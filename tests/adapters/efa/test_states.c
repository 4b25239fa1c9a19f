/* The QP state machine. */
#include "adapters/efa/support/requests.h"

enum {
	TO_INIT = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
	TO_RTS = IBV_QP_STATE | IBV_QP_SQ_PSN,
};

#define MODIFY(qp, mask, ...)                                                                      \
	ibv_modify_qp(qp, &(struct ibv_qp_attr){ .port_num = 1, __VA_ARGS__ }, mask)

static struct ibv_qp *qp_in_rtr(bool ud)
{
	struct ibv_qp *qp = EFA_END(.ud = ud, .stay_in_reset = true)->qp;

	assert_int_equal(qp_to_init(qp), 0);
	assert_int_equal(qp_move(qp, IBV_QPS_RTR), 0);
	return qp;
}

TEST_CASE(init_takes_exactly_a_qkey_a_port_and_the_one_pkey)
{
	struct ibv_qp *qp = EFA_END(.stay_in_reset = true)->qp;

	assert_int_equal(MODIFY(qp, TO_INIT & ~IBV_QP_QKEY, .qp_state = IBV_QPS_INIT), EINVAL);
	assert_int_equal(MODIFY(qp, TO_INIT | IBV_QP_SQ_PSN, .qp_state = IBV_QPS_INIT), EINVAL);
	assert_int_equal(MODIFY(qp, TO_INIT | IBV_QP_ACCESS_FLAGS, .qp_state = IBV_QPS_INIT),
			 EOPNOTSUPP);
	assert_int_equal(MODIFY(qp, TO_INIT, .qp_state = IBV_QPS_INIT, .pkey_index = 1),
			 EOPNOTSUPP);
	assert_int_equal(qp_query(qp, IBV_QP_STATE).qp_state, IBV_QPS_RESET);
	assert_int_equal(MODIFY(qp, TO_INIT, .qp_state = IBV_QPS_INIT, .qkey = 5), 0);
	assert_int_equal(qp_query(qp, IBV_QP_QKEY).qkey, 5);
}

TEST_CASE(reset_leads_only_to_init)
{
	struct ibv_qp *qp = EFA_END(.stay_in_reset = true)->qp;

	assert_int_equal(qp_move(qp, IBV_QPS_ERR), EINVAL);
	assert_int_equal(qp_move(qp, IBV_QPS_RTR), EINVAL);
	assert_int_equal(MODIFY(qp, TO_RTS, .qp_state = IBV_QPS_RTS), EINVAL);
}

TEST_CASE(rnr_retry_is_set_only_on_srd_and_only_on_entering_rts)
{
	int mask = TO_RTS | IBV_QP_RNR_RETRY;
	struct ibv_qp *srd = qp_in_rtr(false);

	assert_int_equal(MODIFY(qp_in_rtr(true), mask, .qp_state = IBV_QPS_RTS, .rnr_retry = 3),
			 EINVAL);
	assert_int_equal(MODIFY(srd, mask, .qp_state = IBV_QPS_RTS, .rnr_retry = 3), 0);
	assert_int_equal(qp_query(srd, IBV_QP_RNR_RETRY).rnr_retry, 3);
	assert_int_equal(MODIFY(srd, IBV_QP_STATE | IBV_QP_RNR_RETRY, .qp_state = IBV_QPS_RTS),
			 EINVAL);
}

TEST_CASE(rnr_is_retried_for_ever_by_default)
{
	assert_int_equal(qp_query(EFA_END()->qp, IBV_QP_RNR_RETRY).rnr_retry, 7);
}

TEST_CASE(a_qp_has_no_address_to_query)
{
	struct ibv_qp_init_attr created;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(EFA_END()->qp, &attr, IBV_QP_AV, &created), EOPNOTSUPP);
}

TEST_CASE(a_drained_sq_holds_its_requests_until_rts)
{
	struct end_pair pair = EFA_PAIR();

	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_SQD), 0);
	RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_SEND, .id = 1, .length = 8);
	assert_cq_stays_empty(pair.far->recv_cq);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
	assert_int_equal(cq_next_success(pair.near->send_cq).wr_id, 1);
}

TEST_CASE(a_receive_posted_in_init_is_filled_in_rtr)
{
	struct end_pair pair = pair_of(EFA_END(), EFA_END(.stay_in_reset = true));

	assert_int_equal(qp_to_init(pair.far->qp), 0);
	RECEIVE(pair.far, .id = 1, .length = 8);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_RTR), 0);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_int_equal(cq_next_success(pair.far->recv_cq).wr_id, 1);
}

TEST_CASE(a_new_qkey_takes_effect_at_once)
{
	struct end_pair pair = EFA_PAIR();

	assert_int_equal(MODIFY(pair.far->qp, IBV_QP_QKEY, .qkey = 5), 0);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);
	pair.near->peer.qkey = 5;
	assert_send_works(pair.near, pair.far);
}
