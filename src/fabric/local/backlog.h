/*
 * Datagrams for a peer that has stopped reading. A datagram QP sends in order to many peers, so it
 * must not wait for one; and a real adapter would still deliver to a stopped process's receives, so
 * they should not be dropped either. They wait here, and the QP goes on.
 */
#pragma once

#include "fabric/link.h"

struct backlog {
	struct list packets;
	size_t bytes; /* 0 if there are none */
	/* The peer's progress when a datagram last found no room, and since when it has been that.
	 */
	uint32_t consumed;
	uint64_t stalled_since_ns;
};

/* For a datagram that cannot go now. False if the sender should wait, as the peer is reading. */
bool backlog_add(struct backlog *backlog, const struct packet *packet, uint32_t consumed,
		 struct counters *counters);

/* Sends as many as `push` takes. */
void backlog_send(struct backlog *backlog, struct link *link, link_transmit_fn *push);

void backlog_free(struct backlog *backlog);
