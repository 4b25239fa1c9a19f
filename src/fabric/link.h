/*
 * The local link: a path between two ports on this machine. Packets cross in shared memory. A Unix
 * socket carries that memory's descriptor, wakes a sleeping peer, and reveals its death.
 *
 * A link lasts as long as both ports do. A process that later takes the same slot gets a new link,
 * so state that a device keeps for a link never mixes two peers.
 */
#pragma once

#include <sys/types.h>

#include "fabric/address.h"
#include "fabric/faults.h"
#include "fabric/link_memory.h"
#include "fabric/path.h"
#include "util/list.h"
#include "util/reactor.h"

struct port;

/* Which packets are worth a system call, to wake the thread at the other end. */
enum link_wake {
	LINK_WAKE_NEVER,
	LINK_WAKE_ONE_SIDED,
	LINK_WAKE_ALWAYS,
};

/* Owned by its port. */
struct link {
	struct path path; /* for transports */
	struct list in_port;
	struct link_memory *memory; /* NULL until connected */
	struct ring_consumer inbound;
	struct link_notice *own_notice;
	struct link_notice *peer_notice;
	bool is_blocked; /* a packet was refused for lack of room */
	bool is_closing;
	bool is_faulty; /* our packets pass through `faults` */
	bool has_complained;
	struct port *port;
	void *device_state; /* NULL until the device knows of the link */

	struct fabric_address peer_address;
	unsigned peer_slot;
	pid_t peer_pid;
	uint64_t cookie;
	struct reactor_source socket;
	struct timer closer;
	struct fault_queue faults;
	struct ring_producer outbound;
};

/* A link to the process in that slot of that adapter. It connects when it first sends. */
int link_create(struct port *port, const struct fabric_address *address, unsigned slot,
		struct link **link);

/* Passes a batch of arrivals to the port's device. Returns whether there were any. */
bool link_receive(struct link *link);

/* Returns whether that changed anything. */
bool link_wake_for(struct link *link, enum link_wake wake);

/* Has the link closed from a timer, once what has arrived is delivered. */
void link_close_soon(struct link *link);

/* The peer's LINK_TRAIT_*: none before it has answered. */
static inline uint32_t link_peer_traits(const struct link *link)
{
	return link->memory ? atomic_load_explicit(&link->peer_notice->traits, memory_order_relaxed)
			    : 0;
}

/* Once false, new work needs a new link: the slot may already have another process. */
static inline bool link_is_usable(const struct link *link)
{
	return !link->is_closing && !(link_peer_traits(link) & LINK_TRAIT_CLOSED);
}
