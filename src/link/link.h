/*
 * A link: a path between two ports, as devices and faults see it. It is a local link, through
 * shared memory (shm/link.h), or one across a network (udp/link.h).
 *
 * State that a device keeps for a link never mixes two peers. When another process takes the peer's
 * slot, either there is a new link or the device is told to renew this one.
 */
#pragma once

#include <stdatomic.h>

#include "link/capture.h"
#include "link/faults.h"
#include "link/path.h"
#include "pin/pin.h"
#include "rundir/address.h"
#include "util/list.h"

struct link;
struct port;
struct shard;

/* Which packets are worth waking the receiver's thread for. */
enum link_wake {
	LINK_WAKE_NEVER,
	LINK_WAKE_ONE_SIDED,
	LINK_WAKE_ALWAYS,
};

/* Sends without applying faults. A packet for an unreachable peer counts as sent, and is lost. */
typedef bool link_transmit_fn(struct link *link, const struct packet *packet);

/* Owned by its port. */
struct link {
	struct path path; /* for transports */
	struct list in_port;
	struct port *port;
	const struct port_ops *ops;
	struct shard *shard;                    /* see shard.h; NULL if the link is in none */
	void *device_state;                     /* NULL until the device knows of the link */
	const _Atomic uint8_t *has_peer_closed; /* NULL if there is no telling */
	bool is_blocked;                        /* a packet was refused for lack of room */
	bool is_closing;
	bool is_faulty; /* our packets pass through `faults` */
	bool is_captured;
	bool leaves_packet; /* see shard_leave_packet() */
	uint8_t channel;    /* see shard.h */

	const _Atomic uint64_t *peer_capture_id; /* NULL if there is no telling */
	struct fabric_address peer_address;
	unsigned peer_slot;
	link_transmit_fn *transmit;
	struct link_faults faults;
};

/*
 * Creates a link to the process in that slot of that adapter. It connects on its first send. Only a
 * local link can have a channel other than 0.
 */
int link_create(struct port *port, const struct fabric_address *address, unsigned slot,
		unsigned channel, struct link **link);

static inline bool links_share_a_slot(const struct link *one, const struct link *other)
{
	return one->peer_slot == other->peer_slot &&
	       fabric_address_equal(&one->peer_address, &other->peer_address);
}

/*
 * False once either end has begun to close the link. New requests then need a new link, since
 * another process may have taken the peer's slot.
 */
static inline bool link_is_usable(const struct link *link)
{
	return !link->is_closing &&
	       !(link->has_peer_closed &&
		 atomic_load_explicit(link->has_peer_closed, memory_order_relaxed));
}

/* Whether a local link's peer has died, without waiting for the reactor to report that. */
bool link_peer_has_died(const struct link *link);
void link_close_if_peer_died(struct link *link);

/* path_ops.start_timer for any path whose timers follow the real clock. */
void link_start_timer(struct path *path, struct timer *timer, uint64_t delay_ns);
/* path_ops.link for a path that is itself a link. */
struct link *link_of_path(struct path *path);

/* The rest is for the implementations in shm/ and udp/. */

/* `link` must be zeroed. */
void link_init(struct link *link, struct port *port, const struct path_ops *path_ops,
	       link_transmit_fn *transmit);

/* Has the device forget the link, and removes the link from its port. */
void link_finish(struct link *link);

/* Marks the link as out of room. The port then calls resume() until the packets fit. */
void link_block(struct link *link);

/*
 * Whether any part is registered memory that cannot be accessed at its address (pin/pin.h). The
 * link must then use link_send_indirect() or link_place_indirect().
 */
static inline bool parts_are_indirect(const struct iovec *parts, unsigned count)
{
	for (unsigned i = 0; unlikely(pins_indirect) && i < count; i++)
		if (address_is_indirect(parts[i].iov_base))
			return true;
	return false;
}

/* The path's send() and place() for such parts, through a bounce buffer. */
bool link_send_indirect(struct link *link, const struct packet *packet);
bool link_place_indirect(struct path *path, const struct rx_packet *rx_packet,
			 const struct iovec *parts, unsigned count);

/* `transmit` must equal link->transmit. It is passed in so that the call is direct. */
static inline bool link_send(struct link *link, const struct packet *packet,
			     link_transmit_fn *transmit)
{
	bool sent;

	if (parts_are_indirect(packet->payload, packet->payload_parts))
		return link_send_indirect(link, packet);
	sent = unlikely(link->is_faulty) ? faults_send(link, packet) : transmit(link, packet);
	if (unlikely(!sent))
		link_block(link);
	return sent;
}

/* Calls a link's real transmit function, through the capture if there is one. */
static inline bool link_transmit_through(struct link *link, const struct packet *packet,
					 link_transmit_fn *transmit)
{
	return unlikely(link->is_captured) ? capture_transmit(link, packet, transmit)
					   : transmit(link, packet);
}

/* Sends the packets that faults hold, then repeats the device's last responses without faults. */
void link_repeat_replies(struct link *link);
