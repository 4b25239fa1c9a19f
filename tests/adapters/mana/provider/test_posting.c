/* What posting writes: WQEs, doorbells and the rollback block. */
#include <stdio.h>
#include <stdlib.h>

#include "adapters/mana/provider/rig.h"
#include "support/doorbell_trace.h"

TEST_CASE(reaching_rts_arms_the_first_psn)
{
	assert_int_equal(take_doorbell(RIG(), MANA_DOORBELL_PSN), 0x0000001001000101);
}

TEST_CASE(a_send_is_padded_to_whole_units)
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 1), 0);
	assert_words(ring_of(rig, MANA_REQUESTER_SQ),
		     "1 44000602 1042 1 0 0 0 0 1000 0 77 64 0 0 0 0");
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_SEND), 0x0000004000000200);
	assert_int_equal(rig->rollback->right, 0);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_RECV), 0);
	expect_nothing(rig);
}

TEST_CASE(flags_and_the_immediate_are_in_the_first_unit)
{
	struct rig *rig = RIG();
	struct ibv_send_wr *wr = request(rig, IBV_WR_SEND_WITH_IMM, 1, 100);

	wr->send_flags = IBV_SEND_FENCE | IBV_SEND_SOLICITED | IBV_SEND_INLINE;
	assert_int_equal(post(rig, wr), 0);
	assert_words(ring_of(rig, MANA_REQUESTER_SQ),
		     "1 44000602 10A3 1 11223344 0 0 0 1000 0 77 64");
}

TEST_CASE(a_write_has_its_address_high_half_first)
{
	struct rig *rig = RIG();

	assert_int_equal(post(rig, request(rig, IBV_WR_RDMA_WRITE, 1, 2500)), 0);
	assert_words(ring_of(rig, MANA_REQUESTER_SQ), "1 04000602 1045 1 AABBCCDD 00112233 55 9C4");
}

TEST_CASE(a_writes_immediate_takes_a_slot_before_the_sges)
{
	struct rig *rig = RIG();

	assert_int_equal(post(rig, request(rig, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 100)), 0);
	assert_words(ring_of(rig, MANA_REQUESTER_SQ),
		     "0 44000701 1046 1 AABBCCDD 00112233 55 64 11223344 0 0 0 1000 0 77 64");
}

TEST_CASE(a_reads_buffers_go_to_a_receive_ring)
{
	struct rig *rig = RIG();
	const uint8_t *sends = ring_of(rig, MANA_REQUESTER_SQ);

	assert_int_equal(post(rig, request(rig, IBV_WR_RDMA_READ, 1, 2500)), 0);
	assert_words(ring_of(rig, MANA_REQUESTER_RQ), "0 40000201 10 0 1000 0 77 9C4");
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_RECV), 0x0000002001000101);
	assert_words(sends, "1 04000602 1047 1 AABBCCDD 00112233 55 9C4 1 0 0 0");
	assert_int_equal(post_sends(rig, 1), 0);
	assert_words(sends + 64, "1 44000602 1342 2");
}

TEST_CASE(a_receive_without_sges_gets_the_dummy)
{
	struct rig *rig = RIG();

	assert_int_equal(post_receives(rig, 1, 0), 0);
	assert_words(ring_of(rig, MANA_RESPONDER_RQ), "0 201 0 0 1 0 0 0");
}

TEST_CASE(the_receive_doorbell_counts_the_chain)
{
	struct rig *rig = RIG();

	assert_int_equal(post_receives(rig, 3, 1), 0);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_RECV), 0x0000006003000100);
}

TEST_CASE(a_chain_of_256_receives_rings_nothing)
{
	struct rig *rig = RIG(.cap.max_recv_wr = 256);

	assert_int_equal(post_receives(rig, 256, 1), 0);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_RECV), 0);
	assert_int_equal(post_receives(rig, 1, 1), ENOMEM);
}

TEST_CASE(requests_before_a_bad_one_stand)
{
	struct rig *rig = RIG();
	struct ibv_send_wr *wr = request(rig, IBV_WR_SEND, 1, 100), *bad = NULL;

	wr->next = request(rig, IBV_WR_SEND, 1, 100);
	wr->next->next = request(rig, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 8);
	assert_int_equal(ibv_post_send(rig->qp, wr, &bad), EINVAL);
	assert_ptr_equal(bad, wr->next->next);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_SEND), 0x0000008000000200);
	assert_int_equal(rig->rollback->right, 2);
}

TEST_CASE(opcodes_that_mana_lacks_ring_nothing)
{
	struct rig *rig = RIG();

	for (int opcode = IBV_WR_ATOMIC_CMP_AND_SWP; opcode < 20; opcode++)
		assert_int_equal(post(rig, request(rig, opcode, 1, 8)), EINVAL);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_SEND), 0);
}

/* The provider's own view of the doorbell page is the other mapping of the command descriptor. */
static uint32_t *providers_doorbells(const struct rig *rig)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	uint32_t *page = NULL;
	char line[512];

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, " -w-s "))
			page = pointer_from(strtoull(line, NULL, 16));
	fclose(maps);
	assert_non_null(page);
	assert_ptr_not_equal(page, rig->doorbells);
	return page;
}

TEST_CASE(a_chain_of_sends_rings_once)
{
	struct rig *rig = RIG();
	struct ibv_send_wr *wr = request(rig, IBV_WR_SEND, 1, 100);
	struct doorbell_trace trace;

	wr->next = request(rig, IBV_WR_RDMA_WRITE, 1, 100);
	wr->next->next = request(rig, IBV_WR_SEND, 1, 100);
	doorbell_trace_start(providers_doorbells(rig) + 1, ring_of(rig, MANA_REQUESTER_SQ), 4096);
	assert_int_equal(post(rig, wr), 0);
	trace = doorbell_trace_stop();
	assert_int_equal(trace.count, 1);
	assert_int_equal(trace.values[0], 3 * 64);
}

TEST_CASE(the_depth_is_rounded_up_to_a_power_of_two)
{
	struct rig *rig = RIG(.cap.max_send_wr = 3);

	assert_int_equal(post_sends(rig, 4), 0);
	assert_int_equal(post_sends(rig, 1), ENOMEM);
}

static void assert_fills_after(struct rig *rig, struct ibv_send_wr *wr, int count)
{
	for (int i = 0; i < count; i++)
		assert_int_equal(post(rig, wr), 0);
	assert_int_equal(post(rig, wr), EINVAL);
	acknowledge(rig, FIRST_PSN);
	rig_expect_completion(rig, wr->wr_id, IBV_WC_SUCCESS);
	assert_int_equal(post(rig, wr), 0);
}

TEST_CASE(more_sges_than_declared_fill_the_ring_early)
{
	struct rig *rig = RIG(.cap.max_send_wr = 64);

	assert_fills_after(rig, request(rig, IBV_WR_SEND, 4, 100), 42);
}

TEST_CASE(only_128_reads_can_be_pending)
{
	struct rig *rig = RIG(.cap.max_send_wr = 256);

	assert_fills_after(rig, request(rig, IBV_WR_RDMA_READ, 1, 100), 128);
}

BUILTIN_CASE(an_sge_count_that_no_wqe_can_hold_is_refused,
	     "writes a WQE whose header has the wrong length")
{
	struct rig *rig = RIG(.cap = { 2048, 2048, 1, 1, 0 });
	struct ibv_send_wr *wr = request(rig, IBV_WR_SEND, 255, 1);

	assert_int_equal(post(rig, wr), EINVAL);
	wr->num_sge = -1;
	assert_int_equal(post(rig, wr), EINVAL);
	assert_int_equal(post_receives(rig, 1, 256), EINVAL);
}

TEST_CASE(a_wqe_runs_on_at_the_start_of_the_ring)
{
	struct rig *rig = RIG();
	const uint8_t *ring = ring_of(rig, MANA_REQUESTER_SQ);

	for (int i = 0; i < 63; i++) {
		assert_int_equal(post(rig, request(rig, IBV_WR_SEND, i ? 1 : 3, 1)), 0);
		acknowledge(rig, FIRST_PSN + i);
		rig_expect_completion(rig, rig->last_wr_id, IBV_WC_SUCCESS);
	}
	assert_int_equal(post_sends(rig, 1), 0);
	assert_words(ring + 4064, "1 44000602 4F42 40 0 0 0 0 4B424C52");
	assert_words(ring, "1000 0 77 64 0 0 0 0");
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_SEND), 0x0000102000000200);
	assert_int_equal(rig->rollback->right, 127);
}

TEST_CASE(sends_need_rts_and_receives_need_init)
{
	struct rig *rig = RIG();

	assert_int_equal(qp_move(rig->qp, IBV_QPS_RESET), 0);
	assert_int_equal(post_receives(rig, 1, 1), EINVAL);
	assert_int_equal(qp_move(rig->qp, IBV_QPS_INIT), 0);
	assert_int_equal(post_receives(rig, 1, 1), 0);
	assert_int_equal(qp_move(rig->qp, IBV_QPS_RTR), 0);
	assert_int_equal(post_sends(rig, 1), EINVAL);
}

TEST_CASE(reset_forgets_requests_but_leaves_their_wqes)
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 3), 0);
	assert_int_equal(post_receives(rig, 1, 1), 0);
	acknowledge(rig, FIRST_PSN);
	rig_expect_completion(rig, 1, IBV_WC_SUCCESS);
	assert_int_equal(qp_move(rig->qp, IBV_QPS_RESET), 0);
	assert_words(rig->rollback, "4B424C52 10 0 0");
	expect_nothing(rig);
	assert_words(ring_of(rig, MANA_REQUESTER_SQ), "1 44000602 1042 1");
	assert_words(ring_of(rig, MANA_RESPONDER_RQ), "0 201 0 0 1000 0 77 1000");

	rig_connect(rig, 0x20, IBV_MTU_256);
	assert_int_equal(post_sends(rig, 1), 0);
	assert_words(ring_of(rig, MANA_REQUESTER_SQ), "1 41000602 2042 1");
}
