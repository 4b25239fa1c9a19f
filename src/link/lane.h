/*
 * A lane: a way in for one receiver's bulk data alone, on which payloads land where they belong
 * without being copied there. Its packets arrive like any others, but in no order with them.
 *
 * The receiver tells its peer the lane's number, which the peer puts in the packets that it sends.
 */
#pragma once

#include <stdbool.h>

#include "link/packet.h"

/* Part of its receiver. All zero but for the first two fields, to begin with. */
struct lane {
	/*
	 * Where the payload of a packet that has yet to be read may land: all of it, or its start.
	 * Empty unless it is the very packet that would be accepted next. It changes nothing, and
	 * the answer holds only until the link returns to the engine.
	 */
	struct iovec (*aim)(const struct lane *lane, const struct rx_packet *rx_packet);
	/* While false, the link may close the lane to make room for another. */
	bool (*is_awaited)(const struct lane *lane);

	/* The rest is the link's to write. */
	uint16_t number;   /* 0 while it is closed */
	uint64_t landings; /* rises whenever data lands */
	void (*close)(struct lane *lane);
	void *link_state;
};

/* Harmless on a closed lane, and allowed while one of its packets is being received. */
static inline void lane_close(struct lane *lane)
{
	if (lane->number)
		lane->close(lane);
}
