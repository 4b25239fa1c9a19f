/*
 * Runs the devices on the program's own thread, and hands over to and from the background thread. A
 * "drive" is one call of engine_drive().
 */
#include <sched.h>

#include "engine/engine.h"
#include "engine/signals.h"
#include "engine/state.h"
#include "util/spin.h"

enum {
	/* More polls than a program makes between arming a CQ and going to sleep. */
	DRIVES_BEFORE_PARKING = 64,
	/* Empty polls before the core is offered to others. */
	POLLS_ALONE = 256,
	POLLS_CROWDED = 4,
	POLLS_BESIDE_A_BUSY_THREAD = 4096,
};

/*
 * A yield that took YIELD_SWITCHED_NS has run another thread. One that took YIELD_LOST_SLICE_NS has
 * lost a whole time slice to a busy thread.
 */
#define YIELD_SWITCHED_NS (3 * NS_PER_US / 2)
#define YIELD_LOST_SLICE_NS (750 * NS_PER_US)

struct yield_state {
	unsigned empty_polls;
	unsigned polls_before_yield;
};

static _Thread_local struct yield_state yield_state __attribute__((tls_model("initial-exec")));

/*
 * Yields the core. With more pollers than cores, the packet that we poll for cannot arrive until
 * its sender gets to run.
 */
static NOINLINE void offer_core(void)
{
	uint64_t start_ns = clock_now_ns();
	uint64_t took_ns;

	atomic_store_explicit(&engine.is_yielding, true, memory_order_relaxed);
	sched_yield();
	atomic_store_explicit(&engine.is_yielding, false, memory_order_relaxed);
	took_ns = clock_now_ns() - start_ns;
	yield_state.empty_polls = 0;
	if (engine.is_crowded != (took_ns >= YIELD_SWITCHED_NS))
		engine.is_crowded = took_ns >= YIELD_SWITCHED_NS;
	if (took_ns < YIELD_SWITCHED_NS)
		yield_state.polls_before_yield = POLLS_ALONE;
	else
		yield_state.polls_before_yield =
			took_ns < YIELD_LOST_SLICE_NS ? POLLS_CROWDED : POLLS_BESIDE_A_BUSY_THREAD;
}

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
	/* The thread's present tick may be a long one, and timers must not wait for its end. */
	if (engine.is_parked && engine.is_crowded && engine.thread)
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

static unsigned drive_locked(uint32_t drives)
{
	unsigned activity = engine_poll_ports();

	if (!list_is_empty(&engine.eager_watches))
		activity |= engine_poll_watches(&engine.eager_watches);
	if (unlikely(drives % DRIVES_PER_TIMER_CHECK == 0) && engine.thread) {
		activity |= engine_poll_watches_and_timers(clock_now_ns());
		if (!engine.is_parked)
			engine_park_if_driven();
	}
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

static inline bool drive_once(engine_cq_finder *find_cq, uint32_t cq_handle)
{
	unsigned activity = 0;
	uint32_t drives;

	if (shards_exist())
		return shards_drive(find_cq, cq_handle) & PORT_WORKED;
	drives = atomic_load_explicit(&engine.drives, memory_order_relaxed) + 1;
	atomic_store_explicit(&engine.drives, drives, memory_order_relaxed);
	/* Only try the lock: a thread that holds it or waits for it is making progress already. */
	signals_hold();
	if (likely(lock_try_biased(&engine.lock)) || try_lock_unbiased()) {
		activity = drive_locked(drives);
		engine_unlock();
	} else {
		signals_release();
	}
	return activity & PORT_WORKED;
}

/*
 * Much can arrive during a yield. A poll that then said "empty" would let the program learn of a
 * peer's disconnection before the completions that came first, so the caller must look again.
 */
static NOINLINE bool yield_and_drive(engine_cq_finder *find_cq, uint32_t cq_handle)
{
	offer_core();
	drive_once(find_cq, cq_handle);
	return true;
}

bool engine_drive(engine_cq_finder *find_cq, uint32_t cq_handle)
{
	if (drive_once(find_cq, cq_handle)) {
		yield_state.empty_polls = 0;
		return true;
	}
	if (unlikely(++yield_state.empty_polls > yield_state.polls_before_yield))
		return yield_and_drive(find_cq, cq_handle);
	/* The peer may run on this core's other hardware thread, which a tight loop would slow. */
	cpu_relax();
	return false;
}
