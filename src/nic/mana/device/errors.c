/*
 * A QP in error. Each side that has work gets one error CQE, and the provider flushes the rest.
 * Stock libmana loses an error CQE for a side with no work, and hangs on a second one for the same
 * side. So a side's CQE is written once, and only when the side has work.
 */
#include "nic/mana/counters.h"
#include "nic/mana/device/device.h"
#include "util/log.h"

static const uint16_t requester_codes[IB_STATUS_COUNT] = {
	[IB_FLUSHED] = MANA_ERROR_DISABLED,
	[IB_LOCAL_KEY] = MANA_ERROR_SEND_KEY_UNKNOWN,
	[IB_LOCAL_RANGE] = MANA_ERROR_SEND_KEY_RANGE,
	[IB_LOCAL_RIGHTS] = MANA_ERROR_SEND_KEY_RIGHTS,
	[IB_LOCAL_LENGTH] = MANA_ERROR_READ_LENGTH,
	[IB_BAD_RESPONSE] = MANA_ERROR_BAD_REQUEST,
	[IB_REM_INV_REQ_ERR] = MANA_ERROR_NAK_INVALID_REQUEST,
	[IB_REM_ACCESS_ERR] = MANA_ERROR_NAK_ACCESS,
	[IB_REM_OP_ERR] = MANA_ERROR_NAK_OPERATION,
	[IB_RETRY_EXC_ERR] = MANA_ERROR_RETRIES,
	[IB_RNR_RETRY_EXC_ERR] = MANA_ERROR_RNR_RETRIES,
};

static const uint16_t responder_codes[IB_STATUS_COUNT] = {
	[IB_FLUSHED] = MANA_ERROR_DISABLED,
	[IB_LOCAL_KEY] = MANA_ERROR_RECV_KEY_UNKNOWN,
	[IB_LOCAL_RANGE] = MANA_ERROR_RECV_KEY_RANGE,
	[IB_LOCAL_RIGHTS] = MANA_ERROR_RECV_KEY_RIGHTS,
	[IB_LOCAL_LENGTH] = MANA_ERROR_RECV_TOO_SHORT,
	[IB_MALFORMED_WORK] = MANA_ERROR_RECV_MALFORMED,
	[IB_INVALID_REQUEST] = MANA_ERROR_BAD_REQUEST,
	[IB_REMOTE_KEY] = MANA_ERROR_RKEY_UNKNOWN,
	[IB_REMOTE_RANGE] = MANA_ERROR_RKEY_RANGE,
	[IB_REMOTE_RIGHTS] = MANA_ERROR_RKEY_RIGHTS,
};

static void note(struct mana_side_error *error, uint16_t code)
{
	if (!error->has_work)
		*error = (struct mana_side_error){ .code = code, .has_work = true };
}

void mana_note_send_error(struct mana_qp *qp, enum ib_status status)
{
	note(&qp->sq.error,
	     status == IB_MALFORMED_WORK ? qp->sq.malformed_code : requester_codes[status]);
}

void mana_note_receive_error(struct mana_qp *qp, enum ib_status status)
{
	note(&qp->rq.error, responder_codes[status]);
}

/*
 * On RC the CQE carries the last PSN that finished. Some versions of libmana read it as the last
 * PSN that succeeded, and others as the first that failed. A MANA_CQE_ARMED for the same PSN comes
 * first, so either reading fails the right request.
 *
 * On UC its PSN must retire nothing, because libmana would then store to the rollback block that
 * the QP lacks. So the error goes to the oldest request that no CQE has covered.
 */
static void write_error(struct mana_qp *qp, struct mana_cq *cq, struct mana_side_error *error,
			uint32_t queue)
{
	uint32_t code = error->code ? error->code : MANA_ERROR_DISABLED;
	const struct mana_cqe cqe = {
		.kind = MANA_CQE_ERROR | field_prep(MANA_CQE_VENDOR_ERROR, code),
		.psn = mana_is_uc(qp) ? qp->sq.uc.unreported_psn : qp->sq.finished.psn,
		.owner = queue,
	};

	error->is_reported = true;
	mana_cq_post(cq, &cqe);
}

static bool has_unfinished_send(struct mana_qp *qp)
{
	return qp->sq.error.has_work ||
	       (mana_is_uc(qp) ? mana_uc_has_wqe(qp) : mana_sq_has_wqe(&qp->sq));
}

static bool report_send_error(struct mana_qp *qp)
{
	struct mana_send_queue *sq = &qp->sq;

	mana_sq_report_finally(qp);
	if (sq->error.is_reported || !has_unfinished_send(qp))
		return false;
	write_error(qp, sq->cq, &sq->error,
		    mana_queue_id(qp, MANA_ROLE_REQUESTER_SQ) | MANA_CQE_IS_SQ);
	return true;
}

/*
 * Whether there is a receive that the provider has surely finished posting. An error CQE must not
 * come earlier, because unlike a normal CQE it cannot be written again.
 */
static bool has_flushable_receive(struct mana_qp *qp)
{
	struct mana_receive_queue *rq = &qp->rq;

	if (rq->error.has_work)
		return true;
	if (!mana_ring_control(&rq->ring, 0))
		return false;
	if (rq->flush_at_ns)
		return clock_now_ns() >= rq->flush_at_ns;
	if (!mana_rq_may_race(qp))
		return true;
	rq->flush_at_ns = clock_now_ns() + MANA_POST_GRACE_NS;
	mana_qp_recheck_after(qp, MANA_POST_GRACE_NS);
	return false;
}

static bool report_receive_error(struct mana_qp *qp)
{
	struct mana_receive_queue *rq = &qp->rq;

	if (rq->error.is_reported || !has_flushable_receive(qp))
		return false;
	mana_rq_repeat(rq);
	write_error(qp, rq->cq, &rq->error, mana_queue_id(qp, MANA_ROLE_RESPONDER_RQ));
	return true;
}

bool mana_report_errors(struct mana_qp *qp)
{
	/* The side that failed goes first, so that a shared CQ shows the cause before the flush. */
	bool has_written = qp->rq.error.code && qp->rq.error.code != MANA_ERROR_DISABLED &&
			   report_receive_error(qp);

	has_written |= report_send_error(qp);
	has_written |= report_receive_error(qp);
	return has_written;
}

static void count_error(struct counters *counters, uint16_t code)
{
	static const struct {
		uint16_t code;
		enum mana_counter counter;
	} rows[] = {
		{ MANA_ERROR_NAK_INVALID_REQUEST, MANA_COUNT_NAK_INVALID_REQUEST },
		{ MANA_ERROR_NAK_ACCESS, MANA_COUNT_NAK_ACCESS },
		{ MANA_ERROR_NAK_OPERATION, MANA_COUNT_NAK_OPERATION },
		{ MANA_ERROR_SEND_KEY_UNKNOWN, MANA_COUNT_SEND_KEY },
		{ MANA_ERROR_SEND_KEY_RANGE, MANA_COUNT_SEND_KEY },
		{ MANA_ERROR_SEND_KEY_RIGHTS, MANA_COUNT_SEND_KEY },
		{ MANA_ERROR_RNR_RETRIES, MANA_COUNT_RNR_RETRIES },
		{ MANA_ERROR_RETRIES, MANA_COUNT_RETRIES },
		{ MANA_ERROR_RECV_TOO_SHORT, MANA_COUNT_RECV_TOO_SHORT },
		{ MANA_ERROR_RKEY_UNKNOWN, MANA_COUNT_RKEY },
		{ MANA_ERROR_RKEY_RANGE, MANA_COUNT_RKEY },
		{ MANA_ERROR_RKEY_RIGHTS, MANA_COUNT_RKEY },
		{ MANA_ERROR_RECV_KEY_UNKNOWN, MANA_COUNT_RECV_KEY },
		{ MANA_ERROR_RECV_KEY_RANGE, MANA_COUNT_RECV_KEY },
		{ MANA_ERROR_RECV_KEY_RIGHTS, MANA_COUNT_RECV_KEY },
		{ MANA_ERROR_RECV_MALFORMED, MANA_COUNT_RECV_MALFORMED },
	};

	counters->value[MANA_COUNT_ANY_ERROR]++;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		counters->value[rows[i].counter] += rows[i].code == code;
}

void mana_on_failed(struct rc_qp *rc, enum rc_side side, enum ib_status status, bool is_reported)
{
	struct mana_qp *qp = mana_qp_of_rc(rc);
	uint16_t code = side == RC_REQUESTER ? qp->sq.error.code : responder_codes[status];

	count_error(nic_counters(&qp->device->base), code);
	log_debug("%s: QP %u is in error, with vendor code %#x", qp->device->base.config->name,
		  qp->base.qpn, code);
	if (qp->base.check && side == RC_RESPONDER)
		check_ib_arrival_failed(qp->base.check, status, rc->attr.dest_qpn);
	qp->state = IBV_QPS_ERR;
	if (!is_reported && side == RC_RESPONDER && mana_ring_control(&qp->rq.ring, 0))
		qp->rq.error.code = code;
	else if (!is_reported)
		qp->listener->on_async_event(qp->listener, IBV_EVENT_QP_FATAL);
	mana_report_errors(qp);
	/*
	 * The provider accepts receives until it has seen the error, and makes no doorbell call for
	 * them. So poll the ring for one to report the error on.
	 */
	if (!qp->rq.error.is_reported)
		engine_watch_start(&qp->watch);
}
