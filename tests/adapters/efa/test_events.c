/* Completion channels and arming. */
#include <fcntl.h>

#include "adapters/efa/support/requests.h"

static void arm(struct ibv_cq *cq)
{
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
}

static void deliver(struct end_pair pair)
{
	RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	cq_next_success(pair.near->send_cq);
}

TEST_CASE(there_are_no_solicited_events)
{
	assert_int_equal(ibv_req_notify_cq(EFA_END(.has_channel = true)->recv_cq, 1), EOPNOTSUPP);
}

TEST_CASE(an_armed_cq_is_silent_until_it_has_a_completion)
{
	struct end_pair pair = EFA_PAIR(.has_channel = true);

	arm(pair.far->recv_cq);
	assert_false(becomes_readable(pair.far->channel->fd, QUIET_MS));
	deliver(pair);
	assert_ptr_equal(channel_next(pair.far->channel), pair.far->recv_cq);
	cq_next_success(pair.far->recv_cq);
}

TEST_CASE(a_cq_that_was_never_armed_raises_no_event)
{
	struct end_pair pair = EFA_PAIR(.has_channel = true);

	deliver(pair);
	assert_false(becomes_readable(pair.far->channel->fd, QUIET_MS));
}

TEST_CASE(one_arming_gives_one_event)
{
	struct end_pair pair = EFA_PAIR(.has_channel = true);

	arm(pair.far->recv_cq);
	deliver(pair);
	deliver(pair);
	channel_next(pair.far->channel);
	cq_next_success(pair.far->recv_cq);
	deliver(pair);
	assert_false(becomes_readable(pair.far->channel->fd, QUIET_MS));
}

TEST_CASE(arming_reports_a_completion_that_is_already_there)
{
	struct end_pair pair = EFA_PAIR(.has_channel = true);

	deliver(pair);
	arm(pair.far->recv_cq);
	assert_ptr_equal(channel_next(pair.far->channel), pair.far->recv_cq);
}

TEST_CASE(a_failure_raises_an_event_too)
{
	struct end_pair pair = EFA_PAIR(.has_channel = true, .limit_rnr = true, .rnr_retry = 3);

	arm(pair.near->send_cq);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_ptr_equal(channel_next(pair.near->channel), pair.near->send_cq);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_RNR_RETRY_EXC_ERR, 10);
}

TEST_CASE(an_empty_channel_need_not_block)
{
	struct ibv_comp_channel *channel = EFA_END(.has_channel = true)->channel;
	struct ibv_cq *cq;
	void *cq_context;

	assert_int_equal(fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
	assert_int_equal(ibv_get_cq_event(channel, &cq, &cq_context), -1);
	assert_int_equal(errno, EAGAIN);
}

TEST_CASE(a_destroyed_cq_takes_its_unread_event_with_it)
{
	struct end_pair pair = EFA_PAIR(.has_channel = true);
	struct ibv_cq *cq = pair.far->recv_cq;

	arm(cq);
	deliver(pair);
	assert_true(becomes_readable(pair.far->channel->fd, WAIT_LIMIT_MS));
	end_destroy_qp(pair.far);
	pair.far->recv_cq = ibv_create_cq(pair.far->context, 1, NULL, NULL, 0);
	assert_int_equal(ibv_destroy_cq(cq), 0);
	assert_false(becomes_readable(pair.far->channel->fd, 0));
}

/* The usual loop: arm, poll once more, and only then sleep. */
static struct ibv_wc sleep_for_completion(struct end *end, struct ibv_cq *cq)
{
	struct ibv_wc wc;

	for (;;) {
		arm(cq);
		if (ibv_poll_cq(cq, 1, &wc) == 1)
			return wc;
		channel_next(end->channel);
	}
}

TEST_CASE(a_process_that_sleeps_between_completions_misses_none)
{
	struct end *end = EFA_END(.has_channel = true);
	struct peer *peer = peer_meet(peer_fork(), end);

	peer_flood(peer, REQUEST(IBV_WR_SEND, .length = 8));
	for (uint32_t id = 0; id < 300; id++) {
		RECEIVE(end, .id = id, .length = 8);
		assert_int_equal(sleep_for_completion(end, end->recv_cq).wr_id, id);
		POST(end, IBV_WR_RDMA_READ, .id = id, .offset = MIB, .length = 20000);
		assert_int_equal(sleep_for_completion(end, end->send_cq).wr_id, id);
	}
	peer_kill(peer);
}

TEST_CASE(a_cq_may_be_on_any_of_several_vectors)
{
	struct ibv_context *context = EFA_END()->context;
	int count = context->num_comp_vectors;

	assert_in_range(count, 2, 1024);
	assert_int_equal(ibv_destroy_cq(ibv_create_cq(context, 1, NULL, NULL, count - 1)), 0);
	assert_refused(ibv_create_cq(context, 1, NULL, NULL, count), EINVAL);
}
