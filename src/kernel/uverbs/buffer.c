#include "kernel/uverbs/buffer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "kernel/memory/user_memory.h"
#include "kernel/uverbs/locked_memory.h"
#include "util/log.h"

struct held_buffer {
	struct held_buffer *next;
	struct nic_buffer buffer;
	struct dma_buf_mapping dma_buf;
	struct address_range range;
};

int method_buffer(struct method_call *call, uint16_t id, struct buffer_desc *desc)
{
	struct user_buffer input = method_input(call, id);
	int err;

	if (input.size != sizeof(*desc))
		return refuse(EINVAL, "attribute %#x must be a buffer descriptor of %zu bytes", id,
			      sizeof(*desc));
	err = user_read(desc, input.address, sizeof(*desc));
	if (!err && (desc->flags || desc->type > BUFFER_ADDRESS))
		return refuse(EINVAL, "a buffer's type, %u, or its flags, %#x, are unknown",
			      desc->type, desc->flags);
	return err;
}

/* Makes sure that the memory is there, and finds its address. */
static int locate(struct object *object, const struct buffer_desc *desc, struct held_buffer *held)
{
	uintptr_t start = desc->start;
	int err;

	if (desc->type == BUFFER_DMA_BUF) {
		err = dma_buf_map(desc->fd, desc->start, desc->length, true, &held->dma_buf);
		start = (uintptr_t)held->dma_buf.bytes;
	} else {
		err = user_pin(start, desc->length, true);
		if (err)
			return refuse(-err,
				      "a %s needs writable memory, but got %" PRIu64
				      " bytes at %#" PRIxPTR,
				      object->type->name, desc->length, start);
		err = locked_memory_add(object, start, desc->length);
	}
	held->range = (struct address_range){ start, start + desc->length };
	return err;
}

int buffer_hold(struct object *object, const struct buffer_desc *desc, struct nic_buffer **buffer)
{
	struct held_buffer *held = calloc(1, sizeof(*held));
	int err = held ? locate(object, desc, held) : -ENOMEM;

	if (!err)
		err = pin_open(&held->buffer.pin, held->range, true);
	if (err) {
		if (held)
			dma_buf_unmap(&held->dma_buf);
		free(held);
		return err;
	}
	held->buffer.start = desc->start;
	held->buffer.is_dma_buf = desc->type == BUFFER_DMA_BUF;
	held->next = object->buffers;
	object->buffers = held;
	*buffer = &held->buffer;
	return 0;
}

void buffers_release(struct object *object)
{
	while (object->buffers) {
		struct held_buffer *held = object->buffers;

		object->buffers = held->next;
		pin_close(&held->buffer.pin);
		dma_buf_unmap(&held->dma_buf);
		free(held);
	}
}

void buffers_inherit(struct object *object)
{
	for (struct held_buffer *held = object->buffers; held; held = held->next)
		pin_open_on_demand(&held->buffer.pin, held->range);
}
