#include "fuzz/datagrams.h"

#include <stdlib.h>

#include "link/udp/assembly.h"
#include "link/udp/batch.h"
#include "nic/rocev2/icrc.h"
#include "support/bytes.h"
#include "support/suite.h"
#include "transport/ib/wire.h"
#include "transport/tid/wire.h"

enum {
	PACKET_LIMIT = 8,
	SMALLEST_ROOM = UDP_SMALLEST_MTU - IPV6_HEADER_SIZE - UDP_HEADER_SIZE,
	/* This much covers the headers of any framing. */
	PARSED_BYTES = 64,
};

enum harm {
	HARM_LOSS,
	HARM_REPEAT,
	HARM_DAMAGE,
	HARM_REWRITE,
	HARM_LENGTH,
	HARM_COUNT,
};

static uint8_t message[UDP_BURST_LIMIT];

static struct receiver {
	const struct udp_framing *framing;
	struct udp_endpoints endpoints;
	struct udp_assembly assembly;
	struct counters counters;
	bool has_met_harm;
	unsigned packets;
	unsigned held_count;
	uint8_t *held[2 * UDP_BATCH_DATAGRAMS];
} receiver;

static uint8_t *allocate(size_t length)
{
	uint8_t *bytes = malloc(length); /* NOLINT(*UnixAPI): no byte of an empty one may be read */

	if (!bytes)
		abort();
	return bytes;
}

static void end_train(void)
{
	udp_assembly_keep(&receiver.assembly, &receiver.counters);
	while (receiver.held_count)
		free(receiver.held[--receiver.held_count]);
}

static void deliver(const struct rx_packet *rx_packet)
{
	uint32_t length = rx_packet->payload_length;
	uint8_t *target = allocate(length);
	const struct iovec parts[] = { { target, length / 3 },
				       { target + length / 3, length - length / 3 } };
	struct ib_packet packet;

	assert_in_range(rx_packet->header_length, 0, PACKET_HEADER_LIMIT);
	if (tid_parse(NULL, rx_packet, &packet))
		assert_true(packet.row->header_length <= rx_packet->header_length);
	if (rx_packet->payload)
		memcpy(target, rx_packet->payload, length);
	else
		udp_assembly_place(&receiver.assembly, parts, ARRAY_SIZE(parts));
	assert_true(receiver.has_met_harm || memcmp(target, message, length) == 0);
	receiver.packets++;
	free(target);
}

static void receive(const uint8_t *sent, size_t length)
{
	uint8_t *bytes = memcpy(allocate(length), sent, length);
	struct udp_piece piece;
	struct rx_packet rx_packet;

	receiver.held[receiver.held_count++] = bytes;
	if (receiver.framing->parse(&receiver.endpoints, bytes, length, &piece) != UDP_VALID)
		return;
	assert_true(piece.bytes >= bytes && piece.bytes + piece.length <= bytes + length);
	if (piece.packet_length &&
	    udp_assembly_add(&receiver.assembly, &piece, &receiver.counters, &rx_packet))
		deliver(&rx_packet);
}

static void seal(uint8_t *bytes, size_t length)
{
	if (receiver.framing->seal && length >= IB_BTH_SIZE + ICRC_SIZE)
		receiver.framing->seal(&receiver.endpoints, &(struct iovec){ bytes, length }, 1,
				       (uint32_t)length);
}

static void harm_and_receive(uint8_t *bytes, size_t length)
{
	receiver.has_met_harm = true;
	switch (fuzz_below(HARM_COUNT)) {
	case HARM_LOSS:
		return;
	case HARM_REPEAT:
		receive(bytes, length);
		break;
	case HARM_DAMAGE:
		fuzz_damage(bytes, MIN_OF(length, PARSED_BYTES));
		break;
	case HARM_LENGTH:
		length = fuzz_below(fuzz_one_in(4) ? UINT16_MAX + 1 : UINT8_MAX + 1);
		/* fall through */
	default:
		fuzz_rewrite(bytes, MIN_OF(length, PARSED_BYTES));
	}
	/* A checksum stops accidents, but not a sender that means it. */
	if (!fuzz_one_in(4))
		seal(bytes, length);
	receive(bytes, length);
}

static void carry(const struct udp_batch *batch, const struct udp_datagram *datagram)
{
	static uint8_t bytes[UINT16_MAX];
	const struct iovec *parts = &batch->parts[datagram->first_part];
	uint8_t *end = bytes;

	for (unsigned i = 0; i < datagram->part_count; i++)
		end = mempcpy(end, parts[i].iov_base, parts[i].iov_len);
	seal(bytes, datagram->length);
	if (fuzz_one_in(MAX_OF(batch->datagram_count, 2))) {
		/* A longer datagram must not hold what an earlier input left here. */
		memset(end, 0, sizeof(bytes) - datagram->length);
		harm_and_receive(bytes, datagram->length);
	} else {
		receive(bytes, datagram->length);
	}
}

static void send_packet(const struct packet *packet, uint16_t serial)
{
	static struct udp_batch batch;
	const struct udp_label label = { .from_incarnation = 1, .serial = serial };
	unsigned train_length = 1 + fuzz_below(UDP_BATCH_DATAGRAMS);
	unsigned earlier = receiver.packets;

	udp_batch_clear(&batch);
	receiver.framing->cut(&batch, &label, packet, SMALLEST_ROOM << fuzz_below(5));
	for (unsigned i = 0; i < batch.datagram_count; i++) {
		carry(&batch, &batch.datagrams[i]);
		if ((i + 1) % train_length == 0)
			end_train();
	}
	end_train();
	assert_true(receiver.has_met_harm || receiver.packets == earlier + 1);
}

void fuzz_framing(const struct udp_framing *framing, uint32_t payload_limit,
		  uint8_t (*make_header)(uint8_t *header, uint32_t payload_length))
{
	static const struct in6_addr hosts[] = { { .s6_addr = { [10] = 0xff, 0xff, 127, 0, 0, 1 } },
						 IN6ADDR_LOOPBACK_INIT };
	const struct udp_endpoint endpoint = { hosts[fuzz_below(ARRAY_SIZE(hosts))], 1 };

	if (!message[0])
		pattern_fill(message, sizeof(message), 1);
	receiver = (struct receiver){ .framing = framing, .endpoints = { endpoint, endpoint, 0 } };
	for (unsigned serial = 0; serial < PACKET_LIMIT && fuzz_has_more(); serial++) {
		uint8_t header[PACKET_HEADER_LIMIT] = { 0 };
		const struct iovec payload = {
			message, fuzz_below(1 + (fuzz_one_in(4) ? payload_limit : 1023))
		};
		const struct packet packet = {
			.header = header,
			.header_length = make_header(header, (uint32_t)payload.iov_len),
			.payload = &payload,
			.payload_parts = 1,
			.payload_length = (uint32_t)payload.iov_len,
		};

		send_packet(&packet, (uint16_t)serial);
	}
	udp_assembly_reset(&receiver.assembly);
}
