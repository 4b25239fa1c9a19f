/*
 * A network refuses nothing, and each QP has a window of its own. Thousands would overflow the
 * peer's socket, and then do nothing but resend. So they begin in turn, as answers come.
 */
#pragma once

#include "nic/ib/port/port.h"

/* As the link's send(), for a PACKET_OPENING. False also while it is not this one's turn. */
bool ib_openings_send(struct ib_route *route, struct path *link, const struct packet *packet);

/* For route->opening_timer. */
void ib_openings_on_timer(struct timer *timer, uint64_t now_ns);

static inline void ib_openings_note_answer(struct ib_route *route)
{
	if (likely(!route->openings))
		return;
	route->openings--;
	route->has_answered = true;
}
