/*
 * Fetching a large payload with both processes' cores. The receiver, which alone knows where the
 * bytes go, offers the sender the first half and reads the second. A sender that is polling takes
 * the offer and writes its half; otherwise the receiver reads that too. The last bytes land last.
 */
#pragma once

#include "link/shm/link.h"

/* As peer_memory_read(). */
int shared_copy_fetch(struct local_link *link, const struct ring_reference *reference,
		      const struct iovec *parts, unsigned count);

/* For a link that has_references_out. Returns whether it took an offer. */
bool shared_copy_help(struct local_link *link);
