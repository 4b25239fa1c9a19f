/* Completion channels and arming. */
#include <fcntl.h>

#include "support/peer.h"

static void arm(struct ibv_cq *cq)
{
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
}

static void deliver(struct pair pair)
{
	RECEIVE(pair.b, .length = 8);
	POST(pair.a, .length = 8);
	cq_next_success(pair.a->send_cq);
}

static void there_are_no_solicited_events(NO_STATE)
{
	assert_int_equal(ibv_req_notify_cq(ENDPOINT(.has_channel = true)->recv_cq, 1), EOPNOTSUPP);
}

static void an_armed_cq_is_silent_until_it_has_a_completion(NO_STATE)
{
	struct pair pair = PAIR(.has_channel = true);

	arm(pair.b->recv_cq);
	assert_false(becomes_readable(pair.b->channel->fd, QUIET_MS));
	deliver(pair);
	assert_ptr_equal(channel_next(pair.b->channel), pair.b->recv_cq);
	cq_next_success(pair.b->recv_cq);
}

static void a_cq_that_was_never_armed_raises_no_event(NO_STATE)
{
	struct pair pair = PAIR(.has_channel = true);

	deliver(pair);
	assert_false(becomes_readable(pair.b->channel->fd, QUIET_MS));
}

static void one_arming_gives_one_event(NO_STATE)
{
	struct pair pair = PAIR(.has_channel = true);

	arm(pair.b->recv_cq);
	deliver(pair);
	deliver(pair);
	channel_next(pair.b->channel);
	cq_next_success(pair.b->recv_cq);
	deliver(pair);
	assert_false(becomes_readable(pair.b->channel->fd, QUIET_MS));
}

static void arming_reports_a_completion_that_is_already_there(NO_STATE)
{
	struct pair pair = PAIR(.has_channel = true);

	deliver(pair);
	arm(pair.b->recv_cq);
	assert_ptr_equal(channel_next(pair.b->channel), pair.b->recv_cq);
}

static void a_failure_raises_an_event_too(NO_STATE)
{
	struct pair pair = PAIR(.has_channel = true, .limit_rnr = true, .rnr_retry = 3);

	arm(pair.a->send_cq);
	POST(pair.a, .length = 8);
	assert_ptr_equal(channel_next(pair.a->channel), pair.a->send_cq);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_RNR_RETRY_EXC_ERR, 10);
}

static void an_empty_channel_need_not_block(NO_STATE)
{
	struct ibv_comp_channel *channel = ENDPOINT(.has_channel = true)->channel;
	struct ibv_cq *cq;
	void *cq_context;

	assert_int_equal(fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
	assert_int_equal(ibv_get_cq_event(channel, &cq, &cq_context), -1);
	assert_int_equal(errno, EAGAIN);
}

static void a_destroyed_cq_takes_its_unread_event_with_it(NO_STATE)
{
	struct pair pair = PAIR(.has_channel = true);
	struct ibv_cq *cq = pair.b->recv_cq;

	arm(cq);
	deliver(pair);
	assert_true(becomes_readable(pair.b->channel->fd, WAIT_LIMIT_MS));
	endpoint_destroy_qp(pair.b);
	pair.b->recv_cq = ibv_create_cq(pair.b->context, 1, NULL, NULL, 0);
	assert_int_equal(ibv_destroy_cq(cq), 0);
	assert_false(becomes_readable(pair.b->channel->fd, 0));
}

/* The usual loop: arm, poll once more, and only then sleep. */
static struct ibv_wc sleep_for_completion(struct endpoint *endpoint, struct ibv_cq *cq)
{
	struct ibv_wc wc;

	for (;;) {
		arm(cq);
		if (ibv_poll_cq(cq, 1, &wc) == 1)
			return wc;
		channel_next(endpoint->channel);
	}
}

static void a_process_that_sleeps_between_completions_misses_none(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT(.has_channel = true);
	struct peer *peer = peer_meet(peer_fork(), endpoint);

	peer_flood(peer, REQUEST(.length = 8));
	for (uint32_t id = 0; id < 300; id++) {
		RECEIVE(endpoint, .id = id, .length = 8);
		assert_int_equal(sleep_for_completion(endpoint, endpoint->recv_cq).wr_id, id);
		POST(endpoint, .op = OP_READ, .id = id, .offset = MIB, .length = 20000);
		assert_int_equal(sleep_for_completion(endpoint, endpoint->send_cq).wr_id, id);
	}
	peer_kill(peer);
}

static void a_cq_may_be_on_any_of_several_vectors(NO_STATE)
{
	struct ibv_context *context = ENDPOINT()->context;
	int count = context->num_comp_vectors;

	assert_in_range(count, 2, 1024);
	assert_int_equal(ibv_destroy_cq(ibv_create_cq(context, 1, NULL, NULL, count - 1)), 0);
	assert_refused(ibv_create_cq(context, 1, NULL, NULL, count), EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(there_are_no_solicited_events),
		TEST(an_armed_cq_is_silent_until_it_has_a_completion),
		TEST(a_cq_that_was_never_armed_raises_no_event),
		TEST(a_cq_may_be_on_any_of_several_vectors),
		TEST(one_arming_gives_one_event),
		TEST(arming_reports_a_completion_that_is_already_there),
		TEST(a_failure_raises_an_event_too),
		TEST(an_empty_channel_need_not_block),
		TEST(a_destroyed_cq_takes_its_unread_event_with_it),
		TEST(a_process_that_sleeps_between_completions_misses_none),
	};

	return RUN_SUITE(tests);
}
