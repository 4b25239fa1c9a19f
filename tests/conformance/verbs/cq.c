/* Completion queues: their ring, overrunning, resizing and events. */
#include "adapters/hfi1/support/requests.h"

/* Its datagrams go nowhere, and complete as they are posted. */
static struct endpoint *lone_sender(int cq_depth)
{
	struct endpoint *endpoint = ENDPOINT(.type = IBV_QPT_UD, .cq_depth = cq_depth);

	endpoint_aim(endpoint, (struct address){ .lid = 9, .qpn = 2 }, IBV_QPS_RTS);
	return endpoint;
}

static void complete(struct endpoint *endpoint, int first, int end)
{
	for (int id = first; id < end; id++)
		POST(endpoint, IBV_WR_SEND, .id = id, .length = 3);
}

static void collect(struct endpoint *endpoint, int first, int end)
{
	for (int id = first; id < end; id++)
		expect_completion(endpoint->send_cq, id, IBV_WC_SUCCESS);
}

static void a_cq_of_100_has_101_slots_in_4856_bytes(NO_STATE)
{
	struct endpoint *endpoint = lone_sender(1);
	const uint8_t *bytes;

	assert_int_equal(ibv_resize_cq(endpoint->send_cq, 100), 0);
	bytes = (const uint8_t *)newest_ring(endpoint->context);
	complete(endpoint, 0, 100);
	collect(endpoint, 0, 100);
	assert_hex(bytes, "64000000 64000000");
	complete(endpoint, 0x1122, 0x1123);
	assert_hex(bytes, "00000000 64000000");
	assert_hex(bytes + 4856 - 48, "2211000000000000 00000000 00000000 00000000 03000000");
	assert_zeroed(bytes + 4856, 8192 - 4856);
}

static void one_completion_too_many_is_a_cq_error(NO_STATE)
{
	struct endpoint *endpoint = lone_sender(100);

	assert_int_equal(endpoint->send_cq->cqe, 100);
	complete(endpoint, 0, 100);
	assert_no_event(endpoint->context);
	complete(endpoint, 100, 101);
	assert_ptr_equal(expect_event(endpoint->context, IBV_EVENT_CQ_ERR), endpoint->send_cq);
	assert_ptr_equal(expect_event(endpoint->context, IBV_EVENT_QP_FATAL), endpoint->qp);
	assert_int_equal(endpoint_state(endpoint), IBV_QPS_ERR);
	collect(endpoint, 0, 100);
	complete(endpoint, 101, 102);
	assert_cq_stays_empty(endpoint->send_cq);
	assert_no_event(endpoint->context);
}

static void rc_sends_overrun_a_cq_that_nobody_polls(NO_STATE)
{
	struct endpoint *near = ENDPOINT(.cq_depth = 4);

	endpoints_connect(near, ENDPOINT(.adapter = 1));
	for (int i = 0; i < DEPTH; i++)
		POST(near, IBV_WR_RDMA_WRITE, .length = 8);
	expect_event(near->context, IBV_EVENT_CQ_ERR);
	expect_event(near->context, IBV_EVENT_QP_FATAL);
}

static void receives_overrun_a_cq_too(NO_STATE)
{
	struct endpoint *near = ENDPOINT();
	struct endpoint *far = ENDPOINT(.adapter = 1, .cq_depth = 2);

	endpoints_connect(near, far);
	for (int i = 0; i < 8; i++) {
		RECEIVE(far, .length = 8);
		POST(near, IBV_WR_SEND, .length = 8);
	}
	assert_ptr_equal(expect_event(far->context, IBV_EVENT_CQ_ERR), far->recv_cq);
	assert_int_equal(endpoint_state(far), IBV_QPS_ERR);
}

static void resizing_keeps_what_has_not_been_polled(NO_STATE)
{
	struct endpoint *endpoint = lone_sender(4);
	struct ibv_cq *cq = endpoint->send_cq;

	complete(endpoint, 0, 3);
	collect(endpoint, 0, 3);
	complete(endpoint, 3, 7);
	assert_int_equal(ibv_resize_cq(cq, 3), EINVAL);
	assert_int_equal(ibv_resize_cq(cq, 3145728), EINVAL);
	assert_int_equal(ibv_resize_cq(cq, 300), 0);
	assert_int_equal(cq->cqe, 300);
	complete(endpoint, 7, 303);
	collect(endpoint, 3, 302);
	assert_int_equal(ibv_resize_cq(cq, 1), 0);
	collect(endpoint, 302, 303);
	assert_int_equal(ibv_resize_cq(cq, 0), EINVAL);
	assert_no_event(endpoint->context);
}

static struct pair pair_with_channel(void)
{
	struct pair pair = pair_create(IBV_QPT_RC);

	pair.far =
		ENDPOINT(.beside = pair.far, .channel = ibv_create_comp_channel(pair.far->context));
	endpoints_connect(pair.near, pair.far);
	for (int i = 0; i < 8; i++)
		RECEIVE(pair.far, .length = 8);
	return pair;
}

static bool send_raises_event(struct pair pair, unsigned flags)
{
	struct ibv_comp_channel *channel = pair.far->recv_cq->channel;

	POST(pair.near, IBV_WR_SEND, .length = 8, .flags = flags);
	cq_next_success(pair.near->send_cq);
	/* The ACK comes before the completion, but a command waits for both. */
	endpoint_state(pair.far);
	return becomes_readable(channel->fd, 0) && channel_next(channel) == pair.far->recv_cq;
}

static void arming_gives_one_event_for_a_later_completion(NO_STATE)
{
	struct pair pair = pair_with_channel();

	assert_false(send_raises_event(pair, 0));
	assert_int_equal(ibv_req_notify_cq(pair.far->recv_cq, 0), 0);
	assert_false(becomes_readable(pair.far->recv_cq->channel->fd, QUIET_MS));
	assert_true(send_raises_event(pair, 0));
	assert_false(send_raises_event(pair, 0));
}

static void arming_for_solicited_passes_over_other_successes(NO_STATE)
{
	struct pair pair = pair_with_channel();
	struct ibv_cq *cq = pair.far->recv_cq;

	assert_int_equal(ibv_req_notify_cq(cq, 1), 0);
	assert_false(send_raises_event(pair, 0));
	assert_true(send_raises_event(pair, IBV_SEND_SOLICITED));

	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
	assert_int_equal(ibv_req_notify_cq(cq, 1), 0);
	assert_true(send_raises_event(pair, 0));

	assert_int_equal(ibv_req_notify_cq(cq, 1), 0);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_ERR), 0);
	assert_ptr_equal(channel_next(cq->channel), cq);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_cq_of_100_has_101_slots_in_4856_bytes),
		TEST(one_completion_too_many_is_a_cq_error),
		TEST(rc_sends_overrun_a_cq_that_nobody_polls),
		TEST(receives_overrun_a_cq_too),
		TEST(resizing_keeps_what_has_not_been_polled),
		TEST(arming_gives_one_event_for_a_later_completion),
		TEST(arming_for_solicited_passes_over_other_successes),
	};

	return RUN_SUITE(tests);
}
