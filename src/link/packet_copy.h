/* A packet that a link has accepted and will send later, with bytes of its own. */
#pragma once

#include "link/packet.h"
#include "util/bits.h"
#include "util/list.h"

struct packet_copy {
	struct list in_queue;
	uint64_t release_ns; /* for a queue that goes by time */
	struct packet packet;
	struct iovec payload;
	uint8_t bytes[]; /* the header, then the payload */
};

/* Returns a copy that the caller must free, or NULL if memory runs out. */
struct packet_copy *packet_copy(const struct packet *packet);

static inline struct packet_copy *packet_copy_from(struct list *node)
{
	return container_of(node, struct packet_copy, in_queue);
}
