/*
 * Shards let the program's threads run the devices at the same time.
 *
 * The engine starts with one lock for everything. If threads keep taking that lock in turn, it
 * gives each of them a shard (link/shard.h). A thread claims the CQs that it polls, the QPs that it
 * posts to, and their links. From then on it enters its shard for those calls, with plain stores to
 * a cache line of its own, and takes no lock.
 *
 * - Inside a shard, a thread may write only what the shard has claimed, and set timers. It may read
 *   anything that is in no shard.
 * - Taking the engine's lock pauses all shards, so its holder may touch anything, as ever. Claims
 *   are made under the lock, and timers expire under it.
 * - A packet or a WQE that involves something outside the shard is left where it is. The thread
 *   sets `needs_engine`, leaves the shard, and does that work under the lock.
 * - For a rare write to shared state, such as an event, a thread takes the lock from inside its
 *   shard. Other threads may be waiting to do the same, half way through their work. So such a
 *   holder must not touch what other shards have claimed.
 *
 * Pausing costs microseconds. So the shards end, and all claims lapse, if they are paused too
 * often, as when threads share a CQ. They also end when the background thread has to serve.
 */
#pragma once

#include "engine/engine.h"
#include "link/shard.h"

/* Enters the thread's shard. Returns NULL if it has none, and must take the lock instead. */
struct shard *engine_enter_shard(void);

/*
 * If the shard has set `needs_engine`, this takes the lock and returns false. The caller must then
 * finish the work, and call engine_unlock().
 */
bool engine_leave_shard(void);

/* For code that runs either under the lock or inside a shard, round a write to shared state. */
static inline void engine_lock_if_in_shard(void)
{
	if (unlikely(current_shard))
		engine_lock();
}

static inline void engine_unlock_if_in_shard(void)
{
	if (unlikely(current_shard))
		engine_unlock();
}

/* The rest need the lock. */

/* The calling thread's shard. NULL if there are no shards, or if none is left for this thread. */
struct shard *engine_own_shard(void);

/* The shard that has this id, or NULL if it has ended. */
struct shard *engine_find_shard(uint64_t id);

/* Sets an object's `shard_id`, unless another shard has the object. */
void engine_claim(const struct shard *shard, uint64_t *shard_id);

/* For a run in which every request must pass through shared state, such as the checker's. */
void engine_forbid_shards(void);
