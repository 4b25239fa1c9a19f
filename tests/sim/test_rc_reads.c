/* RC's reads and atomics. In a trace, a lost packet is in brackets. */
#include "sim/rc_script.h"

static void a_read_takes_a_psn_for_each_response(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	post(node, IB_READ, 2 * MTU + 1);
	post(node, IB_READ, 0);
	post(node, IB_SEND, 8);
	script_succeed(node);
	assert_requests(node, "READ_REQUEST 0, READ_REQUEST 3, SEND_ONLY 4");
	assert_replies(node, "RESPONSE_FIRST 0, RESPONSE_MIDDLE 1, RESPONSE_LAST 2, "
			     "RESPONSE_ONLY 3, ACK 4");
}

static void a_response_acknowledges_what_came_before(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	post(node, IB_WRITE, 8);
	post(node, IB_READ, 8);
	script_succeed(node);
	assert_replies(node, "RESPONSE_ONLY 1");
}

static void a_read_is_replayed_from_its_lost_response(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node->peer, 0x2);
	post(node, IB_READ, 4 * MTU, .extra_sges = 2);
	script_succeed(node);
	assert_requests(node, "READ_REQUEST 0, READ_REQUEST 1");
	assert_replies(node,
		       "RESPONSE_FIRST 0, (RESPONSE_MIDDLE 1), RESPONSE_MIDDLE 2, "
		       "RESPONSE_LAST 3, RESPONSE_FIRST 1, RESPONSE_MIDDLE 2, RESPONSE_LAST 3");
}

static void a_read_still_being_answered_goes_back_at_once(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	network_of(node)->shape.room = 1;
	lose(node->peer, 0x1);
	post(node, IB_READ, 20 * MTU);
	script_succeed(node);
	assert_requests(node, "READ_REQUEST 0, READ_REQUEST 0");
	assert_in_range(sim_count(network_of(node), 1, COUNTER_TX_PKTS), 21, 30);
}

static void a_replay_takes_none_of_the_responders_depth(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->peer->qp.attr.max_dest_rd_atomic = 1;
	post(node, IB_READ, 8);
	script_succeed(node);
	sim_forge(network_of(node), sim_sent(network_of(node), 0, 0));
	post(node, IB_READ, 8);
	script_succeed(node);
	assert_replies(node, "RESPONSE_ONLY 0, RESPONSE_ONLY 0, RESPONSE_ONLY 1");
}

static void an_ack_beyond_an_unanswered_read_shows_the_loss(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node->peer, 0x1);
	post(node, IB_READ, 8);
	post(node, IB_SEND, 8);
	script_succeed(node);
	assert_replies(node, "(RESPONSE_ONLY 0), ACK 1, RESPONSE_ONLY 0, ACK 1");
	assert_int_equal(time_of(node, 2), 2 * SIM_DELAY_NS);
}

static void a_long_read_on_a_lossy_path_is_asked_for_in_pieces(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	network_of(node)->shape.window = 8 * MTU;
	post(node, IB_READ, 10 * MTU);
	assert_requests(node, "READ_REQUEST 0, READ_REQUEST 4");
	script_succeed(node);
	assert_requests(node, "READ_REQUEST 8");
}

static void a_waiting_read_is_cut_to_the_window_of_its_own_time(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->qp.attr.max_rd_atomic = 1;
	post(node, IB_READ, 8 * MTU);
	post(node, IB_READ, 8 * MTU);
	network_of(node)->shape.window = 8 * MTU;
	script_succeed(node);
	assert_requests(node, "READ_REQUEST 0, READ_REQUEST 8, READ_REQUEST 12");
}

/* The gap costs the only retry, and the first two resends are lost as well. */
static void after_a_loss_probes_come_before_the_timeout_and_cost_no_retry(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	sim_allow_probes(network_of(node));
	node->qp.attr.retry_count = 1;
	lose(node->peer, 0x1);
	lose(node, 0x6);
	post(node, IB_READ, 2 * MTU);
	script_succeed(node);
	assert_requests(node, "READ_REQUEST 0, (READ_REQUEST 0), (READ_REQUEST 0), READ_REQUEST 0");
	assert_int_equal(time_of(node, 2) - time_of(node, 1), SIM_PROBE_NS);
	assert_int_equal(time_of(node, 3) - time_of(node, 2), 2 * SIM_PROBE_NS);
}

static void a_timeout_allows_probes_only_once_the_peer_has_answered(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	sim_allow_probes(network_of(node));
	lose(node, 0xb);
	post(node, IB_READ, 8);
	script_succeed(node);
	assert_int_equal(time_of(node, 2), 2 * RC_RIG_TIMEOUT_NS);
	post(node, IB_READ, 8);
	script_succeed(node);
	assert_int_equal(time_of(node, 4) - time_of(node, 3), SIM_PROBE_NS);
}

static void replayed_atomics_give_their_first_answers(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node->peer, (1U << RC_READ_DEPTH_LIMIT) - 1);
	for (unsigned i = 0; i < RC_READ_DEPTH_LIMIT; i++)
		post(node, i % 2 ? IB_COMPARE_SWAP : IB_FETCH_ADD);
	script_succeed(node);
	assert_int_equal(sim_count(network_of(node), 1, COUNTER_RX_DUPLICATES),
			 RC_READ_DEPTH_LIMIT);
}

static void a_stray_copy_of_a_read_whose_memory_has_gone_is_harmless(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());
	const struct job *read = post(node, IB_READ, 8);

	script_succeed(node);
	node->rig->memory.regions[read->target.sges[0].key].bytes = NULL;
	sim_forge(network_of(node), sim_sent(network_of(node), 0, 0));
	post(node, IB_SEND, 8);
	script_succeed(node);
	assert_replies(node, "RESPONSE_ONLY 0, NAK_ACCESS 0, ACK 1");
}

static void a_retried_read_whose_memory_has_gone_is_an_access_error(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());
	const struct job *read;

	lose(node->peer, 1);
	read = post(node, IB_READ, 8);
	sim_run_for(network_of(node), 2 * SIM_DELAY_NS);
	node->rig->memory.regions[read->target.sges[0].key].bytes = NULL;
	rc_rig_finish(node->rig);
	assert_int_equal(read->fault, IB_REM_ACCESS_ERR);
}

static void reads_and_atomics_share_the_requesters_depth(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->qp.attr.max_rd_atomic = 2;
	post(node, IB_READ, 8);
	post(node, IB_FETCH_ADD);
	post(node, IB_SEND, 8);
	post(node, IB_READ, 8);
	post(node, IB_SEND, 8);
	assert_requests(node, "READ_REQUEST 0, FETCH_ADD 1, SEND_ONLY 2");
	script_succeed(node);
}

static void more_reads_than_the_responder_holds_are_invalid(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->peer->qp.attr.max_dest_rd_atomic = 1;
	post(node, IB_READ, 8);
	post(node, IB_READ, 8);
	rc_rig_finish(node->rig);
	assert_replies(node, "RESPONSE_ONLY 0, NAK_INVALID 1");
	assert_int_equal(node->jobs[0]->fault, IB_OK);
	assert_int_equal(node->jobs[1]->fault, IB_REM_INV_REQ_ERR);
}

static void a_fence_waits_for_reads_and_for_nothing_else(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	post(node, IB_WRITE, 8);
	post(node, IB_READ, 8, .is_fenced = true);
	post(node, IB_SEND, 8, .is_fenced = true);
	assert_requests(node, "WRITE_ONLY 0, READ_REQUEST 1");
	script_succeed(node);
	assert_int_equal(time_of(node, 2), 2 * SIM_DELAY_NS);
}

static void memory_that_goes_during_a_read_draws_an_access_nak(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());
	const struct job *read = post(node, IB_READ, 4 * MTU);

	network_of(node)->shape.room = 1;
	sim_run_for(network_of(node), SIM_DELAY_NS);
	node->rig->memory.regions[read->target.sges[0].key].bytes = NULL;
	rc_rig_finish(node->rig);
	assert_replies(node, "RESPONSE_FIRST 0, RESPONSE_MIDDLE 1, NAK_ACCESS 2");
	assert_int_equal(read->fault, IB_REM_ACCESS_ERR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_read_takes_a_psn_for_each_response),
		TEST(a_response_acknowledges_what_came_before),
		TEST(a_read_is_replayed_from_its_lost_response),
		TEST(a_read_still_being_answered_goes_back_at_once),
		TEST(a_replay_takes_none_of_the_responders_depth),
		TEST(an_ack_beyond_an_unanswered_read_shows_the_loss),
		TEST(a_long_read_on_a_lossy_path_is_asked_for_in_pieces),
		TEST(a_waiting_read_is_cut_to_the_window_of_its_own_time),
		TEST(after_a_loss_probes_come_before_the_timeout_and_cost_no_retry),
		TEST(a_timeout_allows_probes_only_once_the_peer_has_answered),
		TEST(replayed_atomics_give_their_first_answers),
		TEST(a_stray_copy_of_a_read_whose_memory_has_gone_is_harmless),
		TEST(a_retried_read_whose_memory_has_gone_is_an_access_error),
		TEST(reads_and_atomics_share_the_requesters_depth),
		TEST(more_reads_than_the_responder_holds_are_invalid),
		TEST(a_fence_waits_for_reads_and_for_nothing_else),
		TEST(memory_that_goes_during_a_read_draws_an_access_nak),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
