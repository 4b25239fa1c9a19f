#include "link/udp/assembly.h"

#include <stdlib.h>

#include "link/udp/batch.h"
#include "util/copy.h"

void udp_assembly_give_up(struct udp_assembly *assembly, struct counters *counters)
{
	count_drop(counters, COUNTER_DROP_INCOMPLETE);
	assembly->packet_length = 0;
}

/* The piece's part of the payload, without the bytes that were placed directly. */
static struct iovec unplaced_payload(const struct udp_piece *piece)
{
	size_t skipped = (piece->offset ? 0 : piece->header_length) + piece->in_place.iov_len;

	return (struct iovec){ (void *)(piece->bytes + skipped), piece->length - skipped };
}

static void begin(struct udp_assembly *assembly, const struct udp_piece *piece)
{
	assembly->packet_length = piece->packet_length;
	assembly->received = piece->length;
	assembly->serial = piece->label.serial;
	assembly->header_length = piece->header_length;
	copy_small(assembly->header, piece->bytes, piece->header_length);
	assembly->in_place = piece->in_place;
	assembly->parts[0] = unplaced_payload(piece);
	assembly->part_count = 1;
}

static bool belongs(const struct udp_assembly *assembly, const struct udp_piece *piece)
{
	return piece->label.serial == assembly->serial &&
	       piece->packet_length == assembly->packet_length;
}

bool udp_assembly_continues_with(const struct udp_assembly *assembly, const struct udp_piece *piece)
{
	return belongs(assembly, piece) && piece->offset == assembly->received;
}

static bool extend(struct udp_assembly *assembly, const struct udp_piece *piece,
		   struct counters *counters)
{
	if (belongs(assembly, piece) && piece->offset < assembly->received) {
		counters->value[COUNTER_RX_DUPLICATES]++;
		return false;
	}
	if (assembly->part_count == UDP_ASSEMBLY_PARTS)
		udp_assembly_keep(assembly, counters);
	if (!udp_assembly_continues_with(assembly, piece)) {
		count_drop(counters, COUNTER_DROP_INCOMPLETE);
		return false;
	}
	assembly->in_place.iov_len += piece->in_place.iov_len;
	if (piece->in_place.iov_len < piece->length)
		assembly->parts[assembly->part_count++] = unplaced_payload(piece);
	assembly->received += piece->length;
	return true;
}

bool udp_assembly_add(struct udp_assembly *assembly, const struct udp_piece *piece,
		      struct counters *counters, struct rx_packet *rx_packet)
{
	if (!piece->offset) {
		if (unlikely(assembly->packet_length))
			udp_assembly_give_up(assembly, counters);
		begin(assembly, piece);
	} else if (!extend(assembly, piece, counters)) {
		return false;
	}
	if (assembly->received < assembly->packet_length)
		return false;
	*rx_packet = (struct rx_packet){
		.header = assembly->header,
		.payload = assembly->part_count == 1 && !assembly->in_place.iov_len
				   ? assembly->parts[0].iov_base
				   : NULL,
		.payload_length = assembly->packet_length - assembly->header_length,
		.header_length = assembly->header_length,
	};
	assembly->packet_length = 0;
	return true;
}

void udp_assembly_keep(struct udp_assembly *assembly, struct counters *counters)
{
	size_t length = 0;

	if (likely(!assembly->packet_length))
		return;
	if (!assembly->kept)
		assembly->kept = malloc(UDP_PACKET_LIMIT);
	if (!assembly->kept) {
		udp_assembly_give_up(assembly, counters);
		return;
	}
	for (unsigned i = 0; i < assembly->part_count; length += assembly->parts[i++].iov_len)
		if (assembly->parts[i].iov_base != assembly->kept)
			memcpy(assembly->kept + length, assembly->parts[i].iov_base,
			       assembly->parts[i].iov_len);
	assembly->parts[0] = (struct iovec){ assembly->kept, length };
	assembly->part_count = 1;
}

size_t udp_assembly_place(const struct udp_assembly *assembly, const struct iovec *parts,
			  unsigned count)
{
	struct udp_cursor in_place = { .part = &assembly->in_place };
	struct udp_cursor rest = { .part = assembly->parts };
	size_t placed = 0;
	size_t copied = 0;

	for (unsigned i = 0; i < count; i++) {
		for (size_t done = 0; done < parts[i].iov_len;) {
			uint8_t *to = (uint8_t *)parts[i].iov_base + done;
			struct iovec stretch = udp_cursor_next(
				placed < assembly->in_place.iov_len ? &in_place : &rest,
				parts[i].iov_len - done);

			if (likely(to != stretch.iov_base)) {
				copy_in_order(to, stretch.iov_base, stretch.iov_len);
				copied += stretch.iov_len;
			}
			done += stretch.iov_len;
			placed += stretch.iov_len;
		}
	}
	return copied;
}

void udp_assembly_reset(struct udp_assembly *assembly)
{
	free(assembly->kept);
	*assembly = (struct udp_assembly){ 0 };
}
