/* How TID RDMA repairs each kind of loss, then every single loss and every pair of them. */
#include "sim/tid_rig.h"

enum {
	K = FIRST_KDETH_PSN,
	RESYNC_PSN = 0x091a2fff,
	NEXT_K = 0x091a3000,
};

static struct rc_node *write_losing(unsigned kind, unsigned skip, unsigned count)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	lose_kind(node, kind, skip, count);
	post(node, IB_WRITE, MIB);
	return node;
}

static struct ib_headers last_sent(const struct rc_node *sender, unsigned kind, unsigned from_end)
{
	return headers_sent(sender, kind, count_sent(sender, kind) - 1 - from_end);
}

static uint64_t time_between(const struct sim_record *first, const struct sim_record *second)
{
	return second->time_ns - first->time_ns;
}

static void a_lost_request_is_sent_again_after_the_timeout(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	lose_kind(node, IB_OP_TID_WRITE_REQ, 0, 1);
	post(node, IB_WRITE, MIB);
	tid_succeed(node);
	assert_int_equal(headers_sent(node, IB_OP_TID_WRITE_REQ, 1).psn, FIRST_IB_PSN);
	assert_int_equal(time_between(record_sent(node, IB_OP_TID_WRITE_REQ, 0),
				      record_sent(node, IB_OP_TID_WRITE_REQ, 1)),
			 TID_RIG_TIMEOUT_NS);
}

static void a_later_request_shows_a_lost_one_at_once(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_WRITE_REQ, 0, 1);

	post(node, IB_WRITE, SEGMENT);
	sim_run_for(network_of(node), NS_PER_MS);
	assert_int_equal(node->completed, node->posted);
	assert_int_equal(headers_sent(node->peer, IB_OP_ACK, 0).syndrome, IB_NAK_SEQUENCE);
	tid_succeed(node);
}

static void a_gap_in_the_grants_is_asked_for_and_they_repeat_unchanged(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_WRITE_RESP, 1, 1);
	struct ib_headers again;

	tid_succeed(node);
	assert_int_equal(count_sent(node, IB_OP_TID_WRITE_REQ), 2);
	again = headers_sent(node, IB_OP_TID_WRITE_REQ, 1);
	assert_int_equal(again.psn, FIRST_IB_PSN + 1);
	assert_int_equal(again.address,
			 headers_sent(node, IB_OP_TID_WRITE_REQ, 0).address + SEGMENT);
	assert_int_equal(again.length, 3 * SEGMENT);
	assert_int_equal(count_sent(node->peer, IB_OP_TID_WRITE_RESP), 4 + 3);
	for (unsigned i = 1; i < 4; i++)
		assert_memory_equal(record_sent(node->peer, IB_OP_TID_WRITE_RESP, i)->header,
				    record_sent(node->peer, IB_OP_TID_WRITE_RESP, i + 3)->header,
				    IB_BTH_SIZE + KDETH_SIZE);
	assert_int_equal(node->peer->qp.responder.msn, 2 + 1);
}

static void a_lost_last_grant_is_asked_for_after_the_timeout(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_WRITE_RESP, 3, 1);

	tid_succeed(node);
	assert_int_equal(headers_sent(node, IB_OP_TID_WRITE_REQ, 1).psn, FIRST_IB_PSN + 3);
	assert_int_equal(count_sent(node, IB_OP_TID_RESYNC), 0);
}

static void a_lost_rnr_nak_is_made_up_for_by_the_timeout(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_ACK, 0, 1);

	hold_flows(node->peer, TID_FLOW_COUNT - FIRST_FLOW);
	sim_run_for(network_of(node), NS_PER_MS);
	release_holdings(node->peer);
	sim_run_for(network_of(node), NS_PER_MS);
	assert_int_equal(count_sent(node->peer, IB_OP_TID_WRITE_RESP), 0);
	tid_succeed(node);
	assert_int_equal(count_sent(node, IB_OP_TID_WRITE_REQ), 2);
}

static void lost_data_draws_one_nak_and_is_resent_from_exactly_there(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_WRITE_DATA, 10, 1);
	struct ib_headers nak;

	tid_succeed(node);
	nak = headers_sent(node->peer, IB_OP_TID_ACK, 0);
	assert_int_equal(nak.syndrome, IB_NAK_SEQUENCE);
	assert_int_equal(nak.psn, K + 10);
	assert_int_equal(KDETH(nak).verbs_psn, FIRST_IB_PSN);
	for (unsigned i = 1; i < count_sent(node->peer, IB_OP_TID_ACK); i++)
		assert_int_equal(headers_sent(node->peer, IB_OP_TID_ACK, i).syndrome,
				 IB_ACK_WITHOUT_CREDITS);
	assert_int_equal(headers_sent(node, IB_OP_TID_WRITE_DATA, 255).psn, K + 10);
	assert_int_equal(counter_of(node, COUNTER_RETRANS_PKTS), 246);
	assert_int_equal(count_sent(node, IB_OP_TID_RESYNC), 0);
}

static void data_that_could_not_be_placed_is_asked_for_again(NO_STATE)
{
	struct rc_node *node = write_losing(ANY_PACKET, 0, 0);

	network_of(node)->shape.burst_limit = PACKET_PAYLOAD_LIMIT;
	network_of(node)->ends[1].misplacements = 1;
	tid_succeed(node);
	assert_int_equal(headers_sent(node->peer, IB_OP_TID_ACK, 0).psn, K);
	assert_int_equal(count_sent(node, IB_OP_TID_RESYNC), 0);
}

static void a_lost_last_packet_is_found_by_a_resync_and_renumbered(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_WRITE_DATA_LAST, 0, 1);
	struct ib_headers answer;

	tid_succeed(node);
	assert_hex(record_sent(node, IB_OP_TID_RESYNC, 0)->header,
		   "e600ffff 00800001 891a2fff 00000040 20000000");
	assert_int_equal(time_between(record_sent(node, IB_OP_TID_WRITE_DATA_LAST, 0),
				      record_sent(node, IB_OP_TID_RESYNC, 0)),
			 2 * SIM_DELAY_NS + TID_RIG_TIMEOUT_NS);
	answer = last_sent(node->peer, IB_OP_TID_ACK, 1);
	assert_int_equal(answer.psn, RESYNC_PSN);
	assert_int_equal(KDETH(answer).flow_psn, K + 254);
	assert_int_equal(KDETH(answer).verbs_psn, FIRST_IB_PSN + 3);
	assert_int_equal(headers_sent(node, IB_OP_TID_WRITE_DATA_LAST, 1).psn, NEXT_K);
	assert_int_equal(counter_of(node, COUNTER_RETRANS_PKTS), 1);
	assert_int_equal(counter_of(node, TID_COUNT_RESYNCS), 1);
}

static void a_lost_nak_or_first_resent_packet_needs_a_resync(NO_STATE)
{
	for (unsigned i = 0; i < 2; i++) {
		struct rc_node *node = write_losing(IB_OP_TID_WRITE_DATA, 10, 1);

		lose_kind(node, i ? IB_OP_TID_WRITE_DATA : IB_OP_TID_ACK, i ? 255 : 0, 1);
		tid_succeed(node);
		assert_int_equal(count_sent(node, IB_OP_TID_RESYNC), 1);
		assert_int_equal(last_sent(node, IB_OP_TID_WRITE_DATA_LAST, 0).psn, NEXT_K + 245);
	}
}

static void a_lost_ack_is_covered_by_the_next(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_ACK, 0, 3);

	tid_succeed(node);
	assert_int_equal(count_sent(node, ANY_PACKET), 1 + 256);
}

static void no_eighth_segment_of_a_write_is_sent_before_the_first_is_acknowledged(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	network_of(node)->shape.burst_limit = PACKET_PAYLOAD_LIMIT;
	lose_kind(node, IB_OP_TID_ACK, 0, ALL_OF_THEM);
	post(node, IB_WRITE, 3 * MIB);
	sim_run_for(network_of(node), NS_PER_MS);
	assert_int_equal(count_sent(node, IB_OP_TID_WRITE_DATA), 7 * 4); /* bursts */
	lose_nothing(node);
	tid_succeed(node);
}

static void a_lost_last_ack_needs_a_resync_but_no_data(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_ACK, 3, 1);

	tid_succeed(node);
	assert_int_equal(KDETH(last_sent(node->peer, IB_OP_TID_ACK, 0)).flow_psn, K + 255);
	assert_int_equal(count_sent(node, ANY_PACKET), 1 + 256 + 1);
}

static void a_departing_responder_can_repeat_its_last_ack(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_ACK, 3, 1);

	sim_run_for(network_of(node), NS_PER_MS);
	rc_repeat_ack(&node->peer->qp);
	rc_flush(&node->peer->qp);
	tid_succeed(node);
}

static void a_lost_resync_ack_gets_the_same_resync_and_the_same_answer(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_WRITE_DATA_LAST, 0, 1);

	lose_kind(node, IB_OP_TID_ACK, 3, 1);
	tid_succeed(node);
	assert_int_equal(count_sent(node, IB_OP_TID_RESYNC), 2);
	assert_int_equal(headers_sent(node, IB_OP_TID_RESYNC, 1).psn, RESYNC_PSN);
	assert_int_equal(KDETH(headers_sent(node->peer, IB_OP_TID_ACK, 3)).flow_psn, K + 254);
	assert_int_equal(KDETH(headers_sent(node->peer, IB_OP_TID_ACK, 4)).flow_psn, K + 254);
}

static void a_second_resync_with_no_data_between_reports_the_same_packet(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_WRITE_DATA_LAST, 0, 2);

	tid_succeed(node);
	assert_int_equal(last_sent(node->peer, IB_OP_TID_ACK, 1).psn, RESYNC_PSN + 2048);
	assert_int_equal(KDETH(last_sent(node->peer, IB_OP_TID_ACK, 1)).flow_psn, K + 254);
	assert_int_equal(last_sent(node, IB_OP_TID_WRITE_DATA_LAST, 0).psn, NEXT_K + 2048);
}

static void without_any_ack_seven_resyncs_are_tried(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_ACK, 0, ALL_OF_THEM);
	const struct job *later = post(node, IB_SEND, 8);

	tid_rig_finish(tid_rig_of(node));
	assert_int_equal(count_sent(node, IB_OP_TID_RESYNC), 7);
	assert_int_equal(node->jobs[1]->fault, IB_RETRY_EXC_ERR);
	assert_int_equal(later->fault, IB_FLUSHED);
}

static void a_resync_that_skips_a_generation_is_ignored(NO_STATE)
{
	struct rc_node *node = write_losing(ANY_PACKET, 0, 0);

	forge(node, (struct ib_headers){ .opcode = IB_OP_TID_RESYNC, .psn = RESYNC_PSN + 2048 },
	      NULL, 0);
	tid_succeed(node);
	assert_int_equal(count_sent(node->peer, IB_OP_TID_ACK), 4);
	assert_int_equal(last_sent(node->peer, IB_OP_TID_ACK, 0).psn, K + 255);
}

static void a_resync_without_a_flow_sets_the_next_ones_generation(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	forge(node, (struct ib_headers){ .opcode = IB_OP_TID_RESYNC, .psn = tid_resync_psn(7) },
	      NULL, 0);
	forge(node, (struct ib_headers){ .opcode = IB_OP_TID_RESYNC, .psn = tid_resync_psn(6) },
	      NULL, 0);
	network_of(node)->shape.batch_limit = 1;
	post(node, IB_WRITE, SEGMENT);
	tid_succeed(node);
	assert_int_equal(KDETH(headers_sent(node->peer, IB_OP_TID_WRITE_RESP, 0)).flow_psn,
			 tid_psn(7, 0));
}

static void a_resync_that_the_network_repeats_late_renumbers_nothing(NO_STATE)
{
	struct rc_node *node = write_losing(IB_OP_TID_WRITE_DATA, 200, 55);

	lose_kind(node, IB_OP_TID_WRITE_DATA_LAST, 0, 2);
	sim_run_for(network_of(node), TID_RIG_TIMEOUT_NS + NS_PER_MS);
	sim_forge(network_of(node), record_sent(node, IB_OP_TID_RESYNC, 0));
	tid_succeed(node);
	assert_int_equal(KDETH(last_sent(node->peer, IB_OP_TID_ACK, 1)).flow_psn, NEXT_K + 54);
	assert_int_equal(counter_of(node->peer, COUNTER_DROP_OUT_OF_SEQUENCE), 1);
}

static void a_peer_that_is_only_behind_costs_no_retry_and_no_grant(NO_STATE)
{
	for (unsigned i = 0; i < 2 * 12; i++) {
		struct rc_node *node = tid_script(tid_rig_attr());
		struct sim_network *network = network_of(node);

		node->qp.attr.retry_count = 0;
		network->shape.room = 24;
		post(node, IB_WRITE, 2 * SEGMENT);
		sim_run_for(network, i / 2 * SIM_DELAY_NS);
		network->ends[i % 2].asleep_until_ns = network->now_ns + 200 * TID_RIG_TIMEOUT_NS;
		tid_succeed(node);
		suite_tidy(NULL);
	}
}

/* Returns how many of the one or two losses came about. A second of 0 is none. */
static unsigned transfer_losing(enum ib_operation operation, unsigned kind, unsigned first,
				unsigned second)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	unsigned losses;

	/* The pairs are of control packets, for which bursts make no difference but in time. */
	network_of(node)->shape.burst_limit = second ? PACKET_PAYLOAD_LIMIT : 0;
	lose_kind(node, kind, first, 1);
	lose_kind(node, kind, second, second ? 1 : 0);
	post(node, operation, 5 * SEGMENT + 3 * PAGE);
	if (second) {
		network_of(node)->shape.batch_limit = 1;
		post(node, operation, SEGMENT);
	}
	post(node, IB_SEND, 8);
	tid_succeed(node);
	assert_int_equal(counter_of(node, TID_COUNT_WRITE_BYTES) +
				 counter_of(node, TID_COUNT_READ_BYTES),
			 (second ? 6 : 5) * SEGMENT + 3 * PAGE);
	losses = network_of(node)->mishaps;
	suite_tidy(NULL);
	return losses;
}

static unsigned lose_each_packet(enum ib_operation operation)
{
	unsigned packets = 0;

	while (transfer_losing(operation, ANY_PACKET, packets, 0))
		packets++;
	return packets;
}

/* The second loss ranges over the packets that repair the first, too. */
static unsigned lose_each_pair(enum ib_operation operation)
{
	unsigned pairs = 0;

	for (unsigned first = 0, losses = 1; losses; first++)
		for (unsigned second = first + 1;
		     (losses = transfer_losing(operation, ANY_CONTROL_PACKET, first, second)) == 2;
		     second++)
			pairs++;
	return pairs;
}

static void a_write_survives_the_loss_of_each_packet_in_turn(NO_STATE)
{
	/* The request, the grants, the data, the ACKs, then the SEND and its ACK. */
	assert_int_equal(lose_each_packet(IB_WRITE), 1 + 6 + 323 + 6 + 2);
}

static void a_read_survives_the_loss_of_each_packet_in_turn(NO_STATE)
{
	assert_int_equal(lose_each_packet(IB_READ), 6 + 323 + 2);
}

static void writes_survive_the_loss_of_each_pair_of_control_packets(NO_STATE)
{
	const unsigned packets = 2 + 7 + 7 + 2;

	assert_true(lose_each_pair(IB_WRITE) >= packets * (packets - 1) / 2);
}

static void reads_survive_the_loss_of_each_pair_of_control_packets(NO_STATE)
{
	const unsigned packets = 7 + 2;

	assert_true(lose_each_pair(IB_READ) >= packets * (packets - 1) / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_lost_request_is_sent_again_after_the_timeout),
		TEST(a_later_request_shows_a_lost_one_at_once),
		TEST(a_gap_in_the_grants_is_asked_for_and_they_repeat_unchanged),
		TEST(a_lost_last_grant_is_asked_for_after_the_timeout),
		TEST(a_lost_rnr_nak_is_made_up_for_by_the_timeout),
		TEST(lost_data_draws_one_nak_and_is_resent_from_exactly_there),
		TEST(data_that_could_not_be_placed_is_asked_for_again),
		TEST(a_lost_last_packet_is_found_by_a_resync_and_renumbered),
		TEST(a_lost_nak_or_first_resent_packet_needs_a_resync),
		TEST(a_lost_ack_is_covered_by_the_next),
		TEST(no_eighth_segment_of_a_write_is_sent_before_the_first_is_acknowledged),
		TEST(a_lost_last_ack_needs_a_resync_but_no_data),
		TEST(a_departing_responder_can_repeat_its_last_ack),
		TEST(a_lost_resync_ack_gets_the_same_resync_and_the_same_answer),
		TEST(a_second_resync_with_no_data_between_reports_the_same_packet),
		TEST(without_any_ack_seven_resyncs_are_tried),
		TEST(a_resync_that_skips_a_generation_is_ignored),
		TEST(a_resync_without_a_flow_sets_the_next_ones_generation),
		TEST(a_resync_that_the_network_repeats_late_renumbers_nothing),
		TEST(a_peer_that_is_only_behind_costs_no_retry_and_no_grant),
		TEST(a_write_survives_the_loss_of_each_packet_in_turn),
		TEST(a_read_survives_the_loss_of_each_packet_in_turn),
		TEST(writes_survive_the_loss_of_each_pair_of_control_packets),
		TEST(reads_survive_the_loss_of_each_pair_of_control_packets),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
