/* What an empty poll does while there are shards. */
#include "engine/shards.h"
#include "engine/signals.h"
#include "engine/state.h"

/* How often a thread looks for timers that are due, and for shards whose threads do not poll. */
#define CHECK_INTERVAL_NS (100 * NS_PER_US)
/* A poll does not wait longer than this for a thread that has lost its core inside its shard. */
#define PAUSE_LIMIT_NS (20 * NS_PER_US)

enum {
	/*
	 * A pause to serve a neglected shard counts as three. One at each check then exceeds
	 * PAUSES_TO_END in its period, so a shard whose thread has stopped polling soon ends.
	 */
	EXTRA_PAUSES_FOR_HELP = 2
};

static bool has_work_outside_shards(void)
{
	list_for_each(node, &engine.ports)
		if (port_has_work_outside_shards(container_of(node, struct port, in_engine)))
			return true;
	return !list_is_empty(&engine.eager_watches) || !list_is_empty(&engine.watches);
}

/* Whether a shard with links has not been driven since this thread's last check. */
static bool finds_neglected_shard(struct thread_shard *own)
{
	bool is_found = false;

	for_each_thread_shard(other) {
		uint32_t drives = atomic_load_explicit(&other->drives, memory_order_relaxed);
		uint32_t *seen = &own->drives_seen[other - thread_shards];

		is_found |= drives == *seen && !list_is_empty(&other->shard.links);
		*seen = drives;
	}
	return is_found;
}

struct shard_turn {
	unsigned activity;
	bool wants_lock;
	bool finds_neglect;
};

static NOINLINE void check_the_rest(struct thread_shard *own, struct shard_turn *turn)
{
	uint64_t now_ns = clock_now_ns();

	turn->wants_lock |= has_work_outside_shards();
	if (now_ns - own->checked_at_ns < CHECK_INTERVAL_NS)
		return;
	own->checked_at_ns = now_ns;
	turn->finds_neglect = finds_neglected_shard(own);
	turn->wants_lock |=
		turn->finds_neglect || timer_queue_is_due(&engine.reactor.timers, now_ns);
}

static void drive_own_shard(struct thread_shard *own, const uint64_t *cq_shard_id,
			    struct shard_turn *turn)
{
	uint32_t drives = atomic_load_explicit(&own->drives, memory_order_relaxed) + 1;

	atomic_store_explicit(&own->drives, drives, memory_order_relaxed);
	turn->activity = shard_poll_links(&own->shard) | engine_poll_watches(&own->watches);
	turn->wants_lock = !cq_shard_id || *cq_shard_id != own->shard.id ||
			   (!(turn->activity & PORT_WORKED) && has_work_outside_shards());
	if (unlikely(drives % DRIVES_PER_TIMER_CHECK == 0))
		check_the_rest(own, turn);
}

static bool lock_briefly(void)
{
	signals_hold();
	if (engine_acquire(PAUSE_LIMIT_NS))
		return true;
	signals_release();
	return false;
}

NOINLINE unsigned shards_drive(engine_cq_finder *find_cq, uint32_t cq_handle)
{
	struct shard_turn turn = { .wants_lock = shard_state != SHARDS_PAUSED };
	bool has_lock = false;
	struct shard *shard;
	uint64_t *cq_shard_id;

	if (likely(shards_try_enter())) {
		drive_own_shard(own_shard, find_cq(cq_handle), &turn);
		has_lock = !engine_leave_shard();
	} else {
		engine.drives++;
	}
	if (likely(!has_lock) && (likely(!turn.wants_lock) || !lock_briefly()))
		return turn.activity;

	shard = engine_own_shard();
	cq_shard_id = find_cq(cq_handle);
	if (shard && cq_shard_id)
		engine_claim(shard, cq_shard_id);
	if (turn.finds_neglect)
		shards_count_pauses(EXTRA_PAUSES_FOR_HELP);
	turn.activity |= engine_poll_ports();
	if (engine.thread)
		turn.activity |= engine_poll_watches_and_timers(clock_now_ns());
	engine_unlock();
	return turn.activity;
}

uint32_t engine_count_drives(void)
{
	uint32_t drives = engine.drives;

	for_each_thread_shard(other)
		drives += atomic_load_explicit(&other->drives, memory_order_relaxed);
	return drives;
}
