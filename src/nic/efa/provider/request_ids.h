/*
 * The ids of a work queue's outstanding requests. The device echoes a 16-bit id in the CQE. Its low
 * bits index a table of the program's 64-bit wr_ids. Its high bits hold the QP's generation, which
 * distinguishes the QP's completions from those of an earlier QP with the same number.
 *
 * Requests complete in any order, and the index freed last is reused first. The poller does not
 * take the work queue's lock: it returns indexes through a ring, which the poster empties.
 *
 * A send queue with 64-bit ids has the device echo the wr_id itself. Its requests are only counted,
 * and nothing tells its completions from those of an earlier QP.
 */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "nic/efa/rings.h"
#include "util/bits.h"

struct efa_id_entry {
	uint64_t wr_id;    /* of the request that has this index */
	uint16_t place;    /* where this index is in `stack` */
	uint16_t stack;    /* a column of all indexes: `taken` in use, then the free ones */
	uint16_t returned; /* a column that forms the ring from poller to poster */
};

struct efa_request_ids {
	struct efa_id_entry *table; /* index_mask + 1 entries */
	uint32_t depth;
	uint16_t index_mask;
	uint16_t generation; /* shifted above the index */
	bool are_64_bit;     /* if set, the table has one entry, whose contents mean nothing */

	/* Written by the poster, under the work queue's lock. */
	uint32_t taken;
	uint32_t collected;

	/*
	 * Written by the poller, under the CQ's lock. The release publishes `returned`, and pairs
	 * with the acquire in efa_ids_collect().
	 */
	_Atomic uint32_t given_back;
};

int efa_ids_init(struct efa_request_ids *ids, uint32_t depth, uint16_t generation, bool are_64_bit);
void efa_ids_destroy(struct efa_request_ids *ids);

/* The poster's side */

static inline void efa_ids_free_index(struct efa_request_ids *ids, uint16_t index)
{
	struct efa_id_entry *table = ids->table;
	uint16_t place = table[index].place;
	uint16_t last;

	/*
	 * The index is not in use: the program wrote the WQE itself, or posted it before a reset.
	 */
	if (unlikely(place >= ids->taken))
		return;
	last = table[--ids->taken].stack;
	table[place].stack = last;
	table[last].place = place;
	table[ids->taken].stack = index;
	table[index].place = ids->taken;
}

/* Frees the indexes of the requests polled so far. */
static inline void efa_ids_collect(struct efa_request_ids *ids)
{
	uint32_t end = atomic_load_explicit(&ids->given_back, memory_order_acquire);

	if (ids->collected == end)
		return;
	if (ids->are_64_bit) {
		/* There are more completions than requests if some were an earlier QP's. */
		ids->taken -= MIN_OF(end - ids->collected, ids->taken);
		ids->collected = end;
		return;
	}
	do
		efa_ids_free_index(ids, ids->table[ids->collected++ & ids->index_mask].returned);
	while (ids->collected != end);
}

static inline bool efa_ids_exhausted(const struct efa_request_ids *ids)
{
	return ids->taken == ids->depth;
}

/* Allocates the 16-bit id that the device will echo. The ids must not be exhausted. */
static inline uint16_t efa_ids_take(struct efa_request_ids *ids, uint64_t wr_id)
{
	uint16_t index = ids->table[ids->taken++].stack;

	ids->table[index].wr_id = wr_id;
	return ids->generation | index;
}

/* The same for a send, with an id of either width. */
static inline void efa_ids_take_for_wqe(struct efa_request_ids *ids, uint64_t wr_id,
					struct efa_wqe_header *header)
{
	const uint64_t high_bits = wr_id & EFA_ID_HIGH_BITS;

	if (!ids->are_64_bit) {
		header->req_id = efa_ids_take(ids, wr_id);
		return;
	}
	ids->taken++;
	header->req_id = (uint16_t)wr_id;
	memcpy((uint8_t *)header + EFA_WQE_ID_WORD, &high_bits, sizeof(high_bits));
}

/* Gives up the last `count` ids that were taken. efa_ids_collect() must not have run since. */
static inline void efa_ids_untake(struct efa_request_ids *ids, uint32_t count)
{
	ids->taken -= count;
}

static inline void efa_ids_free_all(struct efa_request_ids *ids)
{
	efa_ids_collect(ids);
	ids->taken = 0;
}

/* The poller's side */

static inline bool efa_ids_is_current(const struct efa_request_ids *ids, uint16_t id)
{
	return (id & ~ids->index_mask) == ids->generation;
}

static inline uint64_t efa_ids_wr_id(const struct efa_request_ids *ids, uint16_t id)
{
	return ids->table[id & ids->index_mask].wr_id;
}

static inline void efa_ids_give_back(struct efa_request_ids *ids, uint16_t id)
{
	uint32_t count = atomic_load_explicit(&ids->given_back, memory_order_relaxed);

	ids->table[count & ids->index_mask].returned = id & ids->index_mask;
	atomic_store_explicit(&ids->given_back, count + 1, memory_order_release);
}
