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
	uint32_t produced_at_last_check;
	struct reactor_source socket;
	struct timer closer;
	struct fault_queue faults;
	struct ring_producer outbound;
};

/* A link to the process in that slot of that adapter. It connects when it first sends. */
int link_create(struct port *port, const struct fabric_address *address, unsigned slot,
		struct link **link);

/* False if there is no room: the port's resume() is then called until the device stops trying. */
bool link_send(struct link *link, const struct packet *packet);

/* Passes a batch of arrivals to the port's device. Returns whether there were any. */
bool link_receive(struct link *link);

/*
 * Copies the payload of the packet being received to `parts`, which hold exactly that much. False
 * if it could not be had, and then the parts may hold anything: treat the packet as lost.
 */
bool link_place(struct link *link, const struct arrival *arrival, const struct iovec *parts,
		unsigned count);

/* To be called before a PACKET_STABLE payload that is still unanswered may change. */
void link_revoke(struct link *link, const void *start, size_t length);

/* Whether the peer is alive but has yet to look at what was sent before the previous call. */
bool link_peer_is_behind(struct link *link);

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

static inline bool link_may_lose_packets(const struct link *link)
{
	return link->is_faulty || (link_peer_traits(link) & LINK_TRAIT_FAULTY);
}

/* How much payload may travel as one burst, or 0 when packets must travel singly. */
uint32_t link_burst_limit(const struct link *link);
