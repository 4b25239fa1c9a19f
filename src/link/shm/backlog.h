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
	size_t bytes;       /* held in `packets`; 0 if it is empty */
	/*
	 * The ring's `consumed` when a datagram last found no room, and since when it is unchanged.
	 */
	uint32_t consumed;
	uint64_t stalled_since_ns;
};

/* Queues a datagram that found no room. False if the peer is reading, so the sender should wait. */
bool backlog_add(struct backlog *backlog, const struct packet *packet, uint32_t consumed,
		 struct counters *counters);

/* Sends queued datagrams, in order, until `push` refuses one. */
void backlog_send(struct backlog *backlog, struct link *link, link_transmit_fn *push);

void backlog_free(struct backlog *backlog);

/*
 * Passes the backlog to the peer in extra rings, as far as the socket has room. It does not call
 * malloc(), so a signal handler may use it.
 */
void backlog_pass_on(struct backlog *backlog, int socket, struct counters *counters);

/* The rings that a peer has passed on. All zero is empty. */
struct extra_rings {
	struct ring_memory **rings;
	unsigned count;
};

/* Reads once from the socket, and keeps any ring that comes. Returns the bytes, or -errno. */
ssize_t extra_rings_receive(struct extra_rings *extra, int socket);
void extra_rings_free(struct extra_rings *extra);
