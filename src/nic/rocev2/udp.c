#include "nic/rocev2/udp.h"

#include "link/udp/batch.h"
#include "nic/rocev2/icrc.h"
#include "transport/ib/segment.h"

enum {
	LARGEST_PAYLOAD = 4096,
	WORD_SIZE = 4,
	/* In the BTH's second byte. */
	PAD_COUNT_MASK = 0x30,
};

static void add_datagram(struct udp_batch *batch, const void *header, size_t header_length,
			 struct udp_cursor *payload, uint32_t length)
{
	static const uint8_t trailer[WORD_SIZE - 1 + ICRC_SIZE];

	udp_batch_begin(batch);
	udp_batch_copy(batch, header, header_length);
	/* The program may be changing these bytes, and the ICRC must fit those that are sent. */
	udp_batch_take_copy(batch, payload, length);
	udp_batch_copy(batch, trailer, -length % WORD_SIZE + ICRC_SIZE);
}

static void cut_burst(struct udp_batch *batch, const struct ib_packet *burst,
		      struct udp_cursor *payload)
{
	uint32_t mtu = 1U << ib_mtu_shift(burst->headers.burst_mtu);
	uint8_t bytes[PACKET_HEADER_LIMIT];

	for (uint32_t offset = 0; offset < burst->payload_length; offset += mtu) {
		struct ib_slice slice = { offset, MIN_OF(burst->payload_length - offset, mtu) };
		struct ib_headers headers = ib_headers_in_burst(burst, slice, PSN_MASK_24);

		add_datagram(batch, bytes, ib_put_headers(bytes, &headers, slice.length), payload,
			     slice.length);
	}
}

/* A burst is cut into packets, but a packet is never fragmented: the path MTU must fit. */
static void cut(struct udp_batch *batch, const struct udp_label *label, const struct packet *packet,
		uint32_t room)
{
	const struct rx_packet sent = { .header = packet->header,
					.payload_length = packet->payload_length,
					.header_length = packet->header_length };
	struct udp_cursor payload = { .part = packet->payload };
	struct ib_packet parsed;

	(void)label;
	(void)room;
	/* A UD packet's address vector is left off: the IP header stands in for it. */
	if (!ib_parse(NULL, &sent, &parsed))
		add_datagram(batch, packet->header, packet->header_length, &payload,
			     packet->payload_length);
	else if (parsed.headers.burst_mtu)
		cut_burst(batch, &parsed, &payload);
	else
		add_datagram(batch, packet->header, parsed.row->header_length, &payload,
			     packet->payload_length);
}

static void seal(const struct udp_endpoints *endpoints, const struct iovec *parts, unsigned count,
		 uint32_t length)
{
	const struct iovec *last = &parts[count - 1];
	uint32_t icrc = icrc_compute(endpoints, parts, count, length);

	memcpy((uint8_t *)last->iov_base + last->iov_len - ICRC_SIZE, &icrc, ICRC_SIZE);
}

static enum udp_parse_result parse(const struct udp_endpoints *endpoints, const uint8_t *bytes,
				   size_t length, struct udp_piece *piece)
{
	size_t header_length;
	size_t overhead;
	uint32_t qpn;

	if (length < IB_BTH_SIZE + ICRC_SIZE || length % WORD_SIZE)
		return UDP_MALFORMED;
	header_length = ib_opcodes[bytes[0]].header_length;
	overhead = header_length + field_get(PAD_COUNT_MASK, bytes[1]) + ICRC_SIZE;
	if (!header_length || length < overhead || length - overhead > LARGEST_PAYLOAD)
		return UDP_MALFORMED;
	if (!icrc_check(endpoints, bytes, length))
		return UDP_CORRUPT;
	memcpy(&qpn, bytes + ROCE_QPN_OFFSET, sizeof(qpn));
	*piece = (struct udp_piece){
		.label.to_slot = (ntohl(qpn) & IB_QPN_MASK) == IB_MANAGEMENT_QPN ? UDP_ANY_SLOT : 0,
		.bytes = bytes,
		.length = (uint32_t)(header_length + length - overhead),
		.header_length = (uint8_t)header_length,
	};
	piece->packet_length = piece->length;
	return UDP_VALID;
}

const struct udp_framing roce_udp_framing = {
	.cut = cut,
	.seal = seal,
	.parse = parse,
};

bool roce_udp_locate(const struct fabric_address *address, const struct in6_addr *own,
		     struct udp_endpoint *endpoint)
{
	(void)own;
	memcpy(&endpoint->host, address->bytes, sizeof(endpoint->host));
	endpoint->port = ROCE_UDP_PORT;
	return true;
}

/* The source port is ignored, since RoCE senders vary it to spread flows over the network. */
bool roce_udp_identify(const struct udp_endpoint *endpoint, struct fabric_address *address)
{
	address->network = FABRIC_NETWORK_ROCE;
	memcpy(address->bytes, &endpoint->host, sizeof(address->bytes));
	return true;
}
