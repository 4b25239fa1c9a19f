/* What a QP's change of state does to its queues. */
#include "nic/efa/device/device.h"
#include "util/log.h"

static void rewind_queue(struct efa_work_queue *queue)
{
	queue->fetched = 0;
	if (queue->doorbell.memory)
		atomic_store((_Atomic uint32_t *)queue->doorbell.memory, 0);
}

static bool serve_queues(struct efa_qp *qp)
{
	bool worked = efa_sq_fetch(qp);

	if (unlikely(qp->state == IBV_QPS_ERR)) {
		worked |= qp->works_in_use > 0;
		efa_sq_flush(qp);
		worked |= efa_rq_flush(qp);
	}
	return worked;
}

void efa_qp_set_state(struct efa_qp *qp, enum ibv_qp_state state)
{
	/* A real adapter would already have fetched the posted WQEs, and received the responses. */
	if (qp->state == IBV_QPS_RTS && state != IBV_QPS_RTS) {
		if (!qp->base.has_late_doorbell)
			efa_sq_fetch(qp);
		port_catch_up(&qp->device->port);
	}
	if (qp->read_from.end && (state == IBV_QPS_RESET || state == IBV_QPS_ERR)) {
		port_revoke(&qp->device->port, pointer_from(qp->read_from.start),
			    qp->read_from.end - qp->read_from.start);
		qp->read_from = (struct read_span){ 0 };
	}
	if (state == IBV_QPS_RESET) {
		efa_sq_discard(qp);
		rewind_queue(&qp->sq);
		rewind_queue(&qp->rq);
		if (qp->slot_marks)
			efa_batch_restart(qp);
		qp->rnr_retry = SRD_RNR_FOREVER;
	} else if (state == IBV_QPS_ERR) {
		efa_sq_flush(qp);
	}
	qp->state = state;
	serve_queues(qp);
}

static bool look_at_doorbells(struct engine_watch *watch)
{
	struct efa_qp *qp = container_of(watch, struct efa_qp, watch);

	if (unlikely(qp->slot_marks))
		efa_batch_check(qp);
	return serve_queues(qp);
}

void efa_qp_watch(struct efa_qp *qp)
{
	qp->watch.look = look_at_doorbells;
	/* libfabric's timed wait for a counter reads it only five times, so each read must look. */
	if (qp->is_exposed || qp->sq.is_counted || qp->rq.is_counted)
		engine_watch_start_eager(&qp->watch);
	else
		engine_watch_start(&qp->watch);
}

void efa_qp_fail_queue(struct efa_qp *qp, struct efa_work_queue *queue, const char *reason)
{
	const struct efa_cqe cqe = {
		.status = EFA_STATUS_LOCAL_QP_INTERNAL_ERROR,
		.flags = (uint8_t)field_prep(EFA_CQE_QUEUE,
					     queue == &qp->sq ? EFA_QUEUE_SEND : EFA_QUEUE_RECV),
		.qp_num = (uint16_t)qp->base.qpn,
	};

	queue->fetched = (uint16_t)efa_read_doorbell(&queue->doorbell);
	if (qp->state == IBV_QPS_ERR)
		return;
	log_warn("%s: QP %u is now in error: %s", qp->device->base.config->name, qp->base.qpn,
		 reason);
	qp->state = IBV_QPS_ERR;
	port_revoke_early_writes(&qp->device->port);
	efa_cq_post(queue, &cqe);
	/* Leave the flush to the watch, because we may be inside a callback from the transport. */
	efa_qp_watch(qp);
}
