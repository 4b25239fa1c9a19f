/*
 * Runs the devices on the program's own thread, and hands over to and from the background thread. A
 * "drive" is one call of engine_drive().
 */
#include "engine/engine.h"
#include "engine/signals.h"
#include "engine/state.h"
#include "engine/waiting.h"
#include "util/spin.h"

enum {
	/* More polls than a program makes between arming a CQ and going to sleep. */
	DRIVES_BEFORE_PARKING = 64,
};

void engine_begin_serving(void)
{
	engine.is_parked = false;
	engine.drives_when_serving_began = engine.drives;
}

NOINLINE void engine_park_if_driven(void)
{
	bool wants_one_sided;

	if (engine.drives - engine.drives_when_serving_began <= DRIVES_BEFORE_PARKING)
		return;
	engine.is_parked = true;
	wants_one_sided = clock_now_ns() < engine.one_sided_until_ns;
	engine_wake_for(wants_one_sided ? LINK_WAKE_ONE_SIDED : LINK_WAKE_NEVER);
	/* Have the thread start its ticks: if the program stops polling, nothing else wakes it. */
	engine.reactor.wants_turn = true;
}

void engine_expect_sleep(void)
{
	/* Timers must not wait for the end of a long tick. */
	if (engine.is_parked && engine.has_long_tick && engine.thread)
		engine_thread_wake(engine.thread);
	engine_begin_serving();
	if (engine_wake_for(LINK_WAKE_ALWAYS))
		engine_poll_ports();
}

void engine_look_at_doorbells(void)
{
	engine_lock();
	engine_poll_watches(&engine.eager_watches);
	engine_unlock();
}

static NOINLINE unsigned check_timers(void)
{
	unsigned activity = engine_poll_watches_and_timers(clock_now_ns());

	if (!engine.is_parked)
		engine_park_if_driven();
	return activity;
}

static ALWAYS_INLINE unsigned drive_locked(uint32_t drives)
{
	unsigned activity = engine_poll_ports();

	if (!list_is_empty(&engine.eager_watches))
		activity |= engine_poll_watches(&engine.eager_watches);
	if (unlikely(drives % DRIVES_PER_TIMER_CHECK == 0) && engine.thread)
		activity |= check_timers();
	return activity;
}

static NOINLINE bool try_lock_unbiased(void)
{
	if (!lock_try_unbiased(&engine.lock))
		return false;
	if (shards_exist()) {
		lock_release(&engine.lock);
		return false;
	}
	shards_note_lock_user();
	return true;
}

inline bool engine_try_lock(void)
{
	signals_hold();
	if (likely(lock_try_biased(&engine.lock)) || try_lock_unbiased())
		return true;
	signals_release();
	return false;
}

static ALWAYS_INLINE bool drive_once(engine_cq_finder *find_cq, uint32_t cq_handle)
{
	unsigned activity = 0;
	uint32_t drives;

	if (shards_exist())
		return shards_drive(find_cq, cq_handle) & PORT_WORKED;
	drives = atomic_load_explicit(&engine.drives, memory_order_relaxed) + 1;
	atomic_store_explicit(&engine.drives, drives, memory_order_relaxed);
	/* Only try the lock: a thread that holds it or waits for it is making progress already. */
	if (likely(engine_try_lock())) {
		activity = drive_locked(drives);
		engine_unlock();
	}
	return activity & PORT_WORKED;
}

/*
 * Much can arrive during a wait. A poll that then said "empty" would let the program learn of a
 * peer's disconnection before the completions that came first, so the caller must look again.
 */
static NOINLINE bool wait_and_drive(engine_cq_finder *find_cq, uint32_t cq_handle)
{
	waiting_give_up_core();
	if (drive_once(find_cq, cq_handle))
		waiting_note_work();
	return true;
}

bool engine_drive(engine_cq_finder *find_cq, uint32_t cq_handle)
{
	if (drive_once(find_cq, cq_handle)) {
		waiting_note_work();
		return true;
	}
	if (unlikely(waiting_count_empty_poll(cq_handle)))
		return wait_and_drive(find_cq, cq_handle);
	/* The peer may run on this core's other hardware thread, which a tight loop would slow. */
	cpu_relax();
	return false;
}
