/* What each state means to a QP's transport, and the events that a QP raises about its state. */
#include "nic/hfi1/device/device.h"
#include "nic/ib/connection.h"

/* rdmavt counts its timeouts in clock ticks, and rounds up. */
#define SHORTEST_TIMEOUT_NS (2 * NS_PER_MS)

enum {
	LONGEST_TIMEOUT = 31 /* any larger code means the same */
};

static_assert((int)HFI1_MAX_DEST_RD_ATOMIC == (int)RC_READ_DEPTH_LIMIT &&
		      (int)HFI1_MAX_SRQ_SGE <= (int)PACKET_PART_LIMIT,
	      "the transports allow what the adapter does");

static bool is_reliable(const struct hfi1_qp *qp)
{
	return qp->base.type == IBV_QPT_RC;
}

int hfi1_qp_init_transport(struct hfi1_qp *qp)
{
	uint32_t depth = qp->base.cap.max_send_wr;
	uint32_t sges = qp->base.cap.max_send_sge;

	if (is_reliable(qp))
		return rc_init(&qp->rc, &hfi1_rc_ops, qp->memory, depth + TID_HIDDEN_REQUESTS,
			       sges);
	if (qp->base.type == IBV_QPT_UC)
		return uc_init(&qp->uc, &hfi1_unreliable_ops, qp->memory, depth, sges);
	return ud_init(&qp->ud, &hfi1_unreliable_ops, hfi1_find_datagram_path, qp->memory, depth,
		       sges);
}

void hfi1_qp_free_transport(struct hfi1_qp *qp)
{
	if (is_reliable(qp))
		rc_free(&qp->rc);
	else
		unreliable_free(&qp->unreliable);
}

static void apply_to_rc(struct hfi1_qp *qp)
{
	const struct ib_uverbs_modify_qp *attr = &qp->attr;

	qp->rc.attr.psn_mask = PSN_MASK_31;
	qp->rc.attr.dest_qpn = attr->dest_qp_num;
	qp->rc.attr.pkey = hfi1_pkey_of(qp);
	qp->rc.attr.mtu = attr->path_mtu;
	qp->rc.attr.remote_access = (uint8_t)attr->qp_access_flags;
	qp->rc.attr.min_rnr_timer = attr->min_rnr_timer;
	qp->rc.attr.retry_count = attr->retry_cnt;
	qp->rc.attr.rnr_retry = attr->rnr_retry;
	/* A responder holds this many whatever max_dest_rd_atomic says, and never more. */
	qp->rc.attr.max_dest_rd_atomic = HFI1_MAX_DEST_RD_ATOMIC;
	qp->rc.attr.max_rd_atomic = MIN_OF(attr->max_rd_atomic, HFI1_MAX_DEST_RD_ATOMIC);
	qp->rc.attr.timeout_ns =
		MAX_OF(ib_timeout_ns(MIN_OF(attr->timeout, LONGEST_TIMEOUT)), SHORTEST_TIMEOUT_NS);
	if (qp->route && qp->rc.path && qp->rc.path != &qp->route->path) {
		list_remove(&qp->rc.waiter.in_path);
		qp->rc.path = &qp->route->path;
	}
}

static void apply_to_uc(struct hfi1_qp *qp)
{
	qp->uc.base.mtu = qp->attr.path_mtu;
	qp->uc.dest_qpn = qp->attr.dest_qp_num;
	qp->uc.remote_access = (uint8_t)qp->attr.qp_access_flags;
	if (qp->route && qp->uc.path != &qp->route->path) {
		list_remove(&qp->uc.base.waiter.in_path);
		qp->uc.path = &qp->route->path;
	}
}

void hfi1_qp_apply_attributes(struct hfi1_qp *qp)
{
	if (is_reliable(qp)) {
		apply_to_rc(qp);
		return;
	}
	qp->unreliable.psn_mask = PSN_MASK_31;
	qp->unreliable.pkey = hfi1_pkey_of(qp);
	if (qp->base.type == IBV_QPT_UC) {
		apply_to_uc(qp);
		return;
	}
	qp->ud.base.mtu = HFI1_MTU;
	qp->ud.qpn = qp->base.qpn;
	qp->ud.qkey = qp->attr.qkey;
}

static void reset(struct hfi1_qp *qp)
{
	if (is_reliable(qp))
		rc_reset(&qp->rc);
	else if (qp->base.type == IBV_QPT_UC)
		uc_reset(&qp->uc);
	else
		unreliable_reset(&qp->unreliable);
	hfi1_discard_receives(qp);
	if (qp->route)
		ib_route_put(qp->route);
	qp->route = NULL;
	qp->sends_queued = 0;
	qp->has_heard_peer = false;
	qp->must_fail = false;
	qp->has_lost_completion = false;
}

/* Real traffic to the port's own LID makes no packets, and a TID packet with a GRH is dropped. */
static bool may_use_tid_rdma(const struct hfi1_qp *qp)
{
	const struct hfi1_device *device = qp->device;

	return device->profile.has_tid_rdma && !qp->attr.dest.is_global &&
	       qp->attr.dest.dlid != hfi1_lid_of_host(&device->base.config->host);
}

static void start_receiving(struct hfi1_qp *qp)
{
	if (is_reliable(qp)) {
		rc_start_responder(&qp->rc, &qp->route->path, qp->attr.rq_psn);
		if (may_use_tid_rdma(qp))
			tid_attach(&qp->rc, &qp->device->tid);
	} else if (qp->base.type == IBV_QPT_UC) {
		qp->uc.expected_psn = qp->attr.rq_psn;
	}
}

static void start_sending(struct hfi1_qp *qp)
{
	if (is_reliable(qp))
		rc_start_requester(&qp->rc, qp->attr.sq_psn);
	else
		qp->unreliable.send_psn = qp->attr.sq_psn;
}

static void pause_sending(struct hfi1_qp *qp, bool is_paused)
{
	if (is_reliable(qp)) {
		rc_pause(&qp->rc, is_paused);
		return;
	}
	qp->unreliable.is_paused = is_paused;
	qp->unreliable.is_flushing = false;
	unreliable_ring(&qp->unreliable);
}

static void flush(struct hfi1_qp *qp)
{
	if (is_reliable(qp)) {
		rc_flush(&qp->rc);
	} else {
		qp->unreliable.is_flushing = true;
		unreliable_ring(&qp->unreliable);
		if (qp->unreliable.has_receive) {
			const struct ib_recv_completion recv_completion =
				unreliable_recv_completion(&qp->unreliable, IB_FLUSHED);

			hfi1_complete_message(qp, &recv_completion, 0);
		}
	}
	hfi1_flush_receives(qp);
	if (qp->srq)
		hfi1_raise(qp->listener, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void hfi1_qp_set_state(struct hfi1_qp *qp, enum ibv_qp_state state)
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
		if (is_reliable(qp))
			tid_ready_to_send(&qp->rc);
		break;
	case IBV_QPS_SQD:
		pause_sending(qp, true);
		hfi1_qp_progress(qp);
		break;
	case IBV_QPS_ERR:
		flush(qp);
		break;
	default:
		break;
	}
}

static bool is_drained(const struct hfi1_qp *qp)
{
	return is_reliable(qp) ? rc_is_drained(&qp->rc) : !qp->unreliable.progress;
}

void hfi1_qp_progress(struct hfi1_qp *qp)
{
	if (unlikely(qp->must_fail) && qp->state != IBV_QPS_ERR) {
		hfi1_count(qp->device, HFI1_COUNT_QP_ERRORS, 1);
		if (qp->has_lost_completion)
			hfi1_raise(qp->listener, IBV_EVENT_QP_FATAL);
		hfi1_qp_set_state(qp, IBV_QPS_ERR);
	}
	if (unlikely(qp->is_draining) && is_drained(qp)) {
		qp->is_draining = false;
		if (qp->attr.en_sqd_async_notify)
			hfi1_raise(qp->listener, IBV_EVENT_SQ_DRAINED);
	}
}
