/*
 * All that a transport knows of the world: a way to one peer, and timers. Links implement it, and
 * so does the tests' simulated network, so both drive the same transport code.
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

/* What a path knows of its peer's chances to respond. Only link/silence.h reads this. */
struct path_silence {
	uint32_t packets_sent;
	/* One timeout in so many counts as a loss; 0 for none, while the peer has yet to read. */
	uint32_t timeouts_per_loss;
	/* For how long a peer that cannot be seen may be silent only because it is not running. */
	uint64_t min_timeout_ns;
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
	struct path_limits (*limits)(const struct path *path);
	/* About the packets that had gone when `packets_sent` was as given. */
	struct path_silence (*silence)(const struct path *path, uint32_t packets_sent);
	/* Has the timer expire within `delay_ns`; sooner, if it was going to. */
	void (*start_timer)(struct path *path, struct timer *timer, uint64_t delay_ns);
	/* The link that packets now take, or NULL. For link/early_write.h and link/tid_socket.h. */
	struct link *(*link)(struct path *path);
};

struct path {
	const struct path_ops *ops;
	struct counters *counters;
	struct timer_queue *timers;
	struct list waiters;
	/* After a loss, how much silence suggests another; 0 to go by a QP's timeout alone. */
	uint64_t probe_ns;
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
	path->is_unattended = false;
	list_init(&path->waiters);
}

static inline struct path_limits path_limits(const struct path *path)
{
	return path->ops->limits(path);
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
