/* A QP's queues, as `verbsim stats` shows them. */
#include "nic/efa/device/device.h"

static uint32_t count_unfetched(const struct efa_work_queue *queue)
{
	if (!queue->depth)
		return 0;
	return MIN_OF((uint16_t)(efa_read_doorbell(&queue->doorbell) - queue->fetched),
		      queue->depth);
}

static uint32_t count_receives(const struct efa_qp *qp)
{
	const struct efa_rx_desc *ring = qp->rq.ring.memory;
	uint32_t descriptors = count_unfetched(&qp->rq);
	uint32_t receives = 0;

	if (qp->base.cap.max_recv_sge <= 1)
		return descriptors;
	for (uint32_t i = 0; i < descriptors; i++)
		if (ring[(qp->rq.fetched + i) & (qp->rq.depth - 1)].lkey_ctrl & EFA_RX_LAST)
			receives++;
	return receives;
}

void efa_sample_qp(struct nic_qp *base, struct nic_qp_sample *sample)
{
	const struct efa_qp *qp = container_of(base, struct efa_qp, base);

	sample->state = qp->state;
	sample->sends = qp->works_in_use + count_unfetched(&qp->sq);
	sample->receives = count_receives(qp);
	sample->receive_limit = base->cap.max_recv_wr;
}
