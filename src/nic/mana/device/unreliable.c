/*
 * Connects a UC QP's rings to the UC transport. Receives and error CQEs are as on RC. A signaled
 * send gets a CQE of its own, which also retires the unsignaled ones before it.
 *
 * There is no SQE state: the provider moves the QP to ERR as soon as it sees any error.
 */
#include "nic/ib/explain.h"
#include "nic/mana/device/send_wqe.h"
#include "transport/ib/psn.h"

static struct mana_qp *qp_of(struct unreliable_qp *unreliable)
{
	return container_of(unreliable, struct mana_qp, uc.base);
}

static struct ib_addressee addressee_of(const struct mana_qp *qp)
{
	return (struct ib_addressee){ .qp = &qp->base,
				      .route = qp->route,
				      .state = qp->state,
				      .dest_qpn = qp->uc.dest_qpn,
				      .expected_psn = qp->uc.expected_psn,
				      .pkey = IB_DEFAULT_PKEY };
}

void mana_uc_flush(struct mana_qp *qp)
{
	if (qp->uc.base.has_receive)
		mana_note_receive_error(qp, IB_FLUSHED);
	unreliable_reset(&qp->uc.base);
}

static void fail(struct mana_qp *qp, enum rc_side side, enum ib_status status)
{
	mana_uc_flush(qp);
	mana_on_failed(&qp->rc, side, status, true);
}

/* Sends */

/* False if the transport has no room. */
static bool fetch_wqe(struct mana_qp *qp)
{
	struct mana_send_queue *sq = &qp->sq;
	struct send_wqe wqe;
	enum mana_vendor_error error = send_wqe_read(sq, sq->uc.next_psn, &wqe);
	struct ib_request *request;

	if (wqe.operation == IB_READ)
		error = MANA_ERROR_SEND_WQE_TYPE;
	request = request_queue_reserve(&qp->uc.base.queue, error ? 0 : wqe.sge_count);
	if (unlikely(!request))
		return false;
	if (likely(send_wqe_begin(qp, &wqe, error, request))) {
		mana_ring_erase(&sq->ring, wqe.units);
		if (!mana_ring_is_ahead(&sq->ring, sq->uc.doorbell_index))
			sq->uc.doorbell_index = sq->ring.next;
		sq->uc.fetch_at_ns = 0;
		sq->uc.next_psn = psn_add(PSN_MASK_24, sq->uc.next_psn,
					  psn_span(request->length, ib_mtu_shift(qp->uc.base.mtu)));
		request->cookie = sq->uc.next_psn;
	}
	request_queue_push(&qp->uc.base.queue, request);
	return true;
}

static bool fetch_wqes(struct mana_qp *qp)
{
	struct mana_send_queue *sq = &qp->sq;
	bool has_fetched = false;

	sq->is_backlogged = false;
	while (!sq->malformed_code && !sq->is_backlogged && mana_uc_has_wqe(qp)) {
		sq->is_backlogged = !fetch_wqe(qp);
		has_fetched |= !sq->is_backlogged;
	}
	return has_fetched;
}

bool mana_uc_fetch(struct mana_qp *qp)
{
	bool has_fetched = false;

	/* The doorbell calls on_progress(), which must not fetch too. */
	if (qp->sq.uc.is_fetching)
		return false;
	qp->sq.uc.is_fetching = true;
	while (qp->state != IBV_QPS_ERR && fetch_wqes(qp)) {
		has_fetched = true;
		unreliable_doorbell(&qp->uc.base);
		if (!qp->sq.is_backlogged)
			break;
	}
	qp->sq.uc.is_fetching = false;
	return has_fetched;
}

static void on_sent(struct unreliable_qp *unreliable, const struct ib_request *request,
		    enum ib_status status)
{
	struct mana_qp *qp = qp_of(unreliable);
	const struct mana_cqe cqe = {
		.kind = MANA_CQE_UC_SENT,
		.owner = mana_queue_id(qp, MANA_ROLE_REQUESTER_SQ) | MANA_CQE_IS_SQ,
	};

	if (unlikely(qp->state == IBV_QPS_RESET))
		return;
	ib_request_end(&qp->base, request, status);
	if (unlikely(status != IB_OK)) {
		mana_note_send_error(qp, status);
	} else if (request->is_signaled) {
		qp->sq.uc.unreported_psn = (uint32_t)request->cookie;
		if (unlikely(qp->base.check))
			check_send_reported(qp->base.check);
		mana_cq_post(qp->sq.cq, &cqe);
	}
}

static void on_progress(struct unreliable_qp *unreliable)
{
	struct mana_qp *qp = qp_of(unreliable);

	if (unlikely(unreliable->is_flushing))
		fail(qp, RC_REQUESTER, IB_OK);
	else if (unlikely(qp->sq.is_backlogged))
		mana_uc_fetch(qp);
}

/* Receives */

/* The transport drops the message if the WQE is malformed. mana_uc_receive() then fails the QP. */
static enum ib_status take_receive(struct unreliable_qp *unreliable, struct ib_receive *receive)
{
	struct mana_qp *qp = qp_of(unreliable);
	enum ib_status status = mana_rq_take(&qp->rc, receive);

	if (unlikely(status == IB_MALFORMED_WORK))
		mana_note_receive_error(qp, status);
	return status;
}

static void on_dropped(struct unreliable_qp *unreliable, const struct ib_packet *packet,
		       struct unreliable_drop drop)
{
	const struct mana_qp *qp = qp_of(unreliable);

	if (qp->base.check && !qp->rq.error.has_work)
		ib_explain_drop(addressee_of(qp), packet, drop);
}

static bool may_receive(const struct mana_qp *qp, const struct ib_route *from,
			const struct ib_packet *packet)
{
	return (packet->headers.opcode & IB_SERVICE_MASK) == IB_SERVICE_UC && mana_is_uc(qp) &&
	       qp->route == from && qp->state != IBV_QPS_ERR;
}

NOINLINE void mana_uc_receive(struct mana_qp *qp, const struct ib_route *from,
			      const struct ib_packet *packet)
{
	struct ib_recv_completion recv_completion = { .status = IB_MALFORMED_WORK };

	if (unlikely(!qp || !may_receive(qp, from, packet))) {
		count_drop(packet->path->counters, COUNTER_DROP_UNDELIVERABLE);
		if (qp && qp->base.check)
			ib_explain_unacceptable(addressee_of(qp), from, packet);
		return;
	}
	if (uc_receive(&qp->uc, packet, &recv_completion)) {
		recv_completion.psn = psn_previous(PSN_MASK_24, qp->uc.expected_psn);
		mana_rq_on_received(&qp->rc, &recv_completion);
	}
	if (unlikely(qp->rq.error.has_work))
		fail(qp, RC_RESPONDER, recv_completion.status);
}

/* The QP */

int mana_uc_init(struct mana_qp *qp, uint32_t depth, uint32_t sges)
{
	static const struct unreliable_ops ops = {
		.take_receive = take_receive,
		.sent = on_sent,
		.progressed = on_progress,
		.dropped = on_dropped,
	};
	int err = uc_init(&qp->uc, &ops, &qp->domain.memory, depth, sges);

	qp->uc.base.psn_mask = PSN_MASK_24;
	qp->uc.base.pkey = IB_DEFAULT_PKEY;
	qp->uc.base.fails_short_receives = true;
	return err;
}

void mana_uc_configure(struct mana_qp *qp)
{
	const struct rc_attr *attr = &qp->rc.attr;

	qp->uc.path = qp->route ? &qp->route->path : NULL;
	qp->uc.base.mtu = attr->mtu;
	qp->uc.dest_qpn = attr->dest_qpn;
	qp->uc.remote_access = (uint8_t)attr->remote_access;
	qp->uc.gid_type = attr->gid_type;
}
