/*
 * What a thread does when its polls keep finding nothing. With more pollers than cores, the packet
 * that it polls for cannot arrive until its sender gets to run.
 *
 * - Alone on its core, it spins, and yields now and then to learn whether that is still so.
 * - Beside other processes that poll on the same fabric, it yields for as long as each yield brings
 *   a packet. Otherwise it sleeps until one arrives. The core then goes to the processes that have
 *   work, rather than round all that have none.
 * - A sleep that times out suggests that the program waits for something other than the adapter.
 *   The thread then only yields for a while, which grows each time.
 * - Beside a thread that computes, a yield loses a whole time slice. So it spins for longer first.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct waiting {
	unsigned empty_polls;
	unsigned polls_before_wait;
	unsigned crowded_waits; /* how many more may pass without a sign of another poller */
	unsigned sleeps_left;   /* before it tries yielding again */
	bool has_worked;        /* since the last wait */
	uint64_t next_sleep_ns;
	uint64_t sleepless_ns; /* for how long the next timeout rules sleeping out */
};

extern _Thread_local struct waiting waiting __attribute__((tls_model("initial-exec")));

static inline void waiting_note_work(void)
{
	waiting.empty_polls = 0;
	waiting.has_worked = true;
}

/* Returns whether it is time for waiting_give_up_core(). */
static inline bool waiting_count_empty_poll(void)
{
	return ++waiting.empty_polls > waiting.polls_before_wait;
}

/* Without the engine's lock. It may run the devices, so the caller must look at its CQ again. */
void waiting_give_up_core(void);
