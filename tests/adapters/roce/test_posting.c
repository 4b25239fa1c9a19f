/* RC requests that succeed, through both interfaces, and what the provider refuses to post. */
#include <endian.h>

#include "operations.h"

/* 5. With no receive posted, no send finishes. */
TEST_CASE(a_full_send_queue_refuses_the_next_request)
{
	struct end_pair pair = PAIR(.depth = 15);
	struct end *extended = EXTENDED_PAIR().near;

	for (int i = 0; i < 15; i++)
		POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_int_equal(TRY_POST(pair.near, IBV_WR_SEND, .length = 8), ENOMEM);

	for (uint32_t i = 0; i <= extended->cap.max_send_wr; i++) {
		struct ibv_qp_ex *qp = batch_start(extended);

		ibv_wr_send(qp);
		ibv_wr_set_sge(qp, extended->lkey, extended->own.memory, 8);
		assert_int_equal(ibv_wr_complete(qp), i < extended->cap.max_send_wr ? 0 : ENOSPC);
	}
}

/* 6. Departure: Soft-RoCE frees the slot of any request that has finished. */
TEST_CASE(a_send_queue_that_is_never_signalled_stays_full)
{
	struct end_pair pair = PAIR(.depth = 15);

	for (int i = 0; i < 15; i++) {
		RECEIVE(pair.far, .length = 8);
		POST(pair.near, IBV_WR_SEND, .length = 8, .is_unsignaled = true);
		cq_next_success(pair.far->recv_cq);
	}
	assert_cq_stays_empty(pair.near->send_cq);
	assert_int_equal(TRY_POST(pair.near, IBV_WR_SEND, .length = 8), ENOMEM);
}

TEST_CASE(a_signalled_request_frees_the_slots_before_it)
{
	struct end_pair pair = PAIR(.depth = 15);

	for (uint64_t round = 0; round < 10; round++) {
		for (int i = 0; i < 15; i++)
			POST(pair.near, IBV_WR_RDMA_WRITE, .id = round, .length = 8,
			     .is_unsignaled = i < 14);
		expect_completion(pair.near->send_cq, round, IBV_WC_SUCCESS);
	}
}

/* 7. Departure: on Soft-RoCE the refused send stays in the ring, and runs after RTS. */
TEST_CASE(a_send_before_rts_is_refused_and_never_runs)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	assert_int_equal(TRY_RECEIVE(pair.far, .length = 8), EINVAL);
	end_advance(pair.far, IBV_QPS_INIT);
	RECEIVE(pair.far, .id = 3, .length = 100);
	end_advance(pair.near, IBV_QPS_INIT);
	assert_int_equal(TRY_POST(pair.near, IBV_WR_SEND, .id = 1, .length = 8), EINVAL);
	pair_connect(pair);
	POST(pair.near, IBV_WR_SEND, .id = 2, .length = 9);
	assert_int_equal(expect_completion(pair.far->recv_cq, 3, IBV_WC_SUCCESS).byte_len, 9);
	expect_completion(pair.near->send_cq, 2, IBV_WC_SUCCESS);
}

/* 8. New PSNs keep late packets of the old connection out of the new one. */
TEST_CASE(queues_work_again_after_reset)
{
	struct end_pair pair = PAIR(.depth = 7);
	struct end *ends[] = { pair.near, pair.far };

	for (uint32_t round = 1; round <= 3; round++) {
		for (int i = 0; i < 5; i++)
			assert_message_arrives(pair.near, pair.far, 5000);
		RECEIVE(pair.far, .id = 99, .length = 1);
		for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
			assert_int_equal(qp_move(ends[i]->qp, IBV_QPS_RESET), 0);
			ends[i]->attr.sq_psn = ends[i]->attr.rq_psn = round * 1000;
		}
		pair_connect(pair);
	}
	assert_cq_stays_empty(pair.far->recv_cq);
}

/* 9. The receive comes late, so the bytes are sent again after the buffer has changed. */
TEST_CASE(inline_bytes_are_those_at_posting)
{
	struct end_pair pair = PAIR(.inline_size = 512);

	pair.near->lkey = 0;
	pattern_fill(pair.near->memory, 512, 1);
	POST(pair.near, IBV_WR_SEND, .length = 512, .is_inline = true);
	POST(pair.near, IBV_WR_RDMA_WRITE, .remote_offset = 1000, .length = 60, .is_inline = true);
	pattern_fill(pair.near->memory, 512, 2);
	RECEIVE(pair.far, .length = 512);
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, 512);
	cq_next_success(pair.near->send_cq);
	cq_next_success(pair.near->send_cq);
	assert_pattern(pair.far->memory, 512, 1);
	assert_memory_equal(pair.far->memory + 1000, pair.far->memory, 60);
}

TEST_CASE(inline_bytes_over_the_limit_are_refused)
{
	struct end_pair pair = PAIR(.inline_size = 100);

	assert_int_equal(TRY_POST(pair.near, IBV_WR_SEND, .length = 101, .is_inline = true),
			 EINVAL);
	assert_message_arrives(pair.near, pair.far, 101);
}

/* 10. test_windows.c and test_atomics.c have the other operations. */
TEST_CASE(each_builder_of_a_transfer_completes_with_its_opcode)
{
	struct end_pair pair = EXTENDED_PAIR();
	const struct end *near = pair.near;
	struct ibv_qp_ex *qp;
	struct ibv_wc wc;

	pattern_fill(near->memory, 5000, 1);
	for (size_t i = 0; i < 3; i++)
		RECEIVE(pair.far, .offset = i * 5000, .length = 5000);

	ibv_wr_send(qp = batch_start(near));
	ibv_wr_set_sge(qp, near->lkey, near->own.memory, 5000);
	batch_finish(near, IBV_WC_SEND);
	assert_false(cq_next_success(pair.far->recv_cq).wc_flags & IBV_WC_WITH_IMM);

	ibv_wr_send_imm(qp = batch_start(near), htobe32(7));
	ibv_wr_set_sge(qp, near->lkey, near->own.memory, 5000);
	batch_finish(near, IBV_WC_SEND);
	assert_int_equal(cq_next_success(pair.far->recv_cq).imm_data, htobe32(7));

	ibv_wr_rdma_write(qp = batch_start(near), near->peer.rkey, near->peer.memory + 10000);
	ibv_wr_set_sge(qp, near->lkey, near->own.memory, 5000);
	batch_finish(near, IBV_WC_RDMA_WRITE);

	ibv_wr_rdma_write_imm(qp = batch_start(near), near->peer.rkey, near->peer.memory + 15000,
			      htobe32(8));
	ibv_wr_set_sge(qp, near->lkey, near->own.memory, 5000);
	batch_finish(near, IBV_WC_RDMA_WRITE);
	wc = cq_next_success(pair.far->recv_cq);
	assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(wc.imm_data, htobe32(8));
	assert_int_equal(wc.byte_len, 5000);

	ibv_wr_rdma_read(qp = batch_start(near), near->peer.rkey, near->peer.memory);
	ibv_wr_set_sge(qp, near->lkey, near->own.memory + PAGE, 20000);
	batch_finish(near, IBV_WC_RDMA_READ);
	for (size_t i = 0; i < 4; i++)
		assert_pattern(near->memory + PAGE + i * 5000, 5000, 1);
}

/* Before release 64, the stock provider stores a wrong length for such a list. */
TEST_CASE(a_list_of_unequal_sges_is_sent_whole)
{
	struct end_pair pair = EXTENDED_PAIR();
	const struct ibv_sge sges[] = { sge_at(pair.near, 0, 10), sge_at(pair.near, 10, 4990) };
	struct ibv_qp_ex *qp = batch_start(pair.near);

	pattern_fill(pair.near->memory, 5000, 1);
	RECEIVE(pair.far, .length = 6000);
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, ARRAY_SIZE(sges), sges);
	batch_finish(pair.near, IBV_WC_SEND);
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, 5000);
	assert_pattern(pair.far->memory, 5000, 1);
}

/* Departure: Soft-RoCE needs IBV_SEND_INLINE in wr_flags too. */
TEST_CASE(setting_inline_data_makes_a_request_inline)
{
	struct end_pair pair = EXTENDED_PAIR();
	struct ibv_qp_ex *qp = batch_start(pair.near);
	char text[] = "not registered";

	RECEIVE(pair.far, .length = 100);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, text, sizeof(text));
	batch_finish(pair.near, IBV_WC_SEND);
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, sizeof(text));
	assert_string_equal((char *)pair.far->memory, text);
}

TEST_CASE_SINCE(64, a_list_of_inline_buffers_is_joined)
{
	struct end_pair pair = EXTENDED_PAIR();
	const struct ibv_data_buf parts[] = { { "one ", 4 }, { "message", 8 } };
	struct ibv_qp_ex *qp = batch_start(pair.near);

	RECEIVE(pair.far, .length = 100);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data_list(qp, ARRAY_SIZE(parts), parts);
	batch_finish(pair.near, IBV_WC_SEND);
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, 12);
	assert_string_equal((char *)pair.far->memory, "one message");
}

/* 10. */
TEST_CASE(an_aborted_or_failed_batch_sends_nothing)
{
	struct end_pair pair = EXTENDED_PAIR();
	struct ibv_qp_ex *qp = batch_start(pair.near);

	ibv_wr_send(qp);
	ibv_wr_set_sge(qp, pair.near->lkey, pair.near->own.memory, 8);
	ibv_wr_abort(qp);

	ibv_wr_send(batch_start(pair.near));
	ibv_wr_set_sge(qp, pair.near->lkey, pair.near->own.memory, 8);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, pair.near->memory, pair.near->cap.max_inline_data + 1);
	assert_int_equal(ibv_wr_complete(qp), ENOSPC);
	assert_message_arrives(pair.near, pair.far, 100);
}

/* 11. */
TEST_CASE(a_receive_has_the_grh_flag_and_a_read_its_length)
{
	struct end_pair pair = PAIR();

	assert_int_equal(assert_message_arrives(pair.near, pair.far, 100).wc_flags, IBV_WC_GRH);
	POST(pair.near, IBV_WR_RDMA_READ, .length = 12345);
	assert_int_equal(cq_next_success(pair.near->send_cq).byte_len, 12345);
}

/* Departure: on Soft-RoCE the read waits for ever. */
TEST_CASE(a_read_depth_of_0_counts_as_1)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	pair.near->attr.max_rd_atomic = 0;
	pair_connect(pair);
	pattern_fill(pair.far->memory, 200, 1);
	POST(pair.near, IBV_WR_RDMA_READ, .length = 100);
	POST(pair.near, IBV_WR_RDMA_READ, .offset = 100, .remote_offset = 100, .length = 100);
	cq_next_success(pair.near->send_cq);
	cq_next_success(pair.near->send_cq);
	assert_pattern(pair.near->memory, 200, 1);
}

/* Departure: Soft-RoCE never raises this event. */
TEST_CASE(the_first_packet_in_rtr_raises_comm_est)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	end_connect(pair.near, pair.far->own);
	end_aim(pair.far, pair.near->own);
	end_advance(pair.far, IBV_QPS_RTR);
	assert_message_arrives(pair.near, pair.far, 8);
	assert_message_arrives(pair.near, pair.far, 8);
	assert_ptr_equal(expect_async_event(pair.far->context, IBV_EVENT_COMM_EST), pair.far->qp);
	assert_no_async_event(pair.far->context);
}

/* 29. Departure: Soft-RoCE raises the event unasked. */
TEST_CASE(sqd_holds_requests_and_reports_draining_if_asked)
{
	struct end_pair pair = PAIR();
	struct ibv_qp_attr drain = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };
	struct ibv_qp *qp = pair.near->qp;

	assert_int_equal(qp_move(qp, IBV_QPS_SQD), 0);
	assert_no_async_event(pair.near->context);
	assert_int_equal(qp_move(qp, IBV_QPS_RTS), 0);
	assert_int_equal(ibv_modify_qp(qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	assert_ptr_equal(expect_async_event(pair.near->context, IBV_EVENT_SQ_DRAINED), qp);

	RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_cq_stays_empty(pair.far->recv_cq);
	assert_int_equal(qp_move(qp, IBV_QPS_RTS), 0);
	cq_next_success(pair.far->recv_cq);
	cq_next_success(pair.near->send_cq);

	assert_int_equal(qp_move(qp, IBV_QPS_SQD), 0);
	assert_no_async_event(pair.near->context);
}

/* 30. */
TEST_CASE(counters_follow_the_traffic)
{
	struct end_pair pair = PAIR();
	struct ibv_context *near = pair.near->context;
	struct ibv_context *far = pair.far->context;
	uint64_t packets = port_counter(near, "sent_pkts");
	uint64_t sends = port_counter(near, "rdma_sends");
	uint64_t receives = port_counter(far, "rdma_recvs");
	uint64_t naks_sent = port_counter(far, "send_rnr_err");
	uint64_t naks_received = port_counter(near, "rcvd_rnr_err");

	for (int i = 0; i < 5; i++)
		assert_message_arrives(pair.near, pair.far, 3 * 4096);
	assert_true(port_counter(near, "sent_pkts") >= packets + 15);
	assert_int_equal(port_counter(near, "rdma_sends"), sends + 5);
	assert_int_equal(port_counter(far, "rdma_recvs"), receives + 5);
	assert_int_equal(port_counter(far, "send_rnr_err"), naks_sent);

	POST(pair.near, IBV_WR_SEND, .length = 8);
	wait_until(port_counter(near, "rcvd_rnr_err") > naks_received);
	assert_true(port_counter(far, "send_rnr_err") > naks_sent);
}
