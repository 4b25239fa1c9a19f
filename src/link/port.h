/*
 * A port is one process's attachment to one adapter. The processes of a host share an adapter with
 * no daemon: each claims a slot with a file lock, which is released if it dies, and listens on that
 * slot's socket.
 *
 *   ports/ADDRESS            byte N is locked by the process in slot N
 *   ports/ADDRESS.N          that process's socket
 *   ports/ADDRESS.numbering  see rundir/numbering.h
 *   ports/ADDRESS.usage      see rundir/usage.h
 *   ports/arrivals           see rundir/arrivals.h
 *   ports/ADDRESS.udp        shared by the processes that use the UDP link (udp/group.h)
 */
#pragma once

#include "link/early_write.h"
#include "link/link.h"
#include "link/udp/network.h"
#include "rundir/arrivals.h"
#include "rundir/config.h"
#include "util/reactor.h"

/* At most this many receive() calls come before a resume(). */
enum {
	PORT_BATCH_LIMIT = 32
};

/* How a port calls its device. */
struct port_ops {
	/* A link was created, by either end. Must set link->device_state. Returns 0 or -errno. */
	int (*adopt)(struct link *link);
	/* The peer is gone, or the port is closing. */
	void (*forget)(struct link *link);
	void (*receive)(struct link *link, const struct rx_packet *rx_packet);
	/* After a batch of arrivals, and while the link is blocked: send whatever is due. */
	void (*resume)(struct link *link);
	/* The process is exiting: repeat the last ACKs, since retransmissions will get none. */
	void (*repeat_replies)(struct link *link);

	/* The rest are optional, and only for the UDP link. */

	/*
	 * A new process, `age_ns` old, has the peer's slot: drop the state kept about the previous
	 * one. Only requests outstanding for longer than `age_ns` can have reached the previous
	 * one.
	 */
	void (*renew)(struct link *link, uint64_t age_ns);
	/*
	 * The slot of the process that a PACKET_FOR_HOST is for. Must be safe on arbitrary bytes.
	 */
	unsigned (*find_slot)(struct link *link, const struct rx_packet *rx_packet);
};

struct port {
	/* Set by the device before opening. */
	const struct port_ops *ops;
	const struct fabric_config *fabric;
	struct counters *counters; /* COUNTER_SETS of them, if there may be shards */
	struct fault_set *faults;  /* may be NULL */
	struct fabric_address address;
	unsigned slot_count;
	const struct udp_network *network;
	struct in6_addr host;
	int *spare_udp_socket; /* may be NULL: see udp_port_prepare() */

	/*
	 * Counted by the device: packets that the program may have awaited without calling a verb.
	 */
	uint32_t one_sided_arrivals;

	unsigned slot;
	struct list local_links;
	unsigned local_link_count;
	bool has_channels; /* it has had a link on a channel other than 0 */

	/* Those in no shard, by whether a poll looks at them: see shm/idle_links.h. */
	struct list active_links;
	struct list idle_links;
	struct arrivals *arrivals;
	struct arrival_count *arrival_count;
	uint32_t arrivals_seen;
	uint32_t polls;

	struct list granting_links;
	struct udp_port *udp; /* NULL without --link udp; likewise hand_over_ops */
	const struct port_ops *hand_over_ops;
	struct capture *capture;      /* NULL without --pcap */
	struct port_ops captured_ops; /* `ops`, with the capture in front of receive() */
	struct port_ops faulty_ops;   /* `ops` behind a filter, for the links that faults concern */
	struct list in_engine;
	struct reactor *reactor;
	struct reactor_source listener;
	struct timer accept_retry;
	unsigned failed_accepts; /* in a row */
	/* No setup message is sent before this time: see ETOOMANYREFS in shm/setup.c. */
	uint64_t next_setup_ns;
	int claim_fd;
	int mcast_fd; /* -1 until link/mcast.h needs it */
};

/* Returns 0; -ENOMEM if every slot is taken; or another -errno. */
int port_open(struct port *port, struct reactor *reactor);
void port_close(struct port *port);

/* In a forked child: closes the inherited descriptors, which leaves the parent's port as it was. */
void port_abandon(struct port *port);

static inline void link_count_one_sided_arrival(const struct link *link)
{
	if (likely(!link->shard))
		link->port->one_sided_arrivals++;
}

/* Whether `address` is reached by UDP. Processes of one adapter always use shared memory. */
bool port_is_remote(const struct port *port, const struct fabric_address *address);

/* The slot that links will show for that process: 0 if the network tells only hosts apart. */
unsigned port_peer_slot(const struct port *port, const struct fabric_address *address,
			unsigned slot);

/* Whether a live process has that slot of the port's own adapter. */
bool port_slot_is_claimed(const struct port *port, unsigned slot);

/* Whether any process has used that adapter since the fabric was last swept. */
bool port_adapter_exists(const struct fabric_config *fabric, const struct fabric_address *address);

enum port_activity {
	PORT_WORKED = 1 << 0,
	/* Waiting for room, which causes no wake-up and must be polled for. */
	PORT_BLOCKED = 1 << 1,
};

/* Serves each link that has work once. Returns enum port_activity. */
unsigned port_poll(struct port *port);

/* Processes every packet that has arrived. Call it before destroying what they may be for. */
void port_catch_up(struct port *port);

/* These apply local_link_wake_for() and path_ops.revoke to every link of the port. */
bool port_wake_for(struct port *port, enum link_wake wake);
void port_revoke(struct port *port, const void *start, size_t length);

/* Call after the faults in force have changed. */
void port_review_faults(struct port *port);

enum port_exit {
	PORT_EXIT_ORDERLY,
	PORT_EXIT_ABRUPT, /* perhaps from a signal handler, so nothing more is received */
};

/*
 * Repeats the last responses and passes on backlogs, before the process exits or the port closes.
 */
void port_linger(struct port *port, enum port_exit how);

static inline bool port_is_at(const struct port *port, const struct fabric_address *address,
			      unsigned slot)
{
	return slot == port->slot && fabric_address_equal(address, &port->address);
}
