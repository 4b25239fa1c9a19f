/* The background thread, which runs the devices whenever the program does not. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/state.h"
#include "util/log.h"
#include "util/private_fd.h"
#include "util/spin.h"

/*
 * With more pollers than cores, each tick takes a core from one of them. So the ticks then double
 * in length for as long as the program keeps polling. While its poller has given up the core, a
 * tick may be longer than LONGEST_TICK_NS, so as to outlast the turns of the core's other pollers.
 * That does not apply over UDP, where the peers' timeouts do not wait for us.
 */
#define SHORTEST_TICK_NS NS_PER_MS
#define LONGEST_TICK_NS (16 * NS_PER_MS)
#define TICK_PER_POLLER_NS (4 * NS_PER_MS)
/*
 * Doorbells and room in a full ring cause no wake-up, so the thread polls for them between naps.
 * The naps grow from the minimum to the maximum as it stays idle.
 */
#define NAP_MIN_NS (25 * NS_PER_US)
#define NAP_MAX_NS (2 * NS_PER_MS)
/*
 * During a nap shorter than this, peers do not wake the thread: it is not worth their system call.
 */
#define UNWAKEABLE_NAP_NS (80 * NS_PER_US)
/*
 * A sender may just have missed our request to be woken (link/shm/link.c), so the thread polls once
 * more after this time.
 */
#define SECOND_LOOK_NS NS_PER_MS
#define SOCKET_CHECK_NS (500 * NS_PER_US)
#define SHORTEST_SLICE_NS (100 * NS_PER_US)
#define ONE_SIDED_PERIOD_NS (100 * NS_PER_MS)
#define SURVIVAL_CHECK_NS NS_PER_S

enum {
	/* With fewer polls than this in a tick, the program is not keeping the devices going. */
	DRIVES_PER_TICK = 8,
	IDLENESS_PER_NAP = 8,
	TIMER_SLACK_NS = 1000,
	/*
	 * The thread lets other waiters take the lock first, for up to some milliseconds. There is
	 * a limit because a waiter that a signal handler has interrupted may never come back.
	 */
	LOCK_BACK_OFF_STEPS = 256,
};

/*
 * How long the thread keeps polling after its last work. The time for CORE_WANTED_BY_OTHERS is
 * about what sleeping and waking would cost.
 */
static const uint64_t spin_ns[] = {
	[CORE_WANTED_BY_PROGRAM] = 0,
	[CORE_WANTED_BY_OTHERS] = 8 * NS_PER_US,
	[CORE_FREE] = 250 * NS_PER_US, /* longer than a peer takes to fetch the largest burst */
};

/* The thread's own state. */
struct server {
	struct engine_thread *thread;
	uint64_t now_ns;
	uint64_t woke_at_ns;
	uint64_t worked_at_ns;
	uint64_t sockets_checked_at_ns;
	uint64_t survival_check_due_ns;
	uint64_t tick_ns;
	uint64_t tick_ends_at_ns;
	uint32_t drives_at_tick;
	bool sockets_are_ready;
	bool was_woken;
	bool wakes_for_one_sided;
	bool has_lost_descriptors;
};

static void sleep_until(struct server *server, uint64_t deadline_ns)
{
	struct pollfd fds[] = {
		{ .fd = server->thread->epoll_fd, .events = POLLIN },
		{ .fd = server->thread->wake_fd, .events = POLLIN },
	};
	struct timespec timeout =
		timespec_from_ns(deadline_ns > server->now_ns ? deadline_ns - server->now_ns : 0);
	eventfd_t wake_ups;

	ppoll(fds, server->has_lost_descriptors ? 0 : ARRAY_SIZE(fds), &timeout, NULL);
	/* Test only wake_fd: the engine itself closes the epoll descriptor when it stops. */
	if (fds[1].revents & POLLNVAL) {
		log_warn("the program has closed verbsim's descriptors without going through libc, "
			 "so its adapters are cut off; use libc's close_range(), or close them "
			 "before opening an adapter");
		server->has_lost_descriptors = true;
		return;
	}
	server->sockets_are_ready = fds[0].revents;
	server->was_woken = fds[1].revents && !eventfd_read(fds[1].fd, &wake_ups);
	server->now_ns = clock_now_ns();
	server->woke_at_ns = server->now_ns;
	server->sockets_checked_at_ns = server->now_ns;
}

static uint32_t one_sided_arrivals(void)
{
	uint32_t arrivals = 0;

	list_for_each(node, &engine.ports)
		arrivals += container_of(node, struct port, in_engine)->one_sided_arrivals;
	return arrivals;
}

static unsigned work(struct server *server)
{
	unsigned activity;

	if (server->sockets_are_ready ||
	    server->now_ns - server->sockets_checked_at_ns > SOCKET_CHECK_NS) {
		reactor_dispatch(&engine.reactor);
		server->sockets_are_ready = false;
		server->sockets_checked_at_ns = server->now_ns;
	}
	/*
	 * Poll the ports before the timers, so that no timeout fires for a response that is here.
	 */
	engine.reactor.interrupts_program =
		engine.is_parked || server->thread->core.demand == CORE_WANTED_BY_PROGRAM;
	activity = engine_poll_ports();
	engine.reactor.interrupts_program = false;
	activity |= engine_poll_watches_and_timers(server->now_ns);
	if ((activity & PORT_WORKED) || server->was_woken)
		server->worked_at_ns = server->now_ns = clock_now_ns();
	server->was_woken = false;
	return activity;
}

/*
 * Goes from parked to serving. Like take_parked_turn() and take_serving_turn(), it returns the time
 * of the next turn, or 0 for at once.
 */
static uint64_t take_over(struct server *server)
{
	uint32_t arrivals = one_sided_arrivals();

	work(server);
	engine_begin_serving();
	/* The program seems to wait for RDMA by spinning on memory, and will again. */
	if (one_sided_arrivals() != arrivals)
		engine.one_sided_until_ns = server->now_ns + ONE_SIDED_PERIOD_NS;
	return 0;
}

static uint64_t take_parked_turn(struct server *server)
{
	work(server);
	server->wakes_for_one_sided = server->now_ns < engine.one_sided_until_ns;
	if (engine_wake_for(server->wakes_for_one_sided ? LINK_WAKE_ONE_SIDED : LINK_WAKE_NEVER))
		engine_poll_ports();
	return server->tick_ends_at_ns;
}

/*
 * How long to sleep before polling for doorbells or room again. Unless a core is free, the nap is
 * at least as long as the thread has just run. Otherwise the scheduler finds that the thread has
 * had more than its share, and leaves it waiting until the next tick.
 */
static uint64_t nap_ns(const struct server *server)
{
	uint64_t idle_ns = server->now_ns - server->worked_at_ns;
	uint64_t rest_ns =
		server->thread->core.demand == CORE_FREE ? 0 : server->now_ns - server->woke_at_ns;

	return MIN_OF(MAX_OF(idle_ns / IDLENESS_PER_NAP, NAP_MIN_NS + rest_ns), NAP_MAX_NS);
}

static uint64_t take_serving_turn(struct server *server)
{
	unsigned activity = work(server);
	uint64_t deadline_ns = NEVER_NS;

	if ((activity & PORT_WORKED) ||
	    server->now_ns - server->worked_at_ns < spin_ns[server->thread->core.demand])
		return 0;
	if ((activity & PORT_BLOCKED) || engine.reactor.wants_turn ||
	    !list_is_empty(&engine.watches) || !list_is_empty(&engine.eager_watches))
		deadline_ns = server->now_ns + nap_ns(server);
	if (deadline_ns - server->now_ns < UNWAKEABLE_NAP_NS) {
		engine_wake_for(LINK_WAKE_NEVER);
	} else if (engine_wake_for(LINK_WAKE_ALWAYS)) {
		if (engine_poll_ports())
			return 0;
		deadline_ns = MIN_OF(deadline_ns, server->now_ns + SECOND_LOOK_NS);
	}
	deadline_ns = MIN_OF(deadline_ns, timer_queue_deadline_ns(&engine.reactor.timers));
	engine.asleep_until_ns = deadline_ns > server->now_ns ? deadline_ns : 0;
	return deadline_ns;
}

static void begin_tick(struct server *server, uint64_t length_ns)
{
	if (server->tick_ns != length_ns)
		engine.has_long_tick = length_ns > SHORTEST_TICK_NS;
	server->tick_ns = length_ns;
	server->tick_ends_at_ns = server->now_ns + length_ns;
	server->drives_at_tick = engine_count_drives();
}

static bool program_has_stopped_polling(struct server *server)
{
	uint64_t turns_ns = engine.is_waiting ? engine.other_pollers * TICK_PER_POLLER_NS : 0;
	uint64_t longest_ns = MAX_OF(turns_ns, LONGEST_TICK_NS);
	/* A poller that has given up its core is given until the longest tick to come back. */
	bool awaits_turn = engine.is_waiting && server->tick_ns < longest_ns;

	if (server->now_ns < server->tick_ends_at_ns)
		return false;
	if (engine_count_drives() - server->drives_at_tick < DRIVES_PER_TICK && !awaits_turn)
		return true;
	begin_tick(server, engine.is_crowded || awaits_turn
				   ? MIN_OF(2 * server->tick_ns, longest_ns)
				   : SHORTEST_TICK_NS);
	return false;
}

static uint64_t take_turn(struct server *server)
{
	bool is_abandoned = engine.is_parked && program_has_stopped_polling(server);
	uint64_t deadline_ns = 0;

	/* Do not touch the lock: its cache line stays with the program, which may be holding it. */
	if (engine.is_parked && !is_abandoned && !server->sockets_are_ready &&
	    !server->wakes_for_one_sided)
		return server->tick_ends_at_ns;

	if (!engine.is_parked)
		core_load_update(&server->thread->core, server->now_ns);
	for (unsigned step = 0; step < LOCK_BACK_OFF_STEPS && lock_is_wanted(&engine.lock); step++)
		spin_back_off(step);
	engine_acquire(NEVER_NS);
	if (!server->thread->must_stop) {
		engine.asleep_until_ns = 0;
		engine.reactor.wants_turn = false;
		if (!engine.is_parked) {
			begin_tick(server, SHORTEST_TICK_NS);
			engine_park_if_driven();
		}
		if (!engine.is_parked)
			deadline_ns = take_serving_turn(server);
		else
			deadline_ns = is_abandoned ? take_over(server) : take_parked_turn(server);
		engine.reactor.wants_turn = false;
	}
	engine_release();
	return deadline_ns;
}

/*
 * The thread often shares a core with a program that spins. From Linux 6.12, asking for the
 * shortest time slice lets it preempt that program as it wakes. Earlier kernels ignore the request.
 */
static void ask_for_prompt_wake_ups(void)
{
	struct {
		uint32_t size;
		uint32_t policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns;
		uint64_t deadline_ns;
		uint64_t period_ns;
	} attr = { .size = sizeof(attr) }; /* valgrind checks size on entry */

	prctl(PR_SET_TIMERSLACK, (unsigned long)TIMER_SLACK_NS);
	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) || attr.policy != SCHED_OTHER)
		return;
	attr.runtime_ns = SHORTEST_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}

/*
 * Once all of the program's threads have called pthread_exit(), only the background thread keeps
 * the process alive, so it must end too.
 */
static bool has_outlived_program(struct server *server)
{
	char target;

	if (server->now_ns < server->survival_check_due_ns)
		return false;
	server->survival_check_due_ns = server->now_ns + SURVIVAL_CHECK_NS;
	/* /proc/self/exe vanishes when the main thread exits, but that thread is still counted. */
	return !engine.is_parked && readlink("/proc/self/exe", &target, 1) < 0 && errno == ENOENT &&
	       engine_count_threads() == 2;
}

static void *serve(void *thread)
{
	struct server server = { .thread = thread,
				 .now_ns = clock_now_ns(),
				 .tick_ns = SHORTEST_TICK_NS };

	server.survival_check_due_ns = server.now_ns + SURVIVAL_CHECK_NS;
	server.thread->kernel_id = (pid_t)syscall(SYS_gettid);
	prctl(PR_SET_NAME, "verbsim");
	ask_for_prompt_wake_ups();
	while (!server.thread->must_stop && !has_outlived_program(&server)) {
		uint64_t deadline_ns = take_turn(&server);

		server.now_ns = clock_now_ns();
		if (deadline_ns > server.now_ns)
			sleep_until(&server, MIN_OF(deadline_ns, server.survival_check_due_ns));
	}
	return NULL;
}

int engine_thread_run(struct engine_thread *thread)
{
	sigset_t all;
	sigset_t before;
	int err;

	/* The program's signals are for its own threads. */
	sigfillset(&all);
	sigdelset(&all, SIGSEGV); /* a blocked SIGSEGV kills without running any handler */
	pthread_sigmask(SIG_SETMASK, &all, &before);
	thread->must_stop = false;
	err = -pthread_create(&thread->id, NULL, serve, thread);
	thread->is_running = !err;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}

int engine_thread_start(void)
{
	struct engine_thread *thread = calloc(1, sizeof(*thread));
	int err;

	if (!thread)
		return -ENOMEM;
	thread->epoll_fd = engine.reactor.epoll_fd;
	core_load_open(&thread->core);
	thread->wake_fd = private_fd_adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (thread->wake_fd < 0) {
		err = -errno;
		goto free_thread;
	}
	err = engine_thread_run(thread);
	if (err)
		goto free_thread;
	engine.thread = thread;
	return 0;

free_thread:
	engine_thread_free(thread);
	return err;
}

NOINLINE void engine_thread_wake(const struct engine_thread *thread)
{
	static const uint64_t one = 1;
	int saved_errno = errno;

	/* Not write(), which is a cancellation point. */
	(void)syscall(SYS_write, thread->wake_fd, &one, sizeof(one));
	errno = saved_errno;
}

void engine_thread_end(struct engine_thread *thread)
{
	if (!thread->is_running)
		return;
	thread->must_stop = true;
	engine_thread_wake(thread);
	pthread_join(thread->id, NULL);
	thread->is_running = false;
	/* pthread_join() returns a little before the kernel has removed the thread. */
	for (unsigned attempts = 0; !syscall(SYS_tgkill, getpid(), thread->kernel_id, 0);
	     attempts++)
		spin_back_off(attempts);
}

void engine_thread_join(struct engine_thread *thread)
{
	if (thread->is_running)
		pthread_join(thread->id, NULL);
	engine_thread_free(thread);
}

void engine_thread_free(struct engine_thread *thread)
{
	core_load_close(&thread->core);
	private_fd_close(thread->wake_fd);
	free(thread);
}
