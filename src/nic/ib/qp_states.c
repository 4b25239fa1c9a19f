/* How each QP state is applied to the QP's transport, and the events that state changes raise. */
#include "nic/ib/connection.h"
#include "nic/ib/driver.h"
#include "nic/ib/port/shards.h"

static bool is_reliable(const struct ib_qp *qp)
{
	return qp->base.type == IBV_QPT_RC;
}

int ib_qp_init_transport(struct ib_qp *qp)
{
	uint32_t depth = qp->base.cap.max_send_wr;
	uint32_t sges = qp->base.cap.max_send_sge;

	if (is_reliable(qp))
		return rc_init(&qp->rc, &ib_rc_ops, &qp->domain.memory,
			       depth + qp->device->traits->hidden_requests, sges);
	if (qp->base.type == IBV_QPT_UC)
		return uc_init(&qp->uc, &ib_unreliable_ops, &qp->domain.memory, depth, sges);
	return ud_init(&qp->ud, &ib_unreliable_ops, ib_find_datagram_path, &qp->domain.memory,
		       depth, sges);
}

void ib_qp_free_transport(struct ib_qp *qp)
{
	if (is_reliable(qp))
		rc_free(&qp->rc);
	else
		unreliable_free(&qp->unreliable);
}

static void apply_to_rc(struct ib_qp *qp)
{
	ib_connection_apply(&qp->rc.attr, &qp->attr, UINT32_MAX);
	qp->rc.attr.psn_mask = qp->device->traits->psn_mask;
	qp->rc.attr.pkey = ib_pkey_of(qp);
	qp->rc.attr.is_loopback = ib_is_loopback(qp->route);
	qp->rc.attr.gid_type = qp->gid_type;
	if (qp->route && qp->rc.path && qp->rc.path != &qp->route->path) {
		list_remove(&qp->rc.waiter.in_path);
		qp->rc.path = &qp->route->path;
	}
}

static void apply_to_uc(struct ib_qp *qp)
{
	qp->uc.base.mtu = qp->attr.path_mtu;
	qp->uc.gid_type = qp->gid_type;
	qp->uc.dest_qpn = qp->attr.dest_qp_num;
	qp->uc.remote_access = (uint8_t)qp->attr.qp_access_flags;
	if (qp->route && qp->uc.path != &qp->route->path) {
		list_remove(&qp->uc.base.waiter.in_path);
		qp->uc.path = &qp->route->path;
	}
}

static void apply_to_unreliable(struct ib_qp *qp)
{
	qp->unreliable.psn_mask = qp->device->traits->psn_mask;
	qp->unreliable.pkey = ib_pkey_of(qp);
	qp->unreliable.fails_short_receives = !qp->device->traits->drops_long_messages;
	if (qp->base.type == IBV_QPT_UC) {
		apply_to_uc(qp);
		return;
	}
	qp->ud.base.mtu = qp->device->mtu;
	qp->ud.qpn = qp->base.qpn;
	qp->ud.qkey = qp->attr.qkey;
}

void ib_qp_apply_attributes(struct ib_qp *qp)
{
	if (is_reliable(qp))
		apply_to_rc(qp);
	else
		apply_to_unreliable(qp);
	if (qp->device->traits->on_attributes)
		qp->device->traits->on_attributes(qp);
}

static void on_ready(struct ib_qp *qp)
{
	if (is_reliable(qp) && qp->device->traits->on_ready)
		qp->device->traits->on_ready(qp);
}

static void reset(struct ib_qp *qp)
{
	if (is_reliable(qp))
		rc_reset(&qp->rc);
	else if (qp->base.type == IBV_QPT_UC)
		uc_reset(&qp->uc);
	else
		unreliable_reset(&qp->unreliable);
	ib_discard_receives(qp);
	if (qp->sends.slots)
		ib_queue_discard(&qp->sends);
	qp->awaits_fetch = false;
	qp->has_bad_key = false;
	if (qp->route)
		ib_route_put(qp->route);
	qp->route = NULL;
	qp->sends_queued = 0;
	qp->has_raised_comm_est = false;
	qp->must_fail = false;
	qp->has_lost_completion = false;
}

static void start_receiving(struct ib_qp *qp)
{
	if (is_reliable(qp)) {
		rc_start_responder(&qp->rc, &qp->route->path, qp->attr.rq_psn);
		on_ready(qp);
	} else if (qp->base.type == IBV_QPT_UC) {
		qp->uc.expected_psn = qp->attr.rq_psn;
	}
}

static void start_sending(struct ib_qp *qp)
{
	if (is_reliable(qp))
		rc_start_requester(&qp->rc, qp->attr.sq_psn);
	else
		qp->unreliable.send_psn = qp->attr.sq_psn;
}

static void pause_sending(struct ib_qp *qp, bool is_paused)
{
	if (is_reliable(qp)) {
		rc_pause(&qp->rc, is_paused);
		return;
	}
	qp->unreliable.is_paused = is_paused;
	qp->unreliable.is_flushing = false;
	unreliable_doorbell(&qp->unreliable);
}

static void flush(struct ib_qp *qp)
{
	if (is_reliable(qp)) {
		rc_flush(&qp->rc);
	} else {
		qp->unreliable.is_flushing = true;
		unreliable_doorbell(&qp->unreliable);
		if (qp->unreliable.has_receive) {
			const struct ib_recv_completion recv_completion =
				unreliable_recv_completion(&qp->unreliable, IB_FLUSHED);

			ib_complete_message(qp, &recv_completion, 0);
		}
	}
	if (qp->awaits_fetch)
		qp->device->traits->fetch_sends(qp);
	ib_flush_receives(qp);
	if (qp->srq)
		ib_raise(qp->listener, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void ib_qp_set_state(struct ib_qp *qp, enum ibv_qp_state state)
{
	enum ibv_qp_state from = qp->state;

	if (state == from && state != IBV_QPS_SQD)
		return;
	if (is_reliable(qp) && (state == IBV_QPS_RESET || state == IBV_QPS_ERR))
		ib_connection_linger(&qp->rc, qp->route);
	qp->state = state;
	qp->is_draining = state == IBV_QPS_SQD && (from != state || qp->is_draining);
	switch (state) {
	case IBV_QPS_RESET:
		reset(qp);
		break;
	case IBV_QPS_RTR:
		start_receiving(qp);
		break;
	case IBV_QPS_RTS:
		if (from == IBV_QPS_RTR)
			start_sending(qp);
		pause_sending(qp, false);
		on_ready(qp);
		ib_qp_progress(qp);
		break;
	case IBV_QPS_SQD:
		pause_sending(qp, true);
		ib_qp_progress(qp);
		break;
	case IBV_QPS_ERR:
		flush(qp);
		break;
	default:
		break;
	}
}

static bool is_drained(const struct ib_qp *qp)
{
	return is_reliable(qp) ? rc_is_drained(&qp->rc) : !qp->unreliable.progress;
}

static NOINLINE void take_next_steps(struct ib_qp *qp)
{
	if (unlikely(qp->must_fail) && qp->state != IBV_QPS_ERR) {
		ib_device_count(qp->device, IB_COUNT_QP_ERRORS);
		if (qp->has_lost_completion)
			ib_raise(qp->listener, IBV_EVENT_QP_FATAL);
		ib_qp_set_state(qp, IBV_QPS_ERR);
	}
	if (unlikely(qp->awaits_fetch) && !qp->sends_queued)
		qp->device->traits->fetch_sends(qp);
	if (unlikely(qp->is_draining) && is_drained(qp)) {
		qp->is_draining = false;
		if (qp->attr.en_sqd_async_notify)
			ib_raise(qp->listener, IBV_EVENT_SQ_DRAINED);
	}
}

inline void ib_qp_progress(struct ib_qp *qp)
{
	if (unlikely(qp->must_fail || qp->awaits_fetch || qp->is_draining))
		take_next_steps(qp);
}

void ib_sq_doorbell(struct nic_qp *base)
{
	struct ib_qp *qp = ib_qp_of(base);

	if (qp->sends.slots)
		qp->device->traits->fetch_sends(qp);
	else
		ib_qp_send(qp);
	if (unlikely(qp->state == IBV_QPS_ERR))
		ib_flush_receives(qp);
	else if (qp->route && unlikely(!qp->route->link || !link_is_usable(qp->route->link)))
		ib_loopback_check_peer(qp);
}

void ib_claim_qp(struct nic_qp *qp, struct shard *shard)
{
	ib_shards_claim(&ib_qp_of(qp)->device->port, qp->qpn, shard);
}
