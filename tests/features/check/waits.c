/* Programs that wait for ever if they are buggy, and correct ones that are idle for some time. */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "rig.h"

enum {
	CQ_DEPTH = 1024,
	IDLE_S = 3,
};

static void connect_with_channel(struct rig *rig)
{
	rig_replace_cq(&rig->target, CQ_DEPTH,
		       must_exist(ibv_create_comp_channel(rig->target.context),
				  "ibv_create_comp_channel"));
	rig_connect(rig);
	for (size_t i = 0; i < 2; i++)
		rig_post_receive(rig, sge_in(rig->target.mr, i * LENGTH, LENGTH));
}

static void deliver(struct rig *rig)
{
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	rig_expect(rig, &rig->sender);
}

static void arms(const struct rig *rig)
{
	must_succeed(ibv_req_notify_cq(rig->target.cq, 0), "ibv_req_notify_cq");
}

static void await_event(const struct rig *rig)
{
	struct ibv_cq *cq;
	void *cq_context;

	if (ibv_get_cq_event(rig->target.cq->channel, &cq, &cq_context))
		err(EXIT_FAILURE, "ibv_get_cq_event");
	ibv_ack_cq_events(cq, 1);
}

static bool has_completion(const struct rig *rig)
{
	struct ibv_wc wc;

	return ibv_poll_cq(rig->target.cq, 1, &wc) > 0;
}

static void missed_completion(struct rig *rig)
{
	connect_with_channel(rig);
	if (has_completion(rig))
		errx(EXIT_FAILURE, "a completion came from nowhere");
	deliver(rig);
	arms(rig);
	if (rig->is_buggy || !has_completion(rig))
		await_event(rig);
}

static void half_drained(struct rig *rig)
{
	connect_with_channel(rig);
	deliver(rig);
	deliver(rig);
	arms(rig);
	rig_expect(rig, &rig->target);
	if (rig->is_buggy || !has_completion(rig))
		await_event(rig);
}

static void armed_only_once(struct rig *rig)
{
	connect_with_channel(rig);
	for (int i = 0; i < 2; i++) {
		if (!i || !rig->is_buggy)
			arms(rig);
		deliver(rig);
		await_event(rig);
		rig_expect(rig, &rig->target);
	}
}

static void endless_rnr(struct rig *rig)
{
	rig_connect(rig);
	if (!rig->is_buggy)
		rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	deliver(rig);
}

static void nothing_sent(struct rig *rig)
{
	connect_with_channel(rig);
	if (!rig->is_buggy)
		deliver(rig);
	rig_expect(rig, &rig->target);
}

static void awaited_unsignaled(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);
	struct ibv_send_wr wr = rig_request(rig, IBV_WR_RDMA_WRITE, &sge);

	rig_connect(rig);
	wr.send_flags = rig->is_buggy ? 0 : IBV_SEND_SIGNALED;
	must_succeed(rig_post(rig, wr), "posting a write");
	rig_expect(rig, &rig->sender);
}

static void *receive_by_event(void *rig)
{
	await_event(rig);
	return NULL;
}

/* One thread waits for a message, which the other sends after it has been idle. */
static void send_after(struct rig *rig, void (*idle)(void))
{
	pthread_t receiver;

	connect_with_channel(rig);
	arms(rig);
	must_succeed(pthread_create(&receiver, NULL, receive_by_event, rig), "pthread_create");
	idle();
	deliver(rig);
	must_succeed(pthread_join(receiver, NULL), "pthread_join");
	rig_expect(rig, &rig->target);
}

static void sleep_plainly(void)
{
	sleep(IDLE_S);
}

static void sleep_in_poll(void)
{
	poll(NULL, 0, IDLE_S * 1000);
}

static void sleep_on_semaphore(void)
{
	struct timespec deadline;
	sem_t never;

	sem_init(&never, 0, 0);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += IDLE_S;
	sem_timedwait(&never, &deadline);
}

static void idle_in_sleep(struct rig *rig)
{
	send_after(rig, sleep_plainly);
}

static void idle_in_poll(struct rig *rig)
{
	send_after(rig, sleep_in_poll);
}

static void idle_on_semaphore(struct rig *rig)
{
	send_after(rig, sleep_on_semaphore);
}

/* The completion is left in the CQ, but nothing waits for its event. */
static void idle_after_arming(struct rig *rig)
{
	connect_with_channel(rig);
	deliver(rig);
	arms(rig);
	sleep_plainly();
	rig_expect(rig, &rig->target);
}

const struct scenario wait_scenarios[] = {
	{ "missed-completion", missed_completion },
	{ "half-drained", half_drained },
	{ "armed-only-once", armed_only_once },
	{ "endless-rnr", endless_rnr },
	{ "nothing-sent", nothing_sent },
	{ "awaited-unsignaled", awaited_unsignaled },
	{ "idle-in-sleep", idle_in_sleep },
	{ "idle-in-poll", idle_in_poll },
	{ "idle-on-semaphore", idle_on_semaphore },
	{ "idle-after-arming", idle_after_arming },
	{ 0 },
};
