/*
 * All that a transport knows of the world: a way to one peer, and timers. Links implement it, and
 * so does the tests' simulated network, so both drive the same transport code.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "link/early_write.h"
#include "link/packet.h"
#include "util/bits.h"
#include "util/list.h"
#include "util/timer.h"

struct tid_socket;
struct path;

/* What a path noted when it was last asked about its peer. All zero to begin with. */
struct path_mark {
	uint32_t sent;
	uint32_t extensions;
};

struct path_ops {
	/* False if there is no room. The transport is then resumed until it stops trying. */
	bool (*send)(struct path *path, const struct packet *packet);
	/*
	 * Copies the payload of the packet being received to `parts`, which hold exactly that much.
	 * False if it could not be had: the parts may then hold anything, and the packet is lost.
	 */
	bool (*place)(struct path *path, const struct rx_packet *rx_packet,
		      const struct iovec *parts, unsigned count);
	/* To be called before a PACKET_STABLE payload that is still unanswered may change. */
	void (*revoke)(struct path *path, const void *start, size_t length);
	/* How much payload may travel as one burst, or 0 when packets must travel singly. */
	uint32_t (*burst_limit)(const struct path *path);
	bool (*may_lose_packets)(const struct path *path);
	/* How many payload bytes one sender may leave unanswered. */
	uint32_t (*window)(const struct path *path);
	/*
	 * Whether a silence since `mark` was set, which this call then does anew, is no sign of
	 * loss: the peer is alive but has yet to look, or its answer may be waiting to be read.
	 */
	bool (*peer_is_behind)(struct path *path, struct path_mark *mark);
	/* May be NULL: see path_min_timeout_ns(). */
	uint64_t (*min_timeout_ns)(const struct path *path);
	/* Has the timer expire within `delay_ns`; sooner, if it was going to. */
	void (*start_timer)(struct path *path, struct timer *timer, uint64_t delay_ns);
	void (*stop_timer)(struct path *path, struct timer *timer);
	/* Only with a tid_socket_capacity: data is about to come. Opens the TID socket, if it can
	 * and must. */
	void (*await_tid_socket)(struct path *path, struct tid_socket *tid_socket);

	/* These three are for link/early_write.h, and may be NULL. */

	/* While a write is being received, and only if the path is_unattended. */
	void (*grant_early_writes)(struct path *path,
				   const struct early_write_grant *early_write_grant);
	/* Withdraws every early-write grant of this adapter. On return, no early write can land. */
	void (*revoke_early_writes)(struct path *path);
	/*
	 * For a whole write with nothing unanswered before it. If this is true the payload has
	 * landed, and the caller must send the packet as PACKET_PLACED, for which there is room.
	 */
	bool (*write_ahead)(struct path *path, const struct write_identity *write, uint64_t address,
			    const struct iovec *payload);
};

struct path {
	const struct path_ops *ops;
	struct counters *counters;
	struct timer_queue *timers; /* for `ops` alone */
	struct list waiters;
	/* After a loss, how much silence suggests another; 0 to go by a QP's timeout alone. */
	uint64_t probe_ns;
	uint32_t tid_socket_capacity; /* how much payload can wait in a TID socket; 0 if there are
					 none */
	bool is_remote;     /* across a network, where nothing shows whether the peer is running */
	bool is_unattended; /* the program had to be interrupted for what is being received */
};

static inline void path_init(struct path *path, const struct path_ops *ops,
			     struct counters *counters, struct timer_queue *timers)
{
	path->ops = ops;
	path->counters = counters;
	path->timers = timers;
	path->is_remote = false;
	path->probe_ns = 0;
	path->tid_socket_capacity = 0;
	path->is_unattended = false;
	list_init(&path->waiters);
}

/* How long the peer may be silent only because it is not running, where that cannot be seen. */
static inline uint64_t path_min_timeout_ns(const struct path *path)
{
	return path->ops->min_timeout_ns ? path->ops->min_timeout_ns(path) : 0;
}

static inline bool path_write_ahead(struct path *path, const struct write_identity *write,
				    uint64_t address, const struct iovec *payload)
{
	return path->ops->write_ahead && path->ops->write_ahead(path, write, address, payload);
}

/* One of the many senders that share a path, such as a connected QP. */
struct path_waiter {
	struct list in_path;
	void (*resume)(struct path_waiter *waiter);
};

/* After send() has refused a packet. list_remove() gives up the place in line. */
static inline void path_wait_for_room(struct path *path, struct path_waiter *waiter)
{
	if (!list_is_linked(&waiter->in_path))
		list_append(&path->waiters, &waiter->in_path);
}

/* For the path's owner: resumes waiters in turn, until one has to wait again. */
static inline void path_resume_waiters(struct path *path)
{
	while (!list_is_empty(&path->waiters)) {
		struct path_waiter *waiter =
			container_of(path->waiters.next, struct path_waiter, in_path);

		list_remove(&waiter->in_path);
		waiter->resume(waiter);
		if (list_is_linked(&waiter->in_path))
			break;
	}
}
