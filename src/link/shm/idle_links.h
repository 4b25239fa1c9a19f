/*
 * Keeps the cost of an empty poll from growing with the number of peers. A port polls only the
 * links that have lately carried packets. It marks each of the others as unpolled, in the link's
 * memory. A sender that finds the mark clears it, and adds to the port's count in the arrivals file
 * (rundir/arrivals.h). A port whose count has changed looks at all its idle links.
 *
 * Every POLLS_PER_SWEEP polls, a "sweep" looks for links that have been quiet. No fence orders a
 * sender's packet before its test of the mark. So a link is polled for one more sweep after it is
 * marked, and each sweep also looks at one idle link.
 */
#pragma once

#include "link/port.h"
#include "link/shm/link.h"

enum {
	POLLS_PER_SWEEP = 64,
	/* A port with no more links than this polls them all. */
	FEW_LINKS = 2,
};

/* Has the port poll the link, until it has been quiet for a while. */
void local_link_activate(struct local_link *link);

/* For a sender that has found the mark. */
void local_link_report_arrival(struct local_link *link);

/*
 * Marks every link, so that the next packet ends an arrivals_wait(). The caller must poll once more
 * before it sleeps. A packet that is sent at this very moment may still wake nobody.
 */
void idle_links_ask_to_be_woken(struct port *port);

/* The out-of-line halves of idle_links_check(). */
void idle_links_take_arrivals(struct port *port);
void idle_links_sweep(struct port *port);

static inline bool idle_links_have_arrivals(const struct port *port)
{
	return atomic_load_explicit(&port->arrival_count->value, memory_order_relaxed) !=
	       port->arrivals_seen;
}

/* Called before each poll of the port's active links. */
static inline void idle_links_check(struct port *port)
{
	if (unlikely(idle_links_have_arrivals(port)))
		idle_links_take_arrivals(port);
	if (unlikely(++port->polls % POLLS_PER_SWEEP == 0))
		idle_links_sweep(port);
}
