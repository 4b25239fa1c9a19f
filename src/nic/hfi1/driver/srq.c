/* Shared receive queues. */
#include "nic/hfi1/driver/driver.h"

int hfi1_create_srq(struct nic_pd *pd, const struct ibv_srq_attr *attr,
		    struct nic_listener *listener, struct udata *udata, struct nic_srq **created)
{
	struct hfi1_device *device = hfi1_device_of(pd->context);
	struct hfi1_srq *srq;
	int err;

	if (!attr->max_wr || attr->max_wr > HFI1_MAX_SRQ_WR || !attr->max_sge ||
	    attr->max_sge > HFI1_MAX_SRQ_SGE)
		return refuse(EINVAL, "an SRQ holds 1 to %d receives of 1 to %d SGEs, not %u of %u",
			      HFI1_MAX_SRQ_WR, HFI1_MAX_SRQ_SGE, attr->max_wr, attr->max_sge);
	srq = hfi1_allocate(sizeof(*srq), &device->srq_count, HFI1_MAX_SRQ, "SRQ");
	if (!srq)
		return -ENOMEM;
	err = hfi1_queue_create(pd->context, hfi1_receive_ring(attr->max_wr, attr->max_sge),
				&srq->queue);
	if (err) {
		hfi1_release(srq, &device->srq_count);
		return err;
	}
	srq->base.pd = pd;
	srq->limit = attr->srq_limit;
	srq->listener = listener;
	hfi1_offer_ring(udata, &srq->queue);
	*created = &srq->base;
	return 0;
}

static int offer_resized(const struct udata *udata, const struct hfi1_queue *queue)
{
	struct hfi1_srq_request request;

	if (udata->request_size < sizeof(request))
		return 0;
	memcpy(&request, udata->request, sizeof(request));
	return udata->write_user(request.key_address, &queue->mapping.key,
				 sizeof(queue->mapping.key));
}

static int resize(struct hfi1_srq *srq, uint32_t depth, const struct udata *udata)
{
	struct nic_context *context = srq->base.pd->context;
	struct hfi1_queue *queue = &srq->queue;
	uint32_t head = queue->ring.shared->head;
	uint32_t posted = hfi1_queue_span(queue, queue->index, head);
	struct hfi1_queue resized;
	int err;

	if (depth > HFI1_MAX_SRQ_WR || depth < posted || head >= queue->ring.slots)
		return refuse(
			EINVAL,
			"an SRQ with %u receives can be resized to at most %d and no fewer, not %u",
			posted, HFI1_MAX_SRQ_WR, depth);
	err = hfi1_queue_create(context, hfi1_receive_ring(depth, hfi1_ring_sges(&queue->ring)),
				&resized);
	if (!err)
		err = offer_resized(udata, &resized);
	if (err) {
		hfi1_queue_destroy(context, &resized);
		return err;
	}
	hfi1_queue_copy(&resized, queue, queue->index, posted);
	hfi1_queue_destroy(context, queue);
	*queue = resized;
	return 0;
}

int hfi1_modify_srq(struct nic_srq *base, const struct ibv_srq_attr *attr, uint32_t mask,
		    struct udata *udata)
{
	struct hfi1_srq *srq = hfi1_srq_of(base);
	uint32_t depth = mask & IBV_SRQ_MAX_WR ? attr->max_wr : srq->queue.ring.slots - 1;
	uint32_t limit;
	int err;

	ib_port_catch_up(&hfi1_device_of(base->pd->context)->port);
	limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : srq->limit;
	if ((mask & (IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT)) && limit > depth)
		return refuse(EINVAL, "an SRQ's limit, %u, cannot be over its depth, %u", limit,
			      depth);
	err = mask & IBV_SRQ_MAX_WR ? resize(srq, depth, udata) : 0;
	if (!err)
		srq->limit = limit;
	return err;
}

int hfi1_query_srq(struct nic_srq *base, struct ibv_srq_attr *attr)
{
	const struct hfi1_srq *srq = hfi1_srq_of(base);

	*attr = (struct ibv_srq_attr){ srq->queue.ring.slots - 1, hfi1_ring_sges(&srq->queue.ring),
				       srq->limit };
	return 0;
}

int hfi1_post_srq_recv(struct nic_srq *srq, const struct ibv_recv_wr *wr)
{
	return hfi1_ring_post_receive(&hfi1_srq_of(srq)->queue.ring, wr);
}

void hfi1_destroy_srq(struct nic_srq *base)
{
	struct hfi1_srq *srq = hfi1_srq_of(base);

	hfi1_queue_destroy(base->pd->context, &srq->queue);
	hfi1_release(srq, &hfi1_device_of(base->pd->context)->srq_count);
}
