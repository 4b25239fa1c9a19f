/*
 * The provider's record of each pending request, since a CQE carries no wr_id. One thread at a time
 * pushes and one pops, under different locks. Each stores its own counter with release, which
 * publishes or frees the entry, and loads the other's with acquire.
 */
#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "util/bits.h"

struct mana_shadow_entry {
	uint64_t wr_id;
	uint8_t opcode; /* enum ibv_wc_opcode */
	uint8_t units;  /* the size of its WQE */

	/* Only for a send request. */
	uint8_t read_units; /* the size of a read's WQE in the requester's receive queue */
	bool is_signaled;
	uint32_t last_psn;
};

struct mana_shadow_queue {
	struct mana_shadow_entry *entries;
	uint32_t mask;
	_Atomic uint32_t pushed;
	_Atomic uint32_t popped;
	uint32_t passed; /* how many of the oldest mana_shadow_next_signaled() has scanned */
};

static inline int mana_shadow_init(struct mana_shadow_queue *queue, uint32_t depth)
{
	uint64_t length = round_up_pow2(depth);

	queue->entries = calloc(length, sizeof(*queue->entries));
	queue->mask = length - 1;
	return queue->entries ? 0 : -ENOMEM;
}

static inline void mana_shadow_free(struct mana_shadow_queue *queue)
{
	free(queue->entries);
}

/* The caller holds both the pusher's and the popper's lock. */
static inline void mana_shadow_reset(struct mana_shadow_queue *queue)
{
	atomic_store_explicit(&queue->pushed, 0, memory_order_relaxed);
	atomic_store_explicit(&queue->popped, 0, memory_order_relaxed);
	queue->passed = 0;
}

static inline uint32_t mana_shadow_count(const struct mana_shadow_queue *queue)
{
	return atomic_load_explicit(&queue->pushed, memory_order_acquire) -
	       atomic_load_explicit(&queue->popped, memory_order_acquire);
}

static inline bool mana_shadow_is_full(const struct mana_shadow_queue *queue)
{
	return mana_shadow_count(queue) > queue->mask;
}

static inline void mana_shadow_push(struct mana_shadow_queue *queue, struct mana_shadow_entry entry)
{
	uint32_t pushed = atomic_load_explicit(&queue->pushed, memory_order_relaxed);
	struct mana_shadow_entry *slot = &queue->entries[pushed & queue->mask];

	/*
	 * Copy field by field. Otherwise the compiler builds the entry on the stack, and stalls on
	 * it.
	 */
	slot->wr_id = entry.wr_id;
	slot->opcode = entry.opcode;
	slot->units = entry.units;
	slot->read_units = entry.read_units;
	slot->is_signaled = entry.is_signaled;
	slot->last_psn = entry.last_psn;
	atomic_store_explicit(&queue->pushed, pushed + 1, memory_order_release);
}

/* For the side that pops. `age` is 0 for the oldest, and below mana_shadow_count(). */
static inline const struct mana_shadow_entry *
mana_shadow_peek(const struct mana_shadow_queue *queue, uint32_t age)
{
	uint32_t popped = atomic_load_explicit(&queue->popped, memory_order_relaxed);

	return &queue->entries[(popped + age) & queue->mask];
}

static inline void mana_shadow_pop(struct mana_shadow_queue *queue, uint32_t count)
{
	uint32_t popped = atomic_load_explicit(&queue->popped, memory_order_relaxed);

	queue->passed -= MIN_OF(queue->passed, count);
	atomic_store_explicit(&queue->popped, popped + count, memory_order_release);
}

/* For the side that pops: the oldest signaled request that no earlier call gave, or NULL. */
static inline const struct mana_shadow_entry *
mana_shadow_next_signaled(struct mana_shadow_queue *queue)
{
	uint32_t count = mana_shadow_count(queue);

	while (queue->passed < count) {
		const struct mana_shadow_entry *entry = mana_shadow_peek(queue, queue->passed++);

		if (entry->is_signaled)
			return entry;
	}
	return NULL;
}
