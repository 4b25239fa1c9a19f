/*
 * Reporting finished sends. One MANA_CQE_ARMED, called a report here, completes every request up to
 * its PSN, and a QP has at most one in its CQ. Hardware writes the next when the provider rings the
 * PSN doorbell. But QPs overwrite each other's PSN doorbell, so we wait instead until the rollback
 * block shows that the provider has retired all the requests of the last report.
 *
 * A CQ is read in order, so only the QP with the oldest report needs to be watched.
 */
#include "nic/mana/device/device.h"
#include "transport/ib/psn.h"

void mana_sq_on_sent(struct rc_qp *rc, const struct ib_request *request, enum ib_status status)
{
	struct mana_qp *qp = mana_qp_of_rc(rc);
	struct mana_send_queue *sq = &qp->sq;

	ib_request_end(&qp->base, request, status);
	if (unlikely(status != IB_OK)) {
		mana_note_send_error(qp, status);
		return;
	}
	sq->finished = (struct mana_progress){
		.index = (uint32_t)request->cookie,
		.psn = psn_add(PSN_MASK_24, request->first_psn, request->psn_count - 1),
	};
	sq->signals_in_flight -= request->is_signaled;
	sq->has_unreported_signal |= request->is_signaled;
}

static uint32_t retired_index(const struct mana_send_queue *sq)
{
	return atomic_load_explicit(&sq->rollback->left, memory_order_relaxed);
}

void mana_sq_unlink_from_cq(struct mana_send_queue *sq)
{
	list_remove(&sq->in_reported_qps);
	sq->cq->waiting_qps -= sq->is_waiting;
	sq->is_waiting = false;
}

static void write_cqe(const struct mana_qp *qp)
{
	const struct mana_cqe cqe = {
		.kind = MANA_CQE_ARMED,
		.psn = qp->sq.reported.psn,
		.owner = mana_queue_id(qp, MANA_ROLE_REQUESTER_RQ),
	};

	mana_cq_post(qp->sq.cq, &cqe);
}

static void write_report(struct mana_qp *qp)
{
	struct mana_send_queue *sq = &qp->sq;

	sq->retired_at_report = sq->reported.index;
	sq->reported = sq->finished;
	sq->has_unreported_signal = false;
	write_cqe(qp);
}

/*
 * Unsignaled requests also need a report to be retired, unless a signaled one is still in flight.
 */
static bool needs_report(const struct mana_send_queue *sq)
{
	return sq->finished.index != sq->reported.index &&
	       (sq->has_unreported_signal || !sq->signals_in_flight);
}

void mana_sq_report(struct mana_qp *qp)
{
	struct mana_send_queue *sq = &qp->sq;
	struct mana_cq *cq = sq->cq;

	if (!needs_report(sq))
		return;
	if (retired_index(sq) == sq->reported.index) {
		mana_sq_unlink_from_cq(sq);
		list_append(&cq->reported_qps, &sq->in_reported_qps);
		write_report(qp);
	} else {
		cq->waiting_qps += !sq->is_waiting;
		sq->is_waiting = true;
	}
	if (cq->waiting_qps || cq->listener)
		engine_watch_start_eager(&cq->report_watch);
}

void mana_sq_report_finally(struct mana_qp *qp)
{
	mana_sq_unlink_from_cq(&qp->sq);
	if (qp->sq.finished.index != qp->sq.reported.index)
		write_report(qp);
}

/*
 * If a poll's array is too small for all of a report's completions, the provider rings the PSN
 * doorbell for a PSN that has already finished. Hardware responds with another CQE, and the program
 * may be waiting for that CQE's event.
 */
static void repeat_report(struct mana_qp *qp, uint32_t retired)
{
	if (!qp->sq.cq->is_armed || retired == qp->sq.retired_at_report)
		return;
	qp->sq.retired_at_report = retired;
	write_cqe(qp);
}

bool mana_cq_report_sends(struct engine_watch *watch)
{
	struct mana_cq *cq = container_of(watch, struct mana_cq, report_watch);
	uint32_t produced = cq->produced;

	while (!list_is_empty(&cq->reported_qps) && (cq->waiting_qps || cq->listener)) {
		struct mana_qp *qp =
			container_of(cq->reported_qps.next, struct mana_qp, sq.in_reported_qps);
		uint32_t retired = retired_index(&qp->sq);

		if (retired != qp->sq.reported.index) {
			repeat_report(qp, retired);
			return cq->produced != produced;
		}
		mana_sq_unlink_from_cq(&qp->sq);
		mana_sq_report(qp);
	}
	engine_watch_stop(watch);
	return cq->produced != produced;
}
