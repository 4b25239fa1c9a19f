/* Requests that succeed on RC and, where it has them, on UC. */
#include <endian.h>
#include <pthread.h>

#include "conformance/verbs/cases.h"

static const uint32_t lengths[] = { 0, 1, 255, 4096, 4097, 65536, 70001, MIB + 3 };

CASE(sends_of_any_length_arrive, ON_RC | ON_UC | ON_FAULTY_RC)
{
	struct end_pair pair = PAIR();

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		assert_message_arrives(pair.near, pair.far, lengths[i]);
		assert_message_arrives(pair.far, pair.near, lengths[i]);
	}
}

CASE(qps_on_one_adapter_reach_each_other, ON_RC | ON_UC | ON_FAULTY_RC)
{
	struct end *one = END();
	struct end *other = END(.beside = one);

	end_join(one, other);
	assert_message_arrives(one, other, 70001);
}

CASE(what_is_written_can_be_read_back, ON_RC | ON_FAULTY_RC)
{
	struct end_pair pair = PAIR();

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct ibv_wc wc;

		pattern_fill(pair.near->memory, lengths[i], i);
		POST(pair.near, IBV_WR_RDMA_WRITE, .id = 1, .length = lengths[i],
		     .remote_offset = 5);
		POST(pair.near, IBV_WR_RDMA_READ, .id = 2, .offset = MEMORY_SIZE / 2,
		     .length = lengths[i], .remote_offset = 5);
		assert_int_equal(expect_completion(pair.near->send_cq, 1, IBV_WC_SUCCESS).opcode,
				 IBV_WC_RDMA_WRITE);
		wc = expect_completion(pair.near->send_cq, 2, IBV_WC_SUCCESS);
		assert_int_equal(wc.opcode, IBV_WC_RDMA_READ);
		if (!adapter_does(OMITS_READ_LENGTH))
			assert_int_equal(wc.byte_len, lengths[i]);
		assert_pattern(pair.far->memory + 5, lengths[i], i);
		assert_pattern(pair.near->memory + MEMORY_SIZE / 2, lengths[i], i);
	}
	assert_cq_stays_empty(pair.far->recv_cq);
}

CASE(immediates_reach_the_receiver, ON_RC | ON_UC | ON_FAULTY_RC)
{
	struct end_pair pair = PAIR();

	for (uint32_t is_write = 0; is_write <= 1; is_write++) {
		struct ibv_wc wc;

		RECEIVE(pair.far, .id = 7, .length = is_write ? 0 : 5000);
		POST(pair.near, is_write ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND_WITH_IMM,
		     .length = 5000, .immediate = 0x01020304 + is_write);
		wc = expect_completion(pair.far->recv_cq, 7, IBV_WC_SUCCESS);
		assert_int_equal(wc.opcode, is_write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
		assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM | connected_receive_flags());
		assert_int_equal(be32toh(wc.imm_data), 0x01020304 + is_write);
		assert_int_equal(wc.byte_len, 5000);
	}
}

CASE(messages_are_gathered_and_scattered, ON_RC | ON_UC | ON_FAULTY_RC)
{
	struct end_pair pair = PAIR();
	struct ibv_sge from[] = { sge_at(pair.near, 0, 3), sge_at(pair.near, 0, 0),
				  sge_at(pair.near, 3, 9000), sge_at(pair.near, 9003, 997) };
	struct ibv_sge to[] = { sge_at(pair.far, 20000, 4500), sge_at(pair.far, 0, 6000) };
	struct ibv_send_wr send = { .sg_list = from, .num_sge = 4, .opcode = IBV_WR_SEND };
	struct ibv_recv_wr receive = { .sg_list = to, .num_sge = 2 };
	struct ibv_recv_wr *bad;

	pattern_fill(pair.near->memory, 10000, 1);
	assert_int_equal(ibv_post_recv(pair.far->qp, &receive, &bad), 0);
	assert_int_equal(wr_post(pair.near, &send), 0);
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, 10000);
	assert_memory_equal(pair.far->memory + 20000, pair.near->memory, 4500);
	assert_memory_equal(pair.far->memory, pair.near->memory + 4500, 5500);
	assert_zeroed(pair.far->memory + 5500, 500);
	assert_cq_stays_empty(pair.near->send_cq);
}

CASE(a_fenced_write_sends_what_a_read_has_fetched, ON_RC | ON_FAULTY_RC)
{
	for (uint32_t length = 9000; length < MIB; length *= 55) {
		struct end_pair pair = PAIR();

		pattern_fill(pair.far->memory, length, 1);
		POST(pair.near, IBV_WR_RDMA_READ, .length = length, .is_unsignaled = true);
		POST(pair.near, IBV_WR_RDMA_WRITE, .id = 1, .length = 9000, .remote_offset = MIB,
		     .flags = IBV_SEND_FENCE);
		expect_completion(pair.near->send_cq, 1, IBV_WC_SUCCESS);
		assert_pattern(pair.far->memory + MIB, 9000, 1);
	}
}

/* A responder's rq_psn is the last PSN that it has received, plus one. */
CASE(psns_count_on_past_24_bits, ON_RC | ON_FAULTY_RC)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	/* Too small for TID RDMA, whose negotiation takes a PSN. */
	pair.near->attr.path_mtu = pair.far->attr.path_mtu = IBV_MTU_1024;
	pair.near->attr.sq_psn = pair.far->attr.rq_psn = 0xffffff;
	pair_connect(pair);
	for (uint32_t next = 0x01000000; next <= 0x01000001; next++) {
		assert_message_arrives(pair.near, pair.far, 8);
		if (!adapter_has(HAS_QUERY_QP))
			continue;
		assert_int_equal(qp_query(pair.near->qp, IBV_QP_SQ_PSN).sq_psn, wrapped_psn(next));
		assert_int_equal(qp_query(pair.far->qp, IBV_QP_RQ_PSN).rq_psn, wrapped_psn(next));
	}
}

CASE(a_send_completes_though_its_receiver_goes_at_once, ON_RC | ON_FAULTY_RC)
{
	struct end_pair first = UNCONNECTED_PAIR();

	for (int round = 0; round < 50; round++) {
		struct end *near = END(.beside = first.near);
		struct end *far = END(.beside = first.far);

		end_join(near, far);
		RECEIVE(far, .length = 8);
		POST(near, IBV_WR_SEND, .length = 8);
		cq_next_success(far->recv_cq);
		assert_int_equal(ibv_destroy_qp(far->qp), 0);
		cq_next_success(near->send_cq);
	}
}

CASE(a_write_lands_before_the_immediate_behind_it, ON_RC | ON_UC | ON_FAULTY_RC)
{
	struct end_pair pair = PAIR();
	struct ibv_wc wc;

	pattern_fill(pair.near->memory, MIB + 5000, 1);
	RECEIVE(pair.far, .id = 7);
	POST(pair.near, IBV_WR_RDMA_WRITE, .length = MIB);
	POST(pair.near, IBV_WR_RDMA_WRITE_WITH_IMM, .offset = MIB, .length = 5000,
	     .remote_offset = MIB, .immediate = 9);
	wc = expect_completion(pair.far->recv_cq, 7, IBV_WC_SUCCESS);
	assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(wc.byte_len, 5000);
	assert_int_equal(be32toh(wc.imm_data), 9);
	assert_pattern(pair.far->memory, MIB + 5000, 1);
}

CASE(two_qps_of_a_context_each_complete_their_first_send_once, ON_RC | ON_UC)
{
	struct end *first = END(.has_one_cq = true);
	struct end *ends[] = { first, end_join(first, END(.beside = first, .shares_cqs = true)) };
	unsigned seen = 0;

	/* On MANA, the second QP's doorbells overwrite the first's. */
	for (unsigned i = 0; i < 2; i++)
		RECEIVE(ends[i], .id = i, .offset = 100 + 8 * i, .length = 8);
	for (unsigned i = 0; i < 2; i++)
		POST(ends[i], IBV_WR_SEND, .id = 2 + i, .length = 8);
	for (unsigned i = 0; i < 4; i++) {
		struct ibv_wc wc = cq_next_success(first->send_cq);

		assert_int_equal(wc.qp_num, ends[wc.wr_id % 2]->qp->qp_num);
		seen |= 1U << wc.wr_id;
	}
	assert_int_equal(seen, 0xf);
	assert_cq_stays_empty(first->send_cq);
}

CASE(an_immediate_reaches_a_receive_with_no_sge, ON_RC | ON_UC | ON_FAULTY_RC)
{
	struct end *end = END();
	struct end *target = end_join(end, END());
	struct ibv_wc wc;

	pattern_fill(end->memory, 2500, 1);
	RECEIVE(target, .has_no_sge = true);
	POST(end, IBV_WR_RDMA_WRITE_WITH_IMM, .length = 2500, .immediate = 0x11223344);
	wc = cq_next_success(target->recv_cq);
	assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(be32toh(wc.imm_data), 0x11223344);
	assert_int_equal(wc.byte_len, 2500);
	assert_pattern(target->memory, 2500, 1);
}

CASE(an_unflagged_request_completes_only_on_a_qp_that_signals_all, ON_RC | ON_UC)
{
	struct end *end = END(.signals_all = true);
	struct end *other = end_join(end, END());

	RECEIVE(other, .length = 8);
	POST(end, IBV_WR_SEND, .id = 1, .length = 8, .is_unsignaled = true);
	assert_int_equal(cq_next_success(end->send_cq).wr_id, 1);
	POST(other, IBV_WR_RDMA_WRITE, .length = 8, .is_unsignaled = true);
	assert_cq_stays_empty(other->send_cq);
}

CASE(a_send_waits_for_its_receive_and_holds_back_what_follows, ON_RC | ON_FAULTY_RC)
{
	struct end *end = END();
	struct end *target = end_join(end, END());

	pattern_fill(end->memory, 8, 1);
	POST(end, IBV_WR_SEND, .id = 1, .length = 8);
	POST(end, IBV_WR_RDMA_WRITE, .id = 2, .length = 8, .remote_offset = 8);
	assert_cq_stays_empty(end->send_cq);
	assert_zeroed(target->memory, 16);
	RECEIVE(target, .id = 3, .length = 8);
	expect_completion(target->recv_cq, 3, IBV_WC_SUCCESS);
	assert_int_equal(cq_next_success(end->send_cq).wr_id, 1);
	assert_int_equal(cq_next_success(end->send_cq).wr_id, 2);
	assert_pattern(target->memory + 8, 8, 1);
}

CASE(more_reads_than_the_read_depth_wait_their_turn, ON_RC | ON_FAULTY_RC)
{
	struct end *end = END();
	struct end *target = end_join(end, END());

	for (uint32_t round = 0; round < 5; round++) {
		pattern_fill(target->memory, (size_t)DEPTH * 3000, round);
		for (uint32_t i = 0; i < DEPTH; i++)
			POST(end, IBV_WR_RDMA_READ, .id = i, .offset = i * 3000, .length = 3000,
			     .remote_offset = i * 3000);
		for (uint32_t i = 0; i < DEPTH; i++)
			assert_int_equal(cq_next_success(end->send_cq).wr_id, i);
		assert_pattern(end->memory, (size_t)DEPTH * 3000, round);
	}
}

enum {
	RACED_MESSAGES = 2000
};

static void *post_receives(void *end)
{
	for (uint64_t id = 0; id < RACED_MESSAGES; id++)
		while (TRY_RECEIVE(end, .id = id, .length = 8))
			sched_yield();
	return NULL;
}

CASE(receives_posted_by_another_thread_all_complete, ON_RC)
{
	struct end *end = END();
	struct end *target = end_join(end, END(.depth = 1));
	pthread_t poster;

	assert_int_equal(pthread_create(&poster, NULL, post_receives, target), 0);
	for (uint64_t id = 0; id < RACED_MESSAGES; id++) {
		POST(end, IBV_WR_SEND, .length = 8);
		assert_int_equal(cq_next_success(target->recv_cq).wr_id, id);
		cq_next_success(end->send_cq);
	}
	pthread_join(poster, NULL);
}
