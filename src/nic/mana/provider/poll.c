/*
 * Polling. CQEs do not map one to one to completions. A MANA_CQE_ARMED retires every send request
 * up to its PSN, and a MANA_CQE_UC_SENT those up to the next signaled one. An error CQE fails one
 * request, and the provider then flushes the rest of that side. A CQE that matches no pending
 * request is dropped, so nothing that the device writes can make a poll hang.
 */
#include <endian.h>

#include "nic/mana/provider/cq.h"
#include "nic/mana/provider/psn.h"
#include "nic/mana/provider/qp.h"
#include "nic/mana/provider/status.h"
#include "verbs/doorbell_calls.h"

/* What is left of the caller's array. */
struct cqe_batch {
	struct ibv_wc *next;
	int room;
};

/*
 * Adds a successful completion. Like libmana, it leaves other fields unset, even a read's byte_len.
 */
static struct ibv_wc *report(struct cqe_batch *cqe_batch, const struct mana_qp_side *side,
			     const struct mana_shadow_entry *request)
{
	struct ibv_wc *wc = cqe_batch->next++;

	cqe_batch->room--;
	wc->wr_id = request->wr_id;
	wc->status = IBV_WC_SUCCESS;
	wc->opcode = request->opcode;
	wc->vendor_err = 0;
	wc->qp_num = side->qp->qp_num;
	wc->wc_flags = 0;
	wc->pkey_index = 0;
	return wc;
}

/* Reports the oldest request of a side, signaled or not. */
static inline struct ibv_wc *report_oldest(struct cqe_batch *cqe_batch, struct mana_qp_side *side)
{
	const struct mana_shadow_entry *request = mana_shadow_peek(&side->pending, 0);
	struct ibv_wc *wc = report(cqe_batch, side, request);

	mana_wq_consume(&side->wq, request->units);
	mana_shadow_pop(&side->pending, 1);
	return wc;
}

/* Sends */

static bool is_posted(const struct mana_shadow_queue *pending, uint32_t count, uint32_t psn)
{
	return !mana_psn_precedes(mana_shadow_peek(pending, count - 1)->last_psn, psn);
}

static bool is_finished(const struct mana_shadow_entry *request, uint32_t acknowledged_psn)
{
	return !mana_psn_precedes(acknowledged_psn, request->last_psn);
}

/*
 * Retires those of the `count` oldest requests that end at or before `psn`. Returns false if the
 * caller's array filled up first.
 */
static bool retire_sends(struct cqe_batch *cqe_batch, struct mana_requester *requester,
			 uint32_t count, uint32_t psn)
{
	struct mana_qp_side *side = &requester->side;
	uint32_t retired, units = 0, read_units = 0;

	for (retired = 0; retired < count && cqe_batch->room; retired++) {
		const struct mana_shadow_entry *request = mana_shadow_peek(&side->pending, retired);

		if (!is_finished(request, psn))
			break;
		units += request->units;
		read_units += request->read_units;
		if (request->is_signaled)
			report(cqe_batch, side, request);
	}
	if (retired) {
		mana_wq_consume(&side->wq, units);
		mana_wq_consume(&requester->reads, read_units);
		mana_shadow_pop(&side->pending, retired);
		atomic_store_explicit(&requester->rollback->left, mana_wq_consumer(&side->wq),
				      memory_order_release);
	}
	return retired == count || !is_finished(mana_shadow_peek(&side->pending, 0), psn);
}

/* The last PSN of the next signaled request not yet armed for, or else simply the next PSN. */
static uint32_t next_psn_to_arm(struct mana_requester *requester, uint32_t acknowledged_psn)
{
	const struct mana_shadow_entry *next = mana_shadow_next_signaled(&requester->side.pending);

	return next ? next->last_psn : mana_psn_next(acknowledged_psn);
}

/* Each of the handlers returns whether it has finished with the CQE. */
static bool handle_acknowledgement(struct cqe_batch *cqe_batch, struct mana_user_qp *qp,
				   const struct mana_cqe *cqe)
{
	struct mana_requester *requester = &qp->requester;
	uint32_t count = mana_shadow_count(&requester->side.pending);
	uint32_t psn = cqe->psn & MANA_PSN_MASK;
	bool is_done;

	if (cqe->aeth & MANA_CQE_NOT_ACK)
		return true;
	if (unlikely(count && !is_posted(&requester->side.pending, count, psn))) {
		log_debug("QP %#x: dropped an ACK for PSN %#x, which was not posted",
			  qp->core.base.qp_num, psn);
		return true;
	}
	is_done = retire_sends(cqe_batch, requester, count, psn);
	mana_ring_psn(qp->doorbells, &requester->reads, next_psn_to_arm(requester, psn));
	return is_done;
}

static NOINLINE bool handle_uc_sent(struct cqe_batch *cqe_batch, struct mana_qp_side *side)
{
	while (mana_shadow_count(&side->pending)) {
		const struct mana_shadow_entry *request = mana_shadow_peek(&side->pending, 0);

		if (request->is_signaled) {
			report_oldest(cqe_batch, side);
			break;
		}
		mana_wq_consume(&side->wq, request->units);
		mana_shadow_pop(&side->pending, 1);
	}
	return true;
}

/* Receives */

static bool handle_receive(struct cqe_batch *cqe_batch, struct mana_qp_side *side,
			   const struct mana_cqe *cqe)
{
	uint32_t type = field_get(MANA_CQE_TYPE, cqe->kind);
	struct ibv_wc *wc;

	if (unlikely(!mana_shadow_count(&side->pending) ||
		     cqe->wqe_offset / MANA_UNIT != mana_wq_consumer(&side->wq)))
		return true;
	wc = report_oldest(cqe_batch, side);
	wc->byte_len = cqe->length;
	wc->imm_data = htobe32(cqe->immediate);
	if (type == MANA_CQE_WRITE_IMM)
		wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
	if (type == MANA_CQE_SEND_IMM || type == MANA_CQE_WRITE_IMM)
		wc->wc_flags = IBV_WC_WITH_IMM;
	if (type == MANA_CQE_SEND_INV)
		wc->wc_flags = IBV_WC_WITH_INV;
	return true;
}

/* Errors */

static void fail_oldest(struct cqe_batch *cqe_batch, struct mana_qp_side *side,
			uint32_t vendor_error)
{
	struct ibv_wc *wc = report_oldest(cqe_batch, side);

	wc->status = mana_status_of(vendor_error);
	wc->vendor_err = vendor_error;
	if (wc->opcode == IBV_WC_RECV) {
		wc->byte_len = 0;
		wc->imm_data = 0;
	}
}

/* An error CQE is dropped if its side has nothing pending, or is already being flushed. */
static NOINLINE bool handle_error(struct cqe_batch *cqe_batch, struct mana_qp_side *side,
				  struct list *flushing, const struct mana_cqe *cqe)
{
	if (!mana_shadow_count(&side->pending) || list_is_linked(&side->flushing))
		return true;
	fail_oldest(cqe_batch, side, field_get(MANA_CQE_VENDOR_ERROR, cqe->kind));
	mana_fail_qp(to_mana_qp(side->qp));
	list_append(flushing, &side->flushing);
	return true;
}

/* The requests that end before the CQE's PSN have succeeded. */
static NOINLINE bool handle_send_error(struct cqe_batch *cqe_batch, struct mana_user_cq *cq,
				       struct mana_requester *requester, const struct mana_cqe *cqe)
{
	const struct mana_shadow_queue *pending = &requester->side.pending;
	uint32_t count = mana_shadow_count(pending);
	uint32_t psn = mana_psn_previous(cqe->psn);

	if (count && is_posted(pending, count, psn))
		retire_sends(cqe_batch, requester, count, psn);
	return cqe_batch->room &&
	       handle_error(cqe_batch, &requester->side, &cq->flushing_sends, cqe);
}

static NOINLINE void flush_sides(struct cqe_batch *cqe_batch, struct list *flushing)
{
	list_for_each(node, flushing) {
		struct mana_qp_side *side = container_of(node, struct mana_qp_side, flushing);

		while (cqe_batch->room && mana_shadow_count(&side->pending))
			fail_oldest(cqe_batch, side, MANA_ERROR_FLUSHED);
		if (mana_shadow_count(&side->pending))
			return;
		list_remove(node);
	}
}

/* Reading the CQ */

static bool names_requester(uint32_t owner)
{
	uint32_t role = owner & MANA_ID_ROLE;

	return owner & MANA_CQE_IS_SQ ? role != MANA_ROLE_RESPONDER_SQ
				      : role == MANA_ROLE_REQUESTER_RQ;
}

/* Ignores a CQE for a side that completes on another CQ, since we hold only this CQ's lock. */
static bool handle_entry(struct cqe_batch *cqe_batch, struct mana_user_cq *cq)
{
	struct mana_user_context *context = to_mana_context(cq->base.context);
	const struct mana_cqe *cqe = &cq->entry;
	struct mana_user_qp *qp = mana_qp_table_find(
		cqe->owner & MANA_CQE_IS_SQ ? &context->by_send_id : &context->by_recv_id,
		field_get(MANA_CQE_QUEUE_ID, cqe->owner));
	uint32_t type = field_get(MANA_CQE_TYPE, cqe->kind);
	bool is_send;

	if (unlikely(!qp))
		return true;
	if (type == MANA_CQE_ARMED)
		return qp->core.base.send_cq != &cq->base ||
		       handle_acknowledgement(cqe_batch, qp, cqe);
	if (likely(type != MANA_CQE_ERROR && !(cqe->owner & MANA_CQE_IS_SQ)))
		return qp->core.base.recv_cq != &cq->base ||
		       handle_receive(cqe_batch, &qp->responder, cqe);

	is_send = names_requester(cqe->owner);
	if ((is_send ? qp->core.base.send_cq : qp->core.base.recv_cq) != &cq->base)
		return true;
	if (type != MANA_CQE_ERROR)
		return type != MANA_CQE_UC_SENT || !is_send ||
		       handle_uc_sent(cqe_batch, &qp->requester.side);
	return is_send ? handle_send_error(cqe_batch, cq, &qp->requester, cqe)
		       : handle_error(cqe_batch, &qp->responder, &cq->flushing_receives, cqe);
}

static void read_entry(struct mana_user_cq *cq)
{
	const struct mana_cqe *slot = mana_cq_slot(cq, cq->head++);

	mana_cqe_copy_report(&cq->entry, slot);
	cq->entry.owner = slot->owner;
	if (unlikely(--cq->credit == 0))
		mana_cq_renew_credit(cq);
}

/* Returns false if the CQ has overflowed. */
static bool handle_entries(struct cqe_batch *cqe_batch, struct mana_user_cq *cq)
{
	while (cqe_batch->room) {
		if (!cq->has_entry) {
			unsigned writes = mana_cq_writes_at(cq, cq->head);

			if (writes != 1)
				return writes == 0;
			read_entry(cq);
		}
		cq->has_entry = !handle_entry(cqe_batch, cq);
	}
	return true;
}

static bool is_flushing(const struct mana_user_cq *cq)
{
	return !list_is_empty(&cq->flushing_sends) || !list_is_empty(&cq->flushing_receives);
}

static NOINLINE int poll_under_lock(struct mana_user_cq *cq, int limit, struct ibv_wc *wcs)
{
	struct cqe_batch cqe_batch = { wcs, limit };
	bool is_intact;

	lock_acquire(&cq->lock);
	is_intact = handle_entries(&cqe_batch, cq);
	if (unlikely(is_flushing(cq))) {
		flush_sides(&cqe_batch, &cq->flushing_sends);
		flush_sides(&cqe_batch, &cq->flushing_receives);
	}
	atomic_store_explicit(&cq->idle_head, cq->has_entry || is_flushing(cq) ? 0 : cq->head,
			      memory_order_relaxed);
	lock_release(&cq->lock);

	if (likely(is_intact || cqe_batch.room < limit))
		return limit - cqe_batch.room;
	log_debug("CQ %#x has overflowed its %u entries; make it larger", cq->id, cq->depth);
	return -1;
}

/*
 * If another poll is under way, `idle_head` names an entry that has been written. This then returns
 * true, and the caller waits for the lock.
 */
static inline bool may_have_work(const struct mana_user_cq *cq)
{
	uint64_t head = atomic_load_explicit(&cq->idle_head, memory_order_relaxed);

	return !head || mana_cq_writes_at(cq, head);
}

int mana_poll_cq(struct ibv_cq *base, int limit, struct ibv_wc *wcs)
{
	struct mana_user_cq *cq = to_mana_cq(base);
	int count = 0;

	if (limit > 0 && may_have_work(cq))
		count = poll_under_lock(cq, limit, wcs);
	if (count == 0 && verbsim_drive(base->handle) && limit > 0 && may_have_work(cq))
		count = poll_under_lock(cq, limit, wcs);
	return count;
}
