/* A QP's states and attributes, and the events that go with them. */
#include <limits.h>

#include "conformance/verbs/cases.h"

static void drain(struct end *end, bool wants_event)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = wants_event };

	assert_int_equal(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY),
			 0);
}

static bool can_hold_sends(void)
{
	return adapter_has(HAS_SQD) || default_qp_type == IBV_QPT_RC;
}

/* Sends that are posted from now on stay in the queue. Without SQD, RC's wait for a receive. */
static void hold_sends(struct end *end)
{
	if (adapter_has(HAS_SQD))
		drain(end, false);
}

CASE_IF(adapter_has(HAS_QUERY_QP), a_query_gives_what_was_set, ON_RC)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	struct ibv_qp_attr attr;

	pair.near->attr.path_mtu = IBV_MTU_1024;
	pair.near->attr.rq_psn = 0x7f123456;
	pair.near->attr.sq_psn = 0x01654321;
	pair.near->attr.max_rd_atomic = pair.near->limits.max_qp_init_rd_atom;
	pair.near->attr.max_dest_rd_atomic = 3;
	pair.near->attr.timeout = 20;
	pair.near->attr.rnr_retry = 5;
	pair.near->attr.ah_attr.sl = 6;
	end_connect(pair.near, pair.far->own);
	attr = qp_query(pair.near->qp, IBV_QP_STATE);
	assert_int_equal(attr.qp_state, IBV_QPS_RTS);
	assert_int_equal(attr.path_mtu, IBV_MTU_1024);
	assert_int_equal(attr.rq_psn, 0x123456);
	assert_int_equal(attr.sq_psn, 0x654321);
	assert_int_equal(attr.dest_qp_num, pair.far->own.qpn);
	assert_int_equal(attr.qp_access_flags, pair.near->attr.qp_access_flags);
	if (adapter_has(HAS_LIDS))
		assert_int_equal(attr.ah_attr.dlid, pair.far->own.lid);
	else
		assert_memory_equal(&attr.ah_attr.grh.dgid, &pair.far->own.gid,
				    sizeof(union ibv_gid));
	assert_int_equal(attr.ah_attr.sl, 6);
	assert_int_equal(attr.max_rd_atomic, pair.near->attr.max_rd_atomic);
	assert_int_equal(attr.max_dest_rd_atomic, adapter_does(ROUNDS_READ_DEPTHS) ? 4 : 3);
	assert_int_equal(attr.timeout, 20);
	assert_int_equal(attr.retry_cnt, 7);
	assert_int_equal(attr.rnr_retry, 5);
	assert_int_equal(attr.port_num, 1);
}

#define assert_step_refused(end, state, field, value)                                              \
	do {                                                                                       \
		struct end changed = *(end);                                                       \
		changed.attr.field = (value);                                                      \
		assert_int_equal(end_step(&changed, state), EINVAL);                               \
	} while (0)

CASE(bad_attributes_change_nothing, ON_RC)
{
	struct end *end = END();

	end_aim(end, end->own);
	assert_int_equal(end_step(end, IBV_QPS_RTR), EINVAL);
	if (adapter_has(HAS_LIDS))
		assert_step_refused(end, IBV_QPS_INIT, pkey_index, end->port.pkey_tbl_len);
	assert_int_equal(end_step(end, IBV_QPS_INIT), 0);
	assert_int_equal(qp_move(end->qp, IBV_QPS_RTR), EINVAL);
	assert_step_refused(end, IBV_QPS_RTR, path_mtu, 0);
	assert_step_refused(end, IBV_QPS_RTR, path_mtu, 8);
	assert_step_refused(end, IBV_QPS_RTR, max_dest_rd_atomic, end->limits.max_qp_rd_atom + 1);
	assert_step_refused(end, IBV_QPS_RTR, min_rnr_timer, 32);
	if (adapter_has(HAS_LIDS))
		assert_step_refused(end, IBV_QPS_RTR, ah_attr.dlid, 0xc000);
	else
		assert_step_refused(end, IBV_QPS_RTR, ah_attr.is_global, 0);
	assert_int_equal(end_step(end, IBV_QPS_RTR), 0);
	assert_step_refused(end, IBV_QPS_RTS, retry_cnt, 8);
	assert_step_refused(end, IBV_QPS_RTS, rnr_retry, 8);
	assert_state_if_known(end, IBV_QPS_RTR);
}

CASE(a_wrong_current_state_is_refused, ON_RC)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS, .cur_qp_state = IBV_QPS_RTS };

	assert_int_equal(ibv_modify_qp(END()->qp, &attr, IBV_QP_STATE | IBV_QP_CUR_STATE), EINVAL);
}

CASE_IF(adapter_has(HAS_QP_EVENTS), the_first_packet_in_rtr_establishes_communication,
	ON_RC | ON_UC)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	end_aim(pair.far, pair.near->own);
	end_advance(pair.far, IBV_QPS_RTR);
	end_connect(pair.near, pair.far->own);
	assert_message_arrives(pair.near, pair.far, 1);
	assert_message_arrives(pair.near, pair.far, 1);
	assert_ptr_equal(expect_async_event(pair.far->context, IBV_EVENT_COMM_EST), pair.far->qp);
	assert_no_async_event(pair.far->context);
}

CASE(every_state_after_reset_can_go_to_error, ON_EVERY_TYPE)
{
	struct end *end = END();

	end_aim(end, end->own);
	for (enum ibv_qp_state last = IBV_QPS_INIT; last <= IBV_QPS_RTS; last++) {
		assert_int_equal(qp_move(end->qp, IBV_QPS_RESET), 0);
		end_advance(end, last);
		assert_int_equal(qp_move(end->qp, IBV_QPS_ERR), 0);
		assert_int_equal(qp_move(end->qp, IBV_QPS_ERR), 0);
	}
	assert_cq_stays_empty(end->recv_cq);
}

CASE(a_receive_survives_init_to_init, ON_EVERY_TYPE)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	end_advance(pair.far, IBV_QPS_INIT);
	RECEIVE(pair.far, .id = 7, .length = 100);
	assert_int_equal(end_step(pair.far, IBV_QPS_INIT), 0);
	POST(pair_connect(pair).near, IBV_WR_SEND, .length = 8);
	expect_completion(pair.far->recv_cq, 7, IBV_WC_SUCCESS);
}

CASE_IF(can_hold_sends(), error_flushes_both_queues_in_order, ON_EVERY_TYPE)
{
	struct end *near = PAIR().near;
	int sends = 3;

	hold_sends(near);
	for (int id = 0; id < 3; id++) {
		POST(near, IBV_WR_SEND, .id = id, .length = 1, .is_unsignaled = true);
		RECEIVE(near, .id = id, .length = 1);
	}
	assert_int_equal(qp_move(near->qp, IBV_QPS_ERR), 0);
	if (!adapter_does(REFUSES_POSTS_IN_ERROR))
		POST(near, IBV_WR_SEND, .id = sends++, .length = 1);
	for (int id = 0; id < sends; id++)
		expect_completion(near->send_cq, id, IBV_WC_WR_FLUSH_ERR);
	for (int id = 0; id < 3; id++)
		expect_completion(near->recv_cq, id, IBV_WC_WR_FLUSH_ERR);
}

CASE_IF(adapter_does(REFUSES_POSTS_IN_ERROR), what_is_posted_in_error_is_refused, ON_RC)
{
	struct end *near = PAIR().near;

	assert_int_equal(qp_move(near->qp, IBV_QPS_ERR), 0);
	assert_int_equal(TRY_POST(near, IBV_WR_SEND, .length = 1), EINVAL);
	assert_int_equal(TRY_RECEIVE(near, .length = 8), EINVAL);
	assert_cq_stays_empty(near->recv_cq);
}

/* A stock provider may ring no doorbell for a receive, so the next send has it flushed. */
CASE_IF(!adapter_does(REFUSES_POSTS_IN_ERROR), what_is_posted_in_error_is_flushed, ON_RC)
{
	struct end *near = PAIR().near;

	assert_int_equal(qp_move(near->qp, IBV_QPS_ERR), 0);
	POST(near, IBV_WR_SEND, .id = 1, .length = 1);
	RECEIVE(near, .id = 2, .length = 1);
	expect_completion(near->send_cq, 1, IBV_WC_WR_FLUSH_ERR);
	if (!provider_since(UINT_MAX))
		POST(near, IBV_WR_SEND, .length = 1);
	expect_completion(near->recv_cq, 2, IBV_WC_WR_FLUSH_ERR);
}

CASE_IF(can_hold_sends(), reset_drops_everything_and_the_qp_serves_again, ON_EVERY_TYPE)
{
	struct end_pair pair = PAIR();

	assert_message_arrives(pair.near, pair.far, 100);
	hold_sends(pair.near);
	POST(pair.near, IBV_WR_SEND, .length = 1);
	RECEIVE(adapter_has(HAS_SQD) ? pair.far : pair.near, .length = 1);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RESET), 0);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_RESET), 0);
	pair_connect(pair);
	assert_message_arrives(pair.far, pair.near, 100);
	assert_message_arrives(pair.near, pair.far, 100);
}

CASE_IF(adapter_has(HAS_SQD | HAS_QUERY_QP), sqd_finishes_what_has_begun_and_holds_the_rest, ON_RC)
{
	struct end_pair pair = PAIR();

	POST(pair.near, IBV_WR_SEND, .id = 1, .length = 1);
	drain(pair.near, true);
	POST(pair.near, IBV_WR_RDMA_WRITE, .id = 2, .length = 1);
	assert_true(qp_query(pair.near->qp, IBV_QP_STATE).sq_draining);
	assert_no_async_event(pair.near->context);

	RECEIVE(pair.far, .length = 1);
	assert_ptr_equal(expect_async_event(pair.near->context, IBV_EVENT_SQ_DRAINED),
			 pair.near->qp);
	assert_false(qp_query(pair.near->qp, IBV_QP_STATE).sq_draining);
	expect_completion(pair.near->send_cq, 1, IBV_WC_SUCCESS);
	assert_cq_stays_empty(pair.near->send_cq);
	assert_message_arrives(pair.far, pair.near, 1);

	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
	expect_completion(pair.near->send_cq, 2, IBV_WC_SUCCESS);
}

CASE_IF(adapter_has(HAS_SQD), an_idle_qp_is_drained_at_once_and_says_so_if_asked, ON_EVERY_TYPE)
{
	struct end_pair pair = PAIR();

	drain(pair.near, true);
	drain(pair.far, false);
	expect_async_event(pair.near->context, IBV_EVENT_SQ_DRAINED);
	assert_no_async_event(pair.far->context);
}

CASE_IF(adapter_has(HAS_SQD), a_drained_qp_can_be_given_another_path, ON_RC | ON_UC)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	end_connect(pair.near, on_absent_host(pair.far->own));
	end_connect(pair.far, pair.near->own);
	drain(pair.near, false);
	end_aim(pair.near, pair.far->own);
	assert_int_equal(ibv_modify_qp(pair.near->qp, &pair.near->attr, IBV_QP_AV), 0);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
	assert_message_arrives(pair.near, pair.far, 1);
}

CASE_IF(adapter_has(HAS_SQD), a_send_error_on_an_unreliable_qp_stops_only_its_sends, ON_UC | ON_UD)
{
	struct end_pair pair = PAIR();
	struct ibv_mr *deregistered = end_register(pair.near, 8, 0);

	drain(pair.near, false);
	POST(pair.near, IBV_WR_SEND, .id = 1, .length = 8, .lkey = deregistered->lkey);
	POST(pair.near, IBV_WR_SEND, .id = 2, .length = 8);
	assert_int_equal(ibv_dereg_mr(deregistered), 0);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
	POST(pair.near, IBV_WR_SEND, .id = 3, .length = 8);
	expect_completion(pair.near->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_completion(pair.near->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
	expect_completion(pair.near->send_cq, 3, IBV_WC_WR_FLUSH_ERR);
	assert_state_if_known(pair.near, IBV_QPS_SQE);
	assert_message_arrives(pair.far, pair.near, 8);

	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
	assert_message_arrives(pair.near, pair.far, 8);
}

CASE(a_qp_can_be_destroyed_with_work_outstanding, ON_RC)
{
	struct end_pair pair = PAIR();

	for (int i = 0; i < DEPTH; i++)
		POST(pair.near, IBV_WR_SEND, .length = MIB);
	assert_int_equal(ibv_destroy_cq(pair.near->send_cq), EBUSY);
	assert_int_equal(ibv_destroy_qp(pair.near->qp), 0);
	assert_cq_stays_empty(pair.near->send_cq);
	assert_int_equal(ibv_destroy_cq(pair.near->send_cq), 0);
	assert_int_equal(ibv_dereg_mr(pair.near->mr), 0);
	assert_int_equal(ibv_dealloc_pd(pair.near->pd), 0);
}

static bool removes_completions(void)
{
	return adapter_is("roce") && provider_since(UINT_MAX);
}

/* Two QPs on one CQ take turns to flush a receive, round and round the CQ's ring. */
CASE_IF(removes_completions(), reset_and_destruction_remove_only_that_qps_completions, ON_RC)
{
	struct end *staying = END(.has_one_cq = true, .depth = 4);
	struct end *leaving = END(.beside = staying, .shares_cqs = true, .depth = 4);

	end_advance(staying, IBV_QPS_INIT);
	assert_int_equal(qp_move(staying->qp, IBV_QPS_ERR), 0);
	for (int rounds_left = 20; rounds_left >= 0; rounds_left--) {
		end_advance(leaving, IBV_QPS_INIT);
		assert_int_equal(qp_move(leaving->qp, IBV_QPS_ERR), 0);
		for (int id = 1; id <= 3; id++) {
			RECEIVE(staying, .id = id, .length = 1);
			RECEIVE(leaving, .length = 1);
		}
		if (rounds_left)
			assert_int_equal(qp_move(leaving->qp, IBV_QPS_RESET), 0);
		else
			assert_int_equal(ibv_destroy_qp(leaving->qp), 0);
		for (int id = 1; id <= 3; id++)
			expect_completion(staying->recv_cq, id, IBV_WC_WR_FLUSH_ERR);
	}
	assert_cq_stays_empty(staying->recv_cq);
}
