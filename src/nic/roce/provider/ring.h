/* The program's end of a ring. */
#pragma once

#include "nic/roce/abi.h"
#include "verbs/provider.h"
#include "verbs/queue_lock.h"

struct roce_user_ring {
	struct queue_lock lock; /* guards this end's index, and the fields that a resize replaces */
	struct roce_ring *shared;
	uint32_t slot_shift;
	uint32_t index_mask;
	struct device_memory memory;
};

/* Replaces any earlier mapping. After a failure, the ring is both empty and full. */
int roce_map_ring(struct ibv_context *context, struct roce_map_record record,
		  struct roce_user_ring *ring);

/* Returns what ibv_post_recv() does. */
int roce_post_receives(struct roce_user_ring *ring, uint32_t max_sge, struct ibv_recv_wr *wr,
		       struct ibv_recv_wr **bad);

static inline void *roce_slot(const struct roce_user_ring *ring, uint32_t index)
{
	return &ring->shared->slots[(size_t)index << ring->slot_shift];
}

static inline uint32_t roce_next(const struct roce_user_ring *ring, uint32_t index)
{
	return (index + 1) & ring->index_mask;
}

static inline uint32_t roce_previous(const struct roce_user_ring *ring, uint32_t index)
{
	return (index - 1) & ring->index_mask;
}

/* Whether a producer at `index` has no slot left. */
static inline bool roce_is_full(const struct roce_user_ring *ring, uint32_t index)
{
	return roce_next(ring, index) ==
	       atomic_load_explicit(&ring->shared->consumer, memory_order_acquire);
}

static inline uint32_t roce_producer(const struct roce_user_ring *ring)
{
	return atomic_load_explicit(&ring->shared->producer, memory_order_relaxed);
}

static inline void roce_produce(const struct roce_user_ring *ring, uint32_t index)
{
	atomic_store_explicit(&ring->shared->producer, index, memory_order_release);
}

/* Whether the program has promised, by a thread domain, to use the PD's queues from one thread. */
static inline bool roce_is_single_threaded(struct ibv_pd *pd)
{
	return to_core_pd(pd)->td;
}
