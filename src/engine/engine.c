/* Starting and stopping the engine, its lock, and its lists of ports and watches. */
#include "engine/engine.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/shards.h"
#include "engine/signals.h"
#include "engine/state.h"
#include "link/udp/port.h"
#include "util/log.h"

/* Exit must not hang behind a thread that will never release the engine's lock. */
#define EXIT_WAIT_LIMIT_NS (2 * NS_PER_S)

struct engine engine = {
	.ports = { &engine.ports, &engine.ports },
	.watches = { &engine.watches, &engine.watches },
	.eager_watches = { &engine.eager_watches, &engine.eager_watches },
	.reactor.epoll_fd = -1,
};

static struct port *port_from(struct list *node)
{
	return container_of(node, struct port, in_engine);
}

/* The lock is never biased while there are shards, so only this way of taking it must pause them.
 */
static NOINLINE void lock_unbiased(void)
{
	if (!shards_exist()) {
		lock_acquire_unbiased(&engine.lock);
		if (!shards_exist()) {
			shards_note_lock_user();
			return;
		}
		lock_release(&engine.lock);
	}
	engine_acquire(NEVER_NS);
}

inline void engine_lock(void)
{
	signals_hold();
	if (unlikely(!lock_try_biased(&engine.lock)))
		lock_unbiased();
}

bool engine_lock_within(uint64_t limit_ns)
{
	signals_hold();
	if (engine_acquire(limit_ns))
		return true;
	signals_release();
	return false;
}

inline void engine_unlock(void)
{
	if (unlikely(engine.asleep_until_ns) &&
	    (engine.reactor.wants_turn ||
	     timer_queue_deadline_ns(&engine.reactor.timers) < engine.asleep_until_ns)) {
		engine.asleep_until_ns = 0;
		engine_thread_wake(engine.thread);
	}
	engine_release();
	signals_release();
}

void engine_enter(void)
{
	struct caller_state caller;

	signals_hold();
	caller = caller_state_save();
	engine_acquire(NEVER_NS);
	if (!engine.lock.nesting)
		engine.caller = caller;
	/* A command may change the QP or MR state that early writes were checked against. */
	list_for_each(node, &engine.ports)
		port_revoke_early_writes(port_from(node));
}

/* Tells the background thread to stop, and returns it for the caller to join. */
static struct engine_thread *stop(void)
{
	struct engine_thread *thread = engine.thread;

	thread->must_stop = true;
	engine_thread_wake(thread);
	engine.thread = NULL;
	engine.asleep_until_ns = 0;
	reactor_close(&engine.reactor);
	return thread;
}

void engine_leave(void)
{
	struct caller_state caller = engine.caller;
	struct engine_thread *stopped = NULL;

	if (engine.lock.nesting) {
		engine_unlock();
		return;
	}
	if (engine.thread && list_is_empty(&engine.ports) && !engine.holds)
		stopped = stop();
	signals_hold();
	engine_unlock();
	if (stopped)
		engine_thread_join(stopped);
	caller_state_restore(caller);
	signals_release();
}

static int start(void)
{
	int err = reactor_open(&engine.reactor);

	if (err)
		return err;
	engine.lock.is_hardware = true;
	lock_allow_bias();
	engine_begin_serving();
	err = engine_thread_start();
	if (err)
		reactor_close(&engine.reactor);
	return err;
}

int engine_open_port(struct port *port)
{
	int err = engine.thread ? 0 : start();

	if (err)
		log_warn("cannot start the adapters' thread: %s%s", strerror(-err),
			 log_advice(-err));
	else
		err = port_open(port, &engine.reactor);
	if (!err)
		list_append(&engine.ports, &port->in_engine);
	return err;
}

void engine_close_port(struct port *port)
{
	list_remove(&port->in_engine);
	port_close(port);
}

pid_t engine_thread_id(void)
{
	return engine.thread ? engine.thread->kernel_id : 0;
}

void engine_set_timer(struct timer *timer, uint64_t deadline_ns)
{
	timer_set(&engine.reactor.timers, timer, deadline_ns);
}

int engine_hold(struct reactor **reactor)
{
	int err = engine.thread ? 0 : start();

	engine.holds += !err;
	*reactor = &engine.reactor;
	return err;
}

void engine_drop(void)
{
	engine.holds--;
}

static NOINLINE void add_watch(struct list *watches, struct engine_watch *watch)
{
	if (current_shard && watch->shard_id && *watch->shard_id == current_shard->id) {
		list_append(&own_shard->watches, &watch->in_engine);
		return;
	}
	engine_lock_if_in_shard();
	list_append(watches, &watch->in_engine);
	engine.reactor.wants_turn = true;
	engine_unlock_if_in_shard();
}

static void start_watch(struct list *watches, struct engine_watch *watch)
{
	if (!list_is_linked(&watch->in_engine))
		add_watch(watches, watch);
}

void engine_watch_start(struct engine_watch *watch)
{
	start_watch(&engine.watches, watch);
}

void engine_watch_start_eager(struct engine_watch *watch)
{
	start_watch(&engine.eager_watches, watch);
}

void engine_watch_stop(struct engine_watch *watch)
{
	list_remove(&watch->in_engine);
}

inline unsigned engine_poll_ports(void)
{
	unsigned activity = 0;

	list_for_each(node, &engine.ports)
		activity |= port_poll(port_from(node));
	return activity;
}

unsigned engine_poll_watches(struct list *watches)
{
	bool worked = false;

	list_for_each(node, watches) {
		struct engine_watch *watch = container_of(node, struct engine_watch, in_engine);

		worked |= watch->look(watch);
	}
	return worked ? PORT_WORKED : 0;
}

NOINLINE unsigned engine_poll_watches_and_timers(uint64_t now_ns)
{
	bool worked = engine_poll_watches(&engine.watches);

	worked |= engine_poll_watches(&engine.eager_watches);
	if (timer_queue_deadline_ns(&engine.reactor.timers) <= now_ns) {
		struct caller_state caller = caller_state_save();

		worked |= timer_queue_run(&engine.reactor.timers, now_ns);
		caller_state_restore(caller);
	}
	return worked ? PORT_WORKED : 0;
}

bool engine_wake_for(enum link_wake wake)
{
	bool changed = false;

	list_for_each(node, &engine.ports)
		changed |= port_wake_for(port_from(node), wake);
	return changed;
}

void engine_reset_in_child(void)
{
	struct caller_state caller = engine.caller;
	struct list surviving;

	list_for_each(node, &engine.ports)
		port_abandon(port_from(node));
	list_init(&surviving);
	list_for_each(node, &engine.watches) {
		struct engine_watch *watch = container_of(node, struct engine_watch, in_engine);

		if (!watch->survives_fork)
			continue;
		watch->survives_fork = false;
		list_remove(node);
		list_append(&surviving, node);
	}
	if (engine.thread) {
		engine_thread_free(engine.thread);
		reactor_close(&engine.reactor);
	}
	engine = (struct engine){ .reactor.epoll_fd = -1 };
	list_init(&engine.ports);
	list_init(&engine.watches);
	list_prepend_all(&engine.watches, &surviving);
	list_init(&engine.eager_watches);
	shards_reset_in_child();
	race_detector_ignore_end(NULL); /* the lock was held for the fork */
	caller_state_restore(caller);
	signals_forget_deferred();
	signals_release();
}

void engine_catch_up(void)
{
	list_for_each(node, &engine.ports)
		port_catch_up(port_from(node));
}

void engine_send_held_acks(void)
{
	list_for_each(node, &engine.ports)
		if (port_from(node)->udp)
			udp_port_flush(port_from(node)->udp);
}

unsigned engine_count_threads(void)
{
	struct stat tasks;

	/* The directory has two links of its own, and one for each thread. */
	return stat("/proc/self/task", &tasks) ? 0 : (unsigned)tasks.st_nlink - 2;
}

bool engine_program_has_threads(void)
{
	return engine_count_threads() != 1U + (engine.thread != NULL);
}

void engine_linger(enum port_exit how)
{
	list_for_each(node, &engine.ports)
		port_linger(port_from(node), how);
}

bool engine_suspend_thread(void)
{
	struct caller_state caller = caller_state_save();
	bool is_alone =
		engine.thread && !lock_is_mine(&engine.lock) && !engine_program_has_threads();

	if (is_alone) {
		signals_hold();
		engine_thread_end(engine.thread);
	}
	caller_state_restore(caller);
	return is_alone;
}

void engine_resume_thread(void)
{
	struct caller_state caller = caller_state_save();
	int err = engine_thread_run(engine.thread);

	if (err)
		log_warn(
			"cannot start the adapters' thread again: %s; they now work only while the "
			"program polls",
			strerror(-err));
	caller_state_restore(caller);
	signals_release();
}

void engine_revoke(struct address_range range)
{
	list_for_each(node, &engine.ports) {
		port_revoke_early_writes(port_from(node));
		port_revoke(port_from(node), pointer_from(range.start), range.end - range.start);
	}
}

void engine_run_at_exit(void (*step)(void))
{
	/* If this thread holds the lock, exit interrupted a call that may be updating a link. */
	if (current_shard || lock_is_mine(&engine.lock) || !engine_lock_within(EXIT_WAIT_LIMIT_NS))
		return;
	step();
	engine_unlock();
}
