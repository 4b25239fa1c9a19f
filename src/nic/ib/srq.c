/* Shared receive queues. */
#include "nic/ib/driver.h"

int ib_create_srq(struct nic_pd *pd, const struct ibv_srq_attr *attr, struct nic_listener *listener,
		  struct udata *udata, struct nic_srq **created)
{
	struct ib_device *device = ib_device_of(pd->context);
	struct ib_srq *srq;
	int err;

	if (!attr->max_wr || attr->max_wr > device->limits.max_srq_wr || !attr->max_sge ||
	    attr->max_sge > device->limits.max_srq_sge)
		return refuse(EINVAL, "an SRQ holds 1 to %d receives of 1 to %d SGEs, not %u of %u",
			      device->limits.max_srq_wr, device->limits.max_srq_sge, attr->max_wr,
			      attr->max_sge);
	srq = nic_allocate(&device->base, NIC_SRQS, sizeof(*srq));
	if (!srq)
		return -ENOMEM;
	err = ib_queue_create(pd->context, IB_QUEUE_RECEIVES, attr->max_wr, attr->max_sge,
			      &srq->queue);
	if (err) {
		nic_release(&device->base, NIC_SRQS, srq);
		return err;
	}
	srq->base.pd = pd;
	srq->limit = attr->srq_limit;
	srq->listener = listener;
	ib_domain_init(&srq->domain, &device->mrs, pd);
	ib_queue_reply_mmap_info(pd->context, &srq->queue, udata);
	*created = &srq->base;
	return 0;
}

/* MODIFY_SRQ has no reply, so its request gives a user address for the new ring's mmap record. */
static int write_mmap_info(const struct ib_device *device, const struct udata *udata,
			   const struct ib_queue *queue)
{
	uint8_t record[IB_RING_RECORD_LIMIT];
	uint64_t address;

	if (udata->request_size < sizeof(address))
		return 0;
	memcpy(&address, udata->request, sizeof(address));
	return udata->write_user(address, record, device->traits->rings.describe(queue, record));
}

static int resize(struct ib_srq *srq, uint32_t depth, const struct udata *udata)
{
	struct nic_context *context = srq->base.pd->context;
	const struct ib_device *device = ib_device_of(context);
	struct ib_queue *queue = &srq->queue;
	uint32_t head = *queue->head;
	uint32_t posted = ib_queue_span(queue, queue->index, head);
	struct ib_queue resized;
	int err;

	if (depth > device->limits.max_srq_wr || depth < posted || head >= queue->slots)
		return refuse(
			EINVAL,
			"an SRQ with %u receives can be resized to at most %d and no fewer, not %u",
			posted, device->limits.max_srq_wr, depth);
	err = ib_queue_create(context, IB_QUEUE_RECEIVES, depth, queue->sges, &resized);
	if (!err)
		err = write_mmap_info(device, udata, &resized);
	if (err) {
		ib_queue_destroy(context, &resized);
		return err;
	}
	ib_queue_copy(&resized, queue, queue->index, posted);
	ib_queue_destroy(context, queue);
	*queue = resized;
	return 0;
}

int ib_modify_srq(struct nic_srq *base, const struct ibv_srq_attr *attr, uint32_t mask,
		  struct udata *udata)
{
	struct ib_srq *srq = ib_srq_of(base);
	uint32_t depth = mask & IBV_SRQ_MAX_WR ? attr->max_wr : srq->queue.slots - 1;
	uint32_t limit;
	int err;

	ib_port_catch_up(&ib_device_of(base->pd->context)->port);
	limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : srq->limit;
	if ((mask & (IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT)) && limit > depth)
		return refuse(EINVAL, "an SRQ's limit, %u, cannot be over its depth, %u", limit,
			      depth);
	err = mask & IBV_SRQ_MAX_WR ? resize(srq, depth, udata) : 0;
	if (!err)
		srq->limit = limit;
	return err;
}

int ib_query_srq(struct nic_srq *base, struct ibv_srq_attr *attr)
{
	const struct ib_srq *srq = ib_srq_of(base);

	*attr = (struct ibv_srq_attr){ srq->queue.slots - 1, srq->queue.sges, srq->limit };
	return 0;
}

void ib_destroy_srq(struct nic_srq *base)
{
	struct ib_srq *srq = ib_srq_of(base);

	ib_queue_destroy(base->pd->context, &srq->queue);
	nic_release(base->pd->context->nic, NIC_SRQS, srq);
}
