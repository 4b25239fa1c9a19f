/* Starting, pausing and ending shards. */
#include "engine/shards.h"

#include <inttypes.h>

#include "engine/signals.h"
#include "engine/state.h"
#include "util/log.h"
#include "util/spin.h"

/* Both the hand-overs that start the shards and the pauses that end them are counted over this. */
#define PERIOD_NS (10 * NS_PER_MS)
/* The wait before shards are tried again doubles each time that they end within SUCCESS_NS. */
#define SHORTEST_WAIT_NS NS_PER_MS
#define LONGEST_WAIT_NS NS_PER_S
#define SUCCESS_NS (100 * NS_PER_MS)

enum {
	/* Times that the lock passes from one of the program's threads to another. */
	HAND_OVERS_TO_START = 64,
	PAUSES_TO_END = 256,
};

struct thread_shard thread_shards[SHARD_LIMIT];
_Atomic unsigned thread_shards_used;
_Thread_local struct thread_shard *own_shard;

static struct {
	uint64_t generation; /* how many times the shards have started */
	uint64_t started_ns;
	uint64_t period_began_ns;
	uint64_t next_try_ns;
	uint64_t wait_ns;
	uintptr_t last_thread;
	int count; /* of hand-overs or pauses in this period */
	bool must_end;
	bool are_forbidden;
	bool has_exit_key;
	pthread_key_t exit_key;
} shards;

void engine_forbid_shards(void)
{
	shards.are_forbidden = true;
}

static bool are_allowed(void)
{
	if (shards.are_forbidden || pins_indirect || !engine.is_parked ||
	    list_is_empty(&engine.ports))
		return false;
	list_for_each(node, &engine.ports)
		if (!port_allows_shards(container_of(node, struct port, in_engine)))
			return false;
	return true;
}

static void renew(struct thread_shard *own)
{
	own->shard.index = (unsigned)(own - thread_shards);
	own->shard.id = shards.generation * SHARD_LIMIT + own->shard.index;
	own->shard.has_lost_link = false;
	list_init(&own->shard.links);
	list_init(&own->watches);
}

/* Returns the count for the present period, in which this event is the last. */
static int count_in_period(uint64_t now_ns)
{
	if (now_ns - shards.period_began_ns > PERIOD_NS) {
		shards.period_began_ns = now_ns;
		shards.count = 0;
	}
	return ++shards.count;
}

void shards_note_lock_user(void)
{
	uint64_t now_ns;

	if (engine.lock.nesting || shards.last_thread == lock_this_thread())
		return;
	shards.last_thread = lock_this_thread();
	/* The clock is read only now and then, since this is a contended lock's path. */
	if (++shards.count < HAND_OVERS_TO_START)
		return;
	now_ns = clock_now_ns();
	shards.count = 0;
	if (now_ns - shards.period_began_ns < PERIOD_NS && now_ns >= shards.next_try_ns &&
	    !engine.lock.active_owner && are_allowed() && lock_can_fence_other_threads()) {
		shards.generation++;
		shards.started_ns = now_ns;
		shards.must_end = false;
		for_each_thread_shard(other)
			renew(other);
		engine.reactor.timers.is_shared = true;
		shard_state = SHARDS_PAUSED;
	}
	shards.period_began_ns = now_ns;
}

static void end_shards(uint64_t now_ns)
{
	unsigned used = 0;

	for_each_thread_shard(other) {
		used += !list_is_empty(&other->shard.links);
		shard_release_links(&other->shard);
	}
	log_debug("%u threads ran without the engine's lock for %" PRIu64 " ms", used,
		  (now_ns - shards.started_ns) / NS_PER_MS);
	shards.wait_ns = now_ns - shards.started_ns > SUCCESS_NS ? 0 : 2 * shards.wait_ns;
	shards.wait_ns = MIN_OF(MAX_OF(shards.wait_ns, SHORTEST_WAIT_NS), LONGEST_WAIT_NS);
	shards.next_try_ns = now_ns + shards.wait_ns;
	shards.count = 0;
	engine.reactor.timers.is_shared = false;
	shard_state = SHARDS_NONE;
}

static void on_thread_exit(void *thread_shard)
{
	engine_lock();
	((struct thread_shard *)thread_shard)->is_taken = false;
	own_shard = NULL;
	shard_index = 0;
	shards.must_end = true;
	engine_unlock();
}

static void take_shard(void)
{
	struct thread_shard *own = thread_shards;

	while (own->is_taken)
		if (++own == thread_shards + SHARD_LIMIT)
			return;
	if (!shards.has_exit_key)
		shards.has_exit_key = !pthread_key_create(&shards.exit_key, on_thread_exit);
	if (!shards.has_exit_key || pthread_setspecific(shards.exit_key, own))
		return;
	own->is_taken = true;
	if (own == thread_shards + thread_shards_used) {
		renew(own);
		thread_shards_used++;
	}
	own_shard = own;
	shard_index = own->shard.index;
}

struct shard *engine_own_shard(void)
{
	if (!shards_exist() || engine.lock.nesting || current_shard)
		return NULL;
	if (!own_shard)
		take_shard();
	return own_shard ? &own_shard->shard : NULL;
}

struct shard *engine_find_shard(uint64_t id)
{
	return shards_exist() && id / SHARD_LIMIT == shards.generation
		       ? &thread_shards[id % SHARD_LIMIT].shard
		       : NULL;
}

void engine_claim(const struct shard *shard, uint64_t *shard_id)
{
	if (engine_find_shard(*shard_id))
		return;
	*shard_id = shard->id;
	/* A pause that makes a claim is no sign that the shards are badly chosen. */
	shards_count_pauses(shards.count > 0 ? -1 : 0);
}

void shards_count_pauses(int extra)
{
	shards.count += extra;
}

/*
 * Returns false if time runs out. It also returns false if a thread awaits the lock inside its
 * shard, since only a caller that is inside a shard itself may run while another is half way
 * through its work.
 */
static bool wait_until_paused(const struct thread_shard *other, uint64_t began_ns,
			      uint64_t limit_ns)
{
	for (unsigned attempts = 0;; attempts++) {
		uint8_t presence = other->presence;

		if (presence != SHARD_INSIDE)
			return presence == SHARD_OUTSIDE || current_shard;
		if (clock_now_ns() - began_ns >= limit_ns)
			return false;
		spin_back_off(attempts);
	}
}

static bool pause_shards(uint64_t began_ns, uint64_t limit_ns)
{
	uint8_t before = atomic_exchange(&shard_state, SHARDS_PAUSED);

	/* After this, either a thread is visibly inside its shard, or it will see the pause. */
	if (before == SHARDS_RUNNING)
		lock_fence_other_threads();
	for_each_thread_shard(other) {
		if (!wait_until_paused(other, began_ns, limit_ns)) {
			shard_state = before;
			return false;
		}
	}
	if (!current_shard)
		for_each_thread_shard(other)
			list_prepend_all(&engine.eager_watches, &other->watches);
	return true;
}

/* With the lock, which it releases if it fails. */
static NOINLINE bool pause_shards_within(uint64_t limit_ns)
{
	struct caller_state caller = caller_state_save();
	uint64_t began_ns = clock_now_ns();
	bool has_lock = true;

	for (unsigned attempts = 0; has_lock && shards_exist() && !pause_shards(began_ns, limit_ns);
	     attempts++) {
		lock_release(&engine.lock);
		spin_back_off(attempts);
		has_lock = clock_now_ns() - began_ns < limit_ns &&
			   lock_acquire_within(&engine.lock, limit_ns);
	}
	caller_state_restore(caller);
	return has_lock;
}

bool engine_acquire(uint64_t limit_ns)
{
	/* No time limit here: another thread may count this one as paused, and hold the lock. */
	if (unlikely(current_shard)) {
		own_shard->presence = SHARD_AWAITS_LOCK;
		limit_ns = NEVER_NS;
	}
	return lock_acquire_within(&engine.lock, limit_ns) &&
	       (!shards_exist() || engine.lock.nesting || pause_shards_within(limit_ns));
}

static bool should_end(uint64_t now_ns)
{
	for_each_thread_shard(other)
		if (other->shard.has_lost_link)
			return true;
	return count_in_period(now_ns) > PAUSES_TO_END || shards.must_end || !are_allowed();
}

NOINLINE void shards_resume(void)
{
	uint64_t now_ns = clock_now_ns();

	/* The shards stay paused until this thread has left its own, and taken the lock again. */
	if (current_shard) {
		current_shard->needs_engine = true;
		own_shard->presence = SHARD_INSIDE;
		return;
	}
	if (should_end(now_ns)) {
		end_shards(now_ns);
		return;
	}
	list_for_each(node, &engine.eager_watches) {
		const struct engine_watch *watch =
			container_of(node, struct engine_watch, in_engine);
		struct shard *shard = watch->shard_id ? engine_find_shard(*watch->shard_id) : NULL;

		if (!shard)
			continue;
		list_remove(node);
		list_append(&container_of(shard, struct thread_shard, shard)->watches, node);
	}
	/* Revoke these now: a port's grants are on one list, which no shard may change. */
	list_for_each(node, &engine.ports)
		port_revoke_early_writes(container_of(node, struct port, in_engine));
	shard_state = SHARDS_RUNNING;
}

void shards_reset_in_child(void)
{
	for_each_thread_shard(other) {
		other->is_taken = other == own_shard;
		other->presence = SHARD_OUTSIDE;
	}
	shard_state = SHARDS_NONE;
}

static NOINLINE void wait_while_paused(void)
{
	struct caller_state caller = caller_state_save();

	for (unsigned attempts = 0; shard_state == SHARDS_PAUSED; attempts++)
		spin_back_off(attempts);
	caller_state_restore(caller);
}

bool shards_try_enter(void)
{
	struct thread_shard *own = own_shard;

	if (!own || current_shard)
		return false;
	signals_hold();
	atomic_store_explicit(&own->presence, SHARD_INSIDE, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	if (likely(atomic_load_explicit(&shard_state, memory_order_acquire) == SHARDS_RUNNING)) {
		current_shard = &own->shard;
		return true;
	}
	atomic_store_explicit(&own->presence, SHARD_OUTSIDE, memory_order_release);
	signals_release();
	return false;
}

struct shard *engine_enter_shard(void)
{
	/* Taking the lock instead of waiting would pause the others again as soon as they resume.
	 */
	while (unlikely(!shards_try_enter())) {
		if (!own_shard || current_shard || !shards_exist() || lock_is_mine(&engine.lock))
			return NULL;
		wait_while_paused();
	}
	return current_shard;
}

bool engine_leave_shard(void)
{
	bool is_finished = !current_shard->needs_engine;

	current_shard->needs_engine = false;
	current_shard = NULL;
	atomic_store_explicit(&own_shard->presence, SHARD_OUTSIDE, memory_order_release);
	if (likely(is_finished))
		signals_release();
	else
		engine_acquire(NEVER_NS);
	return is_finished;
}
