/* Requests that succeed. The traffic test covers their lengths and SGEs. */
#include <endian.h>
#include <pthread.h>

#include "adapters/mana/support/end.h"

static void two_qps_of_a_context_each_complete_their_first_send_once(NO_STATE)
{
	struct end *first = END(.has_one_cq = true);
	struct end *ends[] = { first, end_join(first, END(.beside = first, .shares_cqs = true)) };
	unsigned seen = 0;

	/* The second QP's doorbells overwrite the first's. */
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

static void an_immediate_reaches_a_receive_with_no_sge(NO_STATE)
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

static void an_unflagged_request_completes_only_on_a_qp_that_signals_all(NO_STATE)
{
	struct end *end = END(.signals_all = true);
	struct end *other = end_join(end, END());

	RECEIVE(other, .length = 8);
	POST(end, IBV_WR_SEND, .id = 1, .length = 8, .is_unsignaled = true);
	assert_int_equal(cq_next_success(end->send_cq).wr_id, 1);
	POST(other, IBV_WR_RDMA_WRITE, .length = 8, .is_unsignaled = true);
	assert_cq_stays_empty(other->send_cq);
}

static bool finds_room(const struct end *end)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(end->send_cq, 1, &wc), 0);
	return !end_post(end, IBV_WR_RDMA_WRITE,
			 (struct request){ .length = 8, .is_unsignaled = true });
}

static void polling_retires_unsignaled_requests(NO_STATE)
{
	struct end *end = END(.depth = 4);

	end_join(end, END());
	for (int i = 0; i < 200; i++)
		wait_until(finds_room(end));
}

static void a_small_cq_serves_any_number_of_sends(NO_STATE)
{
	enum {
		COUNT = 1000
	};
	struct end *end = END(.depth = COUNT, .cq_depth = 1);
	struct end *target = end_join(end, END());

	memset(end->memory, 1, COUNT);
	for (uint32_t i = 0; i < COUNT; i++) {
		POST(end, IBV_WR_RDMA_WRITE, .id = i, .length = 1, .remote_offset = i);
		wait_until(((volatile uint8_t *)target->memory)[i]);
	}
	for (uint32_t i = 0; i < COUNT; i++)
		assert_int_equal(cq_next_success(end->send_cq).wr_id, i);
}

static void a_full_cq_is_overwritten(NO_STATE)
{
	struct end *end = END();
	struct end *target = end_join(end, END(.depth = 128, .cq_depth = 64));
	struct ibv_wc wc;

	for (int i = 0; i < 65; i++) {
		RECEIVE(target, .length = 8);
		POST(end, IBV_WR_SEND, .length = 8);
		cq_next_success(end->send_cq);
	}
	assert_int_equal(ibv_poll_cq(target->recv_cq, 1, &wc), -1);
}

static void a_send_waits_for_its_receive_and_holds_back_what_follows(NO_STATE)
{
	struct end *end = END();
	struct end *target = end_join(end, END());

	pattern_fill(end->memory, 8, 1);
	POST(end, IBV_WR_SEND, .id = 1, .length = 8);
	POST(end, IBV_WR_RDMA_WRITE, .id = 2, .length = 8, .remote_offset = 8);
	assert_cq_stays_empty(end->send_cq);
	assert_zeroed(target->memory, 16);
	RECEIVE(target, .length = 8);
	assert_int_equal(cq_next_success(end->send_cq).wr_id, 1);
	assert_int_equal(cq_next_success(end->send_cq).wr_id, 2);
	assert_pattern(target->memory + 8, 8, 1);
}

static void a_fenced_write_sends_what_the_read_before_it_fetched(NO_STATE)
{
	struct end *end = END();
	struct end *target = end_join(end, END());

	pattern_fill(target->memory, 500000, 1);
	POST(end, IBV_WR_RDMA_READ, .length = 500000, .is_unsignaled = true);
	POST(end, IBV_WR_RDMA_WRITE, .length = 100, .remote_offset = 500000,
	     .flags = IBV_SEND_FENCE);
	cq_next_success(end->send_cq);
	assert_memory_equal(target->memory + 500000, target->memory, 100);
}

static void more_reads_than_the_read_depth_wait_their_turn(NO_STATE)
{
	struct end *end = END();
	struct end *target = end_join(end, END());

	for (uint32_t round = 0; round < 5; round++) {
		pattern_fill(target->memory, (size_t)END_DEPTH * 3000, round);
		for (uint32_t i = 0; i < END_DEPTH; i++)
			POST(end, IBV_WR_RDMA_READ, .id = i, .offset = i * 3000, .length = 3000,
			     .remote_offset = i * 3000);
		for (uint32_t i = 0; i < END_DEPTH; i++)
			assert_int_equal(cq_next_success(end->send_cq).wr_id, i);
		assert_pattern(end->memory, (size_t)END_DEPTH * 3000, round);
	}
}

static void a_read_refused_for_want_of_room_leaves_no_trace(NO_STATE)
{
	struct end *end = END(.depth = 32);
	struct end *target = end_join(end, END());
	struct ibv_sge empty[12] = { 0 };
	struct ibv_send_wr wide = { .sg_list = empty,
				    .num_sge = 12,
				    .opcode = IBV_WR_RDMA_WRITE,
				    .send_flags = IBV_SEND_SIGNALED };
	struct ibv_send_wr *refused;
	struct request read = { .length = 8 };
	unsigned posted = 0;

	pattern_fill(target->memory, 8, 1);
	while (!ibv_post_send(end->qp, &wide, &refused))
		posted++;
	for (; !end_post(end, IBV_WR_RDMA_READ, read); read.offset += 8)
		posted++;
	for (; posted; posted--)
		cq_next_success(end->send_cq);
	POST(end, IBV_WR_RDMA_READ, .offset = 1000, .length = 8);
	cq_next_success(end->send_cq);
	assert_zeroed(end->memory + read.offset, 8);
	assert_pattern(end->memory + 1000, 8, 1);
}

static void many_qps_share_a_cq_of_one_entry_each(NO_STATE)
{
	enum {
		COUNT = 256
	};
	struct end *senders[COUNT] = { END(.cq_depth = COUNT) };
	struct end *first_receiver = end_join(senders[0], END(.cq_depth = COUNT));

	RECEIVE(first_receiver, .length = 8);
	for (unsigned i = 1; i < COUNT; i++) {
		senders[i] = END(.beside = senders[0], .shares_cqs = true);
		RECEIVE(end_join(senders[i], END(.beside = first_receiver, .shares_cqs = true)),
			.length = 8);
	}
	for (unsigned i = 0; i < COUNT; i++) {
		POST(senders[i], IBV_WR_SEND, .length = 8);
		POST(senders[i], IBV_WR_RDMA_WRITE, .length = 8);
	}
	for (unsigned i = 0; i < 2 * COUNT; i++)
		cq_next_success(senders[0]->send_cq);
	for (unsigned i = 0; i < COUNT; i++)
		cq_next_success(first_receiver->recv_cq);
}

enum {
	RACED_MESSAGES = 2000
};

static void *post_receives(void *end)
{
	for (uint64_t id = 0; id < RACED_MESSAGES; id++)
		while (end_receive(end, (struct request){ .id = id, .length = 8 }))
			sched_yield();
	return NULL;
}

static void receives_posted_by_another_thread_all_complete(NO_STATE)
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(two_qps_of_a_context_each_complete_their_first_send_once),
		TEST(an_immediate_reaches_a_receive_with_no_sge),
		TEST(an_unflagged_request_completes_only_on_a_qp_that_signals_all),
		TEST(polling_retires_unsignaled_requests),
		TEST(a_small_cq_serves_any_number_of_sends),
		TEST(a_full_cq_is_overwritten),
		TEST(a_send_waits_for_its_receive_and_holds_back_what_follows),
		TEST(a_fenced_write_sends_what_the_read_before_it_fetched),
		TEST(more_reads_than_the_read_depth_wait_their_turn),
		TEST(a_read_refused_for_want_of_room_leaves_no_trace),
		TEST(many_qps_share_a_cq_of_one_entry_each),
		TEST(receives_posted_by_another_thread_all_complete),
	};

	return RUN_SUITE(tests);
}
