/*
 * All that a transport knows of the world: a way to one peer, and timers. Links implement it, and
 * so does the tests' simulated network, so both drive the same transport code.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "fabric/packet.h"
#include "util/timer.h"

struct path;

struct path_ops {
	/* False if there is no room. The transport is then resumed until it stops trying. */
	bool (*send)(struct path *path, const struct packet *packet);
	/*
	 * Copies the payload of the packet being received to `parts`, which hold exactly that much.
	 * False if it could not be had: the parts may then hold anything, and the packet is lost.
	 */
	bool (*place)(struct path *path, const struct arrival *arrival, const struct iovec *parts,
		      unsigned count);
	/* To be called before a PACKET_STABLE payload that is still unanswered may change. */
	void (*revoke)(struct path *path, const void *start, size_t length);
	/* How much payload may travel as one burst, or 0 when packets must travel singly. */
	uint32_t (*burst_limit)(const struct path *path);
	bool (*may_lose_packets)(const struct path *path);
	/*
	 * Whether the peer is alive but has yet to look at what was sent before `*mark` was set,
	 * which this call then does anew. A mark starts as 0.
	 */
	bool (*peer_is_behind)(struct path *path, uint32_t *mark);
	/* Has the timer expire within `delay_ns`; sooner, if it was going to. */
	void (*start_timer)(struct path *path, struct timer *timer, uint64_t delay_ns);
	void (*stop_timer)(struct path *path, struct timer *timer);
};

struct path {
	const struct path_ops *ops;
	struct counters *counters;
};
