/* Completion queues: cq.c makes and arms them, and poll.c turns their entries into completions. */
#pragma once

#include "nic/mana/provider/buffer.h"
#include "nic/mana/provider/context.h"
#include "util/list.h"
#include "util/lock.h"

/* Outlives the QPs that use it. */
struct mana_user_cq {
	union {
		struct ibv_cq base;
		struct ibv_cq_ex ex; /* unused, but libibverbs takes a new CQ as this type */
	};
	struct device_memory buffer;
	struct manadv_ctx_allocators allocators; /* zero unless they allocated the buffer */
	uint32_t requested_depth;                /* the depth passed to the kernel */
	uint32_t depth;                          /* a power of two */
	uint32_t id;

	/* `head` after the last poll, or 0 if that poll left work undone. Read without the lock. */
	_Atomic uint64_t idle_head;

	struct lock lock; /* guards the rest, and the consumer end of its QPs' queues */
	uint64_t head;    /* counts the entries read, starting at `depth` */
	uint32_t credit;  /* entries that may be read before the doorbell must be rung */
	bool has_entry;   /* `entry` has more to report than the last poll had room for */
	struct mana_cqe entry;
	struct list flushing_sends; /* of struct mana_qp_side */
	struct list flushing_receives;
};

static inline struct mana_user_cq *to_mana_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct mana_user_cq, base);
}

static inline const struct mana_cqe *mana_cq_slot(const struct mana_user_cq *cq, uint64_t index)
{
	return (const struct mana_cqe *)cq->buffer.start + (index & (cq->depth - 1));
}

/*
 * How often the slot of entry `index` has been written since the previous lap: 0 if the entry is
 * not there yet, 1 if it is, and more if the CQ has overrun.
 */
static inline unsigned mana_cq_writes_at(const struct mana_user_cq *cq, uint64_t index)
{
	uint32_t owner = __atomic_load_n(&mana_cq_slot(cq, index)->owner, __ATOMIC_ACQUIRE);
	uint64_t previous_lap = (index >> __builtin_ctz(cq->depth)) - 1;

	return (field_get(MANA_CQE_LAP, owner) - previous_lap) % MANA_CQ_LAPS;
}

int mana_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
		   struct ibv_cq_ex **result);
int mana_destroy_cq(struct ibv_cq *base);
int mana_arm_cq(struct ibv_cq *base, int solicited_only);
int mana_poll_cq(struct ibv_cq *base, int limit, struct ibv_wc *wcs);

/* Tells the device how far the CQ has been read, which disarms it. Needs the lock. */
void mana_cq_renew_credit(struct mana_user_cq *cq);
