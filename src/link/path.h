/*
 * A path is a transport's only interface to the outside: a way to one peer, and timers. Links
 * implement it, and so does the tests' simulated network, so both drive the same transport code.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "link/packet.h"
#include "util/bits.h"
#include "util/list.h"
#include "util/timer.h"

struct link;
struct path;

/* How much a transport may send at present. */
struct path_limits {
	uint32_t window; /* payload bytes that one sender may leave unacknowledged */
	uint32_t burst;  /* payload bytes that may travel as one burst; 0 for single packets only */
	bool is_lossy;
};

/* What a path knows about whether its peer could have responded. Only link/silence.h reads it. */
struct path_silence {
	uint32_t packets_sent;
	/* One timeout in this many counts as a loss. 0 means none: the peer has yet to read. */
	uint32_t timeouts_per_loss;
	/* How long a remote peer may be silent merely because its process is not running. */
	uint64_t min_timeout_ns;
};

struct path_ops {
	/* False if there is no room. The link then resumes the transport until it has sent all. */
	bool (*send)(struct path *path, const struct packet *packet);
	/*
	 * Copies the payload of the packet being received to `parts`, which hold exactly that much.
	 * False if the payload could not be fetched: the parts may then hold anything, and the
	 * packet counts as lost.
	 */
	bool (*place)(struct path *path, const struct rx_packet *rx_packet,
		      const struct iovec *parts, unsigned count);
	/*
	 * Must be called before an unacknowledged PACKET_STABLE payload in this range may change.
	 */
	void (*revoke)(struct path *path, const void *start, size_t length);
	struct path_limits (*limits)(const struct path *path);
	/* Reports on the packets sent up to `packets_sent`, a count from an earlier call. */
	struct path_silence (*silence)(const struct path *path, uint32_t packets_sent);
	/* Sets the timer to expire after `delay_ns`, unless it is already due sooner. */
	void (*start_timer)(struct path *path, struct timer *timer, uint64_t delay_ns);
	/* The link that packets now take, or NULL. For link/early_write.h and link/tid_socket.h. */
	struct link *(*link)(struct path *path);
};

struct path {
	const struct path_ops *ops;
	struct counters *counters;
	struct timer_queue *timers;
	struct list waiters;
	/* After a loss, the wait before a probe is sent; 0 to use only the QP's timeout. */
	uint64_t probe_ns;
	uint8_t mtu_limit;  /* the port's enum ibv_mtu if it drops longer packets, or 0 */
	bool is_remote;     /* across a network, where nothing shows whether the peer is running */
	bool is_unattended; /* receiving this packet took a core from the program */
};

static inline void path_init(struct path *path, const struct path_ops *ops,
			     struct counters *counters, struct timer_queue *timers)
{
	path->ops = ops;
	path->counters = counters;
	path->timers = timers;
	path->mtu_limit = 0;
	path->is_remote = false;
	path->probe_ns = 0;
	path->is_unattended = false;
	list_init(&path->waiters);
}

static inline struct path_limits path_limits(const struct path *path)
{
	return path->ops->limits(path);
}

static inline bool path_carries_mtu(const struct path *path, uint8_t mtu)
{
	return !path->mtu_limit || mtu <= path->mtu_limit;
}

static inline void path_start_timer(struct path *path, struct timer *timer, uint64_t delay_ns)
{
	path->ops->start_timer(path, timer, delay_ns);
}

static inline void path_stop_timer(struct path *path, struct timer *timer)
{
	timer_cancel(path->timers, timer);
}

/* One of the many senders that share a path, such as a connected QP. */
struct path_waiter {
	struct list in_path;
	void (*resume)(struct path_waiter *waiter);
	uint64_t shard_id; /* of the shard that the sender last joined: see link/shard.h */
};

/* Queues a waiter after send() has refused its packet. list_remove() cancels the wait. */
static inline void path_wait_for_room(struct path *path, struct path_waiter *waiter)
{
	if (!list_is_linked(&waiter->in_path))
		list_append(&path->waiters, &waiter->in_path);
}

/*
 * For the path's owner: resumes waiters in turn, until one has to wait again. With a `shard_id`
 * other than 0, it stops at a waiter that is not in that shard, and returns false.
 */
static inline bool path_resume_shard_waiters(struct path *path, uint64_t shard_id)
{
	while (!list_is_empty(&path->waiters)) {
		struct path_waiter *waiter =
			container_of(path->waiters.next, struct path_waiter, in_path);

		if (shard_id && waiter->shard_id != shard_id)
			return false;
		list_remove(&waiter->in_path);
		waiter->resume(waiter);
		if (list_is_linked(&waiter->in_path))
			break;
	}
	return true;
}

static inline void path_resume_waiters(struct path *path)
{
	path_resume_shard_waiters(path, 0);
}
