/*
 * Usage: concurrent_verbs MODEL MILLISECONDS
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
#include "stress/threads/shared_queues.h"
#include "util/bits.h"

enum {
	/* More than it takes to become the biased owner of a lock (util/lock.h). */
	TURNS_ALONE = 5000,
	LONG_SCENARIO_ROUNDS = 4,
};

static struct scenario shared_scenario;
static struct shared_queues *queues;
static atomic_bool must_stop;

static void poll_shared_queues(void)
{
	shared_queues_poll(queues);
}

static void poll_after_event(void)
{
	shared_queues_poll_after_event(queues);
}

static void add_qps(void)
{
	scope_run(shared_queues_add_qps, queues);
}

static void run_scenario(void (*body)(void *scenario), unsigned rounds, bool sleeps, bool opens)
{
	struct scenario scenario =
		opens ? (struct scenario){ .traits = shared_scenario.traits } : shared_scenario;

	scenario.rounds = rounds;
	scenario.sleeps = sleeps;
	scope_run(body, &scenario);
}

static void poll_own_queues(void)
{
	run_scenario(verbs_scenario, LONG_SCENARIO_ROUNDS, false, false);
}

static void sleep_on_own_queues(void)
{
	run_scenario(verbs_scenario, 2, true, false);
}

static void open_own_contexts(void)
{
	run_scenario(verbs_scenario, 1, false, true);
}

static void connect_by_rdma_cm(void)
{
	run_scenario(rdma_cm_scenario, 1, true, true);
}

/* Whoever destroys the QP that an event names must wait for this acknowledgement. */
static void take_async_event(void)
{
	struct ibv_context *context = shared_scenario.contexts[1];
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
	ROLE(poll_shared_queues),
	ROLE(poll_shared_queues),
	ROLE(poll_after_event),
	ROLE(add_qps),
	ROLE(add_qps),
	ROLE(poll_own_queues),
	ROLE(sleep_on_own_queues),
	ROLE(open_own_contexts),
	ROLE(take_async_event),
	ROLE(connect_by_rdma_cm),
	ROLE(connect_by_rdma_cm),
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
	/* This thread goes on as the biased owner while the others arrive. */
	for (struct role *role = roles; role < roles + count; role++)
		while (!atomic_load_explicit(&role->turns, memory_order_relaxed))
			poll_shared_queues();
	while (clock_now_ns() < end_ns)
		poll_shared_queues();
	must_stop = true;
	for (struct role *role = roles; role < roles + count; role++) {
		must_succeed(pthread_join(role->thread, NULL), "pthread_join");
		printf("%s %u, ", role->name, role->turns);
	}
}

static void concurrent_verbs(void *milliseconds)
{
	uint64_t duration_ns = strtoull(milliseconds, NULL, 10) * NS_PER_MS;
	size_t count = ARRAY_SIZE(roles);

	while (!(shared_scenario.traits->features & HAS_RDMA_CM) &&
	       roles[count - 1].take_turn == connect_by_rdma_cm)
		count--;
	open_both(shared_scenario.contexts);
	/* An event can be withdrawn between poll() and read(). */
	if (fcntl(shared_scenario.contexts[1]->async_fd, F_SETFL, O_NONBLOCK))
		err(EXIT_FAILURE, "fcntl");
	queues = shared_queues_open(&shared_scenario);
	for (int turn = 0; turn < TURNS_ALONE; turn++)
		poll_shared_queues();
	run_roles(count, clock_now_ns() + duration_ns);
	printf("%" PRIu64 " messages on shared queues\n", shared_queues_drain(queues));
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(EXIT_FAILURE, "usage: concurrent_verbs MODEL MILLISECONDS");
	shared_scenario.traits = traits_of(argv[1]);
	scope_run(concurrent_verbs, argv[2]);
	return EXIT_SUCCESS;
}
