#include "link/udp/batch.h"

#include "util/copy.h"

void udp_batch_begin(struct udp_batch *batch)
{
	assert(batch->datagram_count < UDP_BATCH_DATAGRAMS);
	batch->datagrams[batch->datagram_count++] =
		(struct udp_datagram){ .first_part = (uint16_t)batch->part_count };
}

static void append(struct udp_batch *batch, struct iovec part)
{
	struct udp_datagram *datagram = &batch->datagrams[batch->datagram_count - 1];
	struct iovec *last = datagram->part_count ? &batch->parts[batch->part_count - 1] : NULL;

	datagram->length += (uint32_t)part.iov_len;
	if (last && (uint8_t *)last->iov_base + last->iov_len == part.iov_base) {
		last->iov_len += part.iov_len;
		return;
	}
	assert(batch->part_count < UDP_BATCH_PARTS);
	batch->parts[batch->part_count++] = part;
	datagram->part_count++;
}

void udp_batch_copy(struct udp_batch *batch, const void *bytes, size_t length)
{
	uint8_t *copy = batch->bytes + batch->byte_count;

	if (!length)
		return;
	assert(length <= sizeof(batch->bytes) - batch->byte_count);
	copy_small(copy, bytes, length);
	batch->byte_count += length;
	append(batch, (struct iovec){ copy, length });
}

static void take(struct udp_batch *batch, struct udp_cursor *payload, size_t length, bool copies)
{
	while (length) {
		struct iovec stretch = udp_cursor_next(payload, length);

		if (copies)
			udp_batch_copy(batch, stretch.iov_base, stretch.iov_len);
		else
			append(batch, stretch);
		length -= stretch.iov_len;
	}
}

void udp_batch_take(struct udp_batch *batch, struct udp_cursor *payload, size_t length)
{
	take(batch, payload, length, length <= UDP_COPIED_PAYLOAD);
}

void udp_batch_take_copy(struct udp_batch *batch, struct udp_cursor *payload, size_t length)
{
	take(batch, payload, length, true);
}
