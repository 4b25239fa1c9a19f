/* Faults of packets, and outages: all that depends on the link. */
#include <endian.h>
#include <stdio.h>

#include "features/faults/rig.h"

static const char *send_opcode(void)
{
	return adapter_has(HAS_RC) ? "SEND_ONLY_IMM" : "SEND";
}

TEST_CASE(lost_packets_are_sent_again)
{
	struct rig *rig = rig_new();

	inject(NEAR, "loss=10%%");
	rig_exchange(rig, DEPTH);
	assert_int_not_equal(rig_count(rig, NEAR, COUNTER_FAULT_LOST), 0);
	assert_true(rig_count(rig, NEAR, COUNTER_RETRANS_PKTS) >=
		    rig_count(rig, NEAR, COUNTER_FAULT_LOST));
	assert_int_equal(rig_count(rig, FAR, COUNTER_FAULT_LOST), 0);
}

TEST_CASE(doubled_packets_are_delivered_once)
{
	struct rig *rig = rig_new();

	inject(NEAR, "dup=100%%");
	rig_exchange(rig, 8);
	wait_until(rig_count(rig, FAR, COUNTER_RX_DUPLICATES) >= 8);
}

TEST_CASE(a_reordered_packet_is_overtaken)
{
	struct rig *rig = rig_new();
	uint32_t first = rig->sent;
	bool was_overtaken = false;

	/*
	 * A reordered packet is held for microseconds, so on a busy machine the next one may not
	 * overtake it.
	 */
	inject(NEAR, "reorder=30%%");
	for (uint64_t end_ns = deadline_in_ms(WAIT_LIMIT_MS); !was_overtaken; first = rig->sent) {
		assert_true(yield_before(end_ns));
		for (int i = 0; i < 8; i++)
			rig_send(rig);
		for (uint32_t i = 0; i < 8; i++) {
			was_overtaken |=
				be32toh(cq_next_success(rig->far->recv_cq).imm_data) != first + i;
			cq_next_success(rig->near->send_cq);
		}
		/* SRD shows it to the program, and RC does not. */
		if (adapter_has(HAS_RC)) {
			assert_false(was_overtaken);
			was_overtaken = rig_count(rig, FAR, COUNTER_DROP_OUT_OF_SEQUENCE);
		}
	}
}

TEST_CASE(a_delayed_packet_takes_at_least_that_long)
{
	struct rig *rig = rig_new();
	uint64_t start_ns;

	inject(NEAR, "delay=3ms");
	start_ns = clock_now_ns();
	rig_exchange(rig, 1);
	assert_true(clock_now_ns() - start_ns >= 3 * NS_PER_MS);
}

TEST_CASE(a_late_ack_holds_only_the_send_completion)
{
	struct rig *rig = rig_new();
	uint64_t start_ns;

	inject(NEAR, "late_ack=10s");
	inject(FAR, "late_ack=3ms");
	start_ns = clock_now_ns();
	rig_exchange(rig, 1);
	assert_true(clock_now_ns() - start_ns >= 3 * NS_PER_MS);
	assert_int_equal(rig_count(rig, NEAR, COUNTER_FAULT_DELAYED), 0);
}

TEST_CASE(skew_keeps_the_order_of_one_qp)
{
	struct rig *rig = rig_new();

	inject(NEAR, "skew=2ms");
	rig_exchange(rig, 8);
	assert_true(rig_count(rig, NEAR, COUNTER_FAULT_DELAYED) >= 8);
	assert_int_equal(rig_count(rig, FAR, COUNTER_DROP_OUT_OF_SEQUENCE), 0);
}

TEST_CASE(a_recoverable_loss_spares_what_is_resent)
{
	struct rig *rig = rig_new();

	inject(NEAR, "loss=100%%,recoverable");
	rig_exchange(rig, 2);
	assert_int_equal(rig_count(rig, NEAR, COUNTER_FAULT_LOST), 2);
}

TEST_CASE(only_the_packets_of_the_chosen_qp_are_hit)
{
	struct rig *other = rig_new();
	struct rig *rig = rig_new();

	inject(NEAR, "dup=100%%,qp=UD");
	inject(NEAR, "dup=100%%,qp=%u", rig->near->qp->qp_num);
	rig_exchange(other, 2);
	assert_int_equal(rig_count(rig, NEAR, COUNTER_FAULT_DUPLICATED), 0);
	rig_exchange(rig, 2);
	assert_true(rig_count(rig, NEAR, COUNTER_FAULT_DUPLICATED) >= 2);
}

TEST_CASE(corrupt_packets_are_counted_drops_at_the_receiver)
{
	struct rig *rig = rig_new();

	inject(NEAR, "corrupt=100%%,opcode=%s,count=2", send_opcode());
	rig_exchange(rig, 4);
	assert_int_equal(rig_count(rig, NEAR, COUNTER_FAULT_CORRUPTED), 2);
	wait_until(rig_count(rig, FAR, COUNTER_DROP_CORRUPT) == 2);
	assert_true(rig_count(rig, FAR, COUNTER_RX_DROPS) >= 2);
}

TEST_CASE(exactly_the_nth_packet_is_dropped)
{
	struct rig *rig = rig_new();

	inject(NEAR, "drop=%s,nth=3", send_opcode());
	inject(NEAR, "drop=ACK,count=all");
	for (int i = 0; i < 5; i++) {
		uint64_t lost = rig_count(rig, NEAR, COUNTER_FAULT_LOST);

		/* On a busy machine, a retransmission may make an earlier message the third packet.
		 */
		assert_in_range(lost, i >= 3, rig_count(rig, NEAR, COUNTER_TX_PKTS) >= 3);
		rig_exchange(rig, 1);
	}
	assert_int_equal(rig_count(rig, NEAR, COUNTER_FAULT_LOST), 1);
	assert_int_not_equal(rig_count(rig, NEAR, COUNTER_RETRANS_PKTS), 0);
}

TEST_CASE(a_dropped_ack_is_asked_for_again)
{
	struct rig *rig = rig_new();

	inject(FAR, "drop=ACK");
	rig_exchange(rig, 1);
	assert_int_equal(rig_count(rig, FAR, COUNTER_FAULT_LOST), 1);
	assert_int_not_equal(rig_count(rig, FAR, COUNTER_RX_DUPLICATES), 0);
}

TEST_CASE(a_fault_for_one_peer_leaves_the_others_alone)
{
	struct rig *rig = rig_new();

	inject(NEAR, "loss=100%%,peer=127.0.0.9");
	inject(NEAR, "partition=127.0.0.9");
	inject(NEAR, "drop=any,peer=%s", host_name(FAR));
	rig_exchange(rig, 4);
	assert_int_equal(rig_count(rig, NEAR, COUNTER_FAULT_LOST), 1);
}

static void assert_far_end_is_silent(struct rig *rig)
{
	rig_send(rig);
	assert_int_equal(cq_next(rig->near->send_cq).status,
			 adapter_has(HAS_RC) ? IBV_WC_RETRY_EXC_ERR : IBV_WC_RESP_TIMEOUT_ERR);
	assert_cq_stays_empty(rig->far->recv_cq);
}

static void assert_port_state(enum side side, struct ibv_context *context, bool is_down)
{
	struct ibv_port_attr port;
	char path[128];
	char text[32] = "";
	FILE *file;

	assert_int_equal(ibv_query_port(context, 1, &port), 0);
	assert_int_equal(port.state, is_down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE);
	assert_int_equal(port.phys_state, is_down ? traits()->phys_state_when_down : 5);
	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/state", device_name(side));
	file = fopen(path, "r");
	assert_non_null(file);
	assert_non_null(fgets(text, sizeof(text), file));
	fclose(file);
	assert_string_equal(text, is_down ? "1: DOWN\n" : "4: ACTIVE\n");
}

static void expect_port_event(struct ibv_context *context, enum ibv_event_type type)
{
	if (adapter_has(HAS_PORT_EVENTS))
		expect_async_event(context, type);
	else
		assert_no_async_event(context);
}

TEST_CASE(a_port_goes_down_and_comes_up)
{
	struct rig *rig = rig_new();

	inject(FAR, "port=down");
	expect_port_event(rig->far->context, IBV_EVENT_PORT_ERR);
	assert_port_state(FAR, rig->far->context, adapter_has(HAS_PORT_EVENTS));
	assert_port_state(NEAR, rig->near->context, false);
	inject(FAR, "port=up");
	expect_port_event(rig->far->context, IBV_EVENT_PORT_ACTIVE);
	assert_port_state(FAR, rig->far->context, false);
	assert_no_async_event(rig->near->context);
	rig_exchange(rig, 4);
}

TEST_CASE(a_port_that_is_down_hears_nothing)
{
	struct rig *rig = rig_new();

	inject(FAR, "port=down");
	assert_far_end_is_silent(rig);
	assert_int_not_equal(rig_count(rig, FAR, COUNTER_FAULT_CUT_OFF), 0);
}

TEST_CASE(traffic_survives_a_short_outage_that_its_packets_start)
{
	struct rig *rig = rig_new();

	inject(NEAR, "port=down,after=3pkts,for=2ms");
	assert_no_async_event(rig->near->context);
	rig_exchange(rig, 16);
	expect_port_event(rig->near->context, IBV_EVENT_PORT_ERR);
	expect_port_event(rig->near->context, IBV_EVENT_PORT_ACTIVE);
	assert_no_async_event(rig->near->context);
}

TEST_CASE(a_partition_is_silent)
{
	struct rig *rig = rig_new();

	inject(NEAR, "partition=%s", host_name(FAR));
	assert_far_end_is_silent(rig);
	assert_int_not_equal(rig_count(rig, NEAR, COUNTER_FAULT_CUT_OFF), 0);
	assert_port_state(NEAR, rig->near->context, false);
	assert_no_async_event(rig->near->context);
}
