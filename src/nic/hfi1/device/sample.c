/* A QP's queues, as `verbsim stats` shows them. */
#include "nic/hfi1/device/device.h"

void hfi1_sample_qp(struct nic_qp *base, struct nic_qp_sample *sample)
{
	const struct hfi1_qp *qp = hfi1_qp_of(base);
	const struct hfi1_queue *queue = qp->srq ? &qp->srq->queue : &qp->receives;

	sample->state = qp->state;
	sample->sends = qp->sends_queued;
	sample->receives = hfi1_queue_span(queue, queue->index, queue->ring.shared->head);
	sample->receive_limit = queue->ring.slots - 1;
	sample->has_srq = qp->srq;
}
