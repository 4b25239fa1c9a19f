/* OPFN, and which requests are converted once it is done. */
#include "sim/tid_rig.h"

#define OWN_WORD UINT64_C(0x018007ee00201841)

static struct rc_node *connect_fresh(struct rc_attr attr)
{
	struct rc_node *node = tid_rig_connect(tid_rig_create(), attr);

	tid_node_attach(node);
	tid_node_attach(node->peer);
	return node;
}

static bool is_converted(struct rc_node *node, struct job_plan plan)
{
	uint64_t before = counter_of(node, TID_COUNT_WRITE_REQUESTS) +
			  counter_of(node, TID_COUNT_READ_REQUESTS);

	rc_node_post(node, plan);
	tid_succeed(node);
	return counter_of(node, TID_COUNT_WRITE_REQUESTS) +
		       counter_of(node, TID_COUNT_READ_REQUESTS) !=
	       before;
}

#define converts(node, ...) is_converted(node, (struct job_plan){ .operation = __VA_ARGS__ })

static void the_first_marked_packet_starts_a_hidden_atomic_that_needs_no_rights(NO_STATE)
{
	struct rc_attr attr = tid_rig_attr();
	struct rc_node *node;

	attr.remote_access = 0;
	attr.max_dest_rd_atomic = 0;
	node = connect_fresh(attr);
	post(node, IB_SEND, 8);
	tid_succeed(node);
	assert_true(headers_sent(node, IB_OP_SEND_ONLY, 0).is_extended);
	assert_true(headers_sent(node->peer, IB_OP_ACK, 0).is_extended);
	assert_hex(record_sent(node, IB_OP_COMPARE_SWAP, 0)->header,
		   "1300ffff 01000100 80000063 ffffffffffffffff 00000000 "
		   "0000000000000000 018007ee00201841");
	assert_int_equal(headers_sent(node->peer, IB_OP_ATOMIC_ACK, 0).operand, OWN_WORD);
	assert_int_equal(headers_sent(node->peer, IB_OP_ATOMIC_ACK, 0).msn, 2);
	assert_int_equal(node->completed, 1);
	assert_int_equal(node->peer->completed, 0);
	assert_true(tid_is_agreed(&node->qp) && tid_is_agreed(&node->peer->qp));
}

static void the_first_request_of_a_connection_stays_ordinary(NO_STATE)
{
	struct rc_node *node = connect_fresh(tid_rig_attr());

	assert_false(converts(node, IB_WRITE, SEGMENT));
	assert_true(converts(node, IB_WRITE, SEGMENT));
}

static void negotiation_does_not_wait_behind_a_backlog(NO_STATE)
{
	struct rc_node *node = connect_fresh(tid_rig_attr());

	node->peer->qp.requester.is_started = false;
	network_of(node)->shape.window = SEGMENT;
	for (unsigned i = 0; i < 10; i++)
		post(node, IB_WRITE, SEGMENT);
	while (node->completed < 3)
		sim_run_for(network_of(node), SIM_DELAY_NS);
	assert_true(tid_is_agreed(&node->qp));
	assert_true(converts(node, IB_WRITE, SEGMENT));
	assert_int_equal(counter_of(node, TID_COUNT_WRITE_REQUESTS), 1);
}

static void assert_no_negotiation(struct rc_node *node)
{
	post(node, IB_SEND, 8);
	post(node->peer, IB_SEND, 8);
	tid_succeed(node);
	assert_false(converts(node, IB_WRITE, MIB));
	assert_int_equal(count_sent(node, IB_OP_COMPARE_SWAP), 0);
	assert_int_equal(count_sent(node->peer, IB_OP_COMPARE_SWAP), 0);
}

static void a_peer_without_opfn_is_never_asked(NO_STATE)
{
	struct rc_node *node = tid_rig_connect(tid_rig_create(), tid_rig_attr());

	tid_node_attach(node);
	assert_no_negotiation(node);
}

static void nobody_asks_below_an_mtu_of_4096(NO_STATE)
{
	struct rc_attr attr = tid_rig_attr();

	attr.mtu = MTU_4096 - 1;
	assert_no_negotiation(connect_fresh(attr));
}

/* Plays the peer's part in a negotiation that the node starts. */
static struct rc_node *answer_with(uint64_t word)
{
	struct rc_node *node = connect_fresh(tid_rig_attr());

	rc_pause(&node->peer->qp, true);
	lose_kind(node, IB_OP_ATOMIC_ACK, 0, 1);
	post(node, IB_SEND, 8);
	sim_run_for(network_of(node), NS_PER_MS);
	forge(node->peer,
	      (struct ib_headers){
		      .opcode = IB_OP_ATOMIC_ACK, .psn = FIRST_IB_PSN - 1, .operand = word },
	      NULL, 0);
	sim_run_until_idle(network_of(node));
	assert_int_equal(count_sent(node, IB_OP_COMPARE_SWAP), 1);
	return node;
}

static void an_answer_without_parameters_or_the_prefix_is_a_refusal(NO_STATE)
{
	assert_true(converts(answer_with(OWN_WORD), IB_WRITE, SEGMENT));
	assert_false(converts(answer_with(0x1), IB_WRITE, SEGMENT));
	assert_false(converts(answer_with(0x0000ffe000000001), IB_WRITE, SEGMENT));
}

static void a_peer_that_wants_interrupts_gets_them_on_suppressed_headers(NO_STATE)
{
	struct rc_node *node = answer_with(OWN_WORD | OPFN_LOW_URGENT);

	assert_true(converts(node, IB_WRITE, SEGMENT));
	assert_true(KDETH(headers_sent(node, IB_OP_TID_WRITE_DATA, 0)).word & KDETH_INTERRUPT);
	assert_false(KDETH(headers_sent(node, IB_OP_TID_WRITE_DATA_LAST, 0)).word &
		     KDETH_INTERRUPT);
}

static uint64_t answer_to(uint64_t word, uint8_t mtu)
{
	struct rc_attr attr = tid_rig_attr();
	struct rc_node *node;

	attr.mtu = mtu;
	node = tid_rig_connect(tid_rig_create(), attr);
	tid_node_attach(node->peer);
	forge(node,
	      (struct ib_headers){ .opcode = IB_OP_COMPARE_SWAP,
				   .is_extended = true,
				   .psn = node->first_psn,
				   .address = OPFN_ADDRESS,
				   .compare = word },
	      NULL, 0);
	tid_succeed(node);
	return headers_sent(node->peer, IB_OP_ATOMIC_ACK, 0).operand;
}

static void what_is_unknown_or_unsuitable_is_answered_with_its_code_alone(NO_STATE)
{
	assert_int_equal(answer_to(OWN_WORD, MTU_8192), OWN_WORD);
	assert_int_equal(answer_to(OWN_WORD, MTU_4096 - 1), 0x1);
	assert_int_equal(answer_to(OWN_WORD + 6, MTU_4096), 0x7);
}

static void a_lost_answer_is_asked_for_again_and_not_taken_for_a_later_ack(NO_STATE)
{
	struct rc_node *node = connect_fresh(tid_rig_attr());

	rc_pause(&node->peer->qp, true);
	lose_kind(node, IB_OP_ATOMIC_ACK, 0, 1);
	post(node, IB_SEND, 8);
	sim_run_for(network_of(node), NS_PER_MS);
	post(node, IB_SEND, 8);
	sim_run_for(network_of(node), NS_PER_MS);
	assert_int_equal(count_sent(node, IB_OP_COMPARE_SWAP), 2);
	assert_int_equal(node->completed, 2);
	assert_true(tid_is_agreed(&node->qp));
	assert_int_equal(node->peer->qp.responder.msn, 3);
}

static void a_negotiation_that_runs_out_of_retries_fails_nothing(NO_STATE)
{
	struct rc_node *node = connect_fresh(tid_rig_attr());

	rc_pause(&node->peer->qp, true);
	lose_kind(node, IB_OP_ATOMIC_ACK, 0, ALL_OF_THEM);
	post(node, IB_SEND, 8);
	tid_succeed(node);
	assert_int_equal(count_sent(node, IB_OP_COMPARE_SWAP), 1 + 7);
	assert_false(converts(node, IB_WRITE, SEGMENT));
}

static void a_qp_that_answered_from_rtr_negotiates_again_at_rts(NO_STATE)
{
	struct rc_node *node = connect_fresh(tid_rig_attr());
	struct rc_node *passive = node->peer;

	passive->qp.requester.is_started = false;
	post(node, IB_SEND, 8);
	tid_succeed(node);
	assert_int_equal(count_sent(passive, IB_OP_COMPARE_SWAP), 0);
	assert_int_equal(headers_sent(passive, IB_OP_ATOMIC_ACK, 0).operand,
			 OWN_WORD & ~((uint64_t)OPFN_HIGH_TIMEOUT << 32));
	assert_true(converts(node, IB_WRITE, SEGMENT));

	rc_start_requester(&passive->qp, passive->first_psn);
	tid_ready_to_send(&passive->qp);
	assert_true(converts(passive, IB_WRITE, SEGMENT));
	assert_int_equal(headers_sent(passive, IB_OP_COMPARE_SWAP, 0).compare, OWN_WORD);
}

static void a_flush_does_not_report_the_hidden_request(NO_STATE)
{
	struct rc_node *node = connect_fresh(tid_rig_attr());
	struct job *job;

	lose_kind(node, IB_OP_ATOMIC_ACK, 0, ALL_OF_THEM);
	post(node, IB_SEND, 8);
	sim_run_for(network_of(node), NS_PER_MS);
	job = post(node, IB_SEND, 8);
	rc_flush(&node->qp);
	assert_int_equal(node->completed, 2);
	assert_int_equal(job->fault, IB_FLUSHED);
	assert_false(tid_is_agreed(&node->qp));
}

static void a_write_converts_if_it_fills_a_segment_or_more_of_whole_remote_pages(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	assert_true(converts(node, IB_WRITE, SEGMENT));
	assert_true(converts(node, IB_WRITE, SEGMENT, .local_skew = 1, .extra_sges = 2));
	assert_false(converts(node, IB_WRITE, SEGMENT - PAGE));
	assert_false(converts(node, IB_WRITE, SEGMENT + 1));
	assert_false(converts(node, IB_WRITE, SEGMENT, .target_skew = 0x800));
	assert_false(converts(node, IB_WRITE_WITH_IMM, SEGMENT));
	assert_false(converts(node, IB_SEND, SEGMENT));
}

static void a_read_converts_if_it_fills_a_segment_or_more_of_whole_local_pages(NO_STATE)
{
	struct rc_node *node = tid_script(tid_rig_attr());

	assert_true(converts(node, IB_READ, SEGMENT, .target_skew = 8));
	assert_true(converts(node, IB_READ, SEGMENT, .extra_sges = 3, .sge_unit = PAGE));
	assert_false(converts(node, IB_READ, SEGMENT, .local_skew = 8));
	assert_false(converts(node, IB_READ, SEGMENT, .extra_sges = 1));
	assert_false(converts(node, IB_READ, SEGMENT - PAGE));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_first_marked_packet_starts_a_hidden_atomic_that_needs_no_rights),
		TEST(the_first_request_of_a_connection_stays_ordinary),
		TEST(negotiation_does_not_wait_behind_a_backlog),
		TEST(a_peer_without_opfn_is_never_asked),
		TEST(nobody_asks_below_an_mtu_of_4096),
		TEST(an_answer_without_parameters_or_the_prefix_is_a_refusal),
		TEST(a_peer_that_wants_interrupts_gets_them_on_suppressed_headers),
		TEST(what_is_unknown_or_unsuitable_is_answered_with_its_code_alone),
		TEST(a_lost_answer_is_asked_for_again_and_not_taken_for_a_later_ack),
		TEST(a_negotiation_that_runs_out_of_retries_fails_nothing),
		TEST(a_qp_that_answered_from_rtr_negotiates_again_at_rts),
		TEST(a_flush_does_not_report_the_hidden_request),
		TEST(a_write_converts_if_it_fills_a_segment_or_more_of_whole_remote_pages),
		TEST(a_read_converts_if_it_fills_a_segment_or_more_of_whole_local_pages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
