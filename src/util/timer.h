/*
 * Timers in an intrusive pairing heap, so setting one never allocates. The queue reads no clock;
 * its owner passes the time in.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/clock.h"
#include "util/lock.h"

struct timer {
	uint64_t deadline_ns; /* NEVER_NS while it is not set */
	void (*expire)(struct timer *timer, uint64_t now_ns);
	struct timer *child;
	struct timer *sibling;
	struct timer *previous; /* the parent of a first child, else the sibling before */
};

struct timer_queue {
	struct timer *earliest;
	/* While this is set, threads may call timer_set() and timer_queue_is_due() together. */
	bool is_shared;
	struct lock lock;
};

static inline void timer_init(struct timer *timer, void (*expire)(struct timer *, uint64_t))
{
	*timer = (struct timer){ .deadline_ns = NEVER_NS, .expire = expire };
}

/* Sets or moves the timer. NEVER_NS cancels it, and 0 means as soon as possible. */
void timer_set(struct timer_queue *queue, struct timer *timer, uint64_t deadline_ns);

static inline void timer_cancel(struct timer_queue *queue, struct timer *timer)
{
	timer_set(queue, timer, NEVER_NS);
}

/* Sets the timer only if the new deadline is earlier, and otherwise costs one comparison. */
static inline void timer_advance(struct timer_queue *queue, struct timer *timer,
				 uint64_t deadline_ns)
{
	if (deadline_ns < timer->deadline_ns)
		timer_set(queue, timer, deadline_ns);
}

static inline uint64_t timer_queue_deadline_ns(const struct timer_queue *queue)
{
	return queue->earliest ? queue->earliest->deadline_ns : NEVER_NS;
}

bool timer_queue_is_due(struct timer_queue *queue, uint64_t now_ns);

/* Expires every timer that is due, and tells whether there was one. */
bool timer_queue_run(struct timer_queue *queue, uint64_t now_ns);
