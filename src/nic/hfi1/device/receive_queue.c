/* Receive queues, a QP's own and shared ones. Nothing announces a receive: it is found when needed.
 */
#include "nic/hfi1/device/device.h"

/* Stands for a receive that cannot be used, so that the first byte for it is a protection fault. */
static const struct ib_sge unusable = { .length = UINT32_MAX };

static uint32_t count_posted(const struct hfi1_queue *queue)
{
	/* In sequential order for the flush flag's sake, which costs a load nothing. */
	return hfi1_queue_span(queue, queue->index, atomic_load(&queue->ring.shared->head));
}

static void consume(struct hfi1_queue *queue)
{
	queue->index = hfi1_ring_next(&queue->ring, queue->index);
	atomic_store_explicit(&queue->ring.shared->tail, queue->index, memory_order_release);
}

/* rdmavt checks every SGE, however few of them the message needs. */
static struct ib_sge_list copy_sges(struct hfi1_qp *qp, const struct hfi1_queue *queue,
				    const struct ib_memory *memory)
{
	const volatile struct hfi1_receive *entry = hfi1_ring_entry(&queue->ring, queue->index);
	unsigned count = entry->sge_count;

	if (unlikely(count > hfi1_ring_sges(&queue->ring)))
		return (struct ib_sge_list){ &unusable, 1 };
	for (unsigned i = 0; i < count; i++) {
		const struct ib_sge sge = { entry->sges[i].addr, entry->sges[i].length,
					    entry->sges[i].lkey };
		void *bytes;

		if (sge.length &&
		    unlikely(memory->resolve(memory, sge, IB_ACCESS_LOCAL_WRITE, &bytes) != IB_OK))
			return (struct ib_sge_list){ &unusable, 1 };
		qp->receive_sges[i] = sge;
	}
	return (struct ib_sge_list){ qp->receive_sges, count };
}

static uint64_t next_wr_id(const struct hfi1_queue *queue)
{
	return ((const struct hfi1_receive *)hfi1_ring_entry(&queue->ring, queue->index))->wr_id;
}

enum ib_status hfi1_take_receive(struct hfi1_qp *qp, struct ib_receive *receive)
{
	struct hfi1_srq *srq = qp->srq;
	struct hfi1_queue *queue = srq ? &srq->queue : &qp->receives;
	uint32_t posted = count_posted(queue);

	if (unlikely(!posted))
		return IB_NO_RECEIVE;
	receive->cookie = next_wr_id(queue);
	receive->memory = srq ? hfi1_memory_of(srq->base.pd) : qp->memory;
	receive->buffers = copy_sges(qp, queue, receive->memory);
	if (unlikely(qp->base.check))
		check_receive_taken(qp->base.check, receive->buffers);
	consume(queue);
	if (srq && unlikely(posted - 1 < srq->limit)) {
		srq->limit = 0;
		hfi1_raise(srq->listener, IBV_EVENT_SRQ_LIMIT_REACHED);
	}
	return IB_OK;
}

void hfi1_flush_receives(struct hfi1_qp *qp)
{
	struct hfi1_queue *queue = &qp->receives;

	if (qp->srq)
		return;
	atomic_store(hfi1_ring_flush_flag(&queue->ring), true);
	for (uint32_t left = count_posted(queue); left; left--) {
		const struct ib_recv_completion recv_completion = { .cookie = next_wr_id(queue),
								    .fault = IB_FLUSHED };

		consume(queue);
		hfi1_complete_message(qp, &recv_completion, 0);
	}
}

void hfi1_discard_receives(struct hfi1_qp *qp)
{
	struct hfi1_queue *queue = &qp->receives;

	if (qp->srq)
		return;
	queue->index = 0;
	queue->ring.shared->head = 0;
	queue->ring.shared->tail = 0;
	*hfi1_ring_flush_flag(&queue->ring) = false;
}
