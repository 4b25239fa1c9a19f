/*
 * Datagrams for a peer that has stopped reading. A datagram QP sends in order to many peers, so it
 * must not wait for one; and a real adapter would still deliver to a stopped process's receives, so
 * they should not be dropped either. They wait here, and the QP goes on.
 *
 * If the sender ends first, it writes them to extra rings, and passes those over the link's socket.
 * The peer reads them after the link's own ring, as it closes its end.
 */
#pragma once

#include "link/link.h"
#include "link/shm/ring.h"

struct backlog {
	struct list packets;
	struct list passed; /* passed on, and yet to be freed */
	size_t bytes;       /* 0 if there are none */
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

/* Passes as many as the socket takes. It does not allocate, so a signal handler may call it. */
void backlog_pass_on(struct backlog *backlog, int socket, struct counters *counters);

/* The rings that a peer has passed on. All zero is empty. */
struct extra_rings {
	struct ring_memory **rings;
	unsigned count;
};

/* Reads once from the socket, and keeps any ring that comes. Returns the bytes, or -errno. */
ssize_t extra_rings_receive(struct extra_rings *extra, int socket);
void extra_rings_free(struct extra_rings *extra);
