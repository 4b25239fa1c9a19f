/*
 * The local link: a path between two ports on this machine. Packets cross in shared memory. A Unix
 * socket carries that memory's descriptor, wakes a sleeping peer, and reveals its death.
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

/* See early_writes.h. */
struct local_early_writes {
	struct list in_port; /* while ours stands */
	uint32_t given;      /* how many */
	uint32_t taken;      /* the number of the peer's latest that we have seen */
	uint32_t writes;     /* made under that one */
};

struct local_link {
	struct link base;
	struct link_memory *memory; /* NULL until connected */
	struct ring_consumer inbound;
	struct link_notice *own_notice;
	struct link_notice *peer_notice;
	struct link_access *own_access;
	struct link_access *peer_access;
	enum local_link_use use;
	bool has_warned;
	bool cannot_write;
	bool awaits_greeting;    /* ours, for which the kernel has no room yet */
	bool has_references_out; /* perhaps */
	uint8_t copies_alone;    /* to make before another share is offered */
	uint8_t one_way_batches; /* small ones, received since we last sent a request */
	uint64_t last_batch_ns;  /* of those, once they are many */
	uint32_t short_batches;  /* in a row, whatever we sent */
	uint32_t head_start;     /* bytes by which our part of a shared copy exceeds half */
	uint64_t seen_alive_ns;
	pid_t peer_pid;
	uint64_t cookie;
	struct local_early_writes early_writes;
	struct reactor_source socket;
	struct timer closer;
	struct timer idle_check;
	uint32_t produced_at_check;
	struct backlog backlog;
	struct extra_rings extra_rings;
	struct ring_producer outbound;
};

extern const struct path_ops local_link_path_ops;
link_transmit_fn local_link_transmit;

int local_link_create(struct port *port, const struct fabric_address *address, unsigned slot,
		      enum local_link_use use, struct link **created);

/* Takes over a socket that the port has accepted. */
void local_link_accept(struct port *port, int fd);

/* Tries to reach the peer. Afterwards link->memory tells whether that worked. */
void local_link_connect(struct local_link *link);

/* Two processes that call each other at once get two links. Gives the other one, or NULL. */
struct local_link *local_link_find_twin(const struct local_link *link);

/* While the link is blocked. */
void local_link_send_backlog(struct local_link *link);
/* As the link or the process ends. */
void local_link_pass_backlog_on(struct local_link *link);

/* For link->idle_check: gives the outbound ring's pages back once it is idle. */
void local_link_check_idleness(struct timer *timer, uint64_t now_ns);

/* Passes a batch of arrivals to the link's user. Returns whether there were any. */
bool local_link_receive(struct local_link *link);

/* Returns whether that changed anything. */
bool local_link_wake_for(struct local_link *link, enum link_wake wake);

/* As faults_review(), and tells the peer. */
void local_link_review_faults(struct local_link *link);

/* Makes the peer's end of the socket readable. */
void local_link_wake_peer(const struct local_link *link);

/* Without waiting for the reactor: 1 if the peer has hung up, 0 if not, -1 if a signal came. */
long local_link_poll_hang_up(const struct local_link *link);

/* Has the link closed from a timer, once what has arrived is delivered. */
void local_link_close_soon(struct local_link *link);

/* Tells the link's user, and frees it. */
void local_link_destroy(struct local_link *link);

static inline struct local_link *local_link_of(const struct path *path)
{
	return container_of(path, struct local_link, base.path);
}

/* For a look that must miss nothing. In a long exchange, a poll otherwise takes one packet. */
static inline void local_link_take_whole_batches(struct local_link *link)
{
	link->short_batches = 0;
}

/* Tells the peer whether replies are waiting for room. Releases those that have found it. */
static inline void local_link_owe_replies(struct local_link *link, bool owes)
{
	if (link->memory && atomic_load_explicit(&link->own_notice->has_pending_replies,
						 memory_order_relaxed) != owes)
		atomic_store_explicit(&link->own_notice->has_pending_replies, owes,
				      memory_order_release);
}

/* The peer's LINK_TRAIT_*: none before it has answered. */
static inline uint32_t local_link_peer_traits(const struct local_link *link)
{
	return link->memory ? atomic_load_explicit(&link->peer_notice->traits, memory_order_relaxed)
			    : 0;
}
