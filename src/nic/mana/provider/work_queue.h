/*
 * The ring of a work queue, and writing WQEs into it. One thread at a time posts and one retires,
 * under different locks.
 */
#pragma once

#include <infiniband/verbs.h>

#include "nic/mana/rings.h"
#include "util/bits.h"

/* A WQE's header has one byte to count its SGEs, including one SGE of padding. */
enum {
	MANA_WQE_SGE_LIMIT = MANA_WQE_SGES - 1
};

struct mana_work_queue {
	uint8_t *ring;
	uint32_t units; /* a power of two */
	uint32_t id;
	uint32_t producer;
	_Atomic uint32_t consumer; /* released by the poller when the device is done with a WQE */
};

static inline uint32_t mana_wq_consumer(const struct mana_work_queue *wq)
{
	return atomic_load_explicit(&wq->consumer, memory_order_acquire);
}

static inline bool mana_wq_has_room(const struct mana_work_queue *wq, uint32_t units)
{
	return ((wq->producer - mana_wq_consumer(wq)) & MANA_INDEX_MASK) + units <= wq->units;
}

static inline void mana_wq_produce(struct mana_work_queue *wq, uint32_t units)
{
	wq->producer = (wq->producer + units) & MANA_INDEX_MASK;
}

static inline void mana_wq_consume(struct mana_work_queue *wq, uint32_t units)
{
	atomic_store_explicit(&wq->consumer, (mana_wq_consumer(wq) + units) & MANA_INDEX_MASK,
			      memory_order_release);
}

/* The ring keeps its contents. */
static inline void mana_wq_reset(struct mana_work_queue *wq)
{
	wq->producer = 0;
	atomic_store_explicit(&wq->consumer, 0, memory_order_relaxed);
}

/* The byte at `offset` in the WQE that is being written. */
static inline void *mana_wq_at(const struct mana_work_queue *wq, uint32_t offset)
{
	return wq->ring + ((wq->producer * MANA_UNIT + offset) & (wq->units * MANA_UNIT - 1));
}

/* A request's SGEs, as a WQE holds them. An empty list becomes one dummy SGE. */
struct mana_sge_list {
	const struct ibv_sge *sges;
	uint32_t count;
};

static inline struct mana_sge_list mana_sge_list(const struct ibv_sge *sges, int count)
{
	static const struct ibv_sge dummy = { .addr = MANA_DUMMY_ADDRESS };

	return count ? (struct mana_sge_list){ sges, count } : (struct mana_sge_list){ &dummy, 1 };
}

/* Writes the list from `offset` on, and zeroes what is left of the last unit. */
static inline void mana_wq_write_sges(struct mana_work_queue *wq, uint32_t offset,
				      struct mana_sge_list list)
{
	for (uint32_t i = 0; i < list.count; i++, offset += sizeof(struct mana_sge))
		*(struct mana_sge *)mana_wq_at(wq, offset) = (struct mana_sge){
			.address = list.sges[i].addr,
			.key = list.sges[i].lkey,
			.size = list.sges[i].length,
		};
	if (offset % MANA_UNIT)
		*(struct mana_sge *)mana_wq_at(wq, offset) = (struct mana_sge){ 0 };
}

/* Writes a receive WQE that there is room for. The store to `control` hands it to the device. */
static inline void mana_wq_post_receive(struct mana_work_queue *wq, struct mana_sge_list list,
					uint32_t flags, uint32_t psn)
{
	struct mana_recv_wqe *wqe = mana_wq_at(wq, 0);
	uint32_t control = flags | field_prep(MANA_WQE_OOB_SIZE, MANA_OOB_RECV) |
			   field_prep(MANA_WQE_SGES, list.count);

	wqe->header.padding = 0;
	wqe->psn_start = psn;
	wqe->psn_range = 0;
	mana_wq_write_sges(wq, sizeof(*wqe), list);
	__atomic_store_n(&wqe->header.control, control, __ATOMIC_RELEASE);
	mana_wq_produce(wq, mana_recv_wqe_units(list.count));
}
