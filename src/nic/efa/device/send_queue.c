/*
 * The send queue. WQEs are copied out in order as soon as the doorbell covers them, because a
 * producer reuses a ring entry after any completion. The device relies on the doorbell and ignores
 * the phase bit, which libefa does not restart when a QP is reset.
 */
#include "nic/efa/device/device.h"

static const uint8_t statuses[SRD_STATUS_COUNT] = {
	[SRD_OK] = EFA_STATUS_OK,
	[SRD_BAD_DEST_QPN] = EFA_STATUS_REMOTE_BAD_DEST_QPN,
	[SRD_FEATURE_MISMATCH] = EFA_STATUS_REMOTE_FEATURE_MISMATCH,
	[SRD_UNKNOWN_PEER] = EFA_STATUS_REMOTE_UNKNOWN_PEER,
	[SRD_BAD_ADDRESS] = EFA_STATUS_REMOTE_BAD_ADDRESS,
	[SRD_BAD_LENGTH] = EFA_STATUS_REMOTE_BAD_LENGTH,
	[SRD_RNR] = EFA_STATUS_REMOTE_RNR,
	[SRD_BAD_REPLY] = EFA_STATUS_REMOTE_BAD_STATUS,
	[SRD_UNRESPONSIVE] = EFA_STATUS_LOCAL_UNRESPONSIVE_REMOTE,
	[SRD_UNREACHABLE] = EFA_STATUS_LOCAL_UNREACHABLE_REMOTE,
};

static struct efa_work *allocate_work(struct efa_qp *qp)
{
	struct efa_work *work = qp->free_works;

	if (likely(work)) {
		qp->free_works = work->next_free;
	} else {
		work = &qp->works[qp->works_touched++];
		work->qp = qp;
	}
	qp->works_in_use++;
	return work;
}

static void free_work(struct efa_work *work)
{
	struct efa_qp *qp = work->qp;

	work->peer = NULL;
	work->next_free = qp->free_works;
	qp->free_works = work;
	qp->works_in_use--;
}

static void count_outcome(struct efa_device *device, const struct efa_work *work,
			  enum efa_status status)
{
	bool is_read = work->op == EFA_OP_RDMA_READ;

	if (work->op == EFA_OP_SEND) {
		if (unlikely(status != EFA_STATUS_OK))
			return;
		efa_count(device, EFA_COUNT_SEND_WRS, 1);
		efa_count(device, EFA_COUNT_SEND_BYTES, work->request.length);
	} else if (status == EFA_STATUS_OK) {
		efa_count(device, is_read ? EFA_COUNT_READ_WRS : EFA_COUNT_WRITE_WRS, 1);
		efa_count(device, is_read ? EFA_COUNT_READ_BYTES : EFA_COUNT_WRITE_BYTES,
			  work->request.length);
	} else if (work->op <= EFA_OP_RDMA_WRITE) {
		efa_count(device, is_read ? EFA_COUNT_READ_WR_ERR : EFA_COUNT_WRITE_WR_ERR, 1);
	}
}

/* Inlined, so that a completion from the transport costs one call. */
static ALWAYS_INLINE void complete(struct efa_work *work, enum efa_status status)
{
	struct efa_qp *qp = work->qp;
	const uint64_t id_word = work->req_id_high | qp->base.qpn;
	struct efa_cqe cqe = {
		.req_id = work->req_id,
		.status = (uint8_t)status,
		.flags = (uint8_t)(field_prep(EFA_CQE_QUEUE, EFA_QUEUE_SEND) |
				   field_prep(EFA_CQE_OP, work->op)),
	};

	memcpy((uint8_t *)&cqe + EFA_CQE_ID_WORD, &id_word, sizeof(id_word));
	nic_request_end(&qp->base, work, efa_send_outcomes, status);
	count_outcome(qp->device, work, status);
	if (unlikely(work->req_id_high))
		efa_count(qp->device, EFA_COUNT_64_BIT_ID_WRS, 1);
	if (unlikely(qp->sq.is_counted))
		efa_comp_cntr_count(qp, efa_counted_op(work->op), status);
	if (likely(work->wants_completion) || status != EFA_STATUS_OK)
		efa_cq_post(&qp->sq, &cqe);
	free_work(work);
}

void efa_sq_on_complete(struct srd_flow *flow, struct srd_request *request, enum srd_status status)
{
	(void)flow;
	complete(container_of(request, struct efa_work, request), statuses[status]);
}

/* Returns false, inside a shard, if the WQE must wait for the engine's lock. */
static bool start(struct efa_qp *qp, const void *slot)
{
	struct efa_work *work = allocate_work(qp);
	struct efa_host *host;
	enum efa_status status = efa_decode_wqe(qp, slot, work, &host);

	if (unlikely(qp->state == IBV_QPS_ERR))
		status = EFA_STATUS_FLUSHED;
	status |= nic_request_begin(&qp->device->base, &qp->base,
				    (struct nic_request){ work, slot, status == EFA_STATUS_OK,
							  qp->is_srd, efa_describe_wqe });
	if (likely(status == EFA_STATUS_OK)) {
		uint16_t qpn = work->request.header.dest_qpn;

		work->peer = shards_exist() ? efa_shards_peer_for(qp, host, qpn)
					    : efa_peer_for(qp->device, host, qpn);
		if (likely(work->peer)) {
			srd_post(&work->peer->flow, &work->request);
			return true;
		}
		if (current_shard) {
			current_shard->needs_engine = true;
			free_work(work);
			return false;
		}
		status = EFA_STATUS_LOCAL_QP_INTERNAL_ERROR;
	}
	complete(work, status);
	return true;
}

bool efa_sq_fetch(struct efa_qp *qp)
{
	struct efa_work_queue *sq = &qp->sq;
	uint16_t posted = (uint16_t)efa_read_doorbell(&sq->doorbell);

	if (posted == sq->fetched || unlikely(qp->state != IBV_QPS_RTS && qp->state != IBV_QPS_ERR))
		return false;
	if (unlikely((uint16_t)(posted - sq->fetched) > sq->depth - qp->works_in_use)) {
		efa_qp_fail_queue(qp, sq,
				  "its send doorbell claims more WQEs than the queue holds");
		return true;
	}
	while (sq->fetched != posted) {
		size_t offset = (size_t)(sq->fetched++ & (sq->depth - 1)) * qp->wqe_size;

		if (unlikely(!start(qp, (const uint8_t *)sq->ring.memory + offset))) {
			sq->fetched--;
			break;
		}
	}
	return true;
}

static void cancel(struct efa_work *work, enum efa_status status)
{
	srd_withdraw(&work->peer->flow, &work->request);
	complete(work, status);
}

void efa_sq_flush(struct efa_qp *qp)
{
	for (uint32_t i = 0; i < qp->works_touched; i++)
		if (qp->works[i].peer)
			cancel(&qp->works[i], EFA_STATUS_FLUSHED);
}

void efa_sq_discard(struct efa_qp *qp)
{
	for (uint32_t i = 0; i < qp->works_touched; i++) {
		struct efa_work *work = &qp->works[i];

		if (work->peer) {
			srd_withdraw(&work->peer->flow, &work->request);
			free_work(work);
		}
	}
}

/* An AH or an MR that is being destroyed, and the status for the requests that still use it. */
struct destroyed_resource {
	const struct nic_pd *pd;
	uint32_t ahn;
	uint32_t lkey;
	enum efa_status status;
};

static bool uses(const struct efa_work *work, const struct destroyed_resource *resource)
{
	if (!resource->lkey)
		return work->ahn == resource->ahn;
	return work->lkeys[0] == resource->lkey || work->lkeys[1] == resource->lkey;
}

static void cancel_users(struct efa_device *device, const struct destroyed_resource *resource)
{
	/*
	 * Process pending ACKs first: requests that a real adapter would have completed must not
	 * fail.
	 */
	if (device->is_port_open)
		port_catch_up(&device->port);
	for (uint32_t index = 0; index < device->qps.size; index++) {
		struct efa_qp *qp = id_table_find(&device->qps, index);

		if (!qp || qp->base.pd != resource->pd)
			continue;
		for (uint32_t i = 0; qp->works_in_use && i < qp->works_touched; i++)
			if (qp->works[i].peer && uses(&qp->works[i], resource))
				cancel(&qp->works[i], resource->status);
	}
}

void efa_sq_forget_ah(struct efa_device *device, const struct efa_ah *ah)
{
	cancel_users(device, &(struct destroyed_resource){ .pd = ah->base.pd,
							   .ahn = ah->ahn,
							   .status = EFA_STATUS_FLUSHED });
}

void efa_sq_forget_mr(struct efa_device *device, const struct nic_mr *mr)
{
	cancel_users(device,
		     &(struct destroyed_resource){ .pd = mr->pd,
						   .lkey = mr->lkey,
						   .status = EFA_STATUS_LOCAL_INVALID_LKEY });
}

static void shift_buffers(struct efa_work *work, uint32_t lkey, intptr_t shift)
{
	for (unsigned i = 0; work->peer && i < SRD_REQUEST_PARTS; i++) {
		struct iovec *part = &work->request.parts[i];

		if (work->lkeys[i] == lkey)
			part->iov_base = pointer_from((uintptr_t)part->iov_base + shift);
	}
}

void efa_sq_on_mr_moved(struct pin *pin, intptr_t shift)
{
	const struct nic_mr *mr = container_of(pin, struct nic_mr, pin);
	const struct efa_device *device = efa_device_of(mr->pd->context);

	for (uint32_t index = 0; index < device->qps.size; index++) {
		struct efa_qp *qp = id_table_find(&device->qps, index);

		for (uint32_t i = 0; qp && qp->works_in_use && i < qp->works_touched; i++)
			shift_buffers(&qp->works[i], mr->lkey, shift);
	}
}
