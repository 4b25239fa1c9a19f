#include "transport/ib/unreliable.h"

static void on_room(struct path_waiter *waiter)
{
	unreliable_doorbell(container_of(waiter, struct unreliable_qp, waiter));
}

int unreliable_init(struct unreliable_qp *qp, uint32_t depth, uint32_t sges)
{
	qp->waiter.resume = on_room;
	list_init(&qp->waiter.in_path);
	return request_queue_init(&qp->queue, depth, sges);
}

static void finish_oldest(struct unreliable_qp *qp, enum ib_status status)
{
	qp->progress = 0;
	qp->ops->sent(qp, request_queue_pop(&qp->queue), status);
}

static void flush(struct unreliable_qp *qp)
{
	list_remove(&qp->waiter.in_path);
	while (qp->queue.oldest)
		finish_oldest(qp, IB_FLUSHED);
}

void unreliable_reset(struct unreliable_qp *qp)
{
	flush(qp);
	qp->is_paused = false;
	qp->is_flushing = false;
	qp->has_receive = false;
}

void unreliable_free(struct unreliable_qp *qp)
{
	flush(qp);
	request_queue_free(&qp->queue);
}

static bool may_send(const struct unreliable_qp *qp)
{
	return qp->queue.oldest && !qp->is_flushing && !list_is_linked(&qp->waiter.in_path) &&
	       (!qp->is_paused || qp->progress);
}

void unreliable_doorbell(struct unreliable_qp *qp)
{
	while (may_send(qp)) {
		const struct ib_request *request = qp->queue.oldest;
		enum ib_status status =
			unlikely(request->status) ? request->status : qp->transmit(qp, request);

		if (unlikely(status == IB_NOT_PLACED))
			break;
		qp->is_flushing = status != IB_OK;
		finish_oldest(qp, status);
	}
	if (unlikely(qp->is_flushing))
		flush(qp);
	qp->ops->progressed(qp);
}

bool unreliable_refuse(struct unreliable_qp *qp, const struct ib_packet *packet,
		       enum ib_status status)
{
	count_drop(packet->path->counters,
		   status == IB_NO_RECEIVE ? COUNTER_DROP_NOT_READY : COUNTER_DROP_UNDELIVERABLE);
	unreliable_tell_drop(qp, packet, (struct unreliable_drop){ UNRELIABLE_ERROR, status });
	return false;
}

bool unreliable_need_receive(struct unreliable_qp *qp, const struct ib_packet *packet)
{
	if (!qp->has_receive)
		qp->has_receive = qp->ops->take_receive(qp, &qp->receive) == IB_OK;
	return likely(qp->has_receive) || unreliable_refuse(qp, packet, IB_NO_RECEIVE);
}
