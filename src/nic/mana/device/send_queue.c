/* Turning an RC QP's send WQEs into requests. A malformed one fails when its turn comes. */
#include "nic/mana/device/send_wqe.h"

bool mana_sq_has_wqe(const struct mana_send_queue *sq)
{
	/*
	 * `right` is the start of the newest WQE. The acquire makes it and all earlier WQEs
	 * visible.
	 */
	uint32_t newest = atomic_load_explicit(&sq->rollback->right, memory_order_acquire);

	return newest <= MANA_INDEX_MASK &&
	       mana_index_distance(sq->ring.next, newest) < sq->open_units;
}

/* Whether the WQE `units` after the next one is fully written, and belongs to the read at `psn`. */
static bool is_for_read(const struct mana_ring *reads, uint32_t units, uint32_t psn)
{
	const struct mana_recv_wqe *wqe = mana_ring_at(reads, (size_t)units * MANA_UNIT);
	const struct mana_sge *first = (const struct mana_sge *)(wqe + 1);

	/*
	 * The provider writes the PSN before the address, so a nonzero address means a valid PSN.
	 */
	return __atomic_load_n(&first->address, __ATOMIC_ACQUIRE) &&
	       (wqe->psn_start & MANA_PSN_MASK) == psn;
}

/*
 * Advances `reads` to the scatter list of the read at `psn`. Returns its number of SGEs, or 0. A
 * read that the provider refused leaves a stale list in the ring, perhaps with the same PSN, so the
 * last match is the right one.
 */
static NOINLINE unsigned find_scatter_list(struct mana_ring *reads, uint32_t psn)
{
	for (uint32_t tries = reads->units; tries; tries--) {
		const struct mana_recv_wqe *wqe = mana_ring_at(reads, 0);
		unsigned count = mana_recv_sge_count(mana_ring_control(reads, 0));
		uint32_t units = (uint32_t)mana_recv_wqe_units(count);

		if (!count ||
		    ((wqe->psn_start & MANA_PSN_MASK) == psn && !is_for_read(reads, units, psn)))
			return count;
		mana_ring_erase(reads, units);
	}
	return 0;
}

static enum mana_vendor_error read_head(struct mana_qp *qp, struct send_wqe *wqe)
{
	enum mana_vendor_error error = send_wqe_read(&qp->sq, qp->rc.requester.next_psn, wqe);

	if (error || wqe->operation != IB_READ)
		return error;
	wqe->ring = &qp->sq.reads;
	wqe->sge_offset = sizeof(struct mana_recv_wqe);
	wqe->sge_count = find_scatter_list(wqe->ring, qp->rc.requester.next_psn);
	return wqe->sge_count ? MANA_ERROR_NONE : MANA_ERROR_RECV_MALFORMED;
}

/* False if the transport has no room. */
static bool fetch_wqe(struct mana_qp *qp)
{
	struct mana_send_queue *sq = &qp->sq;
	struct send_wqe wqe;
	enum mana_vendor_error error = read_head(qp, &wqe);
	struct ib_request *request = rc_reserve(&qp->rc, error ? 0 : wqe.sge_count);

	if (unlikely(!request))
		return false;
	if (likely(send_wqe_begin(qp, &wqe, error, request))) {
		mana_ring_skip(&sq->ring, wqe.units);
		request->cookie = sq->ring.next;
		sq->signals_in_flight += request->is_signaled;
	}
	rc_post(&qp->rc, request);
	return true;
}

bool mana_sq_fetch(struct mana_qp *qp)
{
	struct mana_send_queue *sq = &qp->sq;
	bool has_fetched = false;

	sq->is_backlogged = false;
	while (!sq->malformed_code && !sq->is_backlogged && mana_sq_has_wqe(sq)) {
		sq->is_backlogged = !fetch_wqe(qp);
		has_fetched |= !sq->is_backlogged;
	}
	if (has_fetched)
		rc_doorbell(&qp->rc);
	return has_fetched;
}
