/* TID RDMA WRITE when nothing is lost: its packets, its resources, its order and its errors. */
#include "sim/tid_rig.h"

enum {
	K = FIRST_KDETH_PSN,
	ROUND_TRIP_NS = 2 * SIM_DELAY_NS,
};

static struct rc_node *connect_with_bursts(void)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	network_of(node)->shape.burst_limit = PACKET_PAYLOAD_LIMIT;
	network_of(node)->shape.by_reference = true;
	return node;
}

static void all_eight_opcodes_have_56_byte_headers_and_no_other_length_parses(NO_STATE)
{
	uint8_t bytes[PACKET_HEADER_LIMIT] = { 0 };
	struct ib_packet packet;

	for (unsigned opcode = 0xe0; opcode <= 0xff; opcode++) {
		bytes[0] = (uint8_t)opcode;
		for (unsigned length = 0; length <= sizeof(bytes); length++) {
			const struct rx_packet rx_packet = { .header = bytes,
							     .header_length = (uint8_t)length };

			assert_int_equal(tid_parse(NULL, &rx_packet, &packet),
					 opcode <= 0xe7 && IB_LRH_SIZE + length == 56);
		}
	}
}

static void each_packet_of_a_write_is_laid_out_as_on_omni_path(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	hold_pairs(node->peer, 5);
	post(node, IB_WRITE, SEGMENT);
	tid_succeed(node);
	assert_hex(
		record_sent(node, IB_OP_TID_WRITE_REQ, 0)->header,
		"e000ffff 01800001 80000064 00000040 20000000 0000000900000000 00000008 00040000 "
		"00000000 00000000 00000100");
	assert_hex(
		record_sent(node->peer, IB_OP_TID_WRITE_RESP, 0)->header,
		"e100ffff 00800001 00000064 00000040 20000000 1f000003 00000000 00000000 00000000 "
		"091a2800 00801801 00000100");
	assert_int_equal(record_sent(node->peer, IB_OP_TID_WRITE_RESP, 0)->payload_length, 4);
	assert_hex(
		record_sent(node, IB_OP_TID_WRITE_DATA, 1)->header,
		"e200ffff 00801801 091a2801 40800564 20000000 00000000 00000000 00000000 00000000 "
		"00000000 00000000 00000100");
	assert_hex(record_sent(node, IB_OP_TID_WRITE_DATA_LAST, 0)->header,
		   "e300ffff 00801801 891a283f c08f0544");
	assert_hex(
		record_sent(node->peer, IB_OP_TID_ACK, 0)->header,
		"e700ffff 00800001 091a283f 00000040 20000000 1f000003 00000000 00000000 00000000 "
		"00000064 00801801 00000100");
}

static void a_mebibyte_is_one_request_four_grants_and_one_completion(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	struct rc_node *peer = node->peer;
	uint32_t msn = peer->qp.responder.msn;
	unsigned receives = peer->receives;
	struct ib_headers ack;

	post(node, IB_WRITE, MIB);
	tid_succeed(node);
	assert_int_equal(count_sent(node, IB_OP_TID_WRITE_REQ), 1);
	assert_int_equal(count_sent(peer, IB_OP_TID_WRITE_RESP), 4);
	for (unsigned i = 0; i < 4; i++) {
		struct ib_headers grant = headers_sent(peer, IB_OP_TID_WRITE_RESP, i);

		assert_int_equal(grant.psn, FIRST_IB_PSN + i);
		assert_int_equal(KDETH(grant).flow_psn, K + 64 * i);
		assert_int_equal(KDETH(grant).flow_qp, FIRST_FLOW_QP);
	}
	assert_int_equal(count_sent(node, IB_OP_TID_WRITE_DATA), 255);
	assert_int_equal(count_sent(node, IB_OP_TID_WRITE_DATA_LAST), 1);
	ack = headers_sent(peer, IB_OP_TID_ACK, count_sent(peer, IB_OP_TID_ACK) - 1);
	assert_int_equal(ack.psn, K + 255);
	assert_int_equal(KDETH(ack).verbs_psn, FIRST_IB_PSN + 3);
	assert_int_equal(peer->qp.responder.msn, msn + 1);
	assert_int_equal(peer->receives, receives);
	assert_int_equal(counter_of(node, TID_COUNT_WRITE_REQUESTS), 1);
	assert_int_equal(counter_of(node, TID_COUNT_WRITE_BYTES), MIB);

	post(node, IB_SEND, 8);
	assert_int_equal(headers_sent(node, IB_OP_SEND_ONLY, 0).psn, FIRST_IB_PSN + 4);
}

static void only_a_segments_last_packet_asks_for_an_ack(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	post(node, IB_WRITE, SEGMENT + PAGE);
	tid_succeed(node);
	assert_int_equal(count_sent(node->peer, IB_OP_TID_WRITE_RESP), 2);
	assert_int_equal(count_sent(node, IB_OP_TID_WRITE_DATA), 64);
	for (unsigned i = 0; i < 64; i++)
		assert_int_equal(headers_sent(node, IB_OP_TID_WRITE_DATA, i).ack_req, i == 63);
	assert_true(headers_sent(node, IB_OP_TID_WRITE_DATA_LAST, 0).ack_req);
}

static void a_segment_travels_as_four_bursts_where_the_path_allows(NO_STATE)
{
	struct rc_node *node = connect_with_bursts();
	uint64_t packets = counter_of(node, COUNTER_TX_PKTS);

	post(node, IB_WRITE, MIB);
	tid_succeed(node);
	assert_int_equal(count_sent(node, ANY_PACKET), 1 + 16);
	assert_int_equal(counter_of(node, COUNTER_TX_PKTS) - packets, 1 + 256);
}

static void a_ragged_segment_takes_a_slot_for_each_power_of_two(NO_STATE)
{
	struct rc_node *node = connect_with_bursts();

	post(node, IB_WRITE, SEGMENT + 63 * PAGE);
	tid_succeed(node);
	assert_int_equal(record_sent(node->peer, IB_OP_TID_WRITE_RESP, 1)->payload_length, 3 * 4);
	/* The whole segment takes four bursts, and the first slot's 48 pages take three. */
	assert_int_equal(record_sent(node, IB_OP_TID_WRITE_DATA, 6)->payload_length, 16 * PAGE);
	assert_int_equal(record_sent(node, IB_OP_TID_WRITE_DATA, 7)->payload_length, 12 * PAGE);
	assert_int_equal(record_sent(node, IB_OP_TID_WRITE_DATA_LAST, 0)->payload_length, 3 * PAGE);
}

static void assert_sync_point_after(uint8_t mtu, unsigned segments)
{
	struct rc_node *node = connect_with_bursts();
	struct rc_node *peer = node->peer;

	node->qp.attr.mtu = mtu;
	peer->qp.attr.mtu = mtu;
	post(node, IB_WRITE, (segments + 2) * SEGMENT);
	tid_succeed(node);
	for (unsigned i = 4; i < segments; i++)
		assert_true(record_sent(peer, IB_OP_TID_WRITE_RESP, i)->time_ns >
			    record_sent(node, IB_OP_TID_WRITE_DATA, i - 4)->time_ns);
	assert_int_equal(KDETH(headers_sent(peer, IB_OP_TID_WRITE_RESP, segments)).flow_psn,
			 tid_psn(FIRST_GENERATION + 1, 0));
	assert_true(record_sent(peer, IB_OP_TID_WRITE_RESP, segments)->time_ns >
		    record_sent(node, IB_OP_TID_WRITE_DATA, segments - 1)->time_ns);
}

static void four_grants_are_out_at_most_and_none_across_a_sync_point(NO_STATE)
{
	assert_sync_point_after(MTU_4096, 31);
	assert_sync_point_after(MTU_8192, 63);
}

static void generations_rise_across_flows_and_skip_the_idle_one(NO_STATE)
{
	struct rc_node *node = connect_with_bursts();
	struct ib_headers grant;

	context_of(node->peer)->generations[FIRST_FLOW] = TID_IDLE_GENERATION - 1;
	post(node, IB_WRITE, SEGMENT);
	script_succeed(node);
	hold_flows(node->peer, 1);
	post(node, IB_WRITE, SEGMENT);
	tid_succeed(node);
	grant = headers_sent(node->peer, IB_OP_TID_WRITE_RESP, 1);
	assert_int_equal(KDETH(grant).flow_qp, FIRST_FLOW_QP + (1 << TID_FLOW_QP_SHIFT));
	assert_int_equal(KDETH(grant).flow_psn, 0);
}

static void eight_writes_are_out_at_most(NO_STATE)
{
	struct rc_node *node = connect_with_bursts();

	lose_kind(node, IB_OP_TID_ACK, 0, ALL_OF_THEM);
	for (unsigned i = 0; i < 9; i++)
		post(node, IB_WRITE, SEGMENT);
	sim_run_for(network_of(node), NS_PER_MS);
	assert_int_equal(count_sent(node, IB_OP_TID_WRITE_REQ), 8);
	assert_int_equal(count_sent(node, IB_OP_TID_WRITE_DATA_LAST), 8);
	lose_nothing(node);
	tid_succeed(node);
}

/* Returns the RNR NAK's syndrome. No rnr_retry is needed to get through it. */
static uint8_t wait_out_holdings(struct rc_node *node)
{
	struct ib_headers nak;

	node->qp.attr.rnr_retry = 0;
	post(node, IB_WRITE, MIB);
	post(node, IB_WRITE, SEGMENT);
	sim_run_for(network_of(node), 5 * NS_PER_MS);
	assert_int_equal(count_sent(node->peer, IB_OP_TID_WRITE_RESP), 0);
	assert_true(count_sent(node->peer, IB_OP_ACK) > 1);
	nak = headers_sent(node->peer, IB_OP_ACK, 0);
	assert_int_equal(nak.psn, FIRST_IB_PSN);
	release_holdings(node->peer);
	tid_succeed(node);
	assert_int_equal(node->peer->qp.responder.msn, 2 + 2);
	return nak.syndrome;
}

static void without_a_flow_the_rnr_delay_follows_the_place_in_the_queue(NO_STATE)
{
	struct rc_node *first = connect_with_bursts();
	struct rc_node *second = connect_with_bursts();

	hold_flows(first->peer, TID_FLOW_COUNT - FIRST_FLOW);
	assert_int_equal(wait_out_holdings(first), IB_SYNDROME_RNR | 13);
	assert_int_equal(counter_of(first->peer, TID_COUNT_FLOW_WAITS), 1);
	hold_flows(second->peer, TID_FLOW_COUNT - FIRST_FLOW + 1);
	assert_int_equal(wait_out_holdings(second), IB_SYNDROME_RNR | 15);
}

static void without_slots_the_rnr_delay_is_that_of_a_segment(NO_STATE)
{
	struct rc_node *node = connect_with_bursts();

	hold_pairs(node->peer, TID_PAIR_COUNT);
	assert_int_equal(wait_out_holdings(node), IB_SYNDROME_RNR | 2);
	assert_int_equal(counter_of(node->peer, TID_COUNT_SLOT_WAITS), 1);
}

static void an_rnr_nak_in_mid_request_follows_the_grants_before_it(NO_STATE)
{
	struct rc_node *node = connect_with_bursts();
	struct ib_headers again;

	hold_pairs(node->peer, TID_PAIR_COUNT - 2);
	post(node, IB_WRITE, MIB);
	tid_succeed(node);
	assert_int_equal(headers_sent(node->peer, ANY_PACKET, 2).opcode, IB_OP_ACK);
	assert_int_equal(headers_sent(node->peer, ANY_PACKET, 2).psn, FIRST_IB_PSN + 2);
	again = headers_sent(node, IB_OP_TID_WRITE_REQ, 1);
	assert_int_equal(again.psn, FIRST_IB_PSN + 2);
	assert_int_equal(again.length, 2 * SEGMENT);
	assert_true(record_sent(node->peer, IB_OP_TID_WRITE_RESP, 2)->time_ns >
		    record_sent(node, IB_OP_TID_WRITE_REQ, 1)->time_ns);
}

static void a_small_need_does_not_pass_a_large_one_in_the_slot_queue(NO_STATE)
{
	struct rc_node *large = connect_with_bursts();
	struct rc_node *small =
		tid_node_negotiate(tid_rig_connect(tid_rig_of(large), tid_rig_attr()));

	hold_pairs(large->peer, TID_PAIR_COUNT - 2);
	post(large, IB_WRITE, SEGMENT + 63 * PAGE);
	sim_run_for(network_of(large), 3 * ROUND_TRIP_NS);
	post(small, IB_WRITE, SEGMENT);
	sim_run_for(network_of(large), NS_PER_MS);
	assert_int_equal(context_of(large->peer)->free_pair_count, 2);
	assert_int_equal(small->completed, 1);
	release_holdings(large->peer);
	tid_succeed(large);
	tid_succeed(small);
}

static void whatever_follows_a_write_waits_for_its_last_ack(NO_STATE)
{
	for (unsigned operation = 0; operation < JOB_HFI1_OPERATIONS; operation++) {
		struct rc_node *node = connect_with_bursts();

		post(node, IB_WRITE, MIB);
		post(node, operation, operation == IB_READ ? SEGMENT : 8);
		sim_run_for(network_of(node), 2 * ROUND_TRIP_NS - 1);
		assert_int_equal(count_sent(node, ANY_PACKET), 1 + 16);
		sim_run_for(network_of(node), 1);
		assert_int_equal(count_sent(node, ANY_PACKET), 1 + 16 + 1);
		tid_succeed(node);
	}
}

/* A read of what a write is about to fill, which must find those bytes. */
static struct ib_request *post_read_back(struct rc_node *node, const struct job *write)
{
	struct job *read = post(node, IB_READ, write->plan.length);
	struct ib_request *request = node->qp.requester.queue.newest;

	request->remote_address = write->target.sges[0].address;
	request->rkey = write->target.sges[0].key;
	read->original = write->original;
	return request;
}

static void a_read_after_a_write_sees_the_new_bytes(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	lose_kind(node, IB_OP_TID_WRITE_DATA, 100, 1);
	post_read_back(node, post(node, IB_WRITE, MIB));
	tid_succeed(node);
}

static void a_responder_puts_off_a_request_that_overtakes_a_write(NO_STATE)
{
	struct rc_node *node = connect_with_bursts();
	const struct job *job = post(node, IB_WRITE, MIB);

	forge(node,
	      (struct ib_headers){ .opcode = IB_OP_READ_REQUEST,
				   .psn = FIRST_IB_PSN + 4,
				   .address = job->target.sges[0].address,
				   .rkey = job->target.sges[0].key,
				   .length = 8 },
	      NULL, 0);
	tid_succeed(node);
	assert_int_equal(count_sent(node->peer, IB_OP_READ_RESPONSE_ONLY), 0);
	assert_int_equal(headers_sent(node->peer, IB_OP_ACK, 0).syndrome, IB_NAK_SEQUENCE);
	assert_true(record_sent(node->peer, IB_OP_ACK, 0) >
		    record_sent(node->peer, IB_OP_TID_ACK, 0));
}

static void no_data_leaves_before_an_earlier_read_is_answered(NO_STATE)
{
	struct rc_node *node = connect_with_bursts();

	lose_kind(node, IB_OP_READ_RESPONSE_ONLY, 0, 1);
	post(node, IB_READ, 8);
	post(node, IB_WRITE, SEGMENT);
	tid_succeed(node);
	assert_true(record_sent(node, IB_OP_TID_WRITE_DATA_LAST, 0) >
		    record_sent(node->peer, IB_OP_READ_RESPONSE_ONLY, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(all_eight_opcodes_have_56_byte_headers_and_no_other_length_parses),
		TEST(each_packet_of_a_write_is_laid_out_as_on_omni_path),
		TEST(a_mebibyte_is_one_request_four_grants_and_one_completion),
		TEST(only_a_segments_last_packet_asks_for_an_ack),
		TEST(a_segment_travels_as_four_bursts_where_the_path_allows),
		TEST(a_ragged_segment_takes_a_slot_for_each_power_of_two),
		TEST(four_grants_are_out_at_most_and_none_across_a_sync_point),
		TEST(generations_rise_across_flows_and_skip_the_idle_one),
		TEST(eight_writes_are_out_at_most),
		TEST(without_a_flow_the_rnr_delay_follows_the_place_in_the_queue),
		TEST(without_slots_the_rnr_delay_is_that_of_a_segment),
		TEST(an_rnr_nak_in_mid_request_follows_the_grants_before_it),
		TEST(a_small_need_does_not_pass_a_large_one_in_the_slot_queue),
		TEST(whatever_follows_a_write_waits_for_its_last_ack),
		TEST(a_read_after_a_write_sees_the_new_bytes),
		TEST(a_responder_puts_off_a_request_that_overtakes_a_write),
		TEST(no_data_leaves_before_an_earlier_read_is_answered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
