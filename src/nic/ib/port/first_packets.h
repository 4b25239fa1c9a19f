/*
 * Limits how many QPs on a route can be waiting for the response to a first packet, which is one
 * sent with nothing else unacknowledged. A network gives no back pressure, and each QP has a window
 * of its own. Thousands of QPs that started together would overflow the peer's socket, and then do
 * nothing but retransmit. So at the limit, each response lets one more QP start.
 */
#pragma once

#include "nic/ib/port/port.h"

/* Sends a PACKET_OPENING as the link's send() does, but also returns false while at the limit. */
bool ib_first_packets_send(struct ib_route *route, struct path *link, const struct packet *packet);

/* The callback of route->first_packet_timer. */
void ib_first_packets_on_timer(struct timer *timer, uint64_t now_ns);

static inline void ib_first_packets_note_response(struct ib_route *route)
{
	if (likely(!route->first_packets))
		return;
	route->first_packets--;
	route->has_response = true;
}
