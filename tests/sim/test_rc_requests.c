/* RC's sends and writes, and their recovery. In a trace, a lost packet is in brackets. */
#include "sim/rc_script.h"
#include "transport/ib/psn.h"

static void a_message_is_cut_at_the_mtu_and_acknowledged_once(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	post(node, IB_SEND, MTU);
	post(node, IB_SEND_WITH_IMM, 2 * MTU + 1);
	post(node, IB_WRITE, 2 * MTU);
	post(node, IB_WRITE_WITH_IMM, 0);
	script_succeed(node);
	assert_requests(node, "SEND_ONLY 0, SEND_FIRST 1, SEND_MIDDLE 2, SEND_LAST_IMM 3, "
			      "WRITE_FIRST 4, WRITE_LAST 5, WRITE_ONLY_IMM 6");
	assert_replies(node, "ACK 6");
}

static void a_burst_takes_the_psns_of_its_packets(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	network_of(node)->shape.burst_limit = 4 * MTU + 100;
	post(node, IB_WRITE, 9 * MTU + 1);
	script_succeed(node);
	assert_requests(node, "WRITE_FIRST 0, WRITE_MIDDLE 4, WRITE_LAST 8");
	assert_replies(node, "ACK 9");
	assert_int_equal(sim_count(network_of(node), 0, COUNTER_TX_PKTS), 10);
}

static void a_later_ack_makes_up_for_a_lost_one(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node->peer, 0x1);
	post(node, IB_SEND, 8);
	sim_run_for(network_of(node), SIM_DELAY_NS);
	post(node, IB_SEND, 8);
	script_succeed(node);
	assert_requests(node, "SEND_ONLY 0, SEND_ONLY 1");
	assert_replies(node, "(ACK 0), ACK 1");
}

static void a_gap_draws_one_nak_and_all_after_it_goes_again(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	network_of(node)->shape.batch_limit = 1;
	lose(node, 0x2);
	post(node, IB_SEND, 4 * MTU);
	script_succeed(node);
	assert_requests(node, "SEND_FIRST 0, (SEND_MIDDLE 1), SEND_MIDDLE 2, SEND_LAST 3, "
			      "SEND_MIDDLE 1, SEND_MIDDLE 2, SEND_LAST 3");
	assert_replies(node, "NAK_SEQUENCE 1, ACK 2, ACK 3");
	assert_int_equal(time_of(node, 4), 2 * SIM_DELAY_NS);
}

static void a_gap_filled_within_its_batch_draws_an_ack_instead(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node, 0x1);
	post(node, IB_WRITE, 2 * MTU);
	sim_forge(network_of(node), sim_sent(network_of(node), 0, 0));
	sim_run_for(network_of(node), SIM_DELAY_NS);
	assert_replies(node, "ACK 0");
}

static void a_lost_nak_leaves_it_to_the_timeout(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node, 0x1);
	lose(node->peer, 0x1);
	post(node, IB_WRITE, 2 * MTU);
	script_succeed(node);
	assert_replies(node, "(NAK_SEQUENCE 0), ACK 1");
	assert_int_equal(time_of(node, 2), RC_RIG_TIMEOUT_NS);
}

static void duplicates_are_acknowledged_but_not_carried_out(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	post(node, IB_WRITE, 8);
	post(node, IB_SEND, 8);
	script_succeed(node);
	for (unsigned i = 0; i < 2; i++) {
		sim_forge(network_of(node), sim_sent(network_of(node), 0, i));
		script_succeed(node);
	}
	assert_replies(node, "ACK 1, ACK 1, ACK 1");
}

static void a_failed_placement_draws_a_nak_and_keeps_its_receive(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	network_of(node)->ends[1].misplacements = 1;
	node->peer->receives = 1;
	post(node, IB_SEND, 8);
	script_succeed(node);
	assert_replies(node, "NAK_SEQUENCE 0, ACK 0");
}

static void silence_is_retried_as_often_as_the_count_says(NO_STATE)
{
	for (unsigned retries = 0; retries <= 7; retries++) {
		struct rc_node *node = script_connect(rc_rig_attr());

		node->qp.attr.retry_count = retries;
		lose(node, UINT64_MAX);
		post(node, IB_SEND, 8);
		rc_rig_finish(node->rig);
		assert_int_equal(node->jobs[0]->fault, IB_RETRY_EXC_ERR);
		assert_int_equal(network_of(node)->log_length, retries + 1);
		assert_int_equal(network_of(node)->now_ns, (retries + 1) * RC_RIG_TIMEOUT_NS);
	}
}

static void progress_restores_the_retry_count(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->qp.attr.retry_count = 1;
	for (unsigned i = 0; i < 3; i++) {
		lose(node, 0x1);
		post(node, IB_SEND, 8);
		script_succeed(node);
	}
}

static void a_timeout_of_zero_never_resends(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->qp.attr.timeout_ns = 0;
	lose(node, 0x1);
	post(node, IB_SEND, 8);
	sim_run_until_idle(network_of(node));
	assert_requests(node, "(SEND_ONLY 0)");
	assert_int_equal(node->completed, 0);
}

static void a_peer_that_is_behind_costs_no_retry(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->qp.attr.retry_count = 0;
	network_of(node)->shape.is_lossless = true;
	network_of(node)->ends[1].asleep_until_ns = NS_PER_S;
	post(node, IB_SEND, 8);
	script_succeed(node);
}

static void waiting_for_room_in_mid_message_costs_no_retry(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());
	struct sim_network *network = network_of(node);

	node->qp.attr.retry_count = 0;
	network->shape.room = 1;
	post(node, IB_SEND, 2 * MTU);
	network->shape.room = 0;
	sim_run_for(network, 10 * RC_RIG_TIMEOUT_NS);
	network->shape.room = 1;
	path_resume_waiters(node->qp.path);
	script_succeed(node);
	assert_requests(node, "SEND_FIRST 0, SEND_LAST 1");
}

static void the_timeout_runs_from_the_packet_that_asks_for_an_ack(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	network_of(node)->shape.room = 1;
	lose(node, 0x2);
	post(node, IB_SEND, 2 * MTU);
	script_succeed(node);
	assert_requests(node, "SEND_FIRST 0, (SEND_LAST 1), SEND_FIRST 0, SEND_LAST 1");
	assert_int_equal(time_of(node, 2), time_of(node, 1) + RC_RIG_TIMEOUT_NS);
}

static void a_retry_after_a_late_nak_gets_a_whole_timeout(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->qp.attr.retry_count = 1;
	lose(node, 0x1);
	post(node, IB_SEND, 8);
	sim_run_for(network_of(node), RC_RIG_TIMEOUT_NS - 3 * SIM_DELAY_NS);
	post(node, IB_SEND, 8);
	script_succeed(node);
	assert_replies(node, "NAK_SEQUENCE 0, ACK 1");
}

static void an_rnr_nak_makes_the_requester_wait_for_the_responders_timer(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->peer->qp.attr.min_rnr_timer = 18;
	node->peer->receives = 0;
	post(node, IB_WRITE_WITH_IMM, 2 * MTU);
	post(node, IB_WRITE, 8);
	sim_run_for(network_of(node), NS_PER_MS);
	node->peer->receives = 1;
	script_succeed(node);
	assert_requests(node, "WRITE_FIRST 0, WRITE_LAST_IMM 1, WRITE_ONLY 2, "
			      "WRITE_LAST_IMM 1, WRITE_ONLY 2");
	assert_replies(node, "RNR 1, ACK 2");
	assert_int_equal(time_of(node, 3), 2 * SIM_DELAY_NS + 5120 * NS_PER_US);
}

static void rnr_retries_are_counted_and_seven_is_for_ever(NO_STATE)
{
	for (unsigned retries = 0; retries <= RC_RNR_FOREVER; retries++) {
		struct rc_node *node = script_connect(rc_rig_attr());
		struct job *send;

		node->qp.attr.rnr_retry = retries;
		node->qp.attr.retry_count = 0;
		node->peer->receives = 0;
		send = post(node, IB_SEND, 8);
		sim_run_for(network_of(node), NS_PER_S);
		node->peer->receives = 1;
		rc_rig_finish(node->rig);
		assert_int_equal(node->peer->failure, IB_OK);
		assert_int_equal(send->fault,
				 retries == RC_RNR_FOREVER ? IB_OK : IB_RNR_RETRY_EXC_ERR);
		if (send->fault)
			assert_int_equal(sim_count(network_of(node), 0, COUNTER_TX_PKTS),
					 retries + 1);
	}
}

static void progress_restores_the_rnr_count(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->qp.attr.rnr_retry = 1;
	node->peer->receives = 0;
	for (unsigned i = 0; i < 2; i++) {
		post(node, IB_SEND, 8);
		sim_run_for(network_of(node), SIM_DELAY_NS);
		node->peer->receives = 1;
		script_succeed(node);
	}
	assert_replies(node, "RNR 0, ACK 0, RNR 1, ACK 1");
}

static void an_rnr_nak_restores_the_retry_count(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	node->qp.attr.retry_count = 1;
	node->peer->receives = 0;
	lose(node, 0x5);
	post(node, IB_SEND, 8);
	sim_run_for(network_of(node), RC_RIG_TIMEOUT_NS + SIM_DELAY_NS);
	node->peer->receives = 1;
	script_succeed(node);
	assert_requests(node, "(SEND_ONLY 0), SEND_ONLY 0, (SEND_ONLY 0), SEND_ONLY 0");
}

static void the_window_bounds_what_is_unacknowledged(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	network_of(node)->shape.window = 8 * MTU;
	post(node, IB_WRITE, 100 * MTU);
	assert_int_equal(network_of(node)->log_length, 8);
	script_succeed(node);
	assert_int_equal(sim_count(network_of(node), 0, COUNTER_RETRANS_PKTS), 0);
}

static void a_pause_finishes_what_was_begun_and_begins_nothing(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	network_of(node)->shape.window = 4 * MTU;
	post(node, IB_WRITE, 10 * MTU);
	post(node, IB_SEND, 8);
	rc_pause(&node->qp, true);
	assert_false(rc_is_drained(&node->qp));
	sim_run_until_idle(network_of(node));
	assert_true(rc_is_drained(&node->qp));
	assert_int_equal(node->completed, 1);
	rc_pause(&node->qp, false);
	script_succeed(node);
}

static void a_departing_responder_repeats_its_ack(NO_STATE)
{
	struct rc_node *node = script_connect(rc_rig_attr());

	lose(node->peer, 0x1);
	post(node, IB_SEND, 8);
	sim_run_for(network_of(node), SIM_DELAY_NS);
	rc_repeat_ack(&node->peer->qp);
	rc_reset(&node->peer->qp);
	script_succeed(node);
	assert_requests(node, "SEND_ONLY 0");
}

static void only_wide_psns_pass_the_24th_bit(NO_STATE)
{
	const uint32_t masks[] = { PSN_MASK_24, PSN_MASK_31 };
	const char *const last_words[] = { "80 00 00 00", "81 00 00 00" };

	for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
		struct rc_attr attr = rc_rig_attr();
		struct rc_node *node;

		attr.psn_mask = masks[i];
		node = rc_rig_connect(rc_rig_create(), attr, PSN_MASK_24, 1);
		post(node, IB_SEND, 2 * MTU);
		script_succeed(node);
		assert_hex(sim_sent(network_of(node), 0, 1)->header + 8, last_words[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_message_is_cut_at_the_mtu_and_acknowledged_once),
		TEST(a_burst_takes_the_psns_of_its_packets),
		TEST(a_later_ack_makes_up_for_a_lost_one),
		TEST(a_gap_draws_one_nak_and_all_after_it_goes_again),
		TEST(a_gap_filled_within_its_batch_draws_an_ack_instead),
		TEST(a_lost_nak_leaves_it_to_the_timeout),
		TEST(duplicates_are_acknowledged_but_not_carried_out),
		TEST(a_failed_placement_draws_a_nak_and_keeps_its_receive),
		TEST(silence_is_retried_as_often_as_the_count_says),
		TEST(progress_restores_the_retry_count),
		TEST(a_timeout_of_zero_never_resends),
		TEST(a_peer_that_is_behind_costs_no_retry),
		TEST(waiting_for_room_in_mid_message_costs_no_retry),
		TEST(the_timeout_runs_from_the_packet_that_asks_for_an_ack),
		TEST(a_retry_after_a_late_nak_gets_a_whole_timeout),
		TEST(an_rnr_nak_makes_the_requester_wait_for_the_responders_timer),
		TEST(rnr_retries_are_counted_and_seven_is_for_ever),
		TEST(progress_restores_the_rnr_count),
		TEST(an_rnr_nak_restores_the_retry_count),
		TEST(the_window_bounds_what_is_unacknowledged),
		TEST(a_pause_finishes_what_was_begun_and_begins_nothing),
		TEST(a_departing_responder_repeats_its_ack),
		TEST(only_wide_psns_pass_the_24th_bit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
