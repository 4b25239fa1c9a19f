/* How MANA reports sends, and what its queues hold. */
#include "support/fixture.h"

static bool finds_room(const struct end *end)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(end->send_cq, 1, &wc), 0);
	return !TRY_POST(end, IBV_WR_RDMA_WRITE, .length = 8, .is_unsignaled = true);
}

TEST_CASE(polling_retires_unsignaled_requests)
{
	struct end *end = END(.depth = 4);

	end_join(end, END());
	for (int i = 0; i < 200; i++)
		wait_until(finds_room(end));
}

TEST_CASE(a_small_cq_serves_any_number_of_sends)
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

TEST_CASE(a_full_cq_is_overwritten)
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

TEST_CASE(a_read_refused_for_want_of_room_leaves_no_trace)
{
	struct end *end = END(.depth = 32);
	struct end *target = end_join(end, END());
	struct ibv_sge empty[12] = { 0 };
	struct ibv_send_wr wide = { .sg_list = empty,
				    .num_sge = 12,
				    .opcode = IBV_WR_RDMA_WRITE,
				    .send_flags = IBV_SEND_SIGNALED };
	struct ibv_send_wr *refused;
	struct request read = REQUEST(IBV_WR_RDMA_READ, .length = 8);
	unsigned posted = 0;

	pattern_fill(target->memory, 8, 1);
	while (!ibv_post_send(end->qp, &wide, &refused))
		posted++;
	for (; !request_post(end, read); read.offset += 8)
		posted++;
	for (; posted; posted--)
		cq_next_success(end->send_cq);
	POST(end, IBV_WR_RDMA_READ, .offset = 1000, .length = 8);
	cq_next_success(end->send_cq);
	assert_zeroed(end->memory + read.offset, 8);
	assert_pattern(end->memory + 1000, 8, 1);
}

TEST_CASE(many_qps_share_a_cq_of_one_entry_each)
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

TEST_CASE(one_poll_for_each_event_collects_every_send)
{
	struct end *end = END(.has_channel = true, .has_one_cq = true);
	struct ibv_wc wcs[3];

	end_join(end, END());
	assert_int_equal(ibv_req_notify_cq(end->send_cq, 0), 0);
	for (int i = 0; i < DEPTH; i++)
		POST(end, IBV_WR_RDMA_WRITE, .length = 8);
	for (int left = DEPTH; left > 0; left -= ibv_poll_cq(end->send_cq, 3, wcs)) {
		channel_next(end->channel);
		assert_int_equal(ibv_req_notify_cq(end->send_cq, 0), 0);
	}
}
