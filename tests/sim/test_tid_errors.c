/* TID RDMA against bad requests, bad grants, bad data and memory that goes. */
#include "sim/tid_rig.h"
#include "transport/ib/psn.h"

static const uint32_t whole_segment = 0x00100040; /* an entry: the first slot of pair 0 */

static void assert_refusal(struct rc_node *node, uint8_t syndrome)
{
	tid_rig_finish(tid_rig_of(node));
	assert_int_equal(count_sent(node->peer, ANY_PACKET), 1);
	assert_int_equal(headers_sent(node->peer, IB_OP_ACK, 0).syndrome, syndrome);
	assert_int_equal(headers_sent(node->peer, IB_OP_ACK, 0).psn, FIRST_IB_PSN);
	assert_int_equal(node->peer->qp.state, RC_FAILED);
}

static void assert_invalid(uint8_t opcode, uint32_t length, const uint32_t *entry)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	forge(node, (struct ib_headers){ .opcode = opcode, .psn = FIRST_IB_PSN, .length = length },
	      entry, entry ? sizeof(*entry) : 0);
	assert_refusal(node, IB_NAK_INVALID_REQUEST);
}

static void a_request_must_be_of_whole_pages(NO_STATE)
{
	assert_invalid(IB_OP_TID_WRITE_REQ, 0, NULL);
	assert_invalid(IB_OP_TID_WRITE_REQ, PAGE + 1, NULL);
	assert_invalid(IB_OP_TID_READ_REQ, 0, &whole_segment);
	assert_invalid(IB_OP_TID_READ_REQ, PAGE + 1, &whole_segment);
}

static void a_read_request_must_be_of_one_segment_that_its_entries_cover(NO_STATE)
{
	assert_invalid(IB_OP_TID_READ_REQ, SEGMENT + PAGE, &(uint32_t){ whole_segment + 1 });
	assert_invalid(IB_OP_TID_READ_REQ, SEGMENT, &(uint32_t){ whole_segment - 1 });
	assert_invalid(IB_OP_TID_READ_REQ, SEGMENT, NULL);
}

static void a_qp_without_the_right_refuses_the_request(NO_STATE)
{
	for (unsigned i = 0; i < 2; i++) {
		struct rc_node *node = tid_script(tid_rig_attr());
		const struct job *job;

		node->peer->qp.attr.remote_access = 0;
		job = post(node, i ? IB_READ : IB_WRITE, SEGMENT);
		assert_refusal(node, IB_NAK_INVALID_REQUEST);
		assert_int_equal(job->fault, IB_REM_INV_REQ_ERR);
	}
}

static void a_bad_key_gets_no_grant_and_the_status_of_an_ordinary_request(NO_STATE)
{
	for (unsigned i = 0; i < 2; i++) {
		struct rc_node *node = tid_script(tid_rig_attr());
		const struct job *job =
			post(node, i ? IB_READ : IB_WRITE, SEGMENT, .flaw = FLAW_TARGET_KEY);

		assert_refusal(node, IB_NAK_ACCESS);
		assert_int_equal(job->fault, IB_REM_ACCESS_ERR);
		assert_zeroed(i ? job->local.bytes[0] : job->target.bytes[0], SEGMENT);
	}
}

static void the_writes_ahead_of_a_bad_one_succeed_even_without_their_last_ack(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	const struct job *good = post(node, IB_WRITE, MIB);
	const struct job *bad = post(node, IB_WRITE, MIB, .flaw = FLAW_TARGET_LENGTH);
	const struct job *later = post(node, IB_WRITE, MIB);

	lose_kind(node, IB_OP_TID_ACK, 0, ALL_OF_THEM);
	tid_rig_finish(tid_rig_of(node));
	assert_int_equal(good->fault, IB_OK);
	assert_int_equal(bad->fault, IB_REM_ACCESS_ERR);
	assert_int_equal(later->fault, IB_FLUSHED);
}

static void a_bad_local_key_leaves_the_responder_alone(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	const struct job *job = post(node, IB_WRITE, MIB, .extra_sges = 1, .flaw = FLAW_LOCAL_KEY);

	tid_rig_finish(tid_rig_of(node));
	assert_int_equal(job->fault, IB_LOCAL_KEY);
	assert_int_equal(count_sent(node, ANY_PACKET), 0);
}

static void the_twenty_fifth_unfinished_write_is_not_admitted(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	struct ib_headers request;

	rc_pause(&node->qp, true);
	post(node, IB_WRITE, SEGMENT);
	request = (struct ib_headers){ .opcode = IB_OP_TID_WRITE_REQ,
				       .address = node->qp.requester.queue.newest->remote_address,
				       .rkey = node->qp.requester.queue.newest->rkey,
				       .length = PAGE };
	for (request.psn = FIRST_IB_PSN; request.psn < FIRST_IB_PSN + 25; request.psn++)
		forge(node, request, NULL, 0);
	sim_run_for(network_of(node), NS_PER_MS);
	assert_int_equal(node->peer->qp.responder.expected_psn, FIRST_IB_PSN + 24);
}

static void assert_bad_grant(const uint32_t *entries, unsigned count)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	const struct job *job;

	lose_kind(node, IB_OP_TID_WRITE_REQ, 0, 1);
	job = post(node, IB_WRITE, SEGMENT);
	forge(node->peer,
	      (struct ib_headers){ .opcode = IB_OP_TID_WRITE_RESP, .psn = FIRST_IB_PSN }, entries,
	      count * sizeof(entries[0]));
	tid_rig_finish(tid_rig_of(node));
	assert_int_equal(count_sent(node, ANY_PACKET), 1);
	assert_int_equal(job->fault, IB_FLUSHED);
	assert_int_equal(node->qp.state, RC_FAILED);
}

static void a_grant_that_cannot_carry_its_segment_fails_the_requester(NO_STATE)
{
	uint32_t too_many[TID_ENTRY_LIMIT + 1];

	for (size_t i = 0; i < ARRAY_SIZE(too_many); i++)
		too_many[i] = 0x00100001;
	assert_bad_grant((uint32_t[]){ 0x00100000, whole_segment }, 2);
	assert_bad_grant((uint32_t[]){ whole_segment - 1 }, 1);
	assert_bad_grant(too_many, ARRAY_SIZE(too_many));
}

static void data_that_is_not_what_was_granted_is_never_placed(NO_STATE)
{
	static const struct kdeth damage[] = {
		{ .word = 0x00000040 }, { .word = 0x00010000 }, { .word = 0x0c000000 },
		{ .qp = 0x800 },        { .j_key = 1 },
	};
	struct rc_node *node = tid_script(tid_rig_attr());
	const struct job *job;
	struct ib_headers first;

	lose_kind(node, IB_OP_TID_WRITE_DATA, 0, 63);
	lose_kind(node, IB_OP_TID_WRITE_DATA_LAST, 0, 1);
	job = post(node, IB_WRITE, SEGMENT);
	sim_run_for(network_of(node), NS_PER_MS);
	first = headers_sent(node, IB_OP_TID_WRITE_DATA, 0);
	for (size_t i = 0; i < ARRAY_SIZE(damage); i++) {
		struct ib_headers headers = first;

		KDETH(headers).word ^= damage[i].word;
		KDETH(headers).qp ^= damage[i].qp;
		KDETH(headers).j_key ^= damage[i].j_key;
		forge(node, headers, job->original, PAGE);
	}
	forge(node, first, job->original, PAGE - 4);
	first.opcode = IB_OP_TID_WRITE_DATA_LAST;
	forge(node, first, job->original, PAGE);
	sim_run_for(network_of(node), NS_PER_MS);
	assert_zeroed(job->target.bytes[0], SEGMENT);
	assert_int_equal(counter_of(node->peer, COUNTER_RX_DROPS), ARRAY_SIZE(damage) + 2);
	tid_succeed(node);
}

static void data_repeated_after_its_write_changes_nothing_and_gets_no_answer(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	unsigned answers;

	post(node, IB_WRITE, SEGMENT);
	tid_succeed(node);
	answers = count_sent(node->peer, ANY_PACKET);
	sim_forge(network_of(node), record_sent(node, IB_OP_TID_WRITE_DATA, 0));
	sim_forge(network_of(node), record_sent(node, IB_OP_TID_WRITE_DATA_LAST, 0));
	sim_forge(network_of(node), record_sent(node, IB_OP_TID_WRITE_REQ, 0));
	tid_succeed(node);
	assert_int_equal(count_sent(node->peer, ANY_PACKET), answers);
}

static void a_plain_qp_drops_tid_packets(NO_STATE)
{
	struct rc_node *node = tid_rig_connect(tid_rig_create(), tid_rig_attr());

	forge(node, (struct ib_headers){ .opcode = IB_OP_TID_WRITE_REQ, .psn = node->first_psn },
	      NULL, 0);
	tid_succeed(node);
	assert_int_equal(counter_of(node->peer, COUNTER_DROP_MALFORMED), 1);
}

static void deregister(struct rc_node *node, const struct job_buffer *buffer)
{
	node->rig->memory.regions[buffer->sges[0].key].bytes = NULL;
}

static void deregistration_withdraws_a_writes_grants(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	const struct job *earlier = post(node, IB_WRITE, SEGMENT);
	const struct job *job = post(node, IB_WRITE, MIB);

	sim_run_for(network_of(node), SIM_DELAY_NS);
	deregister(node, &job->target);
	tid_rig_finish(tid_rig_of(node));
	assert_int_equal(earlier->fault, IB_OK);
	assert_int_equal(job->fault, IB_REM_ACCESS_ERR);
	assert_zeroed(job->target.bytes[0], MIB);
}

static void a_source_that_goes_fails_its_write_after_the_earlier_ones(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	const struct job *earlier = post(node, IB_WRITE, SEGMENT);
	const struct job *job = post(node, IB_WRITE, SEGMENT);

	deregister(node, &job->local);
	tid_rig_finish(tid_rig_of(node));
	assert_int_equal(earlier->fault, IB_OK);
	assert_int_equal(job->fault, IB_LOCAL_KEY);
}

static void deregistration_withdraws_a_reads_grants(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	const struct job *job = post(node, IB_READ, MIB);

	deregister(node, &job->local);
	tid_rig_finish(tid_rig_of(node));
	assert_int_equal(job->fault, IB_LOCAL_KEY);
	assert_zeroed(job->local.bytes[0], MIB);
}

static void a_responder_reaps_its_grants_from_a_silent_requester(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	const struct tid_context *context = context_of(node->peer);

	post(node, IB_WRITE, MIB);
	rc_flush(&node->qp);
	sim_run_for(network_of(node), SIM_DELAY_NS + 56 * TID_RIG_TIMEOUT_NS - 1);
	assert_int_equal(context->free_pair_count, TID_PAIR_COUNT - 4);
	assert_int_equal(node->peer->failure, IB_OK);
	sim_run_for(network_of(node), 1);
	assert_int_equal(node->peer->failure, IB_RETRY_EXC_ERR);
	assert_int_equal(node->peer->failure_side, RC_RESPONDER);
	tid_rig_finish(tid_rig_of(node));
}

static void a_requester_that_still_asks_for_an_earlier_read_keeps_its_grants(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	const struct rc_qp *responder = &node->peer->qp;
	const struct ib_headers old_read = {
		.opcode = IB_OP_READ_REQUEST,
		.psn = psn_previous(responder->attr.psn_mask, responder->responder.expected_psn),
	};

	post(node, IB_WRITE, MIB);
	rc_flush(&node->qp);
	for (int i = 0; i < 10; i++) {
		sim_run_for(network_of(node), 20 * TID_RIG_TIMEOUT_NS);
		forge(node, old_read, NULL, 0);
	}
	assert_int_equal(node->peer->failure, IB_OK);
	tid_rig_finish(tid_rig_of(node));
}

/* The requester sleeps for far longer than grants last, with only its first packets delivered. */
static struct rc_node *keep_grants_for_a_stopped_requester(unsigned delivered)
{
	struct rc_node *node = tid_script(tid_rig_attr());
	struct sim_network *network = network_of(node);

	lose_kind(node, IB_OP_TID_WRITE_DATA, delivered, ALL_OF_THEM);
	post(node, IB_WRITE, MIB);
	sim_run_for(network, 3 * SIM_DELAY_NS);
	rc_flush(&node->qp);
	network->ends[0].asleep_until_ns = 300 * TID_RIG_TIMEOUT_NS;
	sim_run_for(network, 290 * TID_RIG_TIMEOUT_NS);
	assert_int_equal(node->peer->failure, IB_OK);
	return node;
}

static void a_requester_that_stops_with_its_data_lost_keeps_its_grants(NO_STATE)
{
	tid_rig_finish(tid_rig_of(keep_grants_for_a_stopped_requester(0)));
}

static void a_local_requester_that_stops_in_mid_segment_keeps_its_grants(NO_STATE)
{
	struct rc_node *node = keep_grants_for_a_stopped_requester(10);

	/* Once it has looked and still says nothing, it is gone. */
	tid_rig_finish(tid_rig_of(node));
	assert_int_equal(node->peer->failure, IB_RETRY_EXC_ERR);
}

static void a_reset_frees_what_is_held_and_passes_it_on(NO_STATE)
{
	struct rc_node *holder = tid_script(tid_rig_attr());
	struct rc_node *waiter =
		tid_node_negotiate(tid_rig_connect(tid_rig_of(holder), tid_rig_attr()));

	hold_flows(holder->peer, TID_FLOW_COUNT - FIRST_FLOW - 1);
	post(holder, IB_WRITE, MIB);
	rc_flush(&holder->qp);
	post(waiter, IB_WRITE, SEGMENT);
	sim_run_for(network_of(waiter), 3 * NS_PER_MS);
	assert_int_equal(waiter->completed, 1);
	rc_reset(&holder->peer->qp);
	tid_succeed(waiter);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_request_must_be_of_whole_pages),
		TEST(a_read_request_must_be_of_one_segment_that_its_entries_cover),
		TEST(a_qp_without_the_right_refuses_the_request),
		TEST(a_bad_key_gets_no_grant_and_the_status_of_an_ordinary_request),
		TEST(the_writes_ahead_of_a_bad_one_succeed_even_without_their_last_ack),
		TEST(a_bad_local_key_leaves_the_responder_alone),
		TEST(the_twenty_fifth_unfinished_write_is_not_admitted),
		TEST(a_grant_that_cannot_carry_its_segment_fails_the_requester),
		TEST(data_that_is_not_what_was_granted_is_never_placed),
		TEST(data_repeated_after_its_write_changes_nothing_and_gets_no_answer),
		TEST(a_plain_qp_drops_tid_packets),
		TEST(deregistration_withdraws_a_writes_grants),
		TEST(a_source_that_goes_fails_its_write_after_the_earlier_ones),
		TEST(deregistration_withdraws_a_reads_grants),
		TEST(a_responder_reaps_its_grants_from_a_silent_requester),
		TEST(a_requester_that_still_asks_for_an_earlier_read_keeps_its_grants),
		TEST(a_requester_that_stops_with_its_data_lost_keeps_its_grants),
		TEST(a_local_requester_that_stops_in_mid_segment_keeps_its_grants),
		TEST(a_reset_frees_what_is_held_and_passes_it_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
