/* How an RC connection ends: the NAK, the status at each end, and the flush. */
#include "sim/rc_script.h"

/* The flawed request goes between two sound ones. */
static struct rc_node *fail_second(struct rc_attr attr, struct job_plan plan, enum ib_status fault)
{
	struct rc_node *node = script_connect(attr);

	post(node, IB_SEND, 8);
	rc_node_post(node, plan);
	post(node, IB_SEND, 8);
	rc_rig_finish(node->rig);
	assert_int_equal(node->jobs[0]->fault, IB_OK);
	assert_int_equal(node->jobs[1]->fault, fault);
	assert_int_equal(node->jobs[2]->fault, IB_FLUSHED);
	assert_int_equal(node->failure, fault);
	assert_int_equal(node->failure_side, RC_REQUESTER);
	assert_true(node->was_failure_reported);
	return node;
}

static void a_forbidden_target_draws_an_access_nak_at_the_first_packet(NO_STATE)
{
	static const enum ib_status found[FLAW_COUNT] = {
		[FLAW_TARGET_KEY] = IB_REMOTE_KEY,
		[FLAW_TARGET_LENGTH] = IB_REMOTE_RANGE,
		[FLAW_TARGET_RIGHTS] = IB_REMOTE_RIGHTS,
	};

	for (unsigned operation = IB_WRITE; operation < JOB_OPERATIONS; operation++) {
		for (unsigned flaw = FLAW_TARGET_KEY; flaw < FLAW_COUNT; flaw++) {
			const struct job_plan plan = { operation, 3 * MTU, .flaw = flaw };
			struct rc_node *node = fail_second(rc_rig_attr(), plan, IB_REM_ACCESS_ERR);

			assert_replies(node, "NAK_ACCESS 1");
			assert_int_equal(node->peer->failure, found[flaw]);
			assert_false(node->peer->was_failure_reported);
			assert_false(node->jobs[2]->is_received);
		}
	}
}

static void an_operation_that_the_qp_does_not_allow_is_invalid(NO_STATE)
{
	struct rc_attr attr = rc_rig_attr();

	attr.remote_access = 0;
	for (unsigned operation = IB_WRITE; operation < JOB_OPERATIONS; operation++) {
		const struct job_plan plan = { operation, .length = 8 };

		assert_replies(fail_second(attr, plan, IB_REM_INV_REQ_ERR), "NAK_INVALID 1");
	}
}

static void an_empty_transfer_needs_no_key(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	post(node, IB_WRITE, 0);
	post(node, IB_READ, 0);
	node->rig->memory.count = 0;
	script_succeed(node);
}

static void a_short_receive_fails_at_both_ends(NO_STATE)
{
	const struct job_plan plan = { IB_SEND, 2 * MTU, .flaw = FLAW_TARGET_LENGTH };
	struct rc_node *node = fail_second(rc_rig_attr(), plan, IB_REM_INV_REQ_ERR);

	assert_replies(node, "NAK_INVALID 2");
	assert_int_equal(node->jobs[1]->receive_error, IB_LOCAL_LENGTH);
	assert_true(node->peer->was_failure_reported);
}

static void a_receive_with_a_bad_key_is_an_operational_error(NO_STATE)
{
	const struct job_plan plan = { IB_SEND, 8, .flaw = FLAW_TARGET_KEY };
	struct rc_node *node = fail_second(rc_rig_attr(), plan, IB_REM_OP_ERR);

	assert_replies(node, "NAK_OPERATION 1");
	assert_int_equal(node->jobs[1]->receive_error, IB_LOCAL_KEY);
}

static void a_local_fault_waits_its_turn_and_sends_nothing(NO_STATE)
{
	const struct job_plan plan = { IB_WRITE, 8, .flaw = FLAW_LOCAL_KEY };
	struct rc_node *node = fail_second(rc_rig_attr(), plan, IB_LOCAL_KEY);

	assert_requests(node, "SEND_ONLY 0");
	assert_int_equal(node->peer->failure, IB_OK);
}

static void ends_that_disagree_on_the_mtu_fail(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->peer->qp.attr.mtu++;
	post(node, IB_WRITE, 4 * MTU);
	rc_rig_finish(node->rig);
	assert_replies(node, "NAK_INVALID 0");
}

static void a_middle_packet_without_a_first_is_invalid(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());
	struct sim_record record;

	lose(node, 0x1);
	post(node, IB_SEND, MTU);
	record = *sim_sent(network_of(node), 0, 0);
	record.header[0] = IB_OP_SEND_MIDDLE;
	sim_forge(network_of(node), &record);
	rc_rig_finish(node->rig);
	assert_replies(node, "NAK_INVALID 0");
	assert_int_equal(node->peer->failure, IB_INVALID_REQUEST);
}

static void a_lost_fatal_nak_ends_in_spent_retries(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node->peer, 0x1);
	post(node, IB_WRITE, 8, .flaw = FLAW_TARGET_KEY);
	rc_rig_finish(node->rig);
	assert_replies(node, "(NAK_ACCESS 0)");
	assert_int_equal(node->jobs[0]->fault, IB_RETRY_EXC_ERR);
}

static void a_failed_responder_flushes_its_own_requests_and_later_ones(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node->peer, 0x1);
	post(node->peer, IB_SEND, 8);
	post(node, IB_WRITE, 8, .flaw = FLAW_TARGET_KEY);
	rc_rig_finish(node->rig);
	assert_int_equal(node->peer->jobs[0]->fault, IB_FLUSHED);
	assert_int_equal(node->peer->failure_side, RC_RESPONDER);
	assert_int_equal(post(node->peer, IB_SEND, 8)->fault, IB_FLUSHED);
}

static void a_flush_returns_a_half_filled_receive(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node, 0x2);
	post(node, IB_SEND, 2 * MTU);
	sim_run_for(network_of(node), SIM_DELAY_NS);
	rc_flush(&node->peer->qp);
	assert_int_equal(node->jobs[0]->receive_error, IB_FLUSHED);
	assert_int_equal(node->peer->failure, IB_OK);
}

static void a_flush_revokes_the_payloads_on_their_way(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	network_of(node)->shape.by_reference = true;
	post(node, IB_SEND, 2 * MTU, .extra_sges = 3);
	rc_flush(&node->qp);
	rc_rig_finish(node->rig);
	assert_int_equal(node->jobs[0]->fault, IB_FLUSHED);
	assert_zeroed(node->jobs[0]->target.bytes[0], 2 * MTU);
}

/* Returns with the answer on its way by reference. A bad read may follow, and fail the responder.
 */
static struct rc_node *answer_a_read(bool then_fail)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	network_of(node)->shape.by_reference = true;
	post(node, IB_READ, 2 * MTU);
	if (then_fail)
		post(node, IB_READ, MTU, .flaw = FLAW_TARGET_KEY);
	sim_run_for(network_of(node), SIM_DELAY_NS);
	assert_non_null(sim_sent(network_of(node), 1, 1));
	assert_false(node->jobs[0]->is_complete);
	assert_int_equal(node->peer->failure, then_fail ? IB_REMOTE_KEY : IB_OK);
	return node;
}

static void assert_revokes_answers(void (*end)(struct rc_qp *qp), struct rc_node *node)
{
	end(&node->peer->qp);
	memset(node->jobs[0]->target.bytes[0], SIM_POISON, 2 * MTU);
	sim_run_until_idle(network_of(node));
	assert_zeroed(node->jobs[0]->local.bytes[0], 2 * MTU);
	assert_int_equal(node->jobs[0]->fault, IB_RETRY_EXC_ERR);
}

/* The rig frees the queue again. */
static void destroy(struct rc_qp *qp)
{
	rc_free(qp);
	qp->requester.queue = (struct request_queue){ 0 };
}

static void ending_a_qp_revokes_the_answers_on_their_way(NO_STATE)
{
	assert_revokes_answers(rc_flush, answer_a_read(false));
	assert_revokes_answers(rc_reset, answer_a_read(false));
	assert_revokes_answers(destroy, answer_a_read(false));
}

static void answers_before_a_failure_stand_until_the_qp_is_reset_or_destroyed(NO_STATE)
{
	struct rc_node *node = answer_a_read(true);

	rc_rig_finish(node->rig);
	assert_int_equal(node->jobs[0]->fault, IB_OK);
	assert_int_equal(node->jobs[1]->fault, IB_REM_ACCESS_ERR);
	assert_revokes_answers(rc_reset, answer_a_read(true));
	assert_revokes_answers(destroy, answer_a_read(true));
}

static void a_reset_drops_requests_unreported(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node, 0x1);
	post(node, IB_SEND, 8);
	rc_reset(&node->qp);
	sim_run_until_idle(network_of(node));
	assert_requests(node, "(SEND_ONLY 0)");
	assert_int_equal(node->completed, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_forbidden_target_draws_an_access_nak_at_the_first_packet),
		TEST(an_operation_that_the_qp_does_not_allow_is_invalid),
		TEST(an_empty_transfer_needs_no_key),
		TEST(a_short_receive_fails_at_both_ends),
		TEST(a_receive_with_a_bad_key_is_an_operational_error),
		TEST(a_local_fault_waits_its_turn_and_sends_nothing),
		TEST(ends_that_disagree_on_the_mtu_fail),
		TEST(a_middle_packet_without_a_first_is_invalid),
		TEST(a_lost_fatal_nak_ends_in_spent_retries),
		TEST(a_failed_responder_flushes_its_own_requests_and_later_ones),
		TEST(a_flush_returns_a_half_filled_receive),
		TEST(a_flush_revokes_the_payloads_on_their_way),
		TEST(ending_a_qp_revokes_the_answers_on_their_way),
		TEST(answers_before_a_failure_stand_until_the_qp_is_reset_or_destroyed),
		TEST(a_reset_drops_requests_unreported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
