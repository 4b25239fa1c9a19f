/* Completion queues. */
#include "nic/ib/driver.h"

static int check_depth(const struct ib_device *device, uint32_t depth)
{
	if (!depth || depth > device->limits.max_cqe)
		return refuse(EINVAL, "a CQ's depth is %u, but must be from 1 to %d", depth,
			      device->limits.max_cqe);
	return 0;
}

int ib_create_cq(struct nic_context *context, const struct nic_cq_attr *attr, struct udata *udata,
		 struct nic_cq **created)
{
	struct ib_device *device = ib_device_of(context);
	struct ib_cq *cq;
	int err;

	if (attr->flags)
		return refuse(EOPNOTSUPP, "%s lacks the CQ creation flags %#x",
			      device->base.config->model->name, attr->flags);
	if (check_depth(device, attr->depth))
		return -EINVAL;
	cq = nic_allocate(&device->base, NIC_CQS, sizeof(*cq));
	if (!cq)
		return -ENOMEM;
	err = ib_queue_create(context, IB_QUEUE_COMPLETIONS, attr->depth, 0, &cq->queue);
	if (err) {
		nic_release(&device->base, NIC_CQS, cq);
		return err;
	}
	cq->base = (struct nic_cq){ .context = context, .depth = cq->queue.slots - 1 };
	cq->listener = attr->listener;
	cq->is_mapped = udata->reply_size >= sizeof(uint64_t);
	ib_queue_reply_mmap_info(cq->base.context, &cq->queue, udata);
	*created = &cq->base;
	return 0;
}

int ib_resize_cq(struct nic_cq *base, uint32_t depth, struct udata *udata)
{
	struct ib_cq *cq = ib_cq_of(base);
	struct ib_queue resized;
	uint32_t tail;
	uint32_t unpolled;
	int err = check_depth(ib_device_of(base->context), depth);

	if (err)
		return err;
	ib_port_catch_up(&ib_device_of(base->context)->port);
	tail = *cq->queue.tail;
	unpolled = ib_queue_span(&cq->queue, tail, cq->queue.index);
	if (unpolled > depth)
		return refuse(EINVAL, "a CQ with %u completions cannot shrink to %u; poll it first",
			      unpolled, depth);
	err = ib_queue_create(base->context, IB_QUEUE_COMPLETIONS, depth, 0, &resized);
	if (err)
		return err;
	ib_queue_copy(&resized, &cq->queue, tail, unpolled);
	resized.index = unpolled;
	ib_queue_destroy(base->context, &cq->queue);
	cq->queue = resized;
	base->depth = resized.slots - 1;
	ib_queue_reply_mmap_info(cq->base.context, &cq->queue, udata);
	return 0;
}

/* Completions that are already there raise no event. */
int ib_arm_cq(struct nic_cq *base, bool solicited_only)
{
	struct ib_cq *cq = ib_cq_of(base);

	if (cq->arming != IB_ARMED)
		cq->arming = solicited_only ? IB_ARMED_FOR_SOLICITED : IB_ARMED;
	return 0;
}

void ib_destroy_cq(struct nic_cq *base)
{
	struct ib_cq *cq = ib_cq_of(base);

	ib_queue_destroy(base->context, &cq->queue);
	nic_release(base->context->nic, NIC_CQS, cq);
}
