/* A UC QP's queues, doorbells and completions. */
#include "adapters/mana/provider/rig.h"

TEST_CASE(there_are_three_queues_and_no_rollback_block)
{
	const struct rig *rig = RIG(.is_uc = true, .cap = { 100, 100, 2, 2, 0 });

	assert_int_equal(stand_in.uc_qp.sizes[MANA_UC_SQ], 16384);
	assert_int_equal(stand_in.uc_qp.sizes[MANA_UC_RQ], 8192);
	assert_int_equal(stand_in.uc_qp.sizes[MANA_UC_MEMORY_SQ], 8192);
	assert_int_equal(stand_in.uc_qp.comp_mask, 0);
	assert_int_equal(rig->qp->qp_num, RECV_ID);
}

TEST_CASE(a_send_is_written_as_on_rc_and_no_psn_is_armed)
{
	struct rig *rig = RIG(.is_uc = true);

	assert_int_equal(post_sends(rig, 1), 0);
	assert_words(ring_of(rig, MANA_REQUESTER_SQ),
		     "1 44000602 1042 1 0 0 0 0 1000 0 77 64 0 0 0 0");
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_SEND), 0x0000004000000200);
	finish_uc_send(rig);
	assert_int_equal(rig_expect_completion(rig, 1, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_PSN), 0);
}

TEST_CASE(a_read_is_refused_and_rings_nothing)
{
	struct rig *rig = RIG(.is_uc = true);

	assert_int_equal(post(rig, request(rig, IBV_WR_RDMA_READ, 1, 8)), EINVAL);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_SEND), 0);
	assert_int_equal(take_doorbell(rig, MANA_DOORBELL_RECV), 0);
}

TEST_CASE(a_cqe_retires_requests_up_to_the_next_signaled_one)
{
	struct rig *rig = RIG(.is_uc = true);

	for (int i = 1; i <= 4; i++) {
		struct ibv_send_wr *wr = request(rig, IBV_WR_SEND, 1, 8);

		wr->send_flags = i >= 3 ? IBV_SEND_SIGNALED : 0;
		assert_int_equal(post(rig, wr), 0);
	}
	finish_uc_send(rig);
	rig_expect_completion(rig, 3, IBV_WC_SUCCESS);
	expect_nothing(rig);
	fail_sends(rig, 0x208, FIRST_PSN + 3);
	rig_expect_completion(rig, 4, IBV_WC_LOC_PROT_ERR);
}
