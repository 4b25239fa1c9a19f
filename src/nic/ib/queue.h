/*
 * The ring interface: a CQ, an SRQ or a queue of a QP, in memory that the program maps. The adapter
 * says where the indices and entries lie; how they are used is the same for all.
 *
 * Indices wrap at the number of slots, of which one stays empty. Each side stores its own index
 * with release once it is done with the entries before it, and loads the other's with acquire. A
 * CQE starts with a struct ib_uverbs_wc, and a receive WQE with its wr_id.
 */
#pragma once

#include <stdatomic.h>

#include "nic/core/driver.h"

enum ib_queue_kind {
	IB_QUEUE_COMPLETIONS,
	IB_QUEUE_RECEIVES,
	IB_QUEUE_SENDS,
};

struct ib_queue {
	_Atomic uint32_t *head; /* the producer's index */
	_Atomic uint32_t *tail;
	uint8_t *entries;
	uint32_t slots;
	uint32_t entry_size;
	uint32_t sges;  /* how many SGEs an entry has room for */
	uint32_t index; /* the device's index; the program can overwrite the shared copy */
	/* In a CQ, the tail as last seen. In a send ring, the first request that is not finished.
	 */
	uint32_t oldest;
	struct mapping mapping;
};

struct ib_ring_format {
	/* Byte offsets from the start of the ring. */
	uint32_t head_offset;
	uint32_t tail_offset;
	uint32_t entries_offset;
	/* Byte offsets in a receive WQE. The mask selects the SGE count from a 32-bit word. */
	uint32_t sge_count_offset;
	uint32_t sge_count_mask;
	uint32_t sges_offset;
	bool rewinds_on_reset; /* RESET sets both indices of a receive queue to 0 */
	/* Sets `slots` and `entry_size`, for at least `depth` entries of queue->sges SGEs. */
	void (*shape)(enum ib_queue_kind kind, uint32_t depth, struct ib_queue *queue);
	/* Fills in a new ring's header. May be NULL. */
	void (*initialise)(const struct ib_queue *queue);
	/* Writes to `record` what the provider needs to map the ring. Returns the record's size. */
	size_t (*describe)(const struct ib_queue *queue, void *record);
};

enum {
	IB_RING_RECORD_LIMIT = 16
};

/* The ring's pages take no memory until they are written. Returns 0 or -errno. */
int ib_queue_create(struct nic_context *context, enum ib_queue_kind kind, uint32_t depth,
		    uint32_t sges, struct ib_queue *queue);
void ib_queue_destroy(struct nic_context *context, struct ib_queue *queue);

/* Replies to the command with the record that the provider needs to map the ring. */
void ib_queue_reply_mmap_info(const struct nic_context *context, const struct ib_queue *queue,
			      struct udata *udata);

/* Copies `count` entries, starting at `tail`, to the start of the empty ring `to`. */
void ib_queue_copy(struct ib_queue *to, const struct ib_queue *from, uint32_t tail, uint32_t count);

/* Empties a ring that the device consumes, without reading its entries. */
void ib_queue_discard(struct ib_queue *queue);

static inline void *ib_queue_entry(const struct ib_queue *queue, uint32_t index)
{
	return &queue->entries[(size_t)index * queue->entry_size];
}

static inline uint32_t ib_queue_next(const struct ib_queue *queue, uint32_t index)
{
	return index + 1 < queue->slots ? index + 1 : 0;
}

/* The number of entries between two indices, or 0 if the program has put either out of range. */
static inline uint32_t ib_queue_span(const struct ib_queue *queue, uint32_t tail, uint32_t head)
{
	if (unlikely(head >= queue->slots || tail >= queue->slots))
		return 0;
	return head >= tail ? head - tail : queue->slots - tail + head;
}

/*
 * A word after the last entry, where stock providers never look. It is set while the QP is in
 * error, and tells a built-in provider to make a doorbell call after posting receives.
 */
static inline _Atomic uint32_t *ib_queue_flush_flag(const struct ib_queue *queue)
{
	return ib_queue_entry(queue, queue->slots);
}
