/* Arming and completion events. Most cases use one CQ, as without hooks MANA may raise extra events
 * in a context that has several. */
#include "conformance/verbs/cases.h"

static struct end *end_with_channel(void)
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

CASE(each_arming_gives_one_event, ON_RC)
{
	struct end *end = end_with_channel();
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

CASE_IF(adapter_does(NOTIFIES_OF_OLD_COMPLETIONS),
	arming_behind_a_completion_gives_an_event_at_once, ON_RC)
{
	struct end *end = end_with_channel();

	deliver(end_join(end, END()), end);
	arm(end->recv_cq);
	channel_next(end->channel);
}

CASE_IF(!adapter_does(NOTIFIES_OF_OLD_COMPLETIONS), arming_ignores_the_completions_that_are_there,
	ON_RC)
{
	struct end *end = end_with_channel();
	struct end *sender = end_join(end, END());

	deliver(sender, end);
	assert_no_event(end);
	arm(end->recv_cq);
	assert_no_event(end);
	deliver(sender, end);
	assert_ptr_equal(channel_next(end->channel), end->recv_cq);
}

CASE_IF(adapter_has(HAS_SOLICITED_EVENTS), arming_for_solicited_passes_over_other_successes, ON_RC)
{
	struct end *end = end_with_channel();
	struct end *sender = end_join(end, END());
	struct ibv_cq *cq = end->recv_cq;

	assert_int_equal(ibv_req_notify_cq(cq, 1), 0);
	deliver(sender, end);
	assert_no_event(end);
	RECEIVE(end, .length = 8);
	POST(sender, IBV_WR_SEND, .length = 8, .flags = IBV_SEND_SOLICITED, .is_unsignaled = true);
	assert_ptr_equal(channel_next(end->channel), cq);
	cq_next_success(cq);
	cq_next_success(cq);

	/* An arming for every completion is not narrowed by a later one. */
	arm(cq);
	assert_int_equal(ibv_req_notify_cq(cq, 1), 0);
	deliver(sender, end);
	assert_ptr_equal(channel_next(end->channel), cq);
	cq_next_success(cq);

	RECEIVE(end, .length = 8);
	assert_int_equal(ibv_req_notify_cq(cq, 1), 0);
	assert_int_equal(qp_move(end->qp, IBV_QPS_ERR), 0);
	assert_ptr_equal(channel_next(end->channel), cq);
}

CASE(arming_beyond_the_last_completion_waits_for_the_next, ON_RC)
{
	struct end *end = end_with_channel();
	struct end *sender = end_join(end, END());

	for (int i = 0; i < 3; i++)
		arm(end->recv_cq);
	assert_no_event(end);
	deliver(sender, end);
	channel_next(end->channel);
}

CASE(events_keep_coming_as_the_cq_index_wraps, ON_RC)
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

CASE(an_error_raises_an_event, ON_RC)
{
	struct end *end = END(.has_channel = true, .has_one_cq = true);

	end_connect(end, END()->own);
	arm(end->send_cq);
	POST(end, IBV_WR_SEND, .length = 8);
	channel_next(end->channel);
	expect_timeout(end, 0);
}

CASE(an_arming_survives_that_of_another_cq, ON_RC)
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

CASE(unread_events_do_not_pile_up, ON_RC)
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
