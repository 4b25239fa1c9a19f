/* Completion queues and shared receive queues. */
#include <endian.h>

#include "operations.h"

/* 15. Before release 55, ending a poll that has run dry takes the stock provider a step too far. */
TEST_CASE(an_extended_cq_gives_the_fields_of_a_plain_poll)
{
	struct end *near = END();
	struct end *far = end_prepare((struct end_options){ .adapter = 1 });
	struct ibv_cq_init_attr_ex attr = { .cqe = 7, .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct ibv_cq_ex *cq = ibv_create_cq_ex(far->context, &attr);
	struct ibv_wc wc;

	assert_non_null(cq);
	far->recv_cq = ibv_cq_ex_to_cq(cq);
	end_join(near, end_extend(far));
	for (uint32_t i = 0; i < 20; i++) {
		for (int twice = 0; twice < 2; twice++) {
			RECEIVE(far, .id = i, .length = 100);
			POST(near, IBV_WR_SEND_WITH_IMM, .length = i, .immediate = i + 1);
			cq_next_success(near->send_cq);
		}
		wc = expect_completion(far->recv_cq, i, IBV_WC_SUCCESS);
		assert_int_equal(wc.imm_data, htobe32(i + 1));
		cq_start_next(cq);
		assert_int_equal(cq->wr_id, wc.wr_id);
		assert_int_equal(cq->status, wc.status);
		assert_int_equal(ibv_wc_read_opcode(cq), wc.opcode);
		assert_int_equal(ibv_wc_read_byte_len(cq), wc.byte_len);
		assert_int_equal(ibv_wc_read_imm_data(cq), wc.imm_data);
		assert_int_equal(ibv_wc_read_qp_num(cq), wc.qp_num);
		assert_int_equal(ibv_wc_read_src_qp(cq), wc.src_qp);
		assert_int_equal(ibv_wc_read_wc_flags(cq), wc.wc_flags);
		assert_int_equal(ibv_wc_read_slid(cq), wc.slid);
		assert_int_equal(ibv_wc_read_sl(cq), wc.sl);
		assert_int_equal(ibv_next_poll(cq), ENOENT);
		ibv_end_poll(cq);
	}
	assert_no_async_event(far->context);
}

static void send_one(struct end_pair pair, uint64_t id, unsigned flags)
{
	RECEIVE(pair.far, .id = id, .length = 8);
	POST(pair.near, IBV_WR_SEND, .length = 8, .flags = flags);
	cq_next_success(pair.near->send_cq);
}

/* 16. */
TEST_CASE(a_solicited_arming_wakes_once_for_a_solicited_send)
{
	struct end_pair pair = PAIR(.has_channel = true);

	assert_int_equal(ibv_req_notify_cq(pair.far->recv_cq, 1), 0);
	send_one(pair, 1, 0);
	assert_false(becomes_readable(pair.far->channel->fd, QUIET_MS));
	send_one(pair, 2, IBV_SEND_SOLICITED);
	assert_ptr_equal(channel_next(pair.far->channel), pair.far->recv_cq);
	send_one(pair, 3, IBV_SEND_SOLICITED);
	assert_false(becomes_readable(pair.far->channel->fd, QUIET_MS));
}

/* 17. The waiting entries wrap round the end of the old ring. */
TEST_CASE(resizing_a_cq_keeps_its_entries_in_order)
{
	struct end_pair pair = PAIR(.cq_depth = 15);
	struct ibv_cq *cq = pair.far->recv_cq;

	for (int i = 0; i < 12; i++)
		assert_message_arrives(pair.near, pair.far, 8);
	for (uint64_t id = 0; id < 10; id++)
		send_one(pair, id, 0);
	assert_int_equal(ibv_resize_cq(cq, 5), EINVAL);
	assert_int_equal(ibv_resize_cq(cq, pair.far->limits.max_cqe + 1), EINVAL);
	assert_int_equal(ibv_resize_cq(cq, 100), 0);
	assert_int_equal(cq->cqe, 127);
	for (uint64_t id = 10; id < 40; id++)
		send_one(pair, id, 0);
	for (uint64_t id = 0; id < 40; id++)
		expect_completion(cq, id, IBV_WC_SUCCESS);
}

/* 18. Departures: QP_FATAL, and that the CQ takes nothing more. */
TEST_CASE(an_overrun_cq_stays_failed)
{
	struct end_pair pair = PAIR(.cq_depth = 3);
	struct end *other = END(.beside = pair.far, .shares_cqs = true);
	struct ibv_cq *cq = pair.far->recv_cq;

	for (uint64_t id = 0; id < 3; id++)
		send_one(pair, id, 0);
	RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_ptr_equal(expect_async_event(pair.far->context, IBV_EVENT_CQ_ERR), cq);
	assert_ptr_equal(expect_async_event(pair.far->context, IBV_EVENT_QP_FATAL), pair.far->qp);
	assert_int_equal(end_state(pair.far), IBV_QPS_ERR);
	for (uint64_t id = 0; id < 3; id++)
		expect_completion(cq, id, IBV_WC_SUCCESS);

	end_join(other, END(.beside = pair.near));
	RECEIVE(other, .length = 8);
	assert_int_equal(qp_move(other->qp, IBV_QPS_ERR), 0);
	assert_cq_stays_empty(cq);
}

/* Departure: on Soft-RoCE it waits until something else stirs the QP. */
TEST_CASE(a_receive_posted_in_error_is_flushed_at_once)
{
	struct end *end = PAIR().near;

	assert_int_equal(qp_move(end->qp, IBV_QPS_ERR), 0);
	RECEIVE(end, .id = 1, .length = 8);
	expect_completion(end->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
	POST(end, IBV_WR_SEND, .id = 2, .length = 8, .is_unsignaled = true);
	expect_completion(end->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
}

static struct end_pair pair_on_srq(struct ibv_srq_attr attr)
{
	const struct end *owner = end_prepare((struct end_options){ .adapter = 1 });
	struct ibv_srq *srq =
		ibv_create_srq(owner->pd, &(struct ibv_srq_init_attr){ .attr = attr });

	assert_non_null(srq);
	return pair_connect((struct end_pair){ END(), END(.beside = owner, .srq = srq) });
}

static struct ibv_srq_attr srq_query(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	assert_int_equal(ibv_query_srq(srq, &attr), 0);
	return attr;
}

static void take_receive(struct end_pair pair, uint64_t id)
{
	POST(pair.near, IBV_WR_SEND, .length = 8);
	cq_next_success(pair.near->send_cq);
	expect_completion(pair.far->recv_cq, id, IBV_WC_SUCCESS);
}

/* 19. */
TEST_CASE(an_srq_reports_its_limit_once_and_keeps_its_order_when_resized)
{
	struct end_pair pair = pair_on_srq((struct ibv_srq_attr){ 6, 1, 4 });
	struct ibv_srq *srq = pair.far->qp->srq;

	assert_int_equal(srq_query(srq).max_wr, 7);
	for (uint64_t id = 0; id < 5; id++)
		RECEIVE(pair.far, .id = id, .length = 8);
	take_receive(pair, 0);
	assert_no_async_event(pair.far->context);
	take_receive(pair, 1);
	assert_ptr_equal(expect_async_event(pair.far->context, IBV_EVENT_SRQ_LIMIT_REACHED), srq);
	assert_int_equal(srq_query(srq).srq_limit, 0);

	for (uint64_t id = 5; id < 9; id++)
		RECEIVE(pair.far, .id = id, .length = 8);
	assert_int_equal(TRY_RECEIVE(pair.far, .length = 8), ENOMEM);
	assert_int_equal(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = 2 }, IBV_SRQ_MAX_WR),
			 EINVAL);
	assert_int_equal(
		ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = 20 }, IBV_SRQ_MAX_WR), 0);
	for (uint64_t id = 9; id < 20; id++)
		RECEIVE(pair.far, .id = id, .length = 8);
	for (uint64_t id = 2; id < 20; id++)
		take_receive(pair, id);
	assert_no_async_event(pair.far->context);
}

/* 20. */
TEST_CASE(a_failed_qp_leaves_the_srq_alone)
{
	struct end_pair pair = pair_on_srq((struct ibv_srq_attr){ 4, 1, 0 });
	struct end_pair other = pair_connect((struct end_pair){
		END(.beside = pair.near), END(.beside = pair.far, .srq = pair.far->qp->srq) });

	RECEIVE(pair.far, .id = 1, .length = 8);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_ERR), 0);
	assert_ptr_equal(expect_async_event(pair.far->context, IBV_EVENT_QP_LAST_WQE_REACHED),
			 pair.far->qp);
	assert_cq_stays_empty(pair.far->recv_cq);
	take_receive(other, 1);
}

/* Departure: the provider is told of that SGE, so the program can use it. */
TEST_CASE(an_srq_of_no_sges_gets_one)
{
	struct end_pair pair = pair_on_srq((struct ibv_srq_attr){ 4, 0, 0 });

	assert_int_equal(srq_query(pair.far->qp->srq).max_sge, 1);
	assert_message_arrives(pair.near, pair.far, 100);
}
