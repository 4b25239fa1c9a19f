/*
 * Completion queues and their events. As on the real adapter, a full CQ is overwritten.
 *
 * The doorbell write that arms a CQ can be overwritten by the next poll's before the device reads
 * it. So if the provider does not report arming, a CQ counts as armed whenever the program has read
 * all its events. That may give an event too many, but never one too few.
 */
#include "engine/engine.h"
#include "nic/efa/device/device.h"

static bool has_read_all_events(const struct efa_cq *cq, uint32_t doorbell)
{
	return (doorbell & EFA_CQ_DOORBELL_CMD_SN) ==
	       field_prep(EFA_CQ_DOORBELL_CMD_SN, cq->events);
}

static uint16_t unconsumed(const struct efa_cq *cq, uint32_t doorbell)
{
	return (uint16_t)(cq->produced - (doorbell & EFA_DOORBELL_COUNT));
}

static void raise_event(struct efa_cq *cq)
{
	cq->is_armed = false;
	cq->events++;
	cq->listener->on_completion(cq->listener);
	if (cq->is_watched)
		engine_watch_start(&cq->watch);
}

static void arm(struct efa_cq *cq, uint32_t doorbell)
{
	cq->is_armed = true;
	if (unconsumed(cq, doorbell))
		raise_event(cq);
}

static bool look_for_arming(struct engine_watch *watch)
{
	struct efa_cq *cq = container_of(watch, struct efa_cq, watch);
	uint32_t doorbell = efa_read_doorbell(&cq->doorbell);

	if (!has_read_all_events(cq, doorbell))
		return false;
	engine_watch_stop(watch);
	arm(cq, doorbell);
	return true;
}

void efa_cq_watch(struct efa_cq *cq)
{
	if (!cq->has_channel || cq->is_watched)
		return;
	cq->is_watched = true;
	engine_watch_init(&cq->watch, look_for_arming);
	if (!cq->is_armed && !look_for_arming(&cq->watch))
		engine_watch_start(&cq->watch);
}

void efa_cq_arm(struct efa_cq *cq)
{
	if (!cq->has_channel)
		return;
	engine_watch_stop(&cq->watch);
	arm(cq, efa_read_doorbell(&cq->doorbell));
	engine_expect_sleep();
}

static void write_entry(uint8_t *entry, uint32_t size, const struct efa_cqe *cqe, uint8_t phase)
{
	enum {
		HEAD = offsetof(struct efa_cqe, qp_num)
	};
	const uint8_t *from = (const uint8_t *)cqe;
	uint32_t head =
		cqe->req_id | (uint32_t)cqe->status << 16 | (uint32_t)(cqe->flags | phase) << 24;

	memcpy(entry + HEAD, from + HEAD, EFA_CQE_SIZE_SHORT - HEAD);
	if (size > EFA_CQE_SIZE_SHORT)
		memcpy(entry + EFA_CQE_SIZE_SHORT, cqe->src_addr, sizeof(cqe->src_addr));
	/*
	 * The release publishes the CQE and its received data to the poller, which reads the phase.
	 */
	atomic_store_explicit((_Atomic uint32_t *)entry, head, memory_order_release);
}

static NOINLINE void overrun(const struct efa_cq *cq, const struct efa_cqe *cqe)
{
	const struct efa_qp *qp =
		id_table_find(&cq->device->qps, efa_qp_id(cq->device, cqe->qp_num));

	efa_count(cq->device, EFA_COUNT_CQ_OVERRUNS, 1);
	if (qp && qp->base.check)
		check_cq_overran(qp->base.check, cq->base.check);
}

/* Copies a CQE of the ring to the program's memory, and the byte with the phase last. */
static void copy_entry(const struct efa_cq *cq, const uint8_t *entry)
{
	enum {
		FLAGS = offsetof(struct efa_cqe, flags)
	};
	uint8_t *to = cq->buffer->pin.bytes + (entry - (const uint8_t *)cq->ring.memory);

	efa_count(cq->device, EFA_COUNT_EXT_MEM_CQES, 1);
	pin_write(to, entry, FLAGS);
	pin_write(to + FLAGS + 1, entry + FLAGS + 1, cq->entry_size - FLAGS - 1);
	atomic_thread_fence(memory_order_release);
	pin_write(to + FLAGS, entry + FLAGS, 1);
}

static void copy_to_buffer(struct efa_cq *cq)
{
	for (struct efa_sub_cq *sub = cq->subs; sub < cq->subs + EFA_MAX_SUB_CQS; sub++)
		for (; sub->copied != sub->produced; sub->copied++)
			copy_entry(cq, sub->entries + (size_t)(sub->copied & (cq->base.depth - 1)) *
							      cq->entry_size);
}

static NOINLINE void follow_up(struct efa_cq *cq)
{
	if (cq->buffer) {
		copy_to_buffer(cq);
		return;
	}
	/*
	 * Do not call look_for_arming() here: it stops the CQ's watch, and we may be running inside
	 * a QP's watch, which must not stop any other.
	 */
	if (cq->is_armed ||
	    (cq->is_watched && has_read_all_events(cq, efa_read_doorbell(&cq->doorbell))))
		raise_event(cq);
}

void efa_cq_post(const struct efa_work_queue *queue, const struct efa_cqe *cqe)
{
	struct efa_cq *cq = queue->cq;
	struct efa_sub_cq *sub = queue->sub_cq;
	uint32_t depth = cq->base.depth;

	write_entry(sub->entries + (size_t)(sub->produced & (depth - 1)) * cq->entry_size,
		    cq->entry_size, cqe, sub->produced & depth ? 0 : EFA_CQE_PHASE);
	sub->produced++;
	cq->produced++;
	/* Programs that read the ring themselves need not keep the doorbell up to date. */
	if (!cq->is_exposed && unlikely(unconsumed(cq, efa_read_doorbell(&cq->doorbell)) >
					depth * cq->device->profile.sub_cqs))
		overrun(cq, cqe);
	if (unlikely(cq->has_followup))
		follow_up(cq);
}
