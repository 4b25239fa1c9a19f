/* From CQEs to completions, and the doorbells that polling and arming ring. */
#include <pthread.h>

#include "adapters/mana/provider/rig.h"
#include "support/bytes.h"
#include "support/waiting.h"

TEST_CASE(an_ack_retires_a_send_and_arms_the_next_psn)
{
	struct rig *rig = RIG();
	struct ibv_wc wc;

	assert_int_equal(post_sends(rig, 1), 0);
	acknowledge(rig, 0x10);
	wc = rig_expect_completion(rig, 1, IBV_WC_SUCCESS);
	assert_int_equal(wc.opcode, IBV_WC_SEND);
	assert_int_equal(wc.qp_num, 0x100);
	assert_int_equal(rig->rollback->left, 2);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_PSN), 0x0000001101000101);
}

TEST_CASE(a_request_waits_for_its_last_psn)
{
	struct rig *rig = RIG();

	assert_int_equal(post(rig, request(rig, IBV_WR_RDMA_WRITE, 1, 2500)), 0);
	acknowledge(rig, 0x11);
	expect_nothing(rig);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_PSN) >> 32, 0x12);
	acknowledge(rig, 0x12);
	assert_int_equal(rig_expect_completion(rig, 1, IBV_WC_SUCCESS).opcode, IBV_WC_RDMA_WRITE);
	expect_nothing(rig);
}

static void post_unsignaled(struct rig *rig)
{
	struct ibv_send_wr *wr = request(rig, IBV_WR_SEND, 1, 100);

	wr->send_flags = 0;
	assert_int_equal(post(rig, wr), 0);
}

TEST_CASE(one_ack_serves_several_polls)
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 1), 0);
	post_unsignaled(rig);
	assert_int_equal(post_sends(rig, 2), 0);
	acknowledge(rig, 0x13);
	rig_expect_completion(rig, 1, IBV_WC_SUCCESS);
	assert_int_equal(rig->rollback->left, 2);
	rig_expect_completion(rig, 3, IBV_WC_SUCCESS);
	assert_int_equal(rig->rollback->left, 6);
	rig_expect_completion(rig, 4, IBV_WC_SUCCESS);
	assert_int_equal(rig->rollback->left, 8);
	expect_nothing(rig);
}

TEST_CASE(a_qp_may_signal_all)
{
	struct rig *rig = RIG(.signals_all = true);

	post_unsignaled(rig);
	acknowledge(rig, 0x10);
	rig_expect_completion(rig, 1, IBV_WC_SUCCESS);
}

TEST_CASE(psns_wrap_at_24_bits)
{
	struct rig *rig = RIG(.psn = 0xfffffe);

	assert_int_equal(post(rig, request(rig, IBV_WR_SEND, 1, 4096)), 0);
	acknowledge(rig, 0xffffff);
	expect_nothing(rig);
	acknowledge(rig, 1);
	rig_expect_completion(rig, 1, IBV_WC_SUCCESS);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_PSN) >> 32, 2);
}

TEST_CASE(a_nak_neither_completes_nor_arms)
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 1), 0);
	take_doorbell(rig, MANA_DOORBELL_PSN);
	write_cqe(rig->send_cq, (struct mana_cqe){ .kind = MANA_CQE_ARMED,
						   .aeth = field_prep(MANA_CQE_SYNDROME, 0x60),
						   .psn = 0x10,
						   .owner = READ_ID });
	expect_nothing(rig);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_PSN), 0);
}

TEST_CASE(a_repeated_ack_completes_nothing_twice)
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 2), 0);
	acknowledge(rig, 0x10);
	acknowledge(rig, 0x10);
	acknowledge(rig, 0x11);
	rig_expect_completion(rig, 1, IBV_WC_SUCCESS);
	rig_expect_completion(rig, 2, IBV_WC_SUCCESS);
	expect_nothing(rig);
}

BUILTIN_CASE(an_ack_for_a_psn_never_posted_is_dropped, "never returns from this poll")
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 1), 0);
	acknowledge(rig, 0x11);
	expect_nothing(rig);
	acknowledge(rig, 0x10);
	rig_expect_completion(rig, 1, IBV_WC_SUCCESS);
}

static void expect_immediate(struct rig *rig, uint64_t wr_id, enum ibv_wc_opcode opcode,
			     uint32_t length)
{
	struct ibv_wc wc = rig_expect_completion(rig, wr_id, IBV_WC_SUCCESS);

	assert_int_equal(wc.opcode, opcode);
	assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM);
	assert_int_equal(wc.byte_len, length);
	assert_hex((const uint8_t *)&wc.imm_data, "11 22 33 44");
}

TEST_CASE(receives_complete_only_in_order)
{
	struct rig *rig = RIG();

	assert_int_equal(post_receives(rig, 2, 1), 0);
	deliver(rig, MANA_CQE_SEND, 32, 5);
	expect_nothing(rig);
	deliver(rig, MANA_CQE_SEND_IMM, 0, 5);
	deliver(rig, MANA_CQE_WRITE_IMM, 32, 2500);
	expect_immediate(rig, 1, IBV_WC_RECV, 5);
	expect_immediate(rig, 2, IBV_WC_RECV_RDMA_WITH_IMM, 2500);
}

TEST_CASE(arming_again_names_the_next_entry_once_it_is_written)
{
	struct rig *rig = RIG();

	assert_int_equal(ibv_req_notify_cq(rig->send_cq->cq, false), 0);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_CQ), 0x8000004000000007);
	assert_int_equal(ibv_req_notify_cq(rig->send_cq->cq, false), 0);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_CQ), 0);
	deliver(rig, MANA_CQE_SEND, 0, 0);
	assert_int_equal(ibv_req_notify_cq(rig->send_cq->cq, false), 0);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_CQ), 0x8000004100000007);
	assert_int_equal(ibv_req_notify_cq(rig->send_cq->cq, true), -EOPNOTSUPP);
}

TEST_CASE(polling_reports_its_place_every_four_laps)
{
	struct rig *rig = RIG();

	for (int i = 0; i < 255; i++) {
		assert_int_equal(take_doorbell(rig, MANA_DOORBELL_CQ), 0);
		deliver(rig, MANA_CQE_SEND, 0, 0);
		expect_nothing(rig);
	}
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_CQ), 0x0000013e00000007);
}

TEST_CASE(an_overflow_fails_the_poll)
{
	struct rig *rig = RIG();
	struct ibv_wc wc;

	for (int i = 0; i < 65; i++)
		deliver(rig, MANA_CQE_SEND, 0, 0);
	assert_int_equal(ibv_poll_cq(rig->recv_cq->cq, 1, &wc), -1);
}

TEST_CASE(a_cqe_of_a_destroyed_qp_is_dropped)
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 1), 0);
	acknowledge(rig, 0x10);
	assert_int_equal(ibv_destroy_qp(rig->qp), 0);
	rig->qp = NULL;
	expect_nothing(rig);
}

/* With the largest WQEs that a header can describe, to get there soon. */
TEST_CASE(ring_indices_wrap_at_27_bits)
{
	enum {
		UNITS = 127,
		REQUESTS = (MANA_INDEX_MASK + 1) / UNITS + 2
	};
	struct rig *rig = RIG();
	struct ibv_send_wr *send = request(rig, IBV_WR_SEND, 2 * (UNITS - 1), 0);
	struct ibv_recv_wr receive = { send->wr_id, NULL, send->sg_list, send->num_sge }, *bad;
	struct ibv_wc wcs[2];

	for (uint32_t i = 0; i < REQUESTS; i++) {
		assert_int_equal(post(rig, send), 0);
		assert_int_equal(ibv_post_recv(rig->qp, &receive, &bad), 0);
		acknowledge(rig, FIRST_PSN + i);
		deliver(rig, MANA_CQE_SEND, i * UNITS * MANA_UNIT, 0);
		assert_int_equal(ibv_poll_cq(rig->send_cq->cq, 2, wcs), 2);
	}
	assert_int_equal(rig->rollback->left, REQUESTS * UNITS & MANA_INDEX_MASK);
	assert_int_equal(rig->rollback->right, rig->rollback->left - UNITS);
}

enum {
	RACED_RECEIVES = 20000
};

static void *keep_posting_receives(void *qp)
{
	struct ibv_recv_wr wr = { 0 }, *bad;
	struct ibv_sge sge = { .addr = 0x1000, .lkey = 0x77 };

	wr.sg_list = &sge;
	wr.num_sge = 1;
	for (sge.length = 0; sge.length < RACED_RECEIVES; wr.wr_id = ++sge.length)
		wait_until(ibv_post_recv(qp, &wr, &bad) == 0);
	return NULL;
}

BUILTIN_CASE(a_receive_is_whole_and_pending_once_its_header_shows, "writes the header first")
{
	struct rig *rig = RIG();
	pthread_t poster;

	assert_int_equal(pthread_create(&poster, NULL, keep_posting_receives, rig->qp), 0);
	for (uint32_t i = 0; i < RACED_RECEIVES; i++) {
		struct mana_recv_wqe *wqe =
			(void *)(ring_of(rig, MANA_RESPONDER_RQ) + i * MANA_UNIT % 4096);
		const struct mana_sge *sge = (const void *)(wqe + 1);

		wait_until(__atomic_load_n(&wqe->header.control, __ATOMIC_ACQUIRE));
		assert_int_equal(sge->size, i);
		memset(wqe, 0, MANA_UNIT);
		deliver(rig, MANA_CQE_SEND, i * MANA_UNIT, 0);
		rig_expect_completion(rig, i, IBV_WC_SUCCESS);
	}
	assert_int_equal(pthread_join(poster, NULL), 0);
}
