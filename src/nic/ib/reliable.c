/* The RC transport's callbacks into the InfiniBand core. */
#include "engine/shards.h"
#include "nic/ib/device.h"
#include "nic/ib/window.h"

static struct ib_qp *qp_of(struct rc_qp *rc)
{
	return container_of(rc, struct ib_qp, rc);
}

static enum ib_status take_receive(struct rc_qp *rc, struct ib_receive *receive)
{
	return ib_take_receive(qp_of(rc), receive);
}

/* Unlike mr_find(), this also finds an invalidated MR. NULL unless the MR is in the QP's PD. */
static struct nic_mr *find_mr(const struct ib_qp *qp, uint32_t rkey)
{
	const struct mr_table *table = &qp->device->mrs;
	struct nic_mr *mr = id_table_find(&table->mrs, mr_id_of_key(table, rkey));

	return mr && mr->rkey == rkey && mr->pd == qp->base.pd ? mr : NULL;
}

/* If the rkey is bad, the message is still delivered, but without IBV_WC_WITH_INV. */
static void invalidate_region(struct rc_qp *rc, uint32_t rkey)
{
	struct nic_mr *mr = find_mr(qp_of(rc), rkey);

	port_revoke_early_writes(&qp_of(rc)->device->port.port);
	if (mr)
		mr->is_invalidated = true;
	if (mr && check_is_on)
		check_mr_invalidated(qp_of(rc)->device->base.config, rkey);
}

/* A bad key is not NAKed: the message has been delivered, so only its receive fails. */
static bool invalidate(struct rc_qp *rc, uint32_t rkey)
{
	struct ib_qp *qp = qp_of(rc);

	engine_lock_if_in_shard();
	if (qp->device->traits->invalidates_regions) {
		invalidate_region(rc, rkey);
	} else if (!ib_check_invalidation(&qp->base, rkey, true)) {
		ib_invalidate(&qp->base, rkey, true);
	} else if (!qp->has_bad_key) {
		qp->has_bad_key = true;
		qp->bad_key = rkey;
	}
	engine_unlock_if_in_shard();
	return true;
}

/* For a batch in which an invalidation has failed. The receives after that one are flushed. */
static NOINLINE void complete_near_bad_key(struct ib_qp *qp,
					   struct ib_recv_completion recv_completion)
{
	bool invalidates = recv_completion.operation == IB_SEND_WITH_INV;

	if (qp->must_fail) {
		recv_completion.status = IB_FLUSHED;
	} else if (invalidates && recv_completion.immediate == qp->bad_key) {
		recv_completion.status = IB_INVALID_REQUEST;
		qp->must_fail = true;
		if (qp->base.check)
			check_arrival_failed(
				qp->base.check,
				&(struct check_arrival){ .outcome = CHECK_BAD_INVALIDATION,
							 .peer_qpn = qp->attr.dest_qp_num,
							 .detail = ib_check_invalidation(
								 &qp->base, qp->bad_key, true) });
	}
	ib_complete_message(qp, &recv_completion, invalidates ? IBV_WC_WITH_INV : 0);
}

static void on_received(struct rc_qp *rc, const struct ib_recv_completion *recv_completion)
{
	struct ib_qp *qp = qp_of(rc);
	bool has_invalidated = recv_completion->operation == IB_SEND_WITH_INV &&
			       (!qp->device->traits->invalidates_regions ||
				find_mr(qp, recv_completion->immediate));

	if (unlikely(qp->has_bad_key))
		complete_near_bad_key(qp, *recv_completion);
	else
		ib_complete_message(qp, recv_completion, has_invalidated ? IBV_WC_WITH_INV : 0);
}

static void on_sent(struct rc_qp *rc, const struct ib_request *request, enum ib_status status)
{
	ib_complete_send(qp_of(rc), request, status);
}

static enum ibv_event_type event_for(enum ib_status status)
{
	switch (status) {
	case IB_INVALID_REQUEST:
		return IBV_EVENT_QP_REQ_ERR;
	case IB_REMOTE_KEY:
	case IB_REMOTE_RANGE:
	case IB_REMOTE_RIGHTS:
		return IBV_EVENT_QP_ACCESS_ERR;
	default:
		return IBV_EVENT_QP_FATAL;
	}
}

/* An error that no completion has reported raises an asynchronous event, as InfiniBand requires. */
static void on_failed(struct rc_qp *rc, enum rc_side side, enum ib_status status, bool is_reported)
{
	struct ib_qp *qp = qp_of(rc);

	if (qp->base.check && side == RC_RESPONDER)
		check_ib_arrival_failed(qp->base.check, status, rc->attr.dest_qpn);
	qp->must_fail = true;
	if (!is_reported)
		ib_raise(qp->listener, event_for(status));
}

static void on_progress(struct rc_qp *rc)
{
	ib_qp_progress(qp_of(rc));
}

const struct rc_ops ib_rc_ops = {
	.take_receive = take_receive,
	.received = on_received,
	.sent = on_sent,
	.failed = on_failed,
	.progressed = on_progress,
	.invalidate = invalidate,
};
