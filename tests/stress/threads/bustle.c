/*
 * Usage: bustle MODEL MILLISECONDS
 *
 * Threads post and poll, on shared queues and on their own, while others make and destroy queues,
 * contexts and connections. Each has a role, and repeats it until the time is up and all have had a
 * turn.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "pair/must.h"
#include "stress/threads/crowd.h"
#include "util/bits.h"

enum {
	/* More than it takes to become the favourite of a lock (util/lock.h). */
	TURNS_ALONE = 5000,
	LONG_STORY_ROUNDS = 4,
};

static struct story shared_story;
static struct crowd *crowd;
static atomic_bool must_stop;

static void serve(void)
{
	crowd_serve(crowd);
}

static void serve_sleepily(void)
{
	crowd_serve_after_event(crowd);
}

static void visit(void)
{
	life_run(crowd_visit, crowd);
}

static void tell(void (*body)(void *story), unsigned rounds, bool sleeps, bool opens)
{
	struct story story = opens ? (struct story){ .traits = shared_story.traits } : shared_story;

	story.rounds = rounds;
	story.sleeps = sleeps;
	life_run(body, &story);
}

static void poll_own_queues(void)
{
	tell(story_of_verbs, LONG_STORY_ROUNDS, false, false);
}

static void sleep_on_own_queues(void)
{
	tell(story_of_verbs, 2, true, false);
}

static void open_own_contexts(void)
{
	tell(story_of_verbs, 1, false, true);
}

static void call(void)
{
	tell(story_of_rdma_cm, 1, true, true);
}

/* Whoever destroys the QP that an event names must wait for this acknowledgement. */
static void take_async_event(void)
{
	struct ibv_context *context = shared_story.contexts[1];
	struct pollfd readable = { .fd = context->async_fd, .events = POLLIN };
	struct ibv_async_event event;

	if (poll(&readable, 1, 10) != 1 || ibv_get_async_event(context, &event))
		return;
	if (event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED && !event.element.qp->srq)
		errx(EXIT_FAILURE, "an event names the wrong QP");
	ibv_ack_async_event(&event);
}

struct role {
	const char *name;
	void (*take_turn)(void);
	pthread_t thread;
	atomic_uint turns;
};

#define ROLE(function)                                                                             \
	{                                                                                          \
		.name = #function, .take_turn = (function)                                         \
	}

/* Those that need rdma_cm come last. */
static struct role roles[] = {
	ROLE(serve),
	ROLE(serve),
	ROLE(serve_sleepily),
	ROLE(visit),
	ROLE(visit),
	ROLE(poll_own_queues),
	ROLE(sleep_on_own_queues),
	ROLE(open_own_contexts),
	ROLE(take_async_event),
	ROLE(call),
	ROLE(call),
};

static void *play(void *argument)
{
	struct role *role = argument;

	while (!atomic_load_explicit(&must_stop, memory_order_relaxed)) {
		role->take_turn();
		atomic_fetch_add_explicit(&role->turns, 1, memory_order_relaxed);
	}
	return NULL;
}

static void run_roles(size_t count, uint64_t end_ns)
{
	for (struct role *role = roles; role < roles + count; role++)
		must_succeed(pthread_create(&role->thread, NULL, play, role), "pthread_create");
	/* This thread goes on as the favourite while the others arrive. */
	for (struct role *role = roles; role < roles + count; role++)
		while (!atomic_load_explicit(&role->turns, memory_order_relaxed))
			serve();
	while (clock_now_ns() < end_ns)
		serve();
	must_stop = true;
	for (struct role *role = roles; role < roles + count; role++) {
		must_succeed(pthread_join(role->thread, NULL), "pthread_join");
		printf("%s %u, ", role->name, role->turns);
	}
}

static void bustle(void *milliseconds)
{
	uint64_t duration_ns = strtoull(milliseconds, NULL, 10) * NS_PER_MS;
	size_t count = ARRAY_SIZE(roles);

	while (!shared_story.traits->has_rdma_cm && roles[count - 1].take_turn == call)
		count--;
	open_both(shared_story.contexts);
	/* An event can be withdrawn between poll() and read(). */
	if (fcntl(shared_story.contexts[1]->async_fd, F_SETFL, O_NONBLOCK))
		err(EXIT_FAILURE, "fcntl");
	crowd = crowd_open(&shared_story);
	for (int turn = 0; turn < TURNS_ALONE; turn++)
		serve();
	run_roles(count, clock_now_ns() + duration_ns);
	printf("%" PRIu64 " messages on shared queues\n", crowd_drain(crowd));
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(EXIT_FAILURE, "usage: bustle MODEL MILLISECONDS");
	shared_story.traits = traits_of(argv[1]);
	life_run(bustle, argv[2]);
	return EXIT_SUCCESS;
}
