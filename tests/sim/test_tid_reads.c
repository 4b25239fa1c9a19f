/* TID RDMA READ, in which the requester holds the flow and the TIDs. */
#include "sim/tid_rig.h"

enum {
	K = FIRST_KDETH_PSN
};

static unsigned requests_at_once(const struct rc_node *node)
{
	unsigned count = count_sent(node, IB_OP_TID_READ_REQ);

	tid_succeed(node);
	return count;
}

static void a_mebibyte_is_four_requests_that_each_carry_a_grant(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	struct rc_node *peer = node->peer;

	post(node, IB_READ, MIB);
	assert_int_equal(requests_at_once(node), 4);
	for (unsigned i = 0; i < 4; i++) {
		assert_int_equal(headers_sent(node, IB_OP_TID_READ_REQ, i).psn,
				 FIRST_IB_PSN + 64 * i);
		assert_int_equal(KDETH(headers_sent(node, IB_OP_TID_READ_REQ, i)).flow_psn,
				 K + 64 * i);
	}
	assert_hex(
		record_sent(node, IB_OP_TID_READ_REQ, 1)->header,
		"e400ffff 01800001 800000a4 00000040 20000000 0000000900040000 00000008 00040000 "
		"091a2840 00801801 00000100");
	assert_hex(
		record_sent(peer, IB_OP_TID_READ_RESP, 65)->header,
		"e500ffff 00801801 091a2841 40800164 20000000 1f000004 00000000 00000000 00000000 "
		"00000000 000000a5 00000100");
	assert_int_equal(count_sent(peer, IB_OP_TID_READ_RESP), 256);
	assert_int_equal(count_sent(peer, ANY_PACKET), 256);
	assert_int_equal(peer->qp.responder.msn, 2 + 4);
	assert_int_equal(counter_of(node, TID_COUNT_READ_REQUESTS), 1);
	assert_int_equal(counter_of(node, TID_COUNT_READ_BYTES), MIB);

	post(node, IB_SEND, 8);
	assert_int_equal(headers_sent(node, IB_OP_SEND_ONLY, 0).psn, FIRST_IB_PSN + 256);
}

static void six_segments_of_a_read_are_out_at_most(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	post(node, IB_READ, 2 * MIB);
	assert_int_equal(requests_at_once(node), 6);
}

static void each_segment_counts_against_the_requesters_depth_only(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	node->qp.attr.max_rd_atomic = 3;
	node->peer->qp.attr.max_dest_rd_atomic = 1;
	post(node, IB_READ, MIB);
	assert_int_equal(requests_at_once(node), 3);
}

static void a_lost_response_has_its_segment_asked_for_again_with_the_same_tids(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	lose_kind(node, IB_OP_TID_READ_RESP, 10, 1);
	post(node, IB_READ, MIB);
	tid_succeed(node);
	assert_int_equal(count_sent(node, IB_OP_TID_READ_REQ), 4 + 4);
	assert_memory_equal(record_sent(node, IB_OP_TID_READ_REQ, 0)->header,
			    record_sent(node, IB_OP_TID_READ_REQ, 4)->header,
			    IB_BTH_SIZE + KDETH_SIZE);
	assert_int_equal(KDETH(headers_sent(node->peer, IB_OP_TID_READ_RESP, 256 + 10)).word,
			 KDETH(headers_sent(node->peer, IB_OP_TID_READ_RESP, 10)).word);
}

static void a_segment_that_never_comes_whole_still_gets_through(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	node->qp.attr.retry_count = 1;
	for (unsigned i = 0; i < 3; i++)
		lose_kind(node, IB_OP_TID_READ_RESP, 64 * i + 10 * (i + 1), 1);
	lose_kind(node, IB_OP_TID_READ_RESP, 64 * 3 + 5, 1);
	post(node, IB_READ, SEGMENT);
	tid_succeed(node);
	assert_int_equal(count_sent(node, IB_OP_TID_READ_REQ), 4);
}

static void a_burst_that_spoils_what_had_come_is_fetched_whole_again(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	lose_kind(node, IB_OP_TID_READ_RESP, 10, 1);
	post(node, IB_READ, SEGMENT);
	sim_run_for(network_of(node), 2 * SIM_DELAY_NS);
	network_of(node)->shape.burst_limit = PACKET_PAYLOAD_LIMIT;
	network_of(node)->ends[0].misplacements = 1;
	sim_run_for(network_of(node), 2 * SIM_DELAY_NS);
	network_of(node)->shape.burst_limit = 0;
	tid_succeed(node);
}

static void a_duplicate_request_is_honoured_only_as_it_first_was(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	const uint32_t other_tid = 0x01500040;
	struct ib_headers request;

	post(node, IB_READ, SEGMENT);
	tid_succeed(node);
	request = headers_sent(node, IB_OP_TID_READ_REQ, 0);
	forge(node, request, &other_tid, sizeof(other_tid));
	request.length -= PAGE;
	forge(node, request, &other_tid, sizeof(other_tid));
	request.psn++;
	forge(node, request, &other_tid, sizeof(other_tid));
	tid_succeed(node);
	assert_int_equal(count_sent(node->peer, IB_OP_TID_READ_RESP), 2 * 64);
	assert_int_equal(KDETH(headers_sent(node->peer, IB_OP_TID_READ_RESP, 65)).word, 0x64058040);
}

static void a_sync_point_is_judged_on_the_segments_real_length(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	network_of(node)->shape.burst_limit = PACKET_PAYLOAD_LIMIT;
	post(node, IB_READ, 31 * SEGMENT + 63 * PAGE);
	post(node, IB_READ, SEGMENT);
	tid_succeed(node);
	assert_int_equal(KDETH(headers_sent(node, IB_OP_TID_READ_REQ, 31)).flow_psn, K + 31 * 64);
	assert_int_equal(KDETH(headers_sent(node, IB_OP_TID_READ_REQ, 32)).flow_psn, K + 2048);
}

static void at_an_mtu_of_8192_odd_buffers_share_an_entry(NO_STATE)
{
	struct rc_attr attr = tid_rig_attr();
	struct rc_node *node;

	attr.mtu = MTU_8192;
	node = tid_script(attr);
	post(node, IB_READ, SEGMENT + PAGE, .extra_sges = 3, .sge_unit = PAGE);
	tid_succeed(node);
	assert_int_equal(count_sent(node->peer, IB_OP_TID_READ_RESP), 32 + 1);
}

static void a_requester_waits_for_a_flow_and_then_for_slots(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	struct tid_claim *bystander = &tid_rig_of(node)->bystanders[0][0];

	hold_flows(node, TID_FLOW_COUNT - FIRST_FLOW);
	hold_pairs(node, TID_PAIR_COUNT);
	post(node, IB_READ, MIB);
	assert_int_equal(counter_of(node, TID_COUNT_FLOW_WAITS), 1);
	tid_release_flow(bystander);
	sim_run_until_idle(network_of(node));
	assert_int_equal(counter_of(node, TID_COUNT_SLOT_WAITS), 1);
	assert_int_equal(count_sent(node, ANY_PACKET), 0);
	release_holdings(node);
	tid_succeed(node);
}

static void it_waits_for_an_ordinary_read(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	post(node, IB_READ, 8);
	post(node, IB_READ, SEGMENT);
	assert_int_equal(requests_at_once(node), 0);
}

static void a_fence_waits_for_an_atomic_but_not_for_tid_reads(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	post(node, IB_READ, SEGMENT);
	post(node, IB_READ, SEGMENT, .is_fenced = true);
	post(node, IB_FETCH_ADD);
	post(node, IB_READ, SEGMENT);
	post(node, IB_READ, SEGMENT, .is_fenced = true);
	assert_int_equal(requests_at_once(node), 3);
}

static void a_fenced_write_waits_for_it(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	post(node, IB_READ, SEGMENT);
	post(node, IB_WRITE, SEGMENT, .is_fenced = true);
	assert_int_equal(count_sent(node, IB_OP_TID_WRITE_REQ), 0);
	tid_succeed(node);
}

static void a_qps_reads_and_its_peers_writes_have_a_flow_each(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	post(node, IB_READ, MIB);
	post(node->peer, IB_WRITE, MIB);
	tid_succeed(node);
	assert_int_not_equal(KDETH(headers_sent(node, IB_OP_TID_READ_REQ, 0)).flow_qp,
			     KDETH(headers_sent(node, IB_OP_TID_WRITE_RESP, 0)).flow_qp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_mebibyte_is_four_requests_that_each_carry_a_grant),
		TEST(six_segments_of_a_read_are_out_at_most),
		TEST(each_segment_counts_against_the_requesters_depth_only),
		TEST(a_lost_response_has_its_segment_asked_for_again_with_the_same_tids),
		TEST(a_segment_that_never_comes_whole_still_gets_through),
		TEST(a_burst_that_spoils_what_had_come_is_fetched_whole_again),
		TEST(a_duplicate_request_is_honoured_only_as_it_first_was),
		TEST(a_sync_point_is_judged_on_the_segments_real_length),
		TEST(at_an_mtu_of_8192_odd_buffers_share_an_entry),
		TEST(a_requester_waits_for_a_flow_and_then_for_slots),
		TEST(it_waits_for_an_ordinary_read),
		TEST(a_fence_waits_for_an_atomic_but_not_for_tid_reads),
		TEST(a_fenced_write_waits_for_it),
		TEST(a_qps_reads_and_its_peers_writes_have_a_flow_each),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
