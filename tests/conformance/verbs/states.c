/* A QP's states and attributes, and the events that go with them. */
#include <limits.h>

#include "adapters/hfi1/support/requests.h"

static void drain(struct endpoint *endpoint, bool wants_event)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = wants_event };

	assert_int_equal(
		ibv_modify_qp(endpoint->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
}

static void a_query_gives_what_was_set(NO_STATE)
{
	struct pair pair = pair_create(IBV_QPT_RC);
	struct ibv_qp_attr attr;

	pair.near->attr.path_mtu = IBV_MTU_1024;
	pair.near->attr.rq_psn = 0x7f123456;
	pair.near->attr.sq_psn = 0x01654321;
	pair.near->attr.max_rd_atomic = 255;
	pair.near->attr.max_dest_rd_atomic = 3;
	pair.near->attr.timeout = 200;
	pair.near->attr.rnr_retry = 5;
	pair.near->attr.ah_attr.sl = 6;
	endpoint_aim(pair.near, pair.far->own, IBV_QPS_RTS);
	attr = qp_query(pair.near->qp, IBV_QP_STATE);
	assert_int_equal(attr.qp_state, IBV_QPS_RTS);
	assert_int_equal(attr.path_mtu, IBV_MTU_1024);
	assert_int_equal(attr.rq_psn, 0x123456);
	assert_int_equal(attr.sq_psn, 0x654321);
	assert_int_equal(attr.dest_qp_num, pair.far->own.qpn);
	assert_int_equal(attr.qp_access_flags, ALL_ACCESS);
	assert_int_equal(attr.ah_attr.dlid, 2);
	assert_int_equal(attr.ah_attr.sl, 6);
	assert_int_equal(attr.max_rd_atomic, 255);
	assert_int_equal(attr.max_dest_rd_atomic, 3);
	assert_int_equal(attr.timeout, 200);
	assert_int_equal(attr.retry_cnt, 7);
	assert_int_equal(attr.rnr_retry, 5);
	assert_int_equal(attr.port_num, 1);
}

#define assert_step_refused(endpoint, state, field, value)                                         \
	do {                                                                                       \
		struct endpoint changed = *(endpoint);                                             \
		changed.attr.field = (value);                                                      \
		assert_int_equal(endpoint_step(&changed, state), EINVAL);                          \
	} while (0)

static void bad_attributes_change_nothing(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();

	assert_int_equal(endpoint_step(endpoint, IBV_QPS_RTR), EINVAL);
	assert_step_refused(endpoint, IBV_QPS_INIT, pkey_index, 16);
	assert_int_equal(endpoint_step(endpoint, IBV_QPS_INIT), 0);
	assert_int_equal(qp_move(endpoint->qp, IBV_QPS_RTR), EINVAL);
	assert_step_refused(endpoint, IBV_QPS_RTR, path_mtu, 0);
	assert_step_refused(endpoint, IBV_QPS_RTR, path_mtu, 8);
	assert_step_refused(endpoint, IBV_QPS_RTR, dest_qp_num, 1 << 24);
	assert_step_refused(endpoint, IBV_QPS_RTR, max_dest_rd_atomic, 17);
	assert_step_refused(endpoint, IBV_QPS_RTR, min_rnr_timer, 32);
	assert_step_refused(endpoint, IBV_QPS_RTR, ah_attr.dlid, 0xc000);
	assert_int_equal(endpoint_step(endpoint, IBV_QPS_RTR), 0);
	assert_step_refused(endpoint, IBV_QPS_RTS, retry_cnt, 8);
	assert_step_refused(endpoint, IBV_QPS_RTS, rnr_retry, 8);
	assert_int_equal(endpoint_state(endpoint), IBV_QPS_RTR);
}

static void a_wrong_current_state_is_refused(NO_STATE)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS, .cur_qp_state = IBV_QPS_RTS };

	assert_int_equal(ibv_modify_qp(ENDPOINT()->qp, &attr, IBV_QP_STATE | IBV_QP_CUR_STATE),
			 EINVAL);
}

static void the_first_packet_in_rtr_establishes_communication(NO_STATE)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UC; type++) {
		struct pair pair = pair_create(type);

		endpoint_aim(pair.far, pair.near->own, IBV_QPS_RTR);
		endpoint_aim(pair.near, pair.far->own, IBV_QPS_RTS);
		assert_message_arrives(pair.near, pair.far, 1);
		assert_message_arrives(pair.near, pair.far, 1);
		assert_ptr_equal(expect_event(pair.far->context, IBV_EVENT_COMM_EST), pair.far->qp);
		assert_no_event(pair.far->context);
	}
}

static void error_flushes_both_queues_in_order(NO_STATE)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct endpoint *near = pair_connected(type).near;

		drain(near, false);
		for (int id = 0; id < 3; id++) {
			POST(near, IBV_WR_SEND, .id = id, .length = 1, .is_unsignaled = true);
			RECEIVE(near, .id = id, .length = 1);
		}
		assert_int_equal(qp_move(near->qp, IBV_QPS_ERR), 0);
		POST(near, IBV_WR_SEND, .id = 3, .length = 1);
		for (int id = 0; id < 4; id++)
			expect_completion(near->send_cq, id, IBV_WC_WR_FLUSH_ERR);
		for (int id = 0; id < 3; id++)
			expect_completion(near->recv_cq, id, IBV_WC_WR_FLUSH_ERR);
	}
}

/* Stock hfi1verbs tells nobody of a receive, so there it is the next send that finds it. */
static void what_is_posted_in_error_is_flushed(NO_STATE)
{
	struct endpoint *near = pair_connected(IBV_QPT_RC).near;

	assert_int_equal(qp_move(near->qp, IBV_QPS_ERR), 0);
	POST(near, IBV_WR_SEND, .id = 1, .length = 1);
	RECEIVE(near, .id = 2, .length = 1);
	expect_completion(near->send_cq, 1, IBV_WC_WR_FLUSH_ERR);
	if (!provider_since(UINT_MAX))
		POST(near, IBV_WR_SEND, .length = 1);
	expect_completion(near->recv_cq, 2, IBV_WC_WR_FLUSH_ERR);
}

static void reset_drops_everything_and_the_qp_serves_again(NO_STATE)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct pair pair = pair_connected(type);

		assert_message_arrives(pair.near, pair.far, 100);
		drain(pair.near, false);
		POST(pair.near, IBV_WR_SEND, .length = 1);
		RECEIVE(pair.far, .length = 1);
		assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RESET), 0);
		assert_int_equal(qp_move(pair.far->qp, IBV_QPS_RESET), 0);
		endpoints_connect(pair.near, pair.far);
		assert_message_arrives(pair.near, pair.far, 100);
	}
}

static void sqd_finishes_what_has_begun_and_holds_the_rest(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);

	POST(pair.near, IBV_WR_SEND, .id = 1, .length = 1);
	drain(pair.near, true);
	POST(pair.near, IBV_WR_RDMA_WRITE, .id = 2, .length = 1);
	assert_true(qp_query(pair.near->qp, IBV_QP_STATE).sq_draining);
	assert_no_event(pair.near->context);

	RECEIVE(pair.far, .length = 1);
	assert_ptr_equal(expect_event(pair.near->context, IBV_EVENT_SQ_DRAINED), pair.near->qp);
	assert_false(qp_query(pair.near->qp, IBV_QP_STATE).sq_draining);
	expect_completion(pair.near->send_cq, 1, IBV_WC_SUCCESS);
	assert_cq_stays_empty(pair.near->send_cq);
	assert_message_arrives(pair.far, pair.near, 1);

	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
	expect_completion(pair.near->send_cq, 2, IBV_WC_SUCCESS);
}

static void an_idle_qp_is_drained_at_once_and_says_so_if_asked(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_UD);

	drain(pair.near, true);
	drain(pair.far, false);
	expect_event(pair.near->context, IBV_EVENT_SQ_DRAINED);
	assert_no_event(pair.far->context);
}

static void a_drained_qp_can_be_given_another_path(NO_STATE)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UC; type++) {
		struct pair pair = pair_create(type);
		struct address elsewhere = pair.far->own;

		elsewhere.lid = 9;
		endpoint_aim(pair.near, elsewhere, IBV_QPS_RTS);
		endpoint_aim(pair.far, pair.near->own, IBV_QPS_RTS);
		drain(pair.near, false);
		pair.near->attr.ah_attr.dlid = pair.far->own.lid;
		assert_int_equal(ibv_modify_qp(pair.near->qp, &pair.near->attr, IBV_QP_AV), 0);
		assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
		assert_message_arrives(pair.near, pair.far, 1);
	}
}

static void a_send_error_on_an_unreliable_qp_stops_only_its_sends(NO_STATE)
{
	for (enum ibv_qp_type type = IBV_QPT_UC; type <= IBV_QPT_UD; type++) {
		struct pair pair = pair_connected(type);
		struct ibv_mr *fleeting = ibv_reg_mr(pair.near->pd, pair.near->memory, 8, 0);

		drain(pair.near, false);
		POST(pair.near, IBV_WR_SEND, .id = 1, .length = 8, .lkey = fleeting->lkey);
		POST(pair.near, IBV_WR_SEND, .id = 2, .length = 8);
		assert_int_equal(ibv_dereg_mr(fleeting), 0);
		assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
		POST(pair.near, IBV_WR_SEND, .id = 3, .length = 8);
		expect_completion(pair.near->send_cq, 1, IBV_WC_LOC_PROT_ERR);
		expect_completion(pair.near->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
		expect_completion(pair.near->send_cq, 3, IBV_WC_WR_FLUSH_ERR);
		assert_int_equal(endpoint_state(pair.near), IBV_QPS_SQE);
		assert_message_arrives(pair.far, pair.near, 8);

		assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
		assert_message_arrives(pair.near, pair.far, 8);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_query_gives_what_was_set),
		TEST(bad_attributes_change_nothing),
		TEST(a_wrong_current_state_is_refused),
		TEST(the_first_packet_in_rtr_establishes_communication),
		TEST(error_flushes_both_queues_in_order),
		TEST(what_is_posted_in_error_is_flushed),
		TEST(reset_drops_everything_and_the_qp_serves_again),
		TEST(sqd_finishes_what_has_begun_and_holds_the_rest),
		TEST(an_idle_qp_is_drained_at_once_and_says_so_if_asked),
		TEST(a_drained_qp_can_be_given_another_path),
		TEST(a_send_error_on_an_unreliable_qp_stops_only_its_sends),
	};

	return RUN_SUITE(tests);
}
