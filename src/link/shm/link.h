/*
 * The local link: a path between two ports on this machine. Packets cross in shared memory, in one
 * ring for each direction. A Unix socket carries that memory's descriptor, wakes a sleeping peer,
 * and reveals the peer's death.
 *
 *   setup.c         connecting, accepting and closing
 *   link.c          sending and receiving
 *   ring.c          the rings; memory.h has the layout of all the shared memory
 *   peer_memory.c   direct reads and writes of the peer process's memory
 *   shared_copy.c   large payloads, which both processes copy half of
 *   early_writes.c  small RDMA writes that the requester stores itself
 *   backlog.c       datagrams for a peer that has stopped reading
 *   idle_links.c    which links a poll looks at
 *
 * A link is unconnected (`memory` is NULL) until its first send, or until the setup message arrives
 * on an accepted socket. It is closing once the peer has hung up: the `closer` timer then delivers
 * the remaining packets and frees it. The `idle_check` timer frees an idle ring's pages.
 *
 * No lock is shared, and neither end trusts what the other wrote. Packets arrive in order, and a
 * full ring blocks the sender rather than losing them. Some slots are reserved for responses, so
 * that two full rings cannot deadlock.
 *
 * A link lasts as long as both ports do. A process that later takes the same slot gets a new link.
 */
#pragma once

#include <sys/types.h>

#include "link/link.h"
#include "link/shm/backlog.h"
#include "link/shm/memory.h"
#include "util/reactor.h"

enum local_link_use {
	LOCAL_LINK_FOR_DEVICE,
	LOCAL_LINK_FOR_HAND_OVER, /* of datagrams that the kernel gave to the wrong process */
};

/* In the order in which a link with no traffic passes through them: see idle_links.h. */
enum local_link_activity {
	LOCAL_LINK_BUSY,
	LOCAL_LINK_QUIET,
	LOCAL_LINK_MARKED,
	LOCAL_LINK_IDLE,
};

/* See early_writes.h. */
struct local_early_writes {
	struct list in_port; /* linked while our grant is active */
	uint32_t given;      /* the number of our latest grant */
	uint32_t taken;      /* the number of the peer's latest grant that we have seen */
	uint32_t writes;     /* writes made under grant `taken` */
};

struct local_link {
	struct link base;
	struct list in_poll;        /* among the port's active links, its idle ones, or a shard's */
	struct link_memory *memory; /* NULL until connected */
	struct ring_consumer inbound;
	struct link_status *own_status;
	struct link_status *peer_status;
	struct link_access *own_access;
	struct link_access *peer_access;
	enum local_link_use use;
	uint8_t activity; /* enum local_link_activity */
	bool has_warned;
	bool cannot_write;
	bool has_refused_channel; /* the peer has closed a link on another channel unaccepted */
	bool is_setup_pending;    /* the kernel has no room yet for our setup message */
	bool has_references_out;  /* the ring may hold payloads passed by address */
	uint8_t copies_alone;     /* copies to make before offering another share */
	uint8_t one_way_batches;  /* small batches received since we last sent a request */
	uint64_t last_batch_ns;   /* when the last of those came, once they are many */
	uint32_t short_batches;   /* consecutive batches of at most EXCHANGE_PACKETS */
	uint32_t head_start;      /* bytes by which our part of a shared copy exceeds half */
	uint64_t seen_alive_ns;
	pid_t peer_pid;
	uint64_t cookie;
	struct local_early_writes early_writes;
	struct reactor_source socket;
	struct timer closer;
	struct timer idle_check;
	uint32_t produced_at_check;
	uint8_t times_freed; /* how often the ring has given its pages back, up to a limit */
	struct backlog backlog;
	struct extra_rings extra_rings;
	struct ring_producer outbound;
};

extern const struct path_ops local_link_path_ops;
link_transmit_fn local_link_transmit;

int local_link_create(struct port *port, const struct fabric_address *address, unsigned slot,
		      unsigned channel, enum local_link_use use, struct link **created);

/* Takes over a socket that the port has accepted. */
void local_link_accept(struct port *port, int fd);

/* Tries to reach the peer. Afterwards link->memory tells whether that worked. */
void local_link_connect(struct local_link *link);

/* Two processes that connect to each other at once get two links. Returns the other, or NULL. */
struct local_link *local_link_find_crossed(const struct local_link *link);

/* Sends what it can of the datagram backlog. Called while the link is blocked. */
void local_link_send_backlog(struct local_link *link);
/* Hands the datagram backlog to the peer, when the link or the process ends. */
void local_link_pass_backlog_on(struct local_link *link);

/* For link->idle_check: gives the outbound ring's pages back once it is idle. */
void local_link_check_idleness(struct timer *timer, uint64_t now_ns);

/* Receives, and sends what waits for room. Returns enum port_activity. */
unsigned local_link_poll(struct local_link *link);

/* Passes a batch of arrivals to the link's user. Returns whether there were any. */
bool local_link_receive(struct local_link *link);

/* Tells the peer which packets it must wake us for. Returns whether the setting changed. */
bool local_link_wake_for(struct local_link *link, enum link_wake wake);

/* As faults_review(), and tells the peer. */
void local_link_review_faults(struct local_link *link);

/* Makes the peer's end of the socket readable. */
void local_link_wake_peer(const struct local_link *link);

/* Without waiting for the reactor: 1 if the peer has hung up, 0 if not, -1 if a signal came. */
long local_link_poll_hang_up(const struct local_link *link);

/* Schedules the link's destruction, from a timer that first delivers what has arrived. */
void local_link_close_soon(struct local_link *link);

/* Has the link's user forget it, and frees the link. */
void local_link_destroy(struct local_link *link);

static inline struct local_link *local_link_of(const struct path *path)
{
	return container_of(path, struct local_link, base.path);
}

static inline struct local_link *local_link_in_poll(const struct list *node)
{
	return container_of(node, struct local_link, in_poll);
}

/* Makes the next poll take a whole batch. In a ping-pong, a poll otherwise takes one packet. */
static inline void local_link_take_whole_batches(struct local_link *link)
{
	link->short_batches = 0;
}

/*
 * Tells the peer whether responses are waiting for room. The release store publishes the responses
 * that have been pushed.
 */
static inline void local_link_set_replies_pending(struct local_link *link, bool is_pending)
{
	if (link->memory && atomic_load_explicit(&link->own_status->has_pending_replies,
						 memory_order_relaxed) != is_pending)
		atomic_store_explicit(&link->own_status->has_pending_replies, is_pending,
				      memory_order_release);
}

/* The peer's LINK_TRAIT_* bits, or 0 before it has accepted the link. */
static inline uint32_t local_link_peer_traits(const struct local_link *link)
{
	return link->memory ? atomic_load_explicit(&link->peer_status->traits, memory_order_relaxed)
			    : 0;
}
