/*
 * One process's place on one adapter. The processes of a host share an adapter with no daemon:
 * each claims a slot, by a lock that dies with it, and listens on that slot's socket.
 *
 *   ports/ADDRESS        byte N is locked by the process in slot N
 *   ports/ADDRESS.N      its socket
 *   ports/ADDRESS.numbering  see numbering.h
 *   ports/ADDRESS.udp    shared by those that are on the network (udp/group.h)
 */
#pragma once

#include "link/early_write.h"
#include "link/link.h"
#include "link/udp/network.h"
#include "rundir/config.h"
#include "util/reactor.h"

/* At most this many receive() calls come before a resume(). */
enum {
	PORT_BATCH_LIMIT = 32
};

/* How a port calls its device. */
struct port_ops {
	/* A link has come to be, from either end: set link->device_state. Returns 0 or -errno. */
	int (*adopt)(struct link *link);
	/* The peer is gone, or the port is closing. */
	void (*forget)(struct link *link);
	void (*receive)(struct link *link, const struct rx_packet *rx_packet);
	/* After a batch of arrivals, and while the link is blocked: send whatever is due. */
	void (*resume)(struct link *link);
	/* The process is leaving, but a real adapter would stay to answer retransmissions. */
	void (*repeat_replies)(struct link *link);

	/* The rest are optional, and only for the UDP link. */

	/*
	 * Another process has the peer's slot: drop what was kept about the earlier one. Only what
	 * has gone unanswered for longer than `age_ns` can have come to that one.
	 */
	void (*renew)(struct link *link, uint64_t age_ns);
	/* Which process a PACKET_FOR_HOST from `link` is for. Any bytes at all must be safe. */
	unsigned (*find_slot)(struct link *link, const struct rx_packet *rx_packet);
};

struct port {
	/* Set by the device before opening. */
	const struct port_ops *ops;
	const struct fabric_config *fabric;
	struct counters *counters;
	struct fault_set *faults; /* may be NULL */
	struct fabric_address address;
	unsigned slot_count;
	const struct udp_network *network;
	struct in6_addr host;
	int *spare_udp_socket; /* may be NULL: see udp_port_prepare() */

	/* Counted by the device: the program may have waited for these without calling a verb. */
	uint32_t one_sided_arrivals;

	unsigned slot;
	struct list local_links;
	struct list granting_links;
	struct udp_port *udp; /* NULL without --link udp, as is the next */
	const struct port_ops *hand_over_ops;
	struct capture *capture;      /* NULL without --pcap */
	struct port_ops captured_ops; /* `ops`, with the capture in front of receive() */
	struct port_ops faulty_ops;   /* `ops` behind a filter, for the links that faults concern */
	struct list in_engine;
	struct reactor *reactor;
	struct reactor_source listener;
	struct timer accept_retry;
	unsigned failed_accepts;   /* in a row */
	uint64_t next_greeting_ns; /* after the kernel had no room for one */
	int claim_fd;
	int mcast_fd; /* -1 until link/mcast.h needs it */
};

/* Returns 0; -ENOMEM if every slot is taken; or another -errno. */
int port_open(struct port *port, struct reactor *reactor);
void port_close(struct port *port);

/* In a forked child: closes the inherited descriptors, which leaves the parent's port as it was. */
void port_abandon(struct port *port);

/* Whether the way there is the UDP link. One adapter's processes always meet in shared memory. */
bool port_is_remote(const struct port *port, const struct fabric_address *address);

/* The slot that links will show for that process: 0 if the network tells only hosts apart. */
unsigned port_peer_slot(const struct port *port, const struct fabric_address *address,
			unsigned slot);

/* Whether any process has used that adapter since the fabric was last swept. */
bool port_adapter_exists(const struct fabric_config *fabric, const struct fabric_address *address);

enum port_activity {
	PORT_WORKED = 1 << 0,
	PORT_BLOCKED = 1 << 1, /* waiting for room, which nothing announces */
};

/* Serves each link once. Returns enum port_activity. */
unsigned port_poll(struct port *port);

/* Serves the links until what had arrived is used up, before something that it may concern goes. */
void port_catch_up(struct port *port);

/* Each does for every link what its namesake in shm/link.h or path.h does for one. */
bool port_wake_for(struct port *port, enum link_wake wake);
void port_revoke(struct port *port, const void *start, size_t length);

/* After the faults in force have changed. */
void port_review_faults(struct port *port);

enum port_exit {
	PORT_EXIT_ORDERLY,
	PORT_EXIT_ABRUPT, /* perhaps from a signal handler, so nothing more is received */
};

/* Before the process exits with the port open. */
void port_linger(struct port *port, enum port_exit how);
