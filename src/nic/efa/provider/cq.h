/* Completion queues. A CQ is one or more rings, its sub-CQs, which are polled in turn. */
#pragma once

#include "nic/efa/provider/context.h"
#include "nic/efa/provider/request_ids.h"
#include "nic/efa/rings.h"
#include "verbs/queue_lock.h"

struct efa_sub_cq {
	const struct efa_cqe *ring;
	_Atomic uint32_t consumed;
};

/*
 * `lock` guards everything that polling changes. The counts are atomic only so that an empty poll,
 * and arming, can read them without the lock.
 */
struct efa_user_cq {
	union {
		struct ibv_cq base;
		struct ibv_cq_ex ex;
	};
	struct efadv_cq direct;
	struct core_pd *parent; /* may be NULL */
	uint8_t *entries;       /* of all sub-CQs; NULL in a dma-buf that was given no pointer */
	struct device_memory ring_memory;
	struct efa_doorbell doorbell; /* its word is NULL if the driver gave none */
	uint32_t depth;               /* of each sub-CQ; a power of two */
	uint16_t sub_cq_count;        /* 0 without `entries`, so that a poll finds nothing */

	struct queue_lock lock;
	uint16_t next_sub_cq;
	uint16_t current_id;
	const struct efa_cqe *current;       /* NULL if the last poll found no CQE */
	struct efa_request_ids *current_ids; /* the pool to return current_id to, or NULL */
	_Atomic uint32_t consumed;           /* over all sub-CQs */
	_Atomic uint32_t events_read;
	struct efa_sub_cq sub_cqs[];
};

static inline struct efa_user_cq *to_efa_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct efa_user_cq, base);
}

static inline void efa_cq_ring_doorbell(const struct efa_user_cq *cq, bool arm)
{
	uint32_t consumed = atomic_load_explicit(&cq->consumed, memory_order_relaxed);
	uint32_t events = atomic_load_explicit(&cq->events_read, memory_order_relaxed);

	if (cq->doorbell.word)
		efa_doorbell_ring(&cq->doorbell,
				  field_prep(EFA_DOORBELL_COUNT, consumed) |
					  field_prep(EFA_CQ_DOORBELL_CMD_SN, events) |
					  field_prep(EFA_CQ_DOORBELL_ARM, arm));
}

int efa_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
		  struct ibv_cq_ex **result);
int efa_destroy_cq(struct ibv_cq *base);
int efa_arm_cq(struct ibv_cq *base, int solicited_only);
void efa_count_cq_event(struct ibv_cq *base);

/*
 * Call after removing a QP from its slot. Waits for any poller that had already found the QP, and
 * drops the CQ's pointer to `ids`.
 */
void efa_cq_forget(struct efa_user_cq *cq, const struct efa_request_ids *ids);

/* Sets the CQ's extended polling functions, with the readers that the two masks ask for. */
void efa_set_poll_ops(struct efa_user_cq *cq, uint64_t wc_flags, uint64_t direct_wc_flags);

int efa_poll_cq(struct ibv_cq *base, int limit, struct ibv_wc *wcs);
