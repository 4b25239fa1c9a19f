/* The four kinds of doorbell. Each is one release store, which publishes all earlier writes. */
#pragma once

#include "nic/mana/provider/work_queue.h"

/* The page that all the queues of a context share. */
struct mana_doorbells {
	_Atomic uint64_t *words;
};

static inline void mana_ring(struct mana_doorbells page, enum mana_doorbell doorbell, uint32_t id,
			     uint32_t count, uint32_t value)
{
	uint32_t low = field_prep(MANA_DOORBELL_ID, id) | field_prep(MANA_DOORBELL_COUNT, count);

	atomic_store_explicit(&page.words[doorbell / sizeof(uint64_t)], (uint64_t)value << 32 | low,
			      memory_order_release);
}

static inline void mana_ring_send(struct mana_doorbells page, const struct mana_work_queue *wq)
{
	mana_ring(page, MANA_DOORBELL_SEND, wq->id, 0, wq->producer * MANA_UNIT);
}

/* The count has 8 bits and cannot be 0, so posting a multiple of 256 WQEs rings no doorbell. */
static inline void mana_ring_receive(struct mana_doorbells page, const struct mana_work_queue *wq,
				     uint8_t new_wqes)
{
	if (new_wqes)
		mana_ring(page, MANA_DOORBELL_RECV, wq->id, new_wqes, wq->producer * MANA_UNIT);
}

/* Asks for a MANA_CQE_ARMED once `psn` is acknowledged. `wq` is the requester's receive queue. */
static inline void mana_ring_psn(struct mana_doorbells page, const struct mana_work_queue *wq,
				 uint32_t psn)
{
	mana_ring(page, MANA_DOORBELL_PSN, wq->id, 1, psn);
}

static inline void mana_ring_cq(struct mana_doorbells page, uint32_t id, uint32_t index, bool arm)
{
	mana_ring(page, MANA_DOORBELL_CQ, id, 0,
		  field_prep(MANA_DOORBELL_CQ_INDEX, index) | (arm ? MANA_DOORBELL_CQ_ARM : 0));
}
