/*
 * What adapters with InfiniBand's transports share: a port, routes to other processes, and the
 * dispatch of received packets. The engine's lock guards all of it, apart from what a shard has
 * claimed (shards.h).
 */
#pragma once

#include "engine/work.h"
#include "link/silence.h"
#include "nic/core/driver.h"
#include "transport/rc/rc.h"

struct ib_port;

/*
 * The path to whichever process holds a given slot of an adapter. Unlike a link, a route outlives
 * that process, so a QP can keep it. While the slot is empty, packets are lost, as on a network.
 */
struct ib_route {
	struct path path;
	struct ib_port *port;
	struct link *link; /* the link used for sending, or NULL */
	struct fabric_address address;
	unsigned slot;
	unsigned channel; /* see link/shard.h */
	unsigned users;
	struct list in_bucket;

	/* Over UDP, roughly how many QPs await their first response. See first_packets.h. */
	unsigned first_packets;
	bool has_response; /* since first_packet_timer was set */
	struct timer first_packet_timer;
	struct silence silence;
};

/* The parts of an RC QP that decide its route and its shard. */
struct ib_rc_end {
	struct nic_qp *qp;
	struct rc_qp *rc;
	struct ib_route **route;
	bool needs_lock; /* it shares state with other QPs, so it can be in no shard */
};

struct ib_port_ops {
	/*
	 * Takes every packet but QP 1's. For RC, it must check the sender and then call
	 * rc_receive(ib_port_batch(port), ...).
	 */
	void (*receive)(struct ib_route *from, const struct ib_packet *packet);
	/* The process is leaving a link that may have lost its last ACKs: see rc_repeat_ack(). */
	void (*repeat_acks)(struct ib_route *route);
	/* False if no RC QP has that number. */
	bool (*find_rc_end)(struct ib_port *port, uint32_t qpn, struct ib_rc_end *end);
};

/* The connection manager. */
struct ib_manager {
	/* A UD packet for QP 1. It may send, but must not call into the adapter. */
	void (*receive)(struct ib_manager *manager, struct ib_route *from,
			const struct ib_packet *packet);
	/*
	 * The process at the far end has exited, or never existed. On real hardware its host would
	 * still respond.
	 */
	void (*peer_gone)(struct ib_manager *manager, struct ib_route *route);
};

enum {
	IB_ROUTE_BUCKETS = 64,
	/*
	 * Over UDP, CM messages are addressed to hosts. The route to this slot serves the whole
	 * host.
	 */
	IB_HOST_SLOT = 0,
};

struct ib_port {
	struct port port;
	const struct ib_port_ops *ops;
	struct nic *nic;
	ib_parse_fn *parse_vendor;  /* for the adapter's own opcodes; may be NULL */
	struct ib_manager *manager; /* may be NULL */
	/* Finds the slot whose CM should get a packet for QP 1. Set even if `manager` is NULL. */
	unsigned (*find_manager)(const struct ib_port *port, const struct ib_packet *packet);
	bool is_open;
	uint8_t mtu_limit; /* an enum ibv_mtu if longer packets are dropped, or 0 */
	bool has_warned_of_mtu;
	struct list routes[IB_ROUTE_BUCKETS];
	struct {
		char gap[CACHE_LINE]; /* so that two threads' batches share no cache line */
		struct rc_batch batch;
	} by_shard[SHARD_LIMIT];
};

static inline struct rc_batch *ib_port_batch(struct ib_port *port)
{
	return &port->by_shard[shard_index].batch;
}

/* `slot_count` is how many processes the adapter's QP numbers have room for. */
void ib_port_init(struct ib_port *port, const struct ib_port_ops *ops, struct nic *nic,
		  unsigned slot_count);

/* Opens the port, which claims its slot. Does nothing if it is open. Returns 0 or -errno. */
int ib_port_open(struct ib_port *port);

/* Every route must have been put. Harmless on a port that was never opened. */
void ib_port_close(struct ib_port *port);

/*
 * Processes the packets that have already arrived. Call it before changing an object that they may
 * concern, and never from a transport's callback.
 */
void ib_port_catch_up(struct ib_port *port);

/* Call before deregistering an MR. Catches up, then revokes the packets that point into the MR. */
void ib_port_release_mr(struct ib_port *port, const struct nic_mr *mr);

/* With a mtu_limit: whether the packet is within it. The first that is not causes a warning. */
bool ib_port_carries(struct ib_port *port, const struct rx_packet *bytes);

/*
 * Takes a reference to a route, on an open port. Returns NULL for lack of memory. A route to a slot
 * that cannot exist drops every packet.
 */
struct ib_route *ib_route_get(struct ib_port *port, const struct fabric_address *address,
			      unsigned slot);
/* The same for the route that a link serves, which may be on any channel. */
struct ib_route *ib_route_get_for_link(const struct link *link);
void ib_route_put(struct ib_route *route);

/* Whether the route, which may be NULL, leads to this process on any channel. */
static inline bool ib_route_leads_to(const struct ib_route *route,
				     const struct fabric_address *address, unsigned slot)
{
	return route && route->slot == slot && fabric_address_equal(&route->address, address);
}
