#include "engine/waiting.h"

#include <sched.h>

#include "engine/state.h"
#include "link/shm/idle_links.h"

/* A yield that took this long has run another thread. */
#define YIELD_SWITCHED_NS (3 * NS_PER_US / 2)
/* Sleeps that no packet ends grow from the first length to the second. */
#define FIRST_SLEEP_NS (2 * NS_PER_MS)
#define LONGEST_SLEEP_NS (8 * NS_PER_MS)

/* The next three are multiplied by the number of other pollers on the core. */
/* A yield that takes this long has lost a time slice to a busy thread. */
#define YIELD_LOST_SLICE_NS (750 * NS_PER_US)
/* A poller that has slept this long with no packet stays awake for a while. */
#define VAIN_SLEEP_NS (2 * NS_PER_MS)
#define LONGEST_SLEEPLESS_NS (12 * NS_PER_MS)

#define SLEEPLESS_AMONG_THREADS_NS (128 * NS_PER_MS)
/* A thread that takes longer than this from one fruitless wait to the next is computing. */
#define BARE_POLLS_NS (40 * NS_PER_US)
/* Nobody sleeps in the first eighth of each such period. */
#define SLEEP_PERIOD_NS (32 * NS_PER_MS)
/* Long enough for each of a few dozen pollers on a core to get a turn. */
#define COUNT_PERIOD_NS (256 * NS_PER_MS)

enum {
	/* Empty polls before the core is given up. */
	POLLS_ALONE = 256,
	POLLS_CROWDED = 4,
	POLLS_BESIDE_A_BUSY_THREAD = 4096,
};

enum {
	/* A sign of another poller on the core lasts for this many waits. */
	CROWDED_WAITS = 8,
	OTHER_POLLERS_LIMIT = 32,
	SLEEPS_BEFORE_YIELD = 16,
	/* Each sleep that a packet ends takes one part in this many off `sleepless_ns`. */
	SLEEPLESS_DECAY = 16,
};

_Thread_local struct waiting waiting;

struct sleep {
	const struct arrival_count *count;
	uint32_t seen;
	uint64_t until_ns;
};

static struct port *first_port(void)
{
	return list_is_empty(&engine.ports)
		       ? NULL
		       : container_of(engine.ports.next, struct port, in_engine);
}

static uint64_t scale_by_pollers(uint64_t time_ns)
{
	return time_ns * MAX_OF(waiting.other_pollers, 1);
}

static void look_for_other_pollers(const struct port *port, uint64_t now_ns)
{
	uint32_t period = (uint32_t)(now_ns / COUNT_PERIOD_NS);

	if (waiting.counted_in != period) {
		uint32_t others = arrivals_count_poller(port->arrivals, period) - 1;

		waiting.counted_in = period;
		waiting.other_pollers = MIN_OF(others, OTHER_POLLERS_LIMIT);
		engine.other_pollers = port->udp ? 0 : (uint8_t)waiting.other_pollers;
	}
	if (arrivals_take_core(port->arrivals, fabric_address_hash(&port->address, port->slot)))
		waiting.crowded_waits = CROWDED_WAITS;
	else if (waiting.crowded_waits)
		waiting.crowded_waits--;
}

static bool seems_to_wait_for_adapter(uint64_t now_ns)
{
	return waiting.sleeps_left && waiting.first_cq_polls > 1 &&
	       now_ns >= waiting.next_sleep_ns && now_ns % SLEEP_PERIOD_NS >= SLEEP_PERIOD_NS / 8;
}

/* Only one port's local links wake a sleeper, and a serving thread would take their packets. */
static bool can_be_woken(const struct port *port)
{
	return engine.is_parked && !port->udp && port->in_engine.next == &engine.ports;
}

/* Returns enum port_activity. Sets `sleep->count` if the caller should sleep. */
static unsigned prepare_sleep(struct sleep *sleep, uint64_t now_ns)
{
	struct port *port = first_port();
	unsigned activity;
	uint32_t seen;

	if (!port)
		return 0;
	if (engine.last_waiter && engine.last_waiter != lock_this_thread())
		waiting.next_sleep_ns = now_ns + SLEEPLESS_AMONG_THREADS_NS;
	engine.last_waiter = lock_this_thread();
	look_for_other_pollers(port, now_ns);
	if (!waiting.crowded_waits || !seems_to_wait_for_adapter(now_ns) || !can_be_woken(port))
		return 0;
	seen = port->arrival_count->value;
	idle_links_ask_to_be_woken(port);
	activity = engine_poll_ports() | engine_poll_watches_and_timers(now_ns);
	if (!activity)
		*sleep = (struct sleep){ port->arrival_count, seen,
					 timer_queue_deadline_ns(&engine.reactor.timers) };
	return activity;
}

static void sleep_until_arrival(const struct sleep *sleep, uint64_t now_ns)
{
	uint64_t period_ends_ns = now_ns - now_ns % SLEEP_PERIOD_NS + SLEEP_PERIOD_NS;
	uint64_t until_ns = MIN_OF(MAX_OF(sleep->until_ns, now_ns), period_ends_ns);
	uint64_t usual_ns = MIN_OF(MAX_OF(waiting.slept_ns, FIRST_SLEEP_NS), LONGEST_SLEEP_NS);
	uint64_t limit_ns = MIN_OF(until_ns - now_ns, usual_ns);

	if (arrivals_wait(sleep->count, sleep->seen, limit_ns)) {
		waiting.sleepless_ns -= waiting.sleepless_ns / SLEEPLESS_DECAY;
		return;
	}
	waiting.slept_ns += limit_ns;
	if (waiting.slept_ns < scale_by_pollers(VAIN_SLEEP_NS))
		return;
	waiting.sleepless_ns = MIN_OF(2 * waiting.sleepless_ns + waiting.slept_ns,
				      scale_by_pollers(LONGEST_SLEEPLESS_NS));
	waiting.slept_ns = 0;
	waiting.next_sleep_ns = clock_now_ns() + waiting.sleepless_ns;
}

/* Returns how many empty polls to make before the next wait. */
static unsigned yield(void)
{
	uint64_t began_ns = clock_now_ns();
	uint64_t took_ns;

	sched_yield();
	took_ns = clock_now_ns() - began_ns;
	if (took_ns < YIELD_SWITCHED_NS)
		return POLLS_ALONE;
	if (took_ns < scale_by_pollers(YIELD_LOST_SLICE_NS))
		return POLLS_CROWDED;
	if (!waiting.crowded_waits)
		return POLLS_BESIDE_A_BUSY_THREAD;
	/*
	 * Pollers that all spun for long would each take the others for busy threads, for ever. So
	 * beside other pollers the spin grows only while nothing arrives.
	 */
	return waiting.has_worked ? POLLS_CROWDED
				  : MIN_OF(3 * waiting.polls_before_wait + POLLS_CROWDED,
					   POLLS_BESIDE_A_BUSY_THREAD);
}

void waiting_give_up_core(void)
{
	uint64_t now_ns = clock_now_ns();
	struct sleep sleep = { .count = NULL };
	unsigned activity = 0;
	unsigned polls = POLLS_CROWDED;

	waiting.empty_polls = 0;
	if (!waiting.has_worked)
		waiting.sleeps_left =
			now_ns - waiting.waited_until_ns < BARE_POLLS_NS ? SLEEPS_BEFORE_YIELD : 0;
	else if (waiting.sleeps_left)
		waiting.sleeps_left--;
	if (waiting.has_worked)
		waiting.slept_ns = 0;
	if (!shards_exist() && engine_try_lock()) {
		activity = prepare_sleep(&sleep, now_ns);
		engine_unlock();
	}
	if (activity & PORT_WORKED) {
		waiting_note_work();
		return;
	}
	atomic_store_explicit(&engine.is_waiting, true, memory_order_relaxed);
	if (sleep.count)
		sleep_until_arrival(&sleep, now_ns);
	else
		polls = yield();
	atomic_store_explicit(&engine.is_waiting, false, memory_order_relaxed);
	if (engine.is_crowded != (polls != POLLS_ALONE))
		engine.is_crowded = polls != POLLS_ALONE;
	waiting.polls_before_wait = polls;
	waiting.has_worked = false;
	waiting.waited_until_ns = clock_now_ns();
}
