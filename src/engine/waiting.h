/*
 * What a thread does when its polls keep finding nothing. With more pollers than cores, the packet
 * that it polls for cannot arrive until its sender gets to run.
 *
 * - Alone on its core, it spins, and yields now and then to learn whether that is still so.
 * - Beside a thread that computes, a yield loses a whole time slice. So it spins for longer first.
 * - Beside other processes that poll on the same fabric, it yields after a few polls. Once a yield
 *   has brought no packet, its next waits are sleeps, each until a packet arrives. The core then
 *   goes to the processes that have work, rather than round all that have none.
 *
 * A program that polls may have other things to do, which a sleep would hold up. So the thread
 * does not sleep if it computes between polls, has CQs left to look at, or is not the process's
 * only poller; nor for a while after sleeping in vain; nor for a fixed eighth of the time.
 *
 * The more pollers share a core, the longer each waits for its turn, and for its peers to get
 * theirs. So the times that count as too long for a yield and for sleeping grow with the number
 * of pollers on the core.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct waiting {
	unsigned empty_polls;
	unsigned polls_before_wait;
	uint32_t first_cq;       /* the handle in the first empty poll since there was work */
	unsigned first_cq_polls; /* how often it has been found empty since then */
	unsigned crowded_waits;  /* waits left until the core no longer counts as shared */
	uint32_t counted_in;     /* the last period in which it counted the pollers on its core */
	unsigned other_pollers;  /* found then */
	unsigned sleeps_left;    /* before it tries yielding again */
	bool has_worked;         /* since the last wait */
	uint64_t waited_until_ns;
	uint64_t slept_ns; /* in a row, with no packet */
	uint64_t next_sleep_ns;
	uint64_t sleepless_ns; /* for how long the last timeout ruled sleeping out */
};

extern _Thread_local struct waiting waiting __attribute__((tls_model("initial-exec")));

static inline void waiting_note_work(void)
{
	waiting.empty_polls = 0;
	waiting.first_cq_polls = 0;
	waiting.has_worked = true;
}

/* Returns whether it is time for waiting_give_up_core(). */
static inline bool waiting_count_empty_poll(uint32_t cq_handle)
{
	if (!waiting.first_cq_polls)
		waiting.first_cq = cq_handle;
	waiting.first_cq_polls += cq_handle == waiting.first_cq;
	return ++waiting.empty_polls > waiting.polls_before_wait;
}

/* Without the engine's lock. It may run the devices, so the caller must look at its CQ again. */
void waiting_give_up_core(void);
