/*
 * Receive queues and SRQs. They have no doorbell: the ring is read when a message needs a receive.
 */
#include "nic/ib/device.h"

/*
 * Replaces the SGEs of an invalid receive. Its key is 0, so placing the first byte fails with a
 * protection error.
 */
static const struct ib_sge unusable = { .length = UINT32_MAX };

static uint32_t count_posted(const struct ib_queue *queue)
{
	/* The flush flag needs this load to be sequentially consistent, which costs no more. */
	return ib_queue_span(queue, queue->index, atomic_load(queue->head));
}

static void consume(struct ib_queue *queue)
{
	queue->index = ib_queue_next(queue, queue->index);
	atomic_store_explicit(queue->tail, queue->index, memory_order_release);
}

static struct ib_sge_list copy_sges(struct ib_qp *qp, const struct ib_queue *queue,
				    const uint8_t *entry)
{
	const struct ib_ring_format *format = &qp->device->traits->rings;
	const volatile struct ibv_sge *sges = (const void *)(entry + format->sges_offset);
	unsigned count = *(const volatile uint32_t *)(entry + format->sge_count_offset) &
			 format->sge_count_mask;

	if (unlikely(count > queue->sges))
		return (struct ib_sge_list){ &unusable, 1 };
	for (unsigned i = 0; i < count; i++)
		qp->receive_sges[i] = (struct ib_sge){ sges[i].addr, sges[i].length, sges[i].lkey };
	return (struct ib_sge_list){ qp->receive_sges, count };
}

static bool may_write_all(const struct ib_receive *receive)
{
	for (unsigned i = 0; i < receive->buffers.count; i++) {
		struct ib_sge sge = receive->buffers.sges[i];
		void *bytes;

		if (sge.length &&
		    unlikely(receive->memory->resolve(receive->memory, sge, IB_ACCESS_LOCAL_WRITE,
						      &bytes) != IB_OK))
			return false;
	}
	return true;
}

static uint64_t next_wr_id(const struct ib_queue *queue)
{
	return *(const uint64_t *)ib_queue_entry(queue, queue->index);
}

/* Checks all the SGEs if the adapter does so, tells the checker, and raises any SRQ limit event. */
static NOINLINE enum ib_status check_and_report(struct ib_qp *qp, struct ib_receive *receive,
						uint32_t left)
{
	struct ib_srq *srq = qp->srq;

	if (qp->device->traits->checks_whole_receives && receive->buffers.sges != &unusable &&
	    !may_write_all(receive))
		receive->buffers = (struct ib_sge_list){ &unusable, 1 };
	if (unlikely(qp->base.check))
		check_receive_taken(qp->base.check, receive->buffers);
	if (srq && unlikely(left < srq->limit)) {
		srq->limit = 0;
		ib_raise(srq->listener, IBV_EVENT_SRQ_LIMIT_REACHED);
	}
	return IB_OK;
}

enum ib_status ib_take_receive(struct ib_qp *qp, struct ib_receive *receive)
{
	struct ib_srq *srq = qp->srq;
	struct ib_queue *queue = srq ? &srq->queue : &qp->receives;
	uint32_t posted = count_posted(queue);
	const uint8_t *entry = ib_queue_entry(queue, queue->index);

	if (unlikely(!posted))
		return IB_NO_RECEIVE;
	receive->cookie = next_wr_id(queue);
	receive->memory = srq ? &srq->domain.memory : &qp->domain.memory;
	receive->buffers = copy_sges(qp, queue, entry);
	consume(queue);
	if (qp->device->traits->checks_whole_receives || qp->base.check || (srq && srq->limit))
		return check_and_report(qp, receive, posted - 1);
	return IB_OK;
}

void ib_flush_receives(struct ib_qp *qp)
{
	struct ib_queue *queue = &qp->receives;

	if (qp->srq)
		return;
	atomic_store(ib_queue_flush_flag(queue), true);
	for (uint32_t left = count_posted(queue); left; left--) {
		const struct ib_recv_completion recv_completion = { .cookie = next_wr_id(queue),
								    .status = IB_FLUSHED };

		consume(queue);
		ib_complete_message(qp, &recv_completion, 0);
	}
}

void ib_discard_receives(struct ib_qp *qp)
{
	struct ib_queue *queue = &qp->receives;

	if (qp->srq)
		return;
	if (qp->device->traits->rings.rewinds_on_reset)
		*queue->head = 0;
	ib_queue_discard(queue);
	*ib_queue_flush_flag(queue) = false;
}
