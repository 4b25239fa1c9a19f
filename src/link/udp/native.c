#include "link/udp/native.h"

#include "link/udp/batch.h"
#include "util/bits.h"

enum {
	KIB = 1024
};

static void cut(struct udp_batch *batch, const struct udp_label *label, const struct packet *packet,
		uint32_t room)
{
	uint32_t packet_length = packet->header_length + packet->payload_length;
	struct udp_native_header header = {
		.version = UDP_NATIVE_VERSION | (packet->flags & PACKET_CORRUPT),
		.header_length = packet->header_length,
		.to_slot = htons(label->to_slot),
		.from_slot = htons(label->from_slot),
		.age_ms = htons(label->age_ms),
		.from_incarnation = htonl(label->from_incarnation),
		.to_incarnation = htonl(label->to_incarnation),
		.window_kib = htons((uint16_t)MIN_OF(label->window / KIB, UINT16_MAX)),
		.serial = htons(label->serial),
		.packet_length = htons((uint16_t)packet_length),
	};
	struct udp_cursor payload = { .part = packet->payload };
	uint32_t offset = 0;

	do {
		uint32_t length = MIN_OF(packet_length - offset, room - (uint32_t)sizeof(header));
		uint32_t in_header = offset ? 0 : packet->header_length;

		header.offset = htons((uint16_t)offset);
		udp_batch_begin(batch);
		udp_batch_copy(batch, &header, sizeof(header));
		udp_batch_copy(batch, packet->header, in_header);
		udp_batch_take(batch, &payload, length - in_header);
		offset += length;
	} while (offset < packet_length);
}

static bool lengths_agree(const struct udp_piece *piece)
{
	if (piece->packet_length > UDP_PACKET_LIMIT || piece->header_length > PACKET_HEADER_LIMIT ||
	    piece->offset + piece->length > piece->packet_length)
		return false;
	return piece->offset ? piece->length > 0 : piece->length >= piece->header_length;
}

static enum udp_parse_result parse(const struct udp_endpoints *endpoints, const uint8_t *bytes,
				   size_t length, struct udp_piece *piece)
{
	struct udp_native_header header;

	(void)endpoints;
	if (length < sizeof(header) || length > sizeof(header) + UDP_PACKET_LIMIT)
		return UDP_MALFORMED;
	memcpy(&header, bytes, sizeof(header));
	if (header.version != UDP_NATIVE_VERSION)
		return header.version == (UDP_NATIVE_VERSION | UDP_NATIVE_CORRUPT)
			       ? UDP_CORRUPT
			       : UDP_OTHER_VERSION;
	*piece = (struct udp_piece){
		.label.from_slot = ntohs(header.from_slot),
		.label.to_slot = ntohs(header.to_slot),
		.label.from_incarnation = ntohl(header.from_incarnation),
		.label.to_incarnation = ntohl(header.to_incarnation),
		.label.age_ms = ntohs(header.age_ms),
		.label.serial = ntohs(header.serial),
		.label.window = (uint32_t)ntohs(header.window_kib) * KIB,
		.bytes = bytes + sizeof(header),
		.offset = ntohs(header.offset),
		.length = (uint32_t)(length - sizeof(header)),
		.packet_length = ntohs(header.packet_length),
		.header_length = header.header_length,
	};
	return header.from_incarnation && lengths_agree(piece) ? UDP_VALID : UDP_MALFORMED;
}

const struct udp_framing udp_native_framing = {
	.names_slots = true,
	.cut = cut,
	.parse = parse,
};
