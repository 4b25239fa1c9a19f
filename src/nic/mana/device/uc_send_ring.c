/*
 * Deciding whether a UC QP's next send WQE is fully written. The QP has no rollback block, so the
 * device zeroes each WQE that it fetches, and a control word that is not zero begins a new one.
 *
 * The built-in provider stores that word last. Stock libmana stores it first, and its post is known
 * to be complete once a doorbell points past the WQE, or the next WQE has been started. If another
 * QP has overwritten the doorbell, the device waits instead. It cannot write the CQE twice, as it
 * does for a receive, since each CQE retires one more request.
 */
#include "nic/mana/device/send_wqe.h"

/* A WQE with an SGE of length 0, or at address 0, looks the same as one that is half written. */
#define UNFINISHED_GRACE_NS (20 * MANA_POST_GRACE_NS)

static void sample_doorbell(const struct mana_qp *qp)
{
	uint32_t index;
	struct mana_qp *named = mana_read_doorbell(qp, MANA_DOORBELL_SEND, &index);

	if (named && mana_ring_is_ahead(&named->sq.ring, index))
		named->sq.uc.doorbell_index = index;
}

/* The WQE's size comes from its control word, which may have been half written when it was read. */
static bool has_successor(const struct mana_ring *ring, const struct send_wqe *wqe)
{
	return mana_ring_control(ring, wqe->units) &&
	       mana_ring_control(ring, 0) == wqe->head.header.control;
}

static bool looks_whole(const struct send_wqe *wqe)
{
	struct ib_sge sges[MANA_MAX_SEND_SGE];

	mana_ring_copy_sges(wqe->ring, wqe->sge_offset, sges, wqe->sge_count);
	return mana_sges_look_written(sges, wqe->sge_count);
}

/* With only one thread, nobody can poll for the CQE before the post has returned. */
static uint64_t grace_ns(bool is_whole)
{
	if (!is_whole)
		return UNFINISHED_GRACE_NS;
	return engine_program_has_threads() ? MANA_POST_GRACE_NS : 0;
}

static bool has_settled(struct mana_qp *qp)
{
	struct mana_uc_sends *sends = &qp->sq.uc;
	struct send_wqe wqe;
	bool is_valid = !send_wqe_read(&qp->sq, sends->next_psn, &wqe);
	bool is_whole = is_valid && looks_whole(&wqe);
	uint64_t now_ns = clock_now_ns();

	if (is_valid && has_successor(&qp->sq.ring, &wqe))
		return true;
	if (!sends->fetch_at_ns || is_whole != sends->looked_whole)
		sends->fetch_at_ns = now_ns + grace_ns(is_whole);
	sends->looked_whole = is_whole;
	if (now_ns >= sends->fetch_at_ns)
		return true;
	mana_qp_recheck_after(qp, MIN_OF(sends->fetch_at_ns - now_ns, MANA_POST_GRACE_NS));
	return false;
}

bool mana_uc_has_wqe(struct mana_qp *qp)
{
	struct mana_send_queue *sq = &qp->sq;

	if (!sq->open_units || !mana_ring_control(&sq->ring, 0))
		return false;
	if (likely(qp->rq.writes_control_last) || sq->uc.has_ended)
		return true;
	sample_doorbell(qp);
	return mana_ring_is_ahead(&sq->ring, sq->uc.doorbell_index) || has_settled(qp);
}
