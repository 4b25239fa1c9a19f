/* A work queue in the program's memory, with the device's private size and consumer index. */
#pragma once

#include <string.h>

#include "nic/mana/rings.h"
#include "transport/ib/work.h"
#include "util/bits.h"

struct mana_ring {
	uint8_t *bytes;
	uint32_t units; /* a power of two */
	uint32_t next;  /* the index of the next WQE to take */
};

static inline uint32_t mana_index_distance(uint32_t from, uint32_t to)
{
	return (to - from) & MANA_INDEX_MASK;
}

/*
 * The address `offset` bytes into the next WQE. Memory is contiguous only to the end of that unit.
 */
static inline void *mana_ring_at(const struct mana_ring *ring, size_t offset)
{
	return ring->bytes +
	       (((size_t)ring->next * MANA_UNIT + offset) & ((size_t)ring->units * MANA_UNIT - 1));
}

/*
 * The control word of the WQE that starts `units` after the next one. The acquire makes visible
 * what the provider stored before that word.
 */
static inline uint32_t mana_ring_control(const struct mana_ring *ring, uint32_t units)
{
	const struct mana_wqe_header *header = mana_ring_at(ring, (size_t)units * MANA_UNIT);

	return __atomic_load_n(&header->control, __ATOMIC_ACQUIRE);
}

/* Copies `count` SGEs from `offset` in the next WQE. Returns the sum of their lengths. */
static inline uint64_t mana_ring_copy_sges(const struct mana_ring *ring, size_t offset,
					   struct ib_sge *sges, unsigned count)
{
	uint64_t length = 0;

	for (unsigned i = 0; i < count; i++, offset += sizeof(struct mana_sge)) {
		const volatile struct mana_sge *sge = mana_ring_at(ring, offset);

		sges[i] = (struct ib_sge){ sge->address, sge->size, sge->key };
		length += sges[i].length;
	}
	return length;
}

static inline void mana_ring_skip(struct mana_ring *ring, uint32_t units)
{
	ring->next = (ring->next + units) & MANA_INDEX_MASK;
}

/*
 * Zeroes and skips consumed units. A receive ring has no reliable producer index, so zeroes mark
 * where nothing is posted.
 */
static inline void mana_ring_erase(struct mana_ring *ring, uint32_t units)
{
	for (; units; units--) {
		memset(mana_ring_at(ring, 0), 0, MANA_UNIT);
		mana_ring_skip(ring, 1);
	}
}

static inline void mana_ring_erase_all(struct mana_ring *ring)
{
	memset(ring->bytes, 0, (size_t)ring->units * MANA_UNIT);
	ring->next = 0;
}

/* Whether a producer index is past the next WQE. */
static inline bool mana_ring_is_ahead(const struct mana_ring *ring, uint32_t index)
{
	return mana_index_distance(ring->next, index) - 1 < ring->units;
}

/* For a ring that starts zeroed. No key is 0, so a field that is still 0 may be unwritten. */
static inline bool mana_sges_look_written(const struct ib_sge *sges, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		if (sges[i].address != MANA_DUMMY_ADDRESS &&
		    !(sges[i].address && sges[i].key && sges[i].length))
			return false;
	return count > 0;
}

/* The number of SGEs in a receive WQE with this control word, or 0 if it is malformed. */
static inline unsigned mana_recv_sge_count(uint32_t control)
{
	unsigned count = field_get(MANA_WQE_SGES, control);
	bool fits = mana_recv_wqe_units(count) * MANA_UNIT <= MANA_MAX_RECV_WQE;

	return fits && field_get(MANA_WQE_OOB_SIZE, control) == MANA_OOB_RECV ? count : 0;
}
