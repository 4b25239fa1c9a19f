/* Creating and destroying completion queues. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "nic/efa/driver/driver.h"
#include "pin/pages.h"
#include "util/log.h"

static int read_request(const struct efa_device *device, const struct nic_cq_attr *attr,
			const struct udata *udata, struct efa_cq_request *request)
{
	int err;

	if (attr->flags)
		return refuse(EOPNOTSUPP, "EFA takes no CQ creation flags, but got %#x",
			      attr->flags);
	if (attr->depth > EFA_MAX_CQE || !is_pow2(attr->depth))
		return refuse(EINVAL, "CQ depth %u is not a power of two up to %u", attr->depth,
			      EFA_MAX_CQE);
	err = udata_read(udata, request, sizeof(*request), offsetof(struct efa_cq_request, flags));
	if (err)
		return err;
	if (request->comp_mask)
		return refuse(EOPNOTSUPP, "the CQ request's comp_mask must be zero");
	if (!is_all_zero(request->reserved, sizeof(request->reserved)))
		return refuse(EINVAL, "the CQ request's reserved bytes must be zero");
	if (request->cq_entry_size != sizeof(struct efa_cqe) &&
	    (request->cq_entry_size != EFA_CQE_SIZE_SHORT || (request->flags & EFA_CQ_WITH_SGID)))
		return refuse(EINVAL, "CQ entry size %u is not 32, or 16 without SGID",
			      request->cq_entry_size);
	if (request->num_sub_cqs != device->profile.sub_cqs)
		return refuse(EINVAL, "%u sub-CQs were asked for, but this device has %u",
			      request->num_sub_cqs, device->profile.sub_cqs);
	return 0;
}

static int check_buffer(const struct efa_device *device, const struct nic_cq_attr *attr,
			const struct efa_cq_request *request)
{
	const struct nic_buffer *buffer = attr->buffer;
	uint64_t size =
		page_ceiling((uint64_t)request->cq_entry_size * attr->depth * request->num_sub_cqs);

	if (!(device->profile.caps & EFA_CAP_CQ_WITH_EXT_MEM))
		return refuse(EOPNOTSUPP, "%s cannot keep a CQ in the program's memory",
			      device->base.config->name);
	if (buffer->pin.length < size)
		return refuse(EINVAL,
			      "a CQ of depth %u needs %" PRIu64
			      " bytes, but its buffer has %" PRIu64,
			      attr->depth, size, buffer->pin.length);
	/* Ordinary pages need not adjoin in physical memory. */
	if (!buffer->is_dma_buf && buffer->start % page_size() + buffer->pin.length > page_size())
		return refuse(
			EINVAL,
			"a CQ's buffer must be contiguous for the device: one page, or a dma-buf");
	return 0;
}

static void free_cq(struct efa_cq *cq)
{
	mapping_destroy(&cq->base.context->mappings, &cq->doorbell);
	mapping_destroy(&cq->base.context->mappings, &cq->ring);
	free(cq);
}

static int map_rings(struct efa_cq *cq)
{
	struct mapping_space *space = &cq->base.context->mappings;
	size_t sub_size = (size_t)cq->entry_size * cq->base.depth;
	int err = mapping_create(space, sub_size * cq->device->profile.sub_cqs, &cq->ring);

	if (err)
		return err;
	for (unsigned i = 0; i < cq->device->profile.sub_cqs; i++)
		cq->subs[i].entries = (uint8_t *)cq->ring.memory + i * sub_size;
	/* Every CQ gets a doorbell, because libefa writes to it without checking that it exists. */
	return mapping_create(space, sizeof(uint32_t), &cq->doorbell);
}

static void reply_for(const struct efa_cq *cq, struct udata *udata)
{
	struct efa_cq_reply reply = {
		.comp_mask = EFA_CQ_REPLY_HAS_DOORBELL,
		.q_mmap_key = cq->ring.key,
		.q_mmap_size = cq->ring.size,
		.cq_idx = (uint16_t)cq->index,
		.db_mmap_key = cq->doorbell.key,
	};

	if (cq->buffer)
		reply = (struct efa_cq_reply){ .cq_idx = reply.cq_idx };
	udata_reply(udata, &reply, sizeof(reply));
}

static int create_cq(struct nic_context *context, const struct nic_cq_attr *attr,
		     struct udata *udata, struct nic_cq **created)
{
	struct efa_device *device = efa_device_of(context);
	struct efa_cq_request request;
	struct efa_cq *cq;
	int err = read_request(device, attr, udata, &request);

	if (!err && attr->buffer)
		err = check_buffer(device, attr, &request);
	if (err)
		return err;
	cq = malloc(sizeof(*cq));
	if (!cq)
		return -ENOMEM;
	*cq = (struct efa_cq){
		.base = { .context = context, .depth = attr->depth, .arm_watch = &cq->watch },
		.device = device,
		.entry_size = request.cq_entry_size,
		.reports_sgid = request.flags & EFA_CQ_WITH_SGID,
		.returns_64_bit_ids = request.flags & EFA_CQ_WITH_64_BIT_REQ_ID,
		/* A CQ with a buffer gives the program no doorbell, to arm it or to show progress.
		 */
		.has_channel =
			attr->has_channel && (request.flags & EFA_CQ_WITH_CHANNEL) && !attr->buffer,
		.is_exposed = attr->buffer,
		.buffer = attr->buffer,
		.listener = attr->listener,
	};
	cq->has_followup = cq->has_channel || cq->buffer;
	engine_watch_init(&cq->watch, NULL);
	err = map_rings(cq);
	if (!err)
		err = efa_allocate_id(device, NIC_CQS, &device->cqs, cq, &cq->index);
	if (err) {
		free_cq(cq);
		return err;
	}
	if (!(context->reports & NIC_REPORTS_ARMS))
		efa_cq_watch(cq);
	reply_for(cq, udata);
	*created = &cq->base;
	return 0;
}

int efa_create_cq(struct nic_context *context, const struct nic_cq_attr *attr, struct udata *udata,
		  struct nic_cq **cq)
{
	return efa_count_creation(efa_device_of(context), EFA_COUNT_CREATE_CQ_ERR,
				  create_cq(context, attr, udata, cq));
}

void efa_destroy_cq(struct nic_cq *base)
{
	struct efa_cq *cq = efa_cq_of(base);

	engine_watch_stop(&cq->watch);
	efa_free_id(cq->device, NIC_CQS, &cq->device->cqs, cq->index);
	efa_count_command(cq->device, 0);
	free_cq(cq);
}
