/*
 * What adapters that speak InfiniBand's transports share: a port, routes to other processes, and
 * the sorting of arrivals. The engine's lock guards all of it.
 */
#pragma once

#include "engine/work.h"
#include "link/silence.h"
#include "nic/core/driver.h"
#include "transport/rc/rc.h"

struct ib_port;

/*
 * The way to whichever process has a slot of an adapter. Unlike a link it outlasts that process, so
 * QPs can keep it; packets for nobody are lost, as on a real network.
 */
struct ib_route {
	struct path path;
	struct ib_port *port;
	struct link *link; /* the one that is sent through, if any */
	struct fabric_address address;
	unsigned slot;
	unsigned users;
	struct list in_bucket;

	/* Over a network: about how many QPs await a first answer. See openings.h. */
	unsigned openings;
	bool has_answered; /* since the timer was set */
	struct timer opening_timer;
	struct silence silence;
};

struct ib_port_ops {
	/* Any packet but QP 1's. For RC, check the sender, then rc_receive(&port->batch, ...). */
	void (*receive)(struct ib_route *from, const struct ib_packet *packet);
	/* The process is leaving a link that may have lost its last ACKs: see rc_repeat_ack(). */
	void (*repeat_acks)(struct ib_route *route);
};

/* The connection manager. */
struct ib_manager {
	/* A UD packet for QP 1. It may send, but must not call into the adapter. */
	void (*receive)(struct ib_manager *manager, struct ib_route *from,
			const struct ib_packet *packet);
	/* The process at the far end has gone, or there was none. Its host would still answer. */
	void (*peer_gone)(struct ib_manager *manager, struct ib_route *route);
};

enum {
	IB_ROUTE_BUCKETS = 64,
	/* Over a network, managers talk to hosts. The route to this slot stands for them all. */
	IB_HOST_SLOT = 0,
};

struct ib_port {
	struct port port;
	const struct ib_port_ops *ops;
	struct nic *nic;
	ib_parse_fn *parse_vendor;  /* for the adapter's own opcodes; may be NULL */
	struct ib_manager *manager; /* may be NULL */
	/* The slot whose manager a packet for QP 1 is for. Set even without a manager. */
	unsigned (*find_manager)(const struct ib_port *port, const struct ib_packet *packet);
	bool is_open;
	struct rc_batch batch;
	struct list routes[IB_ROUTE_BUCKETS];
};

/* `slot_count` is how many processes the adapter's QP numbers have room for. */
void ib_port_init(struct ib_port *port, const struct ib_port_ops *ops, struct nic *nic,
		  unsigned slot_count);

/* Claims port->port.slot, when first needed. Harmless when repeated. Returns 0 or -errno. */
int ib_port_open(struct ib_port *port);

/* Once every route has been put. Harmless on a port that never opened. */
void ib_port_close(struct ib_port *port);

/* Takes in what has arrived, before something that it may concern changes. Not from a callback. */
void ib_port_catch_up(struct ib_port *port);

/* Before a region goes: catches up, then withdraws the packets that still point into it. */
void ib_port_release_mr(struct ib_port *port, const struct nic_mr *mr);

/* On an open port. NULL for lack of memory. A slot that cannot exist gives a silent route. */
struct ib_route *ib_route_get(struct ib_port *port, const struct fabric_address *address,
			      unsigned slot);
void ib_route_put(struct ib_route *route);
