/*
 * BUG: it polls, arms the CQ and sleeps. A message that arrives between the poll and the arming
 * raises no event, so it then sleeps for ever. Run it under `verbsim hunt`.
 */
#include <pthread.h>
#include <unistd.h>

#include "bug_example.h"

enum {
	MESSAGES = 10,
	WORK_US = 500,
};

/* The peer, which needs a while to produce each message. */
static void *produce(void *channel)
{
	usleep(WORK_US);
	CHECK(channel_send(channel, 0) == 0);
	await_success(((struct channel *)channel)->sender->send_cq);
	return NULL;
}

static bool takes_message(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count = ibv_poll_cq(cq, 1, &wc);

	CHECK(count == 0 || (count == 1 && wc.status == IBV_WC_SUCCESS));
	return count;
}

static void sleep_until_message(struct ibv_cq *cq, bool fixed)
{
	void *unused;

	while (!takes_message(cq)) {
		CHECK(ibv_req_notify_cq(cq, 0) == 0);
		if (fixed && takes_message(cq))
			return;
		CHECK(ibv_get_cq_event(cq->channel, &cq, &unused) == 0);
		ibv_ack_cq_events(cq, 1);
	}
}

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel channel = channel_open(64);
	pthread_t peer;

	for (unsigned i = 0; i < MESSAGES; i++) {
		channel_expect(&channel);
		CHECK(pthread_create(&peer, NULL, produce, &channel) == 0);
		sleep_until_message(channel.receiver->recv_cq, fixed);
		CHECK(pthread_join(peer, NULL) == 0);
	}
	printf("%d messages received\n", MESSAGES);
	channel_close(&channel);
	return EXIT_SUCCESS;
}
