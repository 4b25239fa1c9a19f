/* The receive queue, which is read only when a message needs it. */
#include "nic/efa/device/device.h"

bool efa_rq_peek(struct efa_qp *qp, struct efa_receive *receive)
{
	struct efa_work_queue *rq = &qp->rq;
	const struct efa_rx_desc *ring = rq->ring.memory;
	uint16_t available;

	if (unlikely(!rq->depth))
		return false;
	available = (uint16_t)(efa_read_doorbell(&rq->doorbell) - rq->fetched);
	if (unlikely(available > rq->depth)) {
		efa_qp_fail_queue(qp, rq, "its receive doorbell claims more than the queue holds");
		return false;
	}
	/* libfabric marks every descriptor as first, so only `last` tells where a request ends. */
	for (unsigned i = 0; i < available; i++) {
		if (unlikely(i == EFA_MAX_RQ_SGE)) {
			efa_qp_fail_queue(qp, rq, "a receive request has no last descriptor");
			break;
		}
		receive->descs[i] = ring[(rq->fetched + i) & (rq->depth - 1)];
		if (receive->descs[i].lkey_ctrl & EFA_RX_LAST) {
			receive->req_id = receive->descs[0].req_id;
			receive->count = i + 1;
			return true;
		}
	}
	return false;
}

static inline void take(struct efa_qp *qp, const struct efa_receive *receive, struct efa_cqe *cqe)
{
	*cqe = (struct efa_cqe){
		.flags = (uint8_t)field_prep(EFA_CQE_QUEUE, EFA_QUEUE_RECV),
		.qp_num = (uint16_t)qp->base.qpn,
	};
	if (receive) {
		cqe->req_id = receive->req_id;
		qp->rq.fetched += receive->count;
		if (unlikely(qp->base.check))
			efa_explain_receive(qp, receive);
	} else {
		cqe->flags |= EFA_CQE_UNSOLICITED;
	}
}

static struct efa_held_cqe *hold(struct efa_device *device)
{
	struct efa_held_cqes *held = &device->held[shard_index];

	return &held->entries[held->count++];
}

struct efa_cqe *efa_rq_complete(struct efa_qp *qp, const struct efa_receive *receive)
{
	struct efa_held_cqe *held = hold(qp->device);

	held->queue = &qp->rq;
	take(qp, receive, &held->cqe);
	return &held->cqe;
}

void efa_rq_hold_count(struct efa_qp *qp, enum efa_op op)
{
	*hold(qp->device) =
		(struct efa_held_cqe){ &qp->rq, { .flags = (uint8_t)field_prep(EFA_CQE_OP, op) } };
}

static NOINLINE void count_and_post(struct efa_work_queue *rq, const struct efa_cqe *cqe)
{
	struct efa_qp *qp = container_of(rq, struct efa_qp, rq);
	unsigned op = field_get(EFA_CQE_OP, cqe->flags);

	if (op != EFA_OP_SEND)
		efa_comp_cntr_count(qp,
				    op == EFA_OP_RDMA_READ ? NIC_COUNTED_REMOTE_READ
							   : NIC_COUNTED_REMOTE_WRITE,
				    EFA_STATUS_OK);
	if (!(cqe->flags & EFA_CQE_QUEUE))
		return;
	if (!(cqe->flags & EFA_CQE_UNSOLICITED))
		efa_comp_cntr_count(qp, NIC_COUNTED_RECV, cqe->status);
	efa_cq_post(rq, cqe);
}

static inline void post(struct efa_work_queue *rq, const struct efa_cqe *cqe)
{
	if (unlikely(rq->is_counted))
		count_and_post(rq, cqe);
	else
		efa_cq_post(rq, cqe);
}

void efa_rq_publish(struct efa_device *device)
{
	struct efa_held_cqes *held = &device->held[shard_index];

	for (unsigned i = 0; i < held->count; i++)
		post(held->entries[i].queue, &held->entries[i].cqe);
	held->count = 0;
}

bool efa_rq_flush(struct efa_qp *qp)
{
	struct efa_receive receive;
	uint32_t flushed = 0;

	for (; flushed < qp->rq.depth && efa_rq_peek(qp, &receive); flushed++) {
		struct efa_cqe cqe;

		take(qp, &receive, &cqe);
		cqe.status = EFA_STATUS_FLUSHED;
		post(&qp->rq, &cqe);
	}
	return flushed;
}
