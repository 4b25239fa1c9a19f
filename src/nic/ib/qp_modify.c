/* A QP's attributes: checking a change, keeping it, and telling of it. */
#include "nic/core/qp_state.h"
#include "nic/ib/connection.h"
#include "nic/ib/driver.h"

#define FIELD(bit, name)                                                                           \
	{                                                                                          \
		IBV_QP_##bit, offsetof(struct ib_uverbs_modify_qp, name),                          \
			sizeof(((struct ib_uverbs_modify_qp *)0)->name)                            \
	}

static const struct field {
	uint32_t attribute;
	uint8_t offset;
	uint8_t size;
} fields[] = {
	FIELD(ACCESS_FLAGS, qp_access_flags),
	FIELD(PKEY_INDEX, pkey_index),
	FIELD(PORT, port_num),
	FIELD(QKEY, qkey),
	FIELD(AV, dest),
	FIELD(PATH_MTU, path_mtu),
	FIELD(TIMEOUT, timeout),
	FIELD(RETRY_CNT, retry_cnt),
	FIELD(RNR_RETRY, rnr_retry),
	FIELD(RQ_PSN, rq_psn),
	FIELD(MAX_QP_RD_ATOMIC, max_rd_atomic),
	FIELD(ALT_PATH, alt_dest),
	FIELD(ALT_PATH, alt_pkey_index),
	FIELD(MIN_RNR_TIMER, min_rnr_timer),
	FIELD(SQ_PSN, sq_psn),
	FIELD(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
	FIELD(PATH_MIG_STATE, path_mig_state),
	FIELD(DEST_QPN, dest_qp_num),
};

static int check_ranges(const struct ib_device *device, const struct ib_uverbs_modify_qp *attr)
{
	const struct ib_connection_limits limits = { device->traits->max_mtu,
						     (uint8_t)device->limits.max_qp_rd_atom };
	struct ib_uverbs_modify_qp limited = *attr;
	uint32_t mask = attr->attr_mask;

	if (((mask & IBV_QP_PKEY_INDEX) && attr->pkey_index >= device->limits.max_pkeys) ||
	    ((mask & IBV_QP_ALT_PATH) && attr->alt_pkey_index >= device->limits.max_pkeys))
		return refuse(EINVAL,
			      "pkey_index is %u and alt_pkey_index %u, but there are %d P_Keys",
			      attr->pkey_index, attr->alt_pkey_index, device->limits.max_pkeys);
	if ((mask & IBV_QP_DEST_QPN) && attr->dest_qp_num > IB_QPN_MASK)
		return refuse(EINVAL, "dest_qp_num is %#x, but has only 24 bits",
			      attr->dest_qp_num);
	/* These two may be anything that their fields hold. */
	limited.attr_mask &= ~(IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT);
	return ib_connection_check(&limited, limits);
}

/* rdmavt never arms a path, so an alternate one is kept but not used. */
static bool may_migrate(const struct ib_qp *qp, uint8_t migration, enum ibv_qp_state to)
{
	if (migration == IBV_MIG_REARM)
		return to == IBV_QPS_RTS;
	return migration == IBV_MIG_MIGRATED && qp->attr.path_mig_state != IBV_MIG_REARM;
}

static int check_change(const struct ib_qp *qp, const struct ib_uverbs_modify_qp *attr,
			struct qp_transition transition)
{
	const struct ib_device *device = qp->device;
	uint32_t mask = attr->attr_mask;
	struct ib_destination unused;

	if (qp_transition_check(transition, qp->base.type, mask) ||
	    check_ranges(qp->device, attr) ||

	    ((mask & IBV_QP_ALT_PATH) &&
	     device->traits->resolve(device, &attr->alt_dest, false, &unused)))
		return -EINVAL;
	/* rdmavt takes the program's word, and then runs a QP that was never set up. */
	if (transition.from != qp->state)
		return refuse(EINVAL, "cur_qp_state is %d, but QP %u is in state %d",
			      transition.from, qp->base.qpn, qp->state);
	if ((mask & IBV_QP_PATH_MIG_STATE) && !may_migrate(qp, attr->path_mig_state, transition.to))
		return refuse(EINVAL, "path_mig_state cannot go from %u to %u",
			      qp->attr.path_mig_state, attr->path_mig_state);
	return 0;
}

static void keep(struct ib_uverbs_modify_qp *kept, const struct ib_uverbs_modify_qp *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (attr->attr_mask & fields[i].attribute)
			memcpy((uint8_t *)kept + fields[i].offset,
			       (const uint8_t *)attr + fields[i].offset, fields[i].size);
	/* PSNs start within 24 bits, even on an adapter that has more. */
	kept->rq_psn &= PSN_MASK_24;
	kept->sq_psn &= PSN_MASK_24;
}

/* The caller puts the old route, if there was one, once the transport has let go of it. */
static int change_route(struct ib_qp *qp, const struct ib_uverbs_modify_qp *attr,
			struct ib_route **old)
{
	uint32_t qpn = attr->attr_mask & IBV_QP_DEST_QPN ? attr->dest_qp_num : qp->attr.dest_qp_num;
	struct ib_device *device = qp->device;
	struct ib_destination peer;
	struct ib_route *route;
	int err = device->traits->resolve(device, &attr->dest, false, &peer);

	if (err)
		return err;
	route = ib_route_get(&device->port, &peer.address, device->traits->slot_of_qpn(qpn));
	if (!route)
		return -ENOMEM;
	*old = qp->route;
	qp->route = route;
	return 0;
}

int ib_modify_qp(struct nic_qp *base, const struct ib_uverbs_modify_qp *attr, struct udata *udata)
{
	struct ib_qp *qp = ib_qp_of(base);
	struct ib_route *old_route = NULL;
	struct qp_transition transition;
	int err;

	(void)udata;
	ib_port_catch_up(&qp->device->port);
	transition = qp_transition_of(attr, qp->state);
	err = check_change(qp, attr, transition);
	if (!err && (attr->attr_mask & IBV_QP_AV))
		err = change_route(qp, attr, &old_route);
	if (err)
		return err;
	keep(&qp->attr, attr);
	if (transition.from == IBV_QPS_RTS && transition.to == IBV_QPS_SQD)
		qp->attr.en_sqd_async_notify =
			(attr->attr_mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) && attr->en_sqd_async_notify;
	ib_qp_apply_attributes(qp);
	qp->device->traits->on_attributes(qp);
	if (old_route)
		ib_route_put(old_route);
	ib_qp_set_state(qp, transition.to);
	if (transition.to == IBV_QPS_RESET)
		qp->attr = (struct ib_uverbs_modify_qp){ 0 };
	return 0;
}

static void query_psns(const struct ib_qp *qp, struct ib_uverbs_query_qp_resp *attr)
{
	if (qp->state < IBV_QPS_RTR)
		return;
	if (qp->base.type == IBV_QPT_RC) {
		attr->rq_psn = qp->rc.responder.expected_psn;
		attr->sq_psn = qp->rc.requester.next_psn;
		return;
	}
	attr->rq_psn = qp->base.type == IBV_QPT_UC ? qp->uc.expected_psn : 0;
	attr->sq_psn = qp->state == IBV_QPS_RTR ? 0 : qp->unreliable.send_psn;
}

/* Every attribute is given, whichever were asked for. */
int ib_query_qp(struct nic_qp *base, uint32_t mask, struct ib_uverbs_query_qp_resp *attr)
{
	const struct ib_qp *qp = ib_qp_of(base);
	const struct ib_uverbs_modify_qp *kept = &qp->attr;

	(void)mask;
	ib_port_catch_up(&qp->device->port);
	*attr = (struct ib_uverbs_query_qp_resp){
		.dest = kept->dest,
		.alt_dest = kept->alt_dest,
		.max_send_wr = base->cap.max_send_wr,
		.max_recv_wr = qp->srq ? 0 : base->cap.max_recv_wr,
		.max_send_sge = base->cap.max_send_sge,
		.max_recv_sge = qp->srq ? 0 : base->cap.max_recv_sge,
		.qkey = kept->qkey,
		.dest_qp_num = kept->dest_qp_num,
		.qp_access_flags = kept->qp_access_flags,
		.pkey_index = kept->pkey_index,
		.alt_pkey_index = kept->alt_pkey_index,
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		/* The verbs have no name for a larger MTU. */
		.path_mtu = kept->path_mtu ? MIN_OF(kept->path_mtu, IBV_MTU_4096) : qp->device->mtu,
		.path_mig_state = kept->path_mig_state,
		.sq_draining = qp->is_draining,
		.max_rd_atomic = kept->max_rd_atomic,
		.max_dest_rd_atomic = kept->max_dest_rd_atomic,
		.min_rnr_timer = kept->min_rnr_timer,
		.port_num = kept->port_num,
		.timeout = kept->timeout,
		.retry_cnt = kept->retry_cnt,
		.rnr_retry = kept->rnr_retry,
		.alt_port_num = kept->alt_dest.port_num,
		.sq_sig_all = qp->signals_all,
	};
	query_psns(qp, attr);
	return 0;
}

void ib_sample_qp(struct nic_qp *base, struct nic_qp_sample *sample)
{
	const struct ib_qp *qp = ib_qp_of(base);
	const struct ib_queue *queue = qp->srq ? &qp->srq->queue : &qp->receives;

	sample->state = qp->state;
	sample->sends = qp->sends_queued;
	sample->receives = ib_queue_span(queue, queue->index, *queue->head);
	sample->receive_limit = queue->slots - 1;
	sample->has_srq = qp->srq;
}
