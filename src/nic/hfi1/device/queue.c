/* The memory of rings. Its pages cost nothing until an entry is written to them. */
#include "nic/hfi1/device/device.h"

int hfi1_queue_create(struct nic_context *context, struct hfi1_ring_view shape,
		      struct hfi1_queue *queue)
{
	int err;

	*queue = (struct hfi1_queue){ .ring = shape };
	err = mapping_create(&context->mappings, hfi1_ring_size(&shape), &queue->mapping);
	queue->ring.shared = queue->mapping.memory;
	return err;
}

void hfi1_queue_destroy(struct nic_context *context, struct hfi1_queue *queue)
{
	mapping_destroy(&context->mappings, &queue->mapping);
}

uint32_t hfi1_queue_span(const struct hfi1_queue *queue, uint32_t tail, uint32_t head)
{
	uint32_t slots = queue->ring.slots;

	if (unlikely(head >= slots || tail >= slots))
		return 0;
	return head >= tail ? head - tail : slots - tail + head;
}

void hfi1_queue_copy(struct hfi1_queue *to, const struct hfi1_queue *from, uint32_t tail,
		     uint32_t count)
{
	for (uint32_t i = 0; i < count; i++, tail = hfi1_ring_next(&from->ring, tail))
		memcpy(hfi1_ring_entry(&to->ring, i), hfi1_ring_entry(&from->ring, tail),
		       from->ring.entry_size);
	atomic_store_explicit(&to->ring.shared->head, count, memory_order_release);
}
