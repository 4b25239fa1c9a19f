/* Error CQEs, and the flush that follows them. */
#include <unistd.h>

#include "adapters/mana/provider/rig.h"

static void rig_expect_failure(struct rig *rig, uint64_t wr_id, enum ibv_wc_status status,
			       uint32_t vendor_error)
{
	assert_int_equal(rig_expect_completion(rig, wr_id, status).vendor_err, vendor_error);
}

TEST_CASE(an_error_fails_one_send_and_flushes_the_rest)
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 3), 0);
	acknowledge(rig, 0x10);
	fail_sends(rig, 0x162, 0x10);
	rig_expect_completion(rig, 1, IBV_WC_SUCCESS);
	rig_expect_failure(rig, 2, IBV_WC_REM_ACCESS_ERR, 0x162);
	rig_expect_failure(rig, 3, IBV_WC_WR_FLUSH_ERR, 0xfff);
	expect_nothing(rig);
}

TEST_CASE(an_error_first_retires_what_ends_before_its_psn)
{
	struct rig *rig = RIG();
	struct ibv_send_wr *unsignaled = request(rig, IBV_WR_SEND, 1, 100);

	unsignaled->send_flags = 0;
	assert_int_equal(post_sends(rig, 2), 0);
	assert_int_equal(post(rig, unsignaled), 0);
	fail_sends(rig, 0x1c6, 0x12);
	rig_expect_completion(rig, 2, IBV_WC_SUCCESS);
	rig_expect_completion(rig, 3, IBV_WC_SUCCESS);
	rig_expect_failure(rig, unsignaled->wr_id, IBV_WC_RETRY_EXC_ERR, 0x1c6);
}

TEST_CASE(each_side_is_flushed_by_its_own_error)
{
	struct rig *rig = RIG();

	assert_int_equal(post_receives(rig, 2, 1), 0);
	assert_int_equal(post_sends(rig, 1), 0);
	fail_sends(rig, 0x164, 0xf);
	rig_expect_failure(rig, 3, IBV_WC_RNR_RETRY_EXC_ERR, 0x164);
	assert_int_equal(rig->qp->state, IBV_QPS_ERR);
	assert_int_equal(stand_in.modifies, 1);
	assert_int_equal(stand_in.modify.qp_state, IBV_QPS_ERR);
	assert_int_equal(post_sends(rig, 1), EINVAL);
	assert_int_equal(post_receives(rig, 1, 1), EINVAL);
	expect_nothing(rig);

	fail_receives(rig, 0x1c7);
	rig_expect_failure(rig, 1, IBV_WC_WR_FLUSH_ERR, 0x1c7);
	rig_expect_failure(rig, 2, IBV_WC_WR_FLUSH_ERR, 0xfff);
}

TEST_CASE(moving_to_err_flushes_nothing_by_itself)
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 1), 0);
	assert_int_equal(post_receives(rig, 1, 1), 0);
	assert_int_equal(qp_move(rig->qp, IBV_QPS_ERR), 0);
	expect_nothing(rig);
}

TEST_CASE(an_error_for_an_empty_side_is_lost)
{
	struct rig *rig = RIG();

	fail_receives(rig, 0x1c7);
	expect_nothing(rig);
	assert_int_equal(rig->qp->state, IBV_QPS_RTS);
}

BUILTIN_CASE(a_second_error_for_a_side_is_dropped, "corrupts its flush list, and hangs")
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 3), 0);
	fail_sends(rig, 0x162, 0xf);
	fail_sends(rig, 0x1c6, 0xf);
	rig_expect_failure(rig, 1, IBV_WC_REM_ACCESS_ERR, 0x162);
	rig_expect_failure(rig, 2, IBV_WC_WR_FLUSH_ERR, 0xfff);
	rig_expect_failure(rig, 3, IBV_WC_WR_FLUSH_ERR, 0xfff);
	expect_nothing(rig);
}

static struct rig *rig_in_mid_flush(void)
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 3), 0);
	fail_sends(rig, 0x162, 0xf);
	rig_expect_completion(rig, 1, IBV_WC_REM_ACCESS_ERR);
	return rig;
}

TEST_CASE(destroying_a_qp_ends_its_flush)
{
	struct rig *rig = rig_in_mid_flush();

	assert_int_equal(ibv_destroy_qp(rig->qp), 0);
	rig->qp = NULL;
	expect_nothing(rig);
}

BUILTIN_CASE(resetting_a_qp_ends_its_flush, "flushes the new connection's requests")
{
	struct rig *rig = rig_in_mid_flush();

	assert_int_equal(qp_move(rig->qp, IBV_QPS_RESET), 0);
	rig_connect(rig, 0x20, IBV_MTU_1024);
	assert_int_equal(post_sends(rig, 1), 0);
	expect_nothing(rig);
	acknowledge(rig, 0x20);
	rig_expect_completion(rig, 4, IBV_WC_SUCCESS);
}

static void read_event(struct rig *rig, enum ibv_event_type type)
{
	struct ib_uverbs_async_event_desc raw = { (uintptr_t)rig->qp, .event_type = type };
	struct ibv_async_event event;
	int kernels = rig->context->async_fd;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], &raw, sizeof(raw)), sizeof(raw));
	rig->context->async_fd = ends[0];
	assert_int_equal(ibv_get_async_event(rig->context, &event), 0);
	rig->context->async_fd = kernels;
	close(ends[0]);
	close(ends[1]);
}

TEST_CASE(reading_a_fatal_event_moves_the_qp_to_err)
{
	struct rig *rig = RIG();

	assert_int_equal(post_sends(rig, 1), 0);
	read_event(rig, IBV_EVENT_COMM_EST);
	assert_int_equal(rig->qp->state, IBV_QPS_RTS);
	read_event(rig, IBV_EVENT_QP_FATAL);
	assert_int_equal(rig->qp->state, IBV_QPS_ERR);
	assert_int_equal(stand_in.modifies, 1);
	expect_nothing(rig);
}
