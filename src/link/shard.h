/*
 * A shard is a part of the data path that one of the program's threads runs without the engine's
 * lock: some local links, and the QPs and CQs that they serve. engine/shards.h has the rules. This
 * file has what they mean for links.
 *
 * Two shards that talk to the same process need a link each. So the links between two ports have
 * channel numbers, and all but channel 0 are made for shards. The links of one channel are always
 * in the same shard. A channel has two links if both ends connected at once, or if both ends are
 * this port.
 */
#pragma once

#include <stdatomic.h>

#include "link/link.h"

enum {
	SHARD_LIMIT = COUNTER_SETS,
	/* A port with more links than this gets no more channels, since each costs a descriptor. */
	LINK_LIMIT_FOR_CHANNELS = 64,
};

struct shard {
	uint64_t id; /* marks its QPs and CQs; it is never used again once the shard has ended */
	unsigned index;
	struct list links;
	bool needs_engine;  /* its thread has met work that needs the engine's lock */
	bool has_lost_link; /* so it must end: a new link cannot be made inside a shard */
};

enum shard_state {
	SHARDS_NONE,
	SHARDS_PAUSED, /* no thread may enter its shard */
	SHARDS_RUNNING,
};

extern _Atomic uint8_t shard_state;

/* Set while the thread is inside its shard. */
extern _Thread_local struct shard *current_shard __attribute__((tls_model("initial-exec")));

/* The index of the thread's shard, or 0. It picks the thread's copy of a device's scratch data. */
extern _Thread_local unsigned shard_index __attribute__((tls_model("initial-exec")));

static inline bool shards_exist(void)
{
	return unlikely(atomic_load_explicit(&shard_state, memory_order_relaxed) != SHARDS_NONE);
}

/* For port_ops.receive, inside a shard: leaves the packet in its ring, for a holder of the lock. */
static inline void shard_leave_packet(struct link *link)
{
	link->leaves_packet = true;
	link->shard->needs_engine = true;
}

/* Inside the shard: serves each of its links once. Returns enum port_activity. */
unsigned shard_poll_links(struct shard *shard);

/* Inside any shard: whether a link that is in no shard needs to be polled. */
bool port_has_work_outside_shards(const struct port *port);

/* The rest need the engine's lock. */

/* False if faults, a capture or UDP concern the port, since all its links share their state. */
bool port_allows_shards(const struct port *port);

/*
 * Connects the link, and puts its channel in the shard. Fails if another shard has it, if the peer
 * has yet to accept a channel above 0, or if `is_free` (which may be NULL) is false for one of the
 * channel's links.
 */
bool shard_claim_link(struct shard *shard, struct link *link,
		      bool (*is_free)(const struct link *link));
void shard_release_link(struct link *link);
void shard_release_links(struct shard *shard);

/*
 * Finds or makes a link to the same process as `link`, on a higher channel that no other shard has.
 * Returns NULL if there can be no more channels.
 */
struct link *shard_find_other_link(const struct shard *shard, const struct link *link);

/* Whether the peer has finished with every packet that we have sent on this local link. */
bool link_is_drained(struct link *link);

/* For a link that has just been accepted: puts it in the shard that has its channel, if any. */
void shard_add_accepted_link(struct link *link);

/* Before a link is freed: ends its shard, and notes whether the peer has refused a channel. */
void shard_note_closed_link(struct link *link);
