/*
 * Decides whether a silence is a loss, for every transport.
 *
 * A real adapter responds whether or not its process is running, but ours responds only when the
 * process gets a core. So a timeout counts as a loss only if the peer could have responded:
 *
 * - The local link sees whether the peer has read our packets. Until it has, no timeout counts.
 * - While responses wait for room, or for us to read them, only one timeout in many counts, so that
 *   a link that is always busy still shows a loss in the end.
 * - Across a network nothing shows whether the peer is running. Timeouts count, and cause
 *   resending, but a sender may not give up before the path's minimum timeout.
 */
#pragma once

#include "link/path.h"

/* One sender's wait for a response. Initially zero. */
struct silence {
	uint32_t packets_sent; /* the path's count when the current timeout began */
	uint32_t timeouts;     /* those that passed while only one in many counted */
};

/* Call when starting a timeout, after sending the packets that it covers. */
static inline void silence_begin(const struct path *path, struct silence *silence)
{
	silence->packets_sent = path->ops->silence(path, silence->packets_sent).packets_sent;
}

/* Call when a timeout expires. Returns whether it counts as a loss, and begins the next one. */
static inline bool silence_is_loss(const struct path *path, struct silence *silence)
{
	struct path_silence known = path->ops->silence(path, silence->packets_sent);

	silence->packets_sent = known.packets_sent;
	return known.timeouts_per_loss == 1 ||
	       (known.timeouts_per_loss && ++silence->timeouts % known.timeouts_per_loss == 0);
}

/* No sender gives up on a peer that has been silent for less than this. */
static inline uint64_t silence_min_timeout_ns(const struct path *path)
{
	return path->ops->silence(path, 0).min_timeout_ns;
}
