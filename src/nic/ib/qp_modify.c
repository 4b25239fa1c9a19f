/* Checking, storing and querying a QP's attributes. */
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
	/* max_rd_atomic and timeout are not checked: any value is accepted. */
	limited.attr_mask &= ~(IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT);
	return ib_connection_check(&limited, limits);
}

/* As in rdmavt, a path never becomes armed, so an alternate path is stored but not used. */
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
	/* rdmavt trusts cur_qp_state, and can then run a QP that was never set up. We refuse. */
	if (transition.from != qp->state)
		return refuse(EINVAL, "cur_qp_state is %d, but QP %u is in state %d",
			      transition.from, qp->base.qpn, qp->state);
	if ((mask & IBV_QP_PATH_MIG_STATE) && !may_migrate(qp, attr->path_mig_state, transition.to))
		return refuse(EINVAL, "path_mig_state cannot go from %u to %u",
			      qp->attr.path_mig_state, attr->path_mig_state);
	return 0;
}

static void store_attributes(struct ib_uverbs_modify_qp *stored,
			     const struct ib_uverbs_modify_qp *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (attr->attr_mask & fields[i].attribute)
			memcpy((uint8_t *)stored + fields[i].offset,
			       (const uint8_t *)attr + fields[i].offset, fields[i].size);
	/* A starting PSN has 24 bits, even on an adapter whose PSNs are wider. */
	stored->rq_psn &= PSN_MASK_24;
	stored->sq_psn &= PSN_MASK_24;
}

/* The caller puts `*old`, if it is set, once the transport has switched to the new route. */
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
	qp->gid_type = peer.gid_type;
	qp->source_gid = peer.source_gid;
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
	store_attributes(&qp->attr, attr);
	if (transition.from == IBV_QPS_RTS && transition.to == IBV_QPS_SQD)
		qp->attr.en_sqd_async_notify =
			(attr->attr_mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) && attr->en_sqd_async_notify;
	ib_qp_apply_attributes(qp);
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

/* Returns every attribute, whatever `mask` asks for. */
int ib_query_qp(struct nic_qp *base, uint32_t mask, struct ib_uverbs_query_qp_resp *attr)
{
	const struct ib_qp *qp = ib_qp_of(base);
	const struct ib_uverbs_modify_qp *stored = &qp->attr;

	(void)mask;
	ib_port_catch_up(&qp->device->port);
	*attr = (struct ib_uverbs_query_qp_resp){
		.dest = stored->dest,
		.alt_dest = stored->alt_dest,
		.max_send_wr = base->cap.max_send_wr,
		.max_recv_wr = qp->srq ? 0 : base->cap.max_recv_wr,
		.max_send_sge = base->cap.max_send_sge,
		.max_inline_data = base->cap.max_inline_data,
		.max_recv_sge = qp->srq ? 0 : base->cap.max_recv_sge,
		.qkey = stored->qkey,
		.dest_qp_num = stored->dest_qp_num,
		.qp_access_flags = stored->qp_access_flags,
		.pkey_index = stored->pkey_index,
		.alt_pkey_index = stored->alt_pkey_index,
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		/* enum ibv_mtu has no value above 4096. */
		.path_mtu =
			stored->path_mtu ? MIN_OF(stored->path_mtu, IBV_MTU_4096) : qp->device->mtu,
		.path_mig_state = stored->path_mig_state,
		.sq_draining = qp->is_draining,
		.max_rd_atomic = stored->max_rd_atomic,
		.max_dest_rd_atomic = stored->max_dest_rd_atomic,
		.min_rnr_timer = stored->min_rnr_timer,
		.port_num = stored->port_num,
		.timeout = stored->timeout,
		.retry_cnt = stored->retry_cnt,
		.rnr_retry = stored->rnr_retry,
		.alt_port_num = stored->alt_dest.port_num,
		.sq_sig_all = qp->sq_sig_all,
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
	sample->peer = qp->route ? &qp->route->address : NULL;
}
