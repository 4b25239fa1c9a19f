/* Completion queues. Each holds exactly as many entries as were asked for. */
#include "nic/hfi1/driver/driver.h"

static int check_depth(uint32_t depth)
{
	if (!depth || depth > HFI1_MAX_CQE)
		return refuse(EINVAL, "a CQ's depth is %u, but must be from 1 to %d", depth,
			      HFI1_MAX_CQE);
	return 0;
}

int hfi1_create_cq(struct nic_context *context, const struct nic_cq_attr *attr, struct udata *udata,
		   struct nic_cq **created)
{
	struct hfi1_device *device = hfi1_device_of(context);
	struct hfi1_cq *cq;
	int err;

	if (attr->flags)
		return refuse(EOPNOTSUPP, "hfi1 takes no CQ creation flags, but got %#x",
			      attr->flags);
	if (check_depth(attr->depth))
		return -EINVAL;
	cq = hfi1_allocate(sizeof(*cq), &device->cq_count, HFI1_MAX_CQ, "CQ");
	if (!cq)
		return -ENOMEM;
	err = hfi1_queue_create(context, hfi1_completion_ring(attr->depth), &cq->queue);
	if (err) {
		hfi1_release(cq, &device->cq_count);
		return err;
	}
	cq->base = (struct nic_cq){ .context = context, .depth = attr->depth };
	cq->listener = attr->listener;
	cq->is_mapped = udata->reply_size >= sizeof(struct hfi1_ring_reply);
	hfi1_offer_ring(udata, &cq->queue);
	*created = &cq->base;
	return 0;
}

int hfi1_resize_cq(struct nic_cq *base, uint32_t depth, struct udata *udata)
{
	struct hfi1_cq *cq = hfi1_cq_of(base);
	struct hfi1_queue resized;
	uint32_t tail;
	uint32_t unpolled;
	int err = check_depth(depth);

	if (err)
		return err;
	ib_port_catch_up(&hfi1_device_of(base->context)->port);
	tail = cq->queue.ring.shared->tail;
	unpolled = hfi1_queue_span(&cq->queue, tail, cq->queue.index);
	if (unpolled > depth)
		return refuse(EINVAL, "a CQ with %u completions cannot shrink to %u; poll it first",
			      unpolled, depth);
	err = hfi1_queue_create(base->context, hfi1_completion_ring(depth), &resized);
	if (err)
		return err;
	hfi1_queue_copy(&resized, &cq->queue, tail, unpolled);
	resized.index = unpolled;
	hfi1_queue_destroy(base->context, &cq->queue);
	cq->queue = resized;
	base->depth = depth;
	hfi1_offer_ring(udata, &cq->queue);
	return 0;
}

int hfi1_poll_cq(struct nic_cq *base, uint32_t limit, struct ib_uverbs_wc *wcs)
{
	struct hfi1_cq *cq = hfi1_cq_of(base);

	if (cq->is_mapped)
		return refuse(EINVAL,
			      "a CQ whose ring was offered for mapping is polled through that");
	return hfi1_ring_poll(&cq->queue.ring, (int)MIN_OF(limit, base->depth), wcs);
}

/* Completions that are already there raise no event. */
int hfi1_arm_cq(struct nic_cq *base, bool solicited_only)
{
	struct hfi1_cq *cq = hfi1_cq_of(base);

	if (cq->arming != HFI1_ARMED)
		cq->arming = solicited_only ? HFI1_ARMED_FOR_SOLICITED : HFI1_ARMED;
	return 0;
}

void hfi1_destroy_cq(struct nic_cq *base)
{
	struct hfi1_cq *cq = hfi1_cq_of(base);

	hfi1_queue_destroy(base->context, &cq->queue);
	hfi1_release(cq, &hfi1_device_of(base->context)->cq_count);
}
