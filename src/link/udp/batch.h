/*
 * The datagrams being gathered for one system call. Headers are copied here; payloads may stay
 * where they are. There is room for any one burst and one small packet, however they are cut.
 */
#pragma once

#include "link/udp/network.h"

enum {
	UDP_SMALLEST_PAYLOAD = 256, /* in a piece that is not its packet's last */
	UDP_BATCH_DATAGRAMS = UDP_BURST_LIMIT / UDP_SMALLEST_PAYLOAD + 2,
	UDP_BATCH_PARTS = 3 * UDP_BATCH_DATAGRAMS + PACKET_PART_LIMIT,
	/* A payload up to this size is copied, which costs the kernel less than one more part. */
	UDP_COPIED_PAYLOAD = 128,
	UDP_FRAMING_LIMIT = 32, /* the bytes that a framing adds to a datagram */
	UDP_BATCH_BYTES = UDP_BATCH_DATAGRAMS * (UDP_FRAMING_LIMIT + PACKET_HEADER_LIMIT) +
			  UDP_BURST_LIMIT + UDP_COPIED_PAYLOAD,
};

struct udp_datagram {
	uint16_t first_part;
	uint16_t part_count;
	uint32_t length;
	bool is_corrupt; /* send it with a wrong CRC, which is in its last bytes */
};

struct udp_batch {
	unsigned datagram_count;
	unsigned part_count;
	size_t byte_count;
	struct udp_datagram datagrams[UDP_BATCH_DATAGRAMS];
	struct iovec parts[UDP_BATCH_PARTS];
	uint8_t bytes[UDP_BATCH_BYTES];
};

/* A place in a list of parts. */
struct udp_cursor {
	const struct iovec *part;
	size_t offset;
};

/* Moves over the next stretch, of at most `length` bytes, that lies in one part. */
static inline struct iovec udp_cursor_next(struct udp_cursor *cursor, size_t length)
{
	struct iovec stretch = { (uint8_t *)cursor->part->iov_base + cursor->offset,
				 cursor->part->iov_len - cursor->offset };

	if (stretch.iov_len > length) {
		stretch.iov_len = length;
		cursor->offset += length;
	} else {
		*cursor = (struct udp_cursor){ cursor->part + 1, 0 };
	}
	return stretch;
}

static inline void udp_batch_clear(struct udp_batch *batch)
{
	batch->datagram_count = 0;
	batch->part_count = 0;
	batch->byte_count = 0;
}

/*
 * udp_batch_begin() starts a datagram, and the other functions append to it. Bytes that are
 * copied consecutively share one iovec. udp_batch_take() leaves a long payload where it is, and
 * udp_batch_take_copy() never does.
 */
void udp_batch_begin(struct udp_batch *batch);
void udp_batch_copy(struct udp_batch *batch, const void *bytes, size_t length);
void udp_batch_take(struct udp_batch *batch, struct udp_cursor *payload, size_t length);
void udp_batch_take_copy(struct udp_batch *batch, struct udp_cursor *payload, size_t length);
