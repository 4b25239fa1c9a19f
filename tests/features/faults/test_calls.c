/* Faults of posts, polls and arms. The run must watch those calls from its start. */
#include "features/faults/rig.h"

#define PAUSE "5ms"
#define PAUSE_NS (5 * NS_PER_MS)

TEST_CASE(a_failed_post_posts_nothing)
{
	struct rig *rig = rig_new();

	inject(NEAR, "fail=post_send");
	inject(FAR, "fail=post_recv,errno=EINVAL");
	assert_int_equal(TRY_RECEIVE(rig->far, .id = 99, .offset = MIB / 2, .length = 8), EINVAL);
	assert_int_equal(TRY_POST(rig->near, IBV_WR_SEND, .id = 99, .length = 8), ENOMEM);
	rig_exchange(rig, 2);
	assert_cq_stays_empty(rig->near->send_cq);
	assert_int_equal(rig_count(rig, NEAR, COUNTER_FAULT_FAILED_VERBS), 1);
	assert_int_equal(rig_count(rig, FAR, COUNTER_FAULT_FAILED_VERBS), 1);
}

TEST_CASE(a_failed_poll_loses_no_completion)
{
	struct rig *rig = rig_new();
	struct ibv_wc wc;

	rig_send(rig);
	cq_next_success(rig->near->send_cq);
	inject(FAR, "fail=poll_cq,errno=EIO");
	assert_int_equal(ibv_poll_cq(rig->far->recv_cq, 1, &wc), -EIO);
	expect_completion(rig->far->recv_cq, rig->sent - 1, IBV_WC_SUCCESS);
}

TEST_CASE(only_the_calls_and_requests_of_the_chosen_qp_fail)
{
	struct rig *other = rig_new();
	struct rig *rig = rig_new();

	inject(NEAR, "fail=post_send,status=LOC_QP_OP_ERR,qp=%u", rig->near->qp->qp_num);
	rig_exchange(other, 1);
	assert_int_equal(TRY_POST(rig->near, IBV_WR_SEND, .length = 8), ENOMEM);
	rig_send(rig);
	expect_completion(rig->near->send_cq, rig->sent - 1, IBV_WC_LOC_QP_OP_ERR);
}

TEST_CASE(a_late_read_starts_on_a_request_only_after_that_time)
{
	struct rig *rig = rig_new();
	uint64_t start_ns;

	inject(NEAR, "late_read=" PAUSE);
	start_ns = clock_now_ns();
	rig_exchange(rig, 3);
	assert_true(clock_now_ns() - start_ns >= PAUSE_NS);
}

TEST_CASE(a_qp_can_be_destroyed_before_a_late_read)
{
	struct rig *other = rig_new();
	struct rig *rig = rig_new();

	inject(NEAR, "late_read=10s,qp=%u", rig->near->qp->qp_num);
	rig_send(rig);
	assert_int_equal(ibv_destroy_qp(rig->near->qp), 0);
	rig_exchange(other, 1);
	assert_cq_stays_empty(rig->far->recv_cq);
}

TEST_CASE(a_late_arm_pauses_and_then_arms)
{
	struct end_pair pair = PAIR(.has_channel = true);
	uint64_t start_ns;

	inject(FAR, "late_arm=" PAUSE);
	start_ns = clock_now_ns();
	assert_int_equal(ibv_req_notify_cq(pair.far->recv_cq, 0), 0);
	assert_true(clock_now_ns() - start_ns >= PAUSE_NS);
	assert_message_arrives(pair.near, pair.far, 8);
	assert_ptr_equal(channel_next(pair.far->channel), pair.far->recv_cq);
}

/* Of any 32 pauses in a row, 16 are long. */
TEST_CASE(a_slow_thread_pauses_before_receives_and_after_completions)
{
	struct rig *rig = rig_new();
	uint64_t start_ns;

	inject(FAR, "slow=" PAUSE);
	start_ns = clock_now_ns();
	rig_exchange(rig, 16);
	assert_true(clock_now_ns() - start_ns >= 16 * PAUSE_NS);
}

TEST_CASE(a_series_of_receives_gets_one_pause)
{
	struct rig *rig = rig_new();
	uint64_t start_ns;

	/* The series begins before the fault, so none of the rest may pause. */
	RECEIVE(rig->far, .length = 8);
	inject(FAR, "slow=10s");
	start_ns = clock_now_ns();
	for (size_t i = 1; i < 33; i++)
		RECEIVE(rig->far, .offset = 8 * i, .length = 8);
	assert_true(clock_now_ns() - start_ns < 10 * NS_PER_S);
}
