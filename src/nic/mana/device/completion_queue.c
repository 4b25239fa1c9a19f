/*
 * Completion queues and their events. As on the real adapter, a full CQ is overwritten.
 *
 * A context's CQs share one doorbell, and overwrite each other's arming. So if the context has
 * several CQs and the provider does not report arming, a CQ counts as armed whenever the program
 * has read its events. That may give an event too many, but never one too few.
 */
#include "nic/mana/device/device.h"

static bool is_own_arming(const struct mana_cq *cq, uint64_t doorbell)
{
	return field_get(MANA_DOORBELL_ID, (uint32_t)doorbell) == cq->id &&
	       (doorbell >> 32 & MANA_DOORBELL_CQ_ARM);
}

/*
 * Whether the entry that the doorbell names has been written. After repeated arming, the doorbell
 * can name an entry that is still to come.
 */
static bool has_passed(const struct mana_cq *cq, uint64_t doorbell)
{
	uint64_t range = (uint64_t)cq->depth * MANA_CQ_LAPS;
	uint64_t ahead = (cq->produced - (doorbell >> 32 & MANA_DOORBELL_CQ_INDEX)) & (range - 1);

	return ahead && ahead < range / 2;
}

static void notify(struct mana_cq *cq)
{
	cq->is_armed = false;
	cq->produced_at_event = cq->produced;
	cq->listener->on_completion(cq->listener);
}

static void arm(struct mana_cq *cq, uint64_t doorbell)
{
	/*
	 * The doorbell may not show this arming: another CQ may have overwritten it, and the
	 * provider does not ring it for a CQ that is still armed.
	 */
	bool is_due = is_own_arming(cq, doorbell)
			      ? has_passed(cq, doorbell)
			      : !cq->is_armed && cq->produced != cq->produced_at_event;

	cq->is_armed = true;
	if (is_due)
		notify(cq);
}

void mana_cq_arm(struct mana_cq *cq)
{
	if (cq->listener)
		arm(cq, atomic_load(mana_doorbell(cq->context, MANA_DOORBELL_CQ)));
}

static bool is_only_cq(const struct mana_cq *cq)
{
	return cq->in_context.next == cq->in_context.prev;
}

bool mana_cq_look_for_arming(struct engine_watch *watch)
{
	struct mana_cq *cq = container_of(watch, struct mana_cq, arm_watch);
	_Atomic uint64_t *word = mana_doorbell(cq->context, MANA_DOORBELL_CQ);
	uint64_t doorbell = atomic_load(word);

	if (!is_own_arming(cq, doorbell) || !atomic_compare_exchange_strong(word, &doorbell, 0))
		return false;
	arm(cq, doorbell);
	return true;
}

void mana_cq_infer_arming(struct mana_cq *cq)
{
	if (list_is_linked(&cq->arm_watch.in_engine) && !cq->is_armed)
		cq->is_armed = !cq->listener->has_unread_completion(cq->listener);
}

/* A program arms and then polls. After the fence, either it sees the CQE or we see its arming. */
static NOINLINE void catch_up_with_arming(struct mana_cq *cq)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (!mana_cq_look_for_arming(&cq->arm_watch) && !is_only_cq(cq))
		mana_cq_infer_arming(cq);
}

inline void mana_cq_post(struct mana_cq *cq, const struct mana_cqe *cqe)
{
	uint32_t depth = cq->depth;
	struct mana_cqe *entry = &cq->entries[cq->produced & (depth - 1)];
	uint32_t lap = field_prep(MANA_CQE_LAP, cq->produced >> __builtin_ctz(depth));

	mana_cqe_copy_report(entry, cqe);
	memset(entry->reserved, 0, sizeof(entry->reserved));
	/*
	 * The release publishes the CQE and its received data to the poller, which reads the lap.
	 */
	__atomic_store_n(&entry->owner, cqe->owner | lap, __ATOMIC_RELEASE);
	cq->produced++;
	if (unlikely(list_is_linked(&cq->arm_watch.in_engine)))
		catch_up_with_arming(cq);
	if (unlikely(cq->is_armed))
		notify(cq);
}
