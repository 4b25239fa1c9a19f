/* SRD's rules, one scripted case each. In a trace, a lost packet is in brackets. */
#include "sim/srd_rig.h"
#include "sim/trace.h"
#include "support/suite.h"

#define assert_requests(rig, trace) sim_assert_trace(&(rig)->network, 0, trace)
#define assert_replies(rig, trace) sim_assert_trace(&(rig)->network, 1, trace)
#define post(rig, ...) srd_rig_post(rig, (struct transfer_plan){ .opcode = __VA_ARGS__ })

enum {
	SEGMENT = SRD_MTU / 128 * 128, /* the first of a transfer to an aligned address */
	THREE_SEGMENTS = 2 * SRD_MTU + 1000,
};

static void one_ack_answers_a_batch(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	for (unsigned i = 0; i < 3; i++)
		post(rig, SRD_OP_SEND, 8);
	srd_rig_finish(rig);
	assert_requests(rig, "SEND 0, SEND 1, SEND 2");
	assert_replies(rig, "ACK 0-2");
}

static void a_lost_send_holds_up_no_other(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();
	struct transfer *first;
	struct transfer *second;

	rig->network.ends[0].drop_mask = 0x1;
	first = post(rig, SRD_OP_SEND, 8);
	second = post(rig, SRD_OP_SEND, 8);
	sim_run_for(&rig->network, 2 * SIM_DELAY_NS);
	assert_true(second->is_complete && !first->is_complete);
	srd_rig_finish(rig);
	assert_requests(rig, "(SEND 0), SEND 1, SEND 0");
}

static void a_lost_ack_resends_but_delivers_once(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	rig->network.ends[1].drop_mask = 0x1;
	post(rig, SRD_OP_SEND, 64);
	srd_rig_finish(rig);
	assert_replies(rig, "(ACK 0), ACK 0");
	assert_int_equal(sim_count(&rig->network, 0, SRD_COUNT_TIMEOUTS), 1);
	assert_int_equal(sim_count(&rig->network, 0, COUNTER_RETRANS_BYTES), 64);
	assert_int_equal(sim_count(&rig->network, 1, COUNTER_RX_DUPLICATES), 1);
}

static void a_copy_from_before_the_window_is_ignored(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	for (unsigned i = 0; i <= SRD_WINDOW; i++)
		post(rig, SRD_OP_SEND, 8);
	srd_rig_finish(rig);
	sim_forge(&rig->network, sim_sent(&rig->network, 0, 0));
	srd_rig_finish(rig);
	assert_int_equal(rig->transfers[0]->receives_used, 1);
	assert_int_equal(sim_count(&rig->network, 1, COUNTER_RX_DUPLICATES), 1);
}

static void a_send_after_a_whole_cycle_of_reads_is_no_duplicate(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();
	struct srd_requester *requester = &rig->flows[0].requester;

	post(rig, SRD_OP_SEND, 8);
	/* Three reads stand for all those that bring the PSN round again. */
	for (uint32_t quarter = 1; quarter <= 4; quarter++) {
		srd_rig_finish(rig);
		requester->oldest_psn = SRD_FIRST_PSN + (quarter << 30);
		requester->next_psn = requester->oldest_psn;
		post(rig, quarter < 4 ? SRD_OP_READ : SRD_OP_SEND, 8);
	}
	srd_rig_finish(rig);
	assert_int_equal(rig->transfers[4]->receives_used, 1);
}

static void an_immediate_waits_for_all_its_data(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	rig->network.ends[0].drop_mask = 0x1;
	post(rig, SRD_OP_WRITE, THREE_SEGMENTS, .has_immediate = true);
	srd_rig_finish(rig);
	assert_requests(rig, "(WRITE 0), WRITE 1, WRITE 0, WRITE 2");
}

static void a_refused_segment_withholds_the_immediate(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	post(rig, SRD_OP_WRITE, THREE_SEGMENTS, .has_immediate = true, .refusal = SRD_BAD_ADDRESS,
	     .refused_from = SRD_MTU + 1);
	post(rig, SRD_OP_SEND, 8);
	srd_rig_finish(rig);
	assert_requests(rig, "WRITE 0, WRITE 1, SEND 2");
	assert_replies(rig, "ACK 0, NAK 1, ACK 2");
}

static void only_the_lost_part_of_a_read_is_asked_for_again(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	rig->network.ends[1].drop_mask = 0x2;
	post(rig, SRD_OP_READ, THREE_SEGMENTS);
	srd_rig_finish(rig);
	assert_requests(rig, "READ 0, READ 1, READ 2, READ 1");
	assert_replies(rig, "DATA 0, (DATA 1), DATA 2, DATA 1");
}

static void segments_end_on_the_destinations_128_byte_blocks(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	post(rig, SRD_OP_WRITE, THREE_SEGMENTS, .address = 5);
	srd_rig_finish(rig);
	assert_int_equal(sim_sent(&rig->network, 0, 0)->payload_length, SEGMENT - 5);
	assert_int_equal(sim_sent(&rig->network, 0, 1)->payload_length, SEGMENT);
}

static void a_burst_counts_as_its_packets(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	rig->network.shape.burst_limit = PACKET_PAYLOAD_LIMIT;
	post(rig, SRD_OP_WRITE, THREE_SEGMENTS);
	srd_rig_finish(rig);
	assert_requests(rig, "WRITE 0");
	assert_int_equal(sim_count(&rig->network, 0, COUNTER_TX_PKTS), 3);
	assert_int_equal(sim_count(&rig->network, 1, COUNTER_RX_PKTS), 3);
}

static void the_window_bounds_packets_and_bytes(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	rig->network.shape.window = 4 * SEGMENT;
	for (unsigned i = 0; i < SRD_WINDOW + 10; i++)
		post(rig, SRD_OP_SEND, 8);
	post(rig, SRD_OP_WRITE, 10 * SEGMENT, .side = 1);
	assert_int_equal(sim_count(&rig->network, 0, COUNTER_TX_PKTS), SRD_WINDOW);
	assert_int_equal(sim_count(&rig->network, 1, COUNTER_TX_BYTES), 4 * SEGMENT);
	srd_rig_finish(rig);
}

static void rnr_retries_are_counted_and_seven_is_for_ever(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	for (unsigned retries = 0; retries <= SRD_RNR_FOREVER; retries++) {
		bool is_endless = retries == SRD_RNR_FOREVER;
		struct transfer *send =
			post(rig, SRD_OP_SEND, 8, .rnr_retry = retries, .rnrs = 5000);

		srd_rig_finish(rig);
		assert_int_equal(send->status, is_endless ? SRD_OK : SRD_RNR);
		assert_int_equal(send->rnrs_given, is_endless ? 5000 : retries + 1);
	}
}

static void an_rnr_repeats_only_the_immediates_segment(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	post(rig, SRD_OP_WRITE, THREE_SEGMENTS, .has_immediate = true, .rnr_retry = 1, .rnrs = 1);
	srd_rig_finish(rig);
	assert_replies(rig, "ACK 0-1, NAK 2, ACK 3");
}

static void a_failed_placement_is_a_loss_even_on_a_lossless_path(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	rig->network.shape.is_lossless = true;
	rig->network.ends[1].misplacements = 1;
	post(rig, SRD_OP_WRITE, 100);
	srd_rig_finish(rig);
	assert_requests(rig, "WRITE 0, WRITE 0");
	assert_replies(rig, "ACK 0");
}

static void a_withdrawn_write_revokes_its_payload_and_frees_the_window(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();
	struct transfer *write;

	rig->network.shape.by_reference = true;
	rig->network.shape.window = 2 * SEGMENT;
	write = post(rig, SRD_OP_WRITE, 10 * SEGMENT);
	post(rig, SRD_OP_SEND, 8);
	srd_rig_withdraw(rig, write);
	srd_rig_finish(rig);
	assert_int_equal(write->bytes_delivered, 0);
	assert_requests(rig, "WRITE 0, WRITE 1, SEND 2");
}

static enum srd_status send_into_silence(struct srd_rig *rig)
{
	struct transfer *send;

	rig->may_give_up = true;
	rig->network.ends[0].cut_until_ns = NEVER_NS;
	send = post(rig, SRD_OP_SEND, 8);
	sim_run_for(&rig->network, 1900 * NS_PER_MS);
	assert_false(send->is_complete);
	sim_run_for(&rig->network, 200 * NS_PER_MS);
	assert_true(send->is_complete);
	rig->network.ends[0].cut_until_ns = 0;
	return send->status;
}

static void a_silent_peer_is_unreachable_unless_it_has_answered_before(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	assert_int_equal(send_into_silence(rig), SRD_UNREACHABLE);
	assert_int_equal(sim_count(&rig->network, 0, SRD_COUNT_GIVE_UPS), 0);
	post(rig, SRD_OP_SEND, 8);
	srd_rig_finish(rig);
	assert_int_equal(send_into_silence(rig), SRD_UNRESPONSIVE);
	assert_int_equal(sim_count(&rig->network, 0, SRD_COUNT_GIVE_UPS), 1);
}

static void a_peer_that_is_behind_is_waited_for(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	rig->network.shape.is_lossless = true;
	rig->network.ends[1].asleep_until_ns = 60 * NS_PER_S;
	post(rig, SRD_OP_SEND, 8);
	srd_rig_finish(rig);
	assert_requests(rig, "SEND 0");
}

static void a_long_round_trip_is_learnt(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();
	uint64_t resent = 0;

	rig->network.shape.delay_ns = 5 * NS_PER_MS;
	for (unsigned i = 0; i < 200; i++) {
		if (i == 100)
			resent = sim_count(&rig->network, 0, COUNTER_RETRANS_PKTS);
		post(rig, SRD_OP_SEND, 8);
		sim_run_for(&rig->network, 5 * NS_PER_MS);
	}
	srd_rig_finish(rig);
	/* The first period alone would send each of them twenty times. */
	assert_in_range(sim_count(&rig->network, 0, COUNTER_RETRANS_PKTS) - resent, 0, 50);
}

static void a_datagram_is_neither_answered_nor_resent(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	rig->network.ends[0].drop_mask = 0x1;
	assert_true(post(rig, SRD_OP_DATAGRAM, 8)->is_complete);
	post(rig, SRD_OP_DATAGRAM, 8);
	srd_rig_finish(rig);
	assert_int_equal(rig->transfers[1]->bytes_delivered, 8);
	assert_requests(rig, "(DATAGRAM 0), DATAGRAM 0");
	assert_replies(rig, "");
}

static void a_departing_responder_repeats_its_answers(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	rig->network.ends[1].drop_mask = 0x3;
	post(rig, SRD_OP_SEND, 8);
	post(rig, SRD_OP_SEND, 8, .refusal = SRD_BAD_LENGTH);
	sim_run_for(&rig->network, SIM_DELAY_NS);
	srd_repeat_acks(&rig->flows[1]);
	srd_rig_finish(rig);
	assert_requests(rig, "SEND 0, SEND 1");
	assert_replies(rig, "(ACK 0), (NAK 1), ACK 0, NAK 1");
}

static void a_segment_beyond_its_transfer_is_malformed(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();
	struct sim_record record;

	rig->network.ends[0].drop_mask = 0x1;
	post(rig, SRD_OP_WRITE, 100);
	record = *sim_sent(&rig->network, 0, 0);
	record.header[offsetof(struct srd_header, rdma.segment_offset)] = 1;
	sim_forge(&rig->network, &record);
	srd_rig_finish(rig);
	assert_int_equal(sim_count(&rig->network, 1, COUNTER_DROP_MALFORMED), 1);
}

/* The simulated network puts a header straight after its payload. UBSan is the judge. */
static void a_header_may_lie_at_an_odd_address(NO_STATE)
{
	struct srd_rig *rig = srd_rig_create();

	post(rig, SRD_OP_WRITE, 1);
	srd_rig_finish(rig);
	assert_int_equal(rig->transfers[0]->bytes_delivered, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(one_ack_answers_a_batch),
		TEST(a_lost_send_holds_up_no_other),
		TEST(a_lost_ack_resends_but_delivers_once),
		TEST(a_copy_from_before_the_window_is_ignored),
		TEST(a_send_after_a_whole_cycle_of_reads_is_no_duplicate),
		TEST(an_immediate_waits_for_all_its_data),
		TEST(a_refused_segment_withholds_the_immediate),
		TEST(only_the_lost_part_of_a_read_is_asked_for_again),
		TEST(segments_end_on_the_destinations_128_byte_blocks),
		TEST(a_burst_counts_as_its_packets),
		TEST(the_window_bounds_packets_and_bytes),
		TEST(rnr_retries_are_counted_and_seven_is_for_ever),
		TEST(an_rnr_repeats_only_the_immediates_segment),
		TEST(a_failed_placement_is_a_loss_even_on_a_lossless_path),
		TEST(a_withdrawn_write_revokes_its_payload_and_frees_the_window),
		TEST(a_silent_peer_is_unreachable_unless_it_has_answered_before),
		TEST(a_peer_that_is_behind_is_waited_for),
		TEST(a_long_round_trip_is_learnt),
		TEST(a_datagram_is_neither_answered_nor_resent),
		TEST(a_departing_responder_repeats_its_answers),
		TEST(a_segment_beyond_its_transfer_is_malformed),
		TEST(a_header_may_lie_at_an_odd_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
