/* RC's atomic write and flush. In a trace, a lost packet is in brackets. */
#include "sim/rc_script.h"

enum {
	GLOBAL = 0x01, /* in a FETH */
	PERSISTENT = 0x02,
	WHOLE_MR = 0x10,
};

static struct job_region *target_of(const struct rc_node *node, const struct job *job)
{
	return &node->rig->memory.regions[job->target.sges[0].key];
}

/* What the responder's program might do once the write has arrived. */
static void overwrite_target(const struct job *job)
{
	assert_true(job_has_arrived(job));
	pattern_fill(job->original, job->plan.length, 99);
	assert_false(job_has_arrived(job));
	memcpy(job->target.bytes[0], job->original, job->plan.length);
}

static struct job *post_flush(struct rc_node *node, uint32_t feth)
{
	struct job *flush;

	rc_pause(&node->qp, true);
	flush = post(node, IB_FLUSH, MTU);
	node->qp.requester.queue.newest->immediate = feth;
	rc_pause(&node->qp, false);
	return flush;
}

static void each_takes_one_psn_and_is_answered_by_an_empty_read_response(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	post(node, IB_WRITE, 8);
	post(node, IB_FLUSH, 5 * MTU);
	post(node, IB_ATOMIC_WRITE);
	post(node, IB_SEND, 8);
	script_succeed(node);
	assert_requests(node, "WRITE_ONLY 0, FLUSH 1, ATOMIC_WRITE 2, SEND_ONLY 3");
	assert_replies(node, "RESPONSE_ONLY 1, RESPONSE_ONLY 2, ACK 3");
	assert_int_equal(sim_sent(network_of(node), 0, 1)->payload_length, 0);
	assert_int_equal(sim_sent(network_of(node), 0, 2)->payload_length, 8);
	for (unsigned i = 0; i < 2; i++)
		assert_int_equal(sim_sent(network_of(node), 1, i)->payload_length, 0);
}

static void neither_overtakes_a_lost_write(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());
	const struct job *flag;

	lose(node, 0x1);
	post(node, IB_WRITE, 8);
	post(node, IB_FLUSH, 8);
	flag = post(node, IB_ATOMIC_WRITE);
	sim_run_for(network_of(node), 2 * SIM_DELAY_NS);
	assert_zeroed(flag->target.bytes[0], 8);
	assert_int_equal(node->completed, 0);
	script_succeed(node);
	assert_requests(node, "(WRITE_ONLY 0), FLUSH 1, ATOMIC_WRITE 2, "
			      "WRITE_ONLY 0, FLUSH 1, ATOMIC_WRITE 2");
}

static void a_lost_request_is_sent_again(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node, 0x3);
	post(node, IB_ATOMIC_WRITE);
	post(node, IB_FLUSH, 8);
	script_succeed(node);
	assert_requests(node, "(ATOMIC_WRITE 0), (FLUSH 1), ATOMIC_WRITE 0, FLUSH 1");
	assert_int_equal(sim_count(network_of(node), 1, COUNTER_RX_DUPLICATES), 0);
}

static void an_ack_does_not_stand_in_for_a_lost_response(NO_STATE)
{
	for (unsigned operation = IB_ATOMIC_WRITE; operation <= IB_FLUSH; operation++) {
		struct rc_node *node = script_connect(rc_rig_attr());

		lose(node->peer, 0x1);
		post(node, operation, 8);
		post(node, IB_SEND, 8);
		script_succeed(node);
		assert_replies(node, "(RESPONSE_ONLY 0), ACK 1, RESPONSE_ONLY 0, ACK 1");
	}
}

static void a_retried_atomic_write_is_answered_but_not_executed_again(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());
	const struct job *write;

	lose(node->peer, 0x1);
	write = post(node, IB_ATOMIC_WRITE);
	sim_run_for(network_of(node), 2 * SIM_DELAY_NS);
	overwrite_target(write);
	script_succeed(node);
	assert_requests(node, "ATOMIC_WRITE 0, ATOMIC_WRITE 0");
	assert_replies(node, "(RESPONSE_ONLY 0), RESPONSE_ONLY 0");
	assert_int_equal(sim_count(network_of(node), 1, COUNTER_RX_DUPLICATES), 1);
}

/* To execute either again would be an access error. */
static void a_stray_copy_is_answered_though_its_memory_has_gone(NO_STATE)
{
	for (unsigned operation = IB_ATOMIC_WRITE; operation <= IB_FLUSH; operation++) {
		struct rc_node *node = script_connect(rc_rig_attr());
		const struct job *job = post(node, operation, 8);

		script_succeed(node);
		target_of(node, job)->bytes = NULL;
		sim_forge(network_of(node), sim_sent(network_of(node), 0, 0));
		post(node, IB_SEND, 8);
		script_succeed(node);
		assert_replies(node, "RESPONSE_ONLY 0, RESPONSE_ONLY 0, ACK 1");
	}
}

static void both_count_towards_the_read_depth(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->qp.attr.max_rd_atomic = node->peer->qp.attr.max_dest_rd_atomic = 2;
	post(node, IB_ATOMIC_WRITE);
	post(node, IB_FLUSH, 8);
	post(node, IB_READ, 8);
	assert_requests(node, "ATOMIC_WRITE 0, FLUSH 1");
	script_succeed(node);
}

static void assert_fails_with(struct rc_node *node, const struct job *job, enum ib_status fault)
{
	rc_rig_finish(node->rig);
	assert_int_equal(job->fault, fault);
	assert_zeroed(job->target.bytes[0], job->plan.length);
}

static void a_misaligned_atomic_write_is_invalid(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	assert_fails_with(node, post(node, IB_ATOMIC_WRITE, .target_skew = 4), IB_REM_INV_REQ_ERR);
}

static void an_adapter_without_atomic_writes_finds_one_invalid(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->peer->qp.attr.takes_atomic_writes = false;
	assert_fails_with(node, post(node, IB_ATOMIC_WRITE), IB_REM_INV_REQ_ERR);
}

static void an_atomic_write_needs_only_the_right_to_write(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->peer->qp.attr.remote_access = IB_ACCESS_REMOTE_WRITE;
	target_of(node, post(node, IB_ATOMIC_WRITE))->access = IB_ACCESS_REMOTE_WRITE;
	script_succeed(node);
}

static void a_flush_needs_the_right_for_each_of_its_placements(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());
	const struct job *flush;

	target_of(node, post_flush(node, GLOBAL))->access = IB_ACCESS_FLUSH_GLOBAL;
	target_of(node, post_flush(node, PERSISTENT))->access = IB_ACCESS_FLUSH_PERSISTENT;
	script_succeed(node);
	flush = post_flush(node, GLOBAL | PERSISTENT);
	target_of(node, flush)->access = IB_ACCESS_FLUSH_GLOBAL;
	assert_fails_with(node, flush, IB_REM_ACCESS_ERR);

	node = script_connect(rc_rig_attr());
	node->peer->qp.attr.remote_access = IB_ACCESS_FLUSH_GLOBAL;
	assert_fails_with(node, post_flush(node, GLOBAL | PERSISTENT), IB_REM_INV_REQ_ERR);
}

static void a_flush_with_no_placement_or_a_reserved_value_is_invalid(NO_STATE)
{
	static const uint32_t bad[] = { 0, WHOLE_MR, GLOBAL | 0x04, GLOBAL | 0x20 };

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct rc_node *node = script_connect(rc_rig_attr());

		assert_fails_with(node, post_flush(node, bad[i]), IB_REM_INV_REQ_ERR);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_takes_one_psn_and_is_answered_by_an_empty_read_response),
		TEST(neither_overtakes_a_lost_write),
		TEST(a_lost_request_is_sent_again),
		TEST(an_ack_does_not_stand_in_for_a_lost_response),
		TEST(a_retried_atomic_write_is_answered_but_not_executed_again),
		TEST(a_stray_copy_is_answered_though_its_memory_has_gone),
		TEST(both_count_towards_the_read_depth),
		TEST(a_misaligned_atomic_write_is_invalid),
		TEST(an_adapter_without_atomic_writes_finds_one_invalid),
		TEST(an_atomic_write_needs_only_the_right_to_write),
		TEST(a_flush_needs_the_right_for_each_of_its_placements),
		TEST(a_flush_with_no_placement_or_a_reserved_value_is_invalid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
