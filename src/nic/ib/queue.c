#include "nic/ib/queue.h"

#include "nic/core/udata.h"
#include "nic/ib/device.h"

int ib_queue_create(struct nic_context *context, enum ib_queue_kind kind, uint32_t depth,
		    uint32_t sges, struct ib_queue *queue)
{
	const struct ib_ring_format *format = &ib_device_of(context)->traits->rings;
	uint8_t *memory;
	int err;

	*queue = (struct ib_queue){ .sges = sges };
	format->shape(kind, depth, queue);
	err = mapping_create(&context->mappings,
			     format->entries_offset + (size_t)queue->slots * queue->entry_size +
				     sizeof(uint32_t),
			     &queue->mapping);
	if (err)
		return err;
	memory = queue->mapping.memory;
	queue->head = (_Atomic uint32_t *)(memory + format->head_offset);
	queue->tail = (_Atomic uint32_t *)(memory + format->tail_offset);
	queue->entries = memory + format->entries_offset;
	if (format->initialise)
		format->initialise(queue);
	return 0;
}

void ib_queue_destroy(struct nic_context *context, struct ib_queue *queue)
{
	mapping_destroy(&context->mappings, &queue->mapping);
}

void ib_queue_reply_mmap_info(const struct nic_context *context, const struct ib_queue *queue,
			      struct udata *udata)
{
	uint8_t record[IB_RING_RECORD_LIMIT];

	udata_reply(udata, record, ib_device_of(context)->traits->rings.describe(queue, record));
}

void ib_queue_copy(struct ib_queue *to, const struct ib_queue *from, uint32_t tail, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++, tail = ib_queue_next(from, tail))
		memcpy(ib_queue_entry(to, i), ib_queue_entry(from, tail), from->entry_size);
	atomic_store_explicit(to->head, count, memory_order_release);
}

void ib_queue_discard(struct ib_queue *queue)
{
	queue->index = *queue->head % queue->slots;
	queue->oldest = queue->index;
	*queue->tail = queue->index;
}
