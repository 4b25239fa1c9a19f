/* Arming and completion events. Without hooks, these hold only for a context with one CQ. */
#include "adapters/mana/support/end.h"

static struct end *sleeper(void)
{
	return END(.has_channel = true, .has_one_cq = true);
}

static void arm(struct ibv_cq *cq)
{
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
}

static void deliver(const struct end *from, const struct end *to)
{
	RECEIVE(to, .length = 8);
	POST(from, IBV_WR_SEND, .length = 8);
	cq_next_success(from->send_cq);
}

static void assert_no_event(const struct end *end)
{
	assert_false(becomes_readable(end->channel->fd, QUIET_MS));
}

static void each_arming_gives_one_event(NO_STATE)
{
	struct end *end = sleeper();
	struct end *sender = end_join(end, END());

	deliver(sender, end);
	assert_no_event(end);
	cq_next_success(end->recv_cq);
	arm(end->recv_cq);
	assert_no_event(end);
	deliver(sender, end);
	assert_ptr_equal(channel_next(end->channel), end->recv_cq);
	deliver(sender, end);
	assert_no_event(end);
}

static void arming_behind_a_completion_gives_an_event_at_once(NO_STATE)
{
	struct end *end = sleeper();

	deliver(end_join(end, END()), end);
	arm(end->recv_cq);
	channel_next(end->channel);
}

static void arming_beyond_the_last_completion_waits_for_the_next(NO_STATE)
{
	struct end *end = sleeper();
	struct end *sender = end_join(end, END());

	for (int i = 0; i < 3; i++)
		arm(end->recv_cq);
	assert_no_event(end);
	deliver(sender, end);
	channel_next(end->channel);
}

static void events_keep_coming_as_the_cq_index_wraps(NO_STATE)
{
	struct end *end = END(.has_channel = true, .has_one_cq = true, .cq_depth = 64);
	struct end *sender = end_join(end, END());

	arm(end->recv_cq);
	for (int i = 0; i < 600; i++) {
		deliver(sender, end);
		channel_next(end->channel);
		arm(end->recv_cq);
		cq_next_success(end->recv_cq);
	}
	assert_no_event(end);
}

static void one_poll_for_each_event_collects_every_send(NO_STATE)
{
	struct end *end = sleeper();
	struct ibv_wc wcs[3];

	end_join(end, END());
	arm(end->send_cq);
	for (int i = 0; i < END_DEPTH; i++)
		POST(end, IBV_WR_RDMA_WRITE, .length = 8);
	for (int left = END_DEPTH; left > 0; left -= ibv_poll_cq(end->send_cq, 3, wcs)) {
		channel_next(end->channel);
		arm(end->send_cq);
	}
}

static void an_error_wakes_a_sleeper(NO_STATE)
{
	struct end *end = END(.has_channel = true, .has_one_cq = true, .timeout = 8);

	end_connect(end, &END()->address);
	arm(end->send_cq);
	POST(end, IBV_WR_SEND, .length = 8);
	channel_next(end->channel);
	assert_next_fails(end->send_cq, 0, IBV_WC_RETRY_EXC_ERR, 0x1c6);
}

static void an_arming_that_another_cq_overwrites_is_not_lost(NO_STATE)
{
	struct end *end = END(.has_channel = true);
	struct end *sender = end_join(end, END());

	for (int i = 0; i < 20; i++) {
		arm(end->recv_cq);
		arm(end->send_cq);
		deliver(sender, end);
		assert_ptr_equal(channel_next(end->channel), end->recv_cq);
		cq_next_success(end->recv_cq);
	}
}

static void unread_events_do_not_pile_up(NO_STATE)
{
	struct end *end = END(.has_channel = true);
	struct end *sender = end_join(end, END());

	arm(end->recv_cq);
	for (int i = 0; i < 20; i++)
		deliver(sender, end);
	cq_next_success(end->recv_cq);
	channel_next(end->channel);
	assert_no_event(end);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_arming_gives_one_event),
		TEST(arming_behind_a_completion_gives_an_event_at_once),
		TEST(arming_beyond_the_last_completion_waits_for_the_next),
		TEST(events_keep_coming_as_the_cq_index_wraps),
		TEST(one_poll_for_each_event_collects_every_send),
		TEST(an_error_wakes_a_sleeper),
		TEST(an_arming_that_another_cq_overwrites_is_not_lost),
		TEST(unread_events_do_not_pile_up),
	};

	return RUN_SUITE(tests);
}
