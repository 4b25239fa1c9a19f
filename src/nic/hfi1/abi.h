/*
 * What hfi1's driver and its providers exchange: Linux's rdmavt ABI, version 2. Completions and
 * receives go through mapped rings. Sends go through the kernel, and there are no doorbells.
 */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <stdatomic.h>

#include "util/bits.h"

enum {
	HFI1_DRIVER_ID = 15,
	HFI1_ABI_VERSION = 2,
};

/* The driver's reply for a new or resized CQ, and for a new QP or SRQ. */
struct hfi1_ring_reply {
	uint64_t key; /* 0 for a QP on an SRQ */
};

/* The driver data of MODIFY_SRQ. That command has no reply, so the new key is written here. */
struct hfi1_srq_request {
	uint64_t key_address;
};

/*
 * Indices wrap at the number of slots, and one slot always stays empty. Each side stores its own
 * index with release once it is done with the entries before it, and loads the other's with
 * acquire.
 */
struct hfi1_ring {
	_Atomic uint32_t head; /* the producer's */
	_Atomic uint32_t tail;
	uint8_t entries[];
};

struct hfi1_receive {
	uint64_t wr_id;
	uint8_t sge_count;
	uint8_t reserved[7];
	struct ibv_sge sges[];
};

static_assert(sizeof(struct hfi1_ring) == 8 && sizeof(struct hfi1_receive) == 16 &&
		      sizeof(struct ib_uverbs_wc) == 48 && sizeof(struct ibv_wc) == 48,
	      "the rings are driver ABI");

/* A ring, with a private copy of its geometry. The provider and the driver each have their own. */
struct hfi1_ring_view {
	struct hfi1_ring *shared;
	uint32_t slots;
	uint32_t entry_size;
};

static inline struct hfi1_ring_view hfi1_completion_ring(uint32_t depth)
{
	return (struct hfi1_ring_view){ .slots = depth + 1,
					.entry_size = sizeof(struct ib_uverbs_wc) };
}

static inline struct hfi1_ring_view hfi1_receive_ring(uint32_t depth, uint32_t sges)
{
	return (struct hfi1_ring_view){
		.slots = depth + 1,
		.entry_size = sizeof(struct hfi1_receive) + sges * sizeof(struct ibv_sge),
	};
}

static inline uint32_t hfi1_ring_sges(const struct hfi1_ring_view *ring)
{
	return (ring->entry_size - sizeof(struct hfi1_receive)) / sizeof(struct ibv_sge);
}

static inline void *hfi1_ring_entry(const struct hfi1_ring_view *ring, uint32_t index)
{
	return &ring->shared->entries[(size_t)index * ring->entry_size];
}

static inline uint32_t hfi1_ring_next(const struct hfi1_ring_view *ring, uint32_t index)
{
	return index + 1 < ring->slots ? index + 1 : 0;
}

/*
 * verbsim's addition to the ABI: a word after the last entry, where stock providers never look. It
 * is set while the QP is in error. A provider that finds it set after posting receives makes the
 * doorbell call, which flushes them. The provider's and the device's accesses are sequentially
 * consistent, so either the provider sees the flag or the device sees the receives.
 */
static inline _Atomic uint32_t *hfi1_ring_flush_flag(const struct hfi1_ring_view *ring)
{
	return hfi1_ring_entry(ring, ring->slots);
}

static inline size_t hfi1_ring_size(const struct hfi1_ring_view *ring)
{
	return sizeof(struct hfi1_ring) + (size_t)ring->slots * ring->entry_size + sizeof(uint32_t);
}

/* For the ring's one producer. Returns 0, -EINVAL or -ENOMEM. */
static inline int hfi1_ring_post_receive(const struct hfi1_ring_view *ring,
					 const struct ibv_recv_wr *wr)
{
	uint32_t head = atomic_load_explicit(&ring->shared->head, memory_order_relaxed);
	uint32_t next = hfi1_ring_next(ring, head);
	struct hfi1_receive *entry;

	if (unlikely((uint32_t)wr->num_sge > hfi1_ring_sges(ring) || head >= ring->slots))
		return -EINVAL;
	if (unlikely(next == atomic_load_explicit(&ring->shared->tail, memory_order_acquire)))
		return -ENOMEM;
	entry = hfi1_ring_entry(ring, head);
	entry->wr_id = wr->wr_id;
	entry->sge_count = (uint8_t)wr->num_sge;
	for (int i = 0; i < wr->num_sge; i++)
		entry->sges[i] = wr->sg_list[i];
	atomic_store_explicit(&ring->shared->head, next, memory_order_release);
	return 0;
}

/* For the ring's one consumer. `wcs` are struct ibv_wc or struct ib_uverbs_wc. Returns how many. */
static inline int hfi1_ring_poll(const struct hfi1_ring_view *ring, int limit, void *wcs)
{
	uint32_t head = atomic_load_explicit(&ring->shared->head, memory_order_acquire);
	uint32_t tail = atomic_load_explicit(&ring->shared->tail, memory_order_relaxed);
	const struct ib_uverbs_wc *entries = (const void *)ring->shared->entries;
	int count = 0;

	if (tail == head || unlikely(tail >= ring->slots || head >= ring->slots))
		return 0;
	for (; count < limit && tail != head; tail = hfi1_ring_next(ring, tail))
		((struct ib_uverbs_wc *)wcs)[count++] = entries[tail];
	atomic_store_explicit(&ring->shared->tail, tail, memory_order_release);
	return count;
}
