/* Creating and destroying completion queues. */
#include <errno.h>
#include <stdlib.h>

#include "nic/core/resource.h"
#include "nic/mana/driver/driver.h"
#include "util/log.h"

/* The firmware gets whole pages, and so may have more entries than were asked for. */
static uint64_t size_of(const struct nic_cq_attr *attr)
{
	return align_up((uint64_t)attr->depth * sizeof(struct mana_cqe), MANA_PAGE_SIZE);
}

static int read_request(const struct nic_context *context, const struct nic_cq_attr *attr,
			const struct udata *udata, struct mana_cq_request *request)
{
	uint64_t size = size_of(attr);
	int err = udata_read(udata, request, sizeof(*request), sizeof(request->buffer));

	if (err)
		return err;
	if (request->comp_mask & ~MANA_CQ_RNIC)
		return refuse(EOPNOTSUPP, "a CQ's comp_mask is %#x, but only bit 0 is known",
			      request->comp_mask);
	if (attr->flags)
		return refuse(EOPNOTSUPP, "MANA takes no CQ creation flags, but got %#x",
			      attr->flags);
	if (size > UINT32_MAX || size < MANA_PAGE_SIZE || !is_pow2(size))
		return refuse(EINVAL,
			      "the pages of %u CQ entries must make a power of two of bytes, from "
			      "%u to 2^31",
			      attr->depth, MANA_PAGE_SIZE);
	return mana_check_buffer(context, request->buffer, size);
}

int mana_create_cq(struct nic_context *context, const struct nic_cq_attr *attr, struct udata *udata,
		   struct nic_cq **created)
{
	uint32_t depth = (uint32_t)(size_of(attr) / sizeof(struct mana_cqe));
	struct mana_cq_request request;
	struct mana_cq *cq;
	int err = read_request(context, attr, udata, &request);

	if (err)
		return err;
	cq = nic_allocate(context->nic, NIC_CQS, sizeof(*cq));
	if (!cq)
		return -ENOMEM;
	*cq = (struct mana_cq){
		.base = { .context = context, .depth = attr->depth, .arm_watch = &cq->arm_watch },
		.context = context->driver_data,
		.entries = pointer_from(request.buffer),
		.depth = depth,
		.produced = depth,
		.listener = attr->has_channel ? attr->listener : NULL,
		.produced_at_event = depth,
	};
	if (id_table_add(&mana_device_of(context->nic)->cqs, cq, MANA_MAX_CQ, &cq->id)) {
		nic_release(context->nic, NIC_CQS, cq);
		return nic_refuse_in_process(NIC_CQS, MANA_MAX_CQ);
	}
	list_append(&cq->context->cqs, &cq->in_context);
	list_init(&cq->reported_qps);
	engine_watch_init(&cq->report_watch, mana_cq_report_sends);
	cq->report_watch.shard_id = &cq->base.shard_id;
	engine_watch_init(&cq->arm_watch, mana_cq_look_for_arming);
	udata_reply(udata, &(struct mana_cq_reply){ .id = cq->id }, sizeof(struct mana_cq_reply));
	if (cq->listener && !(context->reports & NIC_REPORTS_ARMS))
		engine_watch_start(&cq->arm_watch);
	*created = &cq->base;
	return 0;
}

void mana_destroy_cq(struct nic_cq *base)
{
	struct mana_cq *cq = mana_cq_of(base);

	engine_watch_stop(&cq->report_watch);
	engine_watch_stop(&cq->arm_watch);
	list_remove(&cq->in_context);
	/*
	 * This CQ may have overwritten another's arming in the shared doorbell. If that CQ is now
	 * the only one, its doorbell will be trusted from here on, so infer its arming one last
	 * time.
	 */
	if (!list_is_empty(&cq->context->cqs))
		mana_cq_infer_arming(
			container_of(cq->context->cqs.next, struct mana_cq, in_context));
	id_table_remove(&mana_device_of(base->context->nic)->cqs, cq->id);
	nic_release(base->context->nic, NIC_CQS, cq);
}
