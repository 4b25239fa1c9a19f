/*
 * What the device writes for a program that fills the rings itself, and how it treats malformed
 * entries.
 */
#include <pthread.h>
#include <unistd.h>

#include "adapters/mana/bare.h"
#include "support/raw_uverbs.h"

static uint32_t next_report(struct bare *bare)
{
	struct mana_cqe cqe = bare_next(bare, MANA_CQE_ARMED, MANA_REQUESTER_RQ);

	assert_int_equal(cqe.aeth & MANA_CQE_NOT_ACK, 0);
	return cqe.psn;
}

static void post_write(struct bare *bare, uint32_t length)
{
	bare_post_send(bare, bare_send_wqe(bare, MANA_WQE_WRITE, length));
}

/* Acts as the provider until every request has been reported. Each WQE here is two units. */
static void retire_single_packets(struct bare *bare)
{
	while (bare->rollback->left != bare->produced[MANA_REQUESTER_SQ])
		bare->rollback->left = 2 * (next_report(bare) + 1 - BARE_PSN);
}

TEST_CASE(queue_ids_end_in_their_roles)
{
	struct bare *bare = bare_open();

	assert_int_equal(bare->ids[MANA_RESPONDER_RQ], bare->end->own.qpn);
	assert_int_equal(bare->ids[MANA_RESPONDER_RQ] % 4, 0);
	assert_int_equal(bare->ids[MANA_REQUESTER_RQ], bare->ids[MANA_RESPONDER_RQ] + 1);
	assert_int_equal(bare->ids[MANA_REQUESTER_SQ] % 4, 0);
	assert_int_equal(bare->ids[MANA_RESPONDER_SQ], bare->ids[MANA_REQUESTER_SQ] + 1);
	assert_in_range(bare->ids[MANA_RESPONDER_RQ], 4, MANA_ID_MASK);
}

TEST_CASE(a_report_names_the_last_packet_of_a_request)
{
	static const uint32_t lengths[] = { 0, 1, BARE_MTU, BARE_MTU + 1, 2500, 300000 };
	struct bare *bare = bare_open();

	assert_bare_stays_quiet(bare);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		pattern_fill(bare->end->memory, lengths[i], i);
		post_write(bare, lengths[i]);
		assert_int_equal(next_report(bare), bare->next_psn - 1);
		assert_pattern(bare->peer->memory, lengths[i], i);
		bare_retire(bare);
	}
	assert_bare_stays_quiet(bare);
	assert_zeroed(bare->rings[MANA_RESPONDER_SQ], MANA_PAGE_SIZE);
}

TEST_CASE(a_qp_has_one_report_in_its_cq_at_a_time)
{
	struct bare *bare = bare_open();

	post_write(bare, 1);
	assert_int_equal(next_report(bare), BARE_PSN);
	pattern_fill(bare->end->memory, 100, 1);
	for (uint32_t length = 91; length <= 100; length++)
		post_write(bare, length);
	wait_until(((volatile uint8_t *)bare->peer->memory)[99]);
	assert_bare_stays_quiet(bare);
	bare->rollback->left = 2;
	retire_single_packets(bare);
	assert_bare_stays_quiet(bare);
}

TEST_CASE(a_full_ring_is_served_lap_after_lap)
{
	struct bare *bare = bare_open();

	for (unsigned lap = 0; lap < 3; lap++) {
		for (unsigned i = 0; i < BARE_RING_UNITS / 2; i++)
			post_write(bare, 8);
		retire_single_packets(bare);
	}
	assert_bare_stays_quiet(bare);
}

static void post_scatter_list(struct bare *bare, uint32_t offset, uint32_t length)
{
	struct bare_receive list = bare_receive_wqe(bare, offset, length);

	list.head.psn_start = bare->next_psn;
	bare_post_receive(bare, MANA_REQUESTER_RQ, list);
}

TEST_CASE(a_read_skips_the_scatter_lists_of_refused_reads)
{
	struct bare *bare = bare_open();

	post_scatter_list(bare, 10000, 2500);
	post_write(bare, 0);
	assert_int_equal(next_report(bare), BARE_PSN);
	bare_retire(bare);
	pattern_fill(bare->peer->memory, 2500, 1);
	post_scatter_list(bare, 20000, 2500);
	post_scatter_list(bare, 30000, 2500);
	bare_post_send(bare, bare_send_wqe(bare, MANA_WQE_READ, 2500));
	assert_int_equal(next_report(bare), BARE_PSN + 3);
	assert_pattern(bare->end->memory + 30000, 2500, 1);
	assert_zeroed(bare->end->memory, 30000);
}

TEST_CASE(receives_are_named_by_an_offset_that_outruns_the_ring)
{
	static const struct {
		enum ibv_wr_opcode opcode;
		enum mana_cqe_type type;
	} kinds[] = { { IBV_WR_SEND, MANA_CQE_SEND },
		      { IBV_WR_SEND_WITH_IMM, MANA_CQE_SEND_IMM },
		      { IBV_WR_RDMA_WRITE_WITH_IMM, MANA_CQE_WRITE_IMM } };
	struct bare *bare = bare_open();

	/* Enough for the CQ's lap to wrap too. */
	for (uint32_t i = 0; i < (MANA_CQ_LAPS + 1) * BARE_CQ_DEPTH; i++) {
		struct mana_cqe cqe;

		bare_post_receive(bare, MANA_RESPONDER_RQ, bare_receive_wqe(bare, 0, 10000));
		POST(bare->peer, kinds[i % 3].opcode, .length = 7 * i, .immediate = 0x11223344);
		cq_next_success(bare->peer->send_cq);
		cqe = bare_next(bare, kinds[i % 3].type, MANA_RESPONDER_RQ);
		assert_int_equal(cqe.wqe_offset, i * MANA_UNIT);
		assert_int_equal(cqe.length, 7 * i);
		assert_int_equal(cqe.immediate, i % 3 ? 0x11223344 : 0);
	}
}

TEST_CASE(a_plain_write_leaves_no_cqe_at_its_target)
{
	struct bare *bare = bare_open();

	bare_post_receive(bare, MANA_RESPONDER_RQ, bare_receive_wqe(bare, 0, 100));
	POST(bare->peer, IBV_WR_RDMA_WRITE, .length = 100);
	cq_next_success(bare->peer->send_cq);
	assert_bare_stays_quiet(bare);
}

TEST_CASE(an_empty_receive_is_taken_without_a_doorbell_to_prove_it)
{
	struct bare *bare = bare_open();

	bare_post_receive(bare, MANA_RESPONDER_RQ, bare_receive_wqe(bare, 0, 0));
	POST(bare->peer, IBV_WR_SEND, .length = 0);
	assert_int_equal(bare_next(bare, MANA_CQE_SEND, MANA_RESPONDER_RQ).length, 0);
	assert_bare_stays_quiet(bare);
}

static void *await_hang_up(void *channel)
{
	becomes_readable(*(int *)channel, WAIT_LIMIT_MS);
	return NULL;
}

TEST_CASE(an_unproven_receive_is_reported_twice_if_another_thread_could_miss_it)
{
	struct bare *bare = bare_open();
	pthread_t thread;
	int *ends = suite_alloc(2 * sizeof(int));

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(pthread_create(&thread, NULL, await_hang_up, &ends[0]), 0);
	for (int i = 0; i < 2; i++)
		bare_post_receive(bare, MANA_RESPONDER_RQ, bare_receive_wqe(bare, 0, 8));
	for (int i = 0; i < 2; i++)
		POST(bare->peer, IBV_WR_SEND, .length = 8);
	/* The second WQE is proof of the first. */
	assert_int_equal(bare_next(bare, MANA_CQE_SEND, MANA_RESPONDER_RQ).wqe_offset, 0);
	for (int i = 0; i < 2; i++)
		assert_int_equal(bare_next(bare, MANA_CQE_SEND, MANA_RESPONDER_RQ).wqe_offset,
				 MANA_UNIT);
	assert_bare_stays_quiet(bare);
	close(ends[1]);
	pthread_join(thread, NULL);
	close(ends[0]);
}

TEST_CASE(a_failure_follows_a_report_of_what_came_before)
{
	struct bare *bare = bare_open();
	struct bare_send refused;
	struct mana_cqe cqe;

	post_write(bare, 1);
	assert_int_equal(next_report(bare), BARE_PSN);
	post_write(bare, 2500);
	refused = bare_send_wqe(bare, MANA_WQE_WRITE, 1);
	refused.head.rdma.rkey++;
	bare_post_send(bare, refused);
	post_write(bare, 1);
	assert_int_equal(next_report(bare), BARE_PSN + 3);
	cqe = bare_next(bare, MANA_CQE_ERROR, MANA_REQUESTER_SQ);
	assert_int_equal(field_get(MANA_CQE_VENDOR_ERROR, cqe.kind), 0x162);
	assert_int_equal(cqe.psn, BARE_PSN + 3);
	assert_bare_stays_quiet(bare);
}

TEST_CASE(each_side_gets_one_error_once_it_has_work)
{
	struct bare *bare = bare_open();

	bare_enter(bare, IBV_QPS_ERR);
	assert_bare_stays_quiet(bare);
	bare_post_receive(bare, MANA_RESPONDER_RQ, bare_receive_wqe(bare, 0, 8));
	assert_bare_fails(bare, MANA_RESPONDER_RQ, 0x1c7);
	post_write(bare, 1);
	assert_bare_fails(bare, MANA_REQUESTER_SQ, 0x1c7);
	bare_post_receive(bare, MANA_RESPONDER_RQ, bare_receive_wqe(bare, 0, 8));
	post_write(bare, 1);
	bare_enter(bare, IBV_QPS_ERR);
	assert_bare_stays_quiet(bare);
}

TEST_CASE(a_reset_rewinds_the_rings_and_forgets_their_contents)
{
	struct bare *bare = bare_open();

	post_write(bare, 1);
	next_report(bare);
	bare_post_send(bare, bare_send_wqe(bare, MANA_WQE_SEND, 1));
	bare_post_receive(bare, MANA_RESPONDER_RQ, bare_receive_wqe(bare, 0, 8));
	bare_enter(bare, IBV_QPS_RESET);
	bare_connect(bare);
	POST(bare->peer, IBV_WR_SEND, .length = 8);
	assert_bare_stays_quiet(bare);
	bare_post_receive(bare, MANA_RESPONDER_RQ, bare_receive_wqe(bare, 0, 8));
	assert_int_equal(bare_next(bare, MANA_CQE_SEND, MANA_RESPONDER_RQ).wqe_offset, 0);
	post_write(bare, 1);
	assert_int_equal(next_report(bare), BARE_PSN);
}

TEST_CASE(a_malformed_send_fails_with_a_code_that_says_how)
{
	/* Bits to flip in a write of 8 bytes. */
	static const struct {
		size_t word;
		uint32_t flip;
		uint32_t code;
	} cases[] = {
		{ 0, 0x03, 0x210 },       /* all its SGEs are padding */
		{ 1, 0xf0, 0x210 },       /* too many SGEs */
		{ 1, 0x100, 0x211 },      /* another size of OOB */
		{ 1, 0x800, 0x211 },      /* the OOB in an SGE */
		{ 2, 0x100, 0x211 },      /* another PSN */
		{ 2, 0x0e, 0x215 },       /* registers memory */
		{ 7, 0x01, 0x216 },       /* not the SGEs' length */
		{ 1, 0x0c000000, 0x217 }, /* another MTU */
		{ 2, 0x02, 0x109 },       /* a read, with no scatter list */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct bare *bare = bare_open();
		union {
			struct bare_send wqe;
			uint32_t words[sizeof(struct bare_send) / sizeof(uint32_t)];
		} corrupted = { bare_send_wqe(bare, MANA_WQE_WRITE, 8) };

		pattern_fill(bare->end->memory, 8, 1);
		corrupted.words[cases[i].word] ^= cases[i].flip;
		bare_post_send(bare, corrupted.wqe);
		assert_bare_fails(bare, MANA_REQUESTER_SQ, cases[i].code);
		assert_zeroed(bare->peer->memory, 8);
	}
}

TEST_CASE(a_malformed_receive_fails_both_ends)
{
	struct bare *bare = bare_open();
	struct bare_receive wqe = bare_receive_wqe(bare, 0, 8);

	wqe.head.header.control |= MANA_WQE_SGES;
	bare_post_receive(bare, MANA_RESPONDER_RQ, wqe);
	POST(bare->peer, IBV_WR_SEND, .length = 8);
	assert_bare_fails(bare, MANA_RESPONDER_RQ, 0x109);
	expect_failure(bare->peer->send_cq, 0, IBV_WC_REM_OP_ERR, 0x163);
}

TEST_CASE(an_index_outside_the_ring_is_ignored)
{
	struct bare *bare = bare_open();

	bare->rollback->right = BARE_RING_UNITS;
	assert_bare_stays_quiet(bare);
	post_write(bare, 1);
	assert_int_equal(next_report(bare), BARE_PSN);
}

TEST_CASE(random_rings_harm_only_their_own_qp)
{
	struct end *sender = END();
	struct end *receiver = end_join(sender, END());

	for (uint64_t seed = 1; seed <= 20; seed++) {
		struct bare *bare = bare_open();

		for (unsigned queue = 0; queue < MANA_RC_QUEUES; queue++)
			pattern_fill(bare->rings[queue], MANA_PAGE_SIZE,
				     seed * MANA_RC_QUEUES + queue);
		bare->rollback->right = (uint32_t)seed;
		bare_next(bare, MANA_CQE_ERROR, MANA_REQUESTER_SQ);
		bare_next(bare, MANA_CQE_ERROR, MANA_RESPONDER_RQ);
		assert_message_arrives(sender, receiver, 10001);
	}
}

TEST_CASE(queues_must_be_whole_pages_of_the_program)
{
	struct mana_rc_qp_request good;
	struct bare *bare = bare_prepare(&good);
	struct mana_rc_qp_request bad = good;
	struct mana_cq_request cq = { .buffer = MANA_PAGE_SIZE, .comp_mask = MANA_CQ_RNIC };
	struct driver_data cq_data = { &cq, sizeof(cq), &cq, 0 };
	int fd = bare->end->context->cmd_fd;

	assert_int_equal(bare_create_qp(bare, &good, sizeof(good) - 8), EINVAL);
	bad.buffers[MANA_RESPONDER_RQ] += MANA_UNIT;
	assert_int_equal(bare_create_qp(bare, &bad, sizeof(bad)), EINVAL);
	bad.buffers[MANA_RESPONDER_RQ] = MANA_PAGE_SIZE;
	assert_int_equal(bare_create_qp(bare, &bad, sizeof(bad)), EFAULT);
	bad = good;
	bad.sizes[MANA_REQUESTER_SQ] = MANA_PAGE_SIZE;
	assert_int_equal(bare_create_qp(bare, &bad, sizeof(bad)), EINVAL);

	assert_int_equal(raw_create_cq(fd, BARE_CQ_DEPTH, cq_data), EFAULT);
	assert_int_equal(raw_create_cq(fd, 3 * BARE_CQ_DEPTH, cq_data), EINVAL);
	assert_int_equal(raw_create_cq(fd, UINT32_C(1) << 26, cq_data), EINVAL);
}

TEST_CASE(every_cq_is_an_rdma_one_whatever_its_first_bit_says)
{
	enum {
		DEEP = 4096 /* twice max_qp_wr */
	};
	uint8_t *memory = suite_alloc(DEEP * sizeof(struct mana_cqe) + MANA_PAGE_SIZE);
	struct mana_cq_request request = { .buffer = align_up((uintptr_t)memory, MANA_PAGE_SIZE) };
	struct mana_cq_reply reply;
	struct driver_data data = { &request, sizeof(request), &reply, sizeof(reply) };
	int fd = adapter_open(0)->cmd_fd;

	for (request.comp_mask = 0; request.comp_mask <= MANA_CQ_RNIC; request.comp_mask++) {
		reply.id = MANA_CQ_NO_ID;
		assert_int_equal(raw_create_cq(fd, DEEP, data), 0);
		assert_in_range(reply.id, 0, MANA_ID_MASK);
	}
	assert_int_equal(raw_create_cq(fd, DEEP, data), EOPNOTSUPP);
	data.request_size = sizeof(request.buffer);
	assert_int_equal(raw_create_cq(fd, 100, data), 0);
}

static int alloc_pd(int fd, struct driver_data data)
{
	struct ib_uverbs_alloc_pd request = { 0 };
	uint64_t reply;

	return raw_execute(fd, IB_USER_VERBS_CMD_ALLOC_PD,
			   (struct driver_data){ &request, sizeof(request), &reply,
						 sizeof(struct ib_uverbs_alloc_pd_resp) },
			   data);
}

TEST_CASE(a_context_offers_pd_numbers_to_a_provider_that_has_room_for_them)
{
	struct mana_context_reply context = { 0 };
	struct mana_pd_request requests[2] = { { .comp_mask = MANA_PD_SHORT_PDN } };
	struct mana_pd_reply pd = { 0 };
	struct driver_data data = { requests, sizeof(requests), &pd, sizeof(pd) };
	int fd = raw_open();

	assert_int_equal(
		raw_get_context(fd, (struct driver_data){ requests, sizeof(requests), NULL, 0 }),
		EOPNOTSUPP);
	assert_int_equal(
		raw_get_context(fd, (struct driver_data){ NULL, 0, &context, sizeof(context) }), 0);
	assert_int_equal(context.comp_mask, 1);
	assert_int_equal(alloc_pd(fd, data), 0);
	assert_in_range(pd.pdn, 1, UINT16_MAX);
	assert_int_equal(alloc_pd(fd, (struct driver_data){ 0 }), 0);
	requests[1].comp_mask = 1;
	assert_int_equal(alloc_pd(fd, data), EOPNOTSUPP);
	requests[0].comp_mask = 2;
	data.request_size = sizeof(requests[0]);
	assert_int_equal(alloc_pd(fd, data), EOPNOTSUPP);
	data.request_size = sizeof(requests[0].comp_mask);
	assert_int_equal(alloc_pd(fd, data), EINVAL);
	assert_int_equal(raw_get_context(raw_open(), (struct driver_data){ 0 }), 0);
}
