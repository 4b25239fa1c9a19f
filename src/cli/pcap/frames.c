#include "cli/pcap/frames.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include "nic/ib/port/lid.h"
#include "nic/rocev2/icrc.h"
#include "nic/rocev2/udp.h"
#include "transport/ib/segment.h"
#include "transport/srd/wire.h"
#include "transport/tid/format.h"
#include "transport/tid/wire.h"
#include "transport/ud/address_vector.h"

enum {
	HOP_LIMIT = 64,
	PROTOCOL_EXPERIMENTAL = 253,
	ROCE_SOURCE_PORT = 0xc000,
	WORD_SIZE = 4,
	VCRC_SIZE = 2,
	LRH_NEXT_IS_BTH = 2,
	LRH_NEXT_IS_GRH = 3,
	LRH_SL_SHIFT = 4,
};

/*
 * Wireshark does not read InfiniBand's own link type, so each frame starts with an "upper PDU"
 * header that names the dissector: a tag, its length, the name, and an end tag.
 */
static const uint8_t infiniband_dissector[20] = { 0,   12,  0,   12,  'i', 'n', 'f',
						  'i', 'n', 'i', 'b', 'a', 'n', 'd' };

typedef void framer(const struct captured *packet, struct frame_sink *sink);

static uint8_t *put_ipv6(uint8_t *to, const struct captured *packet, uint8_t protocol,
			 size_t length)
{
	struct ip6_hdr header = {
		.ip6_flow = htonl(UINT32_C(6) << 28),
		.ip6_plen = htons((uint16_t)length),
		.ip6_nxt = protocol,
		.ip6_hlim = HOP_LIMIT,
	};

	memcpy(&header.ip6_src, packet->from->bytes, sizeof(header.ip6_src));
	memcpy(&header.ip6_dst, packet->to->bytes, sizeof(header.ip6_dst));
	return mempcpy(to, &header, sizeof(header));
}

static uint8_t *put_packet(uint8_t *to, const struct rx_packet *bytes)
{
	to = mempcpy(to, bytes->header, bytes->header_length);
	return mempcpy(to, bytes->payload, bytes->payload_length);
}

static uint8_t *put_zeros(uint8_t *to, size_t count)
{
	return (uint8_t *)memset(to, 0, count) + count;
}

/* A burst is cut into MTU-sized frames, which all have its PSN: they are lost or resent as one. */
void frame_efa(const struct captured *packet, struct frame_sink *sink)
{
	const struct rx_packet *whole = &packet->bytes;
	uint8_t frame[PCAPNG_FRAME_LIMIT];
	struct rx_packet piece = *whole;
	struct srd_header header;
	uint32_t offset = 0;

	if (whole->header_length == sizeof(header) && whole->payload_length > SRD_MTU)
		piece.header = memcpy(&header, whole->header, sizeof(header));
	do {
		piece.payload = (const uint8_t *)whole->payload + offset;
		piece.payload_length = MIN_OF(whole->payload_length - offset, SRD_MTU);
		header.rdma.segment_length = piece.payload_length;
		frame_emit(sink, frame,
			   put_packet(put_ipv6(frame, packet, PROTOCOL_EXPERIMENTAL,
					       piece.header_length + piece.payload_length),
				      &piece));
		if (piece.header == &header)
			header.rdma.segment_offset += SRD_MTU;
		offset += SRD_MTU;
	} while (offset < whole->payload_length);
}

static void advance_tid_data(struct ib_headers *headers, uint32_t offset, bool is_last)
{
	uint32_t word = KDETH(*headers).word;
	uint32_t unit = kdeth_offset_unit(word);

	KDETH(*headers).word =
		(word & ~KDETH_OFFSET) |
		field_prep(KDETH_OFFSET, field_get(KDETH_OFFSET, word) + offset / unit) |
		(is_last ? 0 : KDETH_SUPPRESS_HEADER);
	if (headers->opcode == IB_OP_TID_WRITE_DATA_LAST && !is_last)
		headers->opcode = IB_OP_TID_WRITE_DATA;
}

static void frame_singly(const struct captured *packet, uint32_t psn_mask, framer *frame_one,
			 struct frame_sink *sink)
{
	uint8_t bytes[PACKET_HEADER_LIMIT];
	struct captured piece = *packet;
	struct ib_packet burst = { 0 };
	uint32_t mtu;

	if (!tid_parse(NULL, &packet->bytes, &burst) || !burst.headers.burst_mtu ||
	    !burst.payload_length) {
		frame_one(packet, sink);
		return;
	}
	mtu = 1U << ib_mtu_shift(burst.headers.burst_mtu);
	for (uint32_t offset = 0; offset < burst.payload_length; offset += mtu) {
		const struct ib_slice slice = { offset,
						MIN_OF(burst.payload_length - offset, mtu) };
		struct ib_headers headers = ib_headers_in_burst(&burst, slice, psn_mask);

		if (tid_is_opcode(burst.headers.opcode))
			advance_tid_data(&headers, offset, offset + mtu >= burst.payload_length);
		piece.bytes = (struct rx_packet){
			.header = bytes,
			.header_length = tid_put_headers(bytes, &headers, slice.length),
			.payload = (const uint8_t *)packet->bytes.payload + offset,
			.payload_length = slice.length,
		};
		frame_one(&piece, sink);
	}
}

static size_t padding_for(const struct rx_packet *bytes)
{
	return -bytes->payload_length % WORD_SIZE;
}

/* The packet's length from the start of the BTH to the end of the ICRC. */
static size_t ib_length_of(const struct rx_packet *bytes)
{
	return bytes->header_length + bytes->payload_length + padding_for(bytes) + ICRC_SIZE;
}

static uint8_t *put_ethernet(uint8_t *to, const struct udp_endpoints *endpoints)
{
	struct ether_header header = {
		.ether_dhost = { 0x02 },
		.ether_shost = { 0x02 },
		.ether_type = htons(ip_is_v4(&endpoints->to.host) ? ETHERTYPE_IP : ETHERTYPE_IPV6),
	};

	memcpy(&header.ether_dhost[2], &endpoints->to.host.s6_addr32[3], sizeof(uint32_t));
	memcpy(&header.ether_shost[2], &endpoints->from.host.s6_addr32[3], sizeof(uint32_t));
	return mempcpy(to, &header, sizeof(header));
}

static uint8_t *put_ipv4(uint8_t *to, const struct udp_endpoints *endpoints, size_t length)
{
	struct iphdr header = {
		.version = IPVERSION,
		.ihl = IPV4_HEADER_SIZE / WORD_SIZE,
		.tot_len = htons((uint16_t)(IPV4_HEADER_SIZE + length)),
		.frag_off = htons(IP_DF),
		.ttl = HOP_LIMIT,
		.protocol = IPPROTO_UDP,
		.saddr = endpoints->from.host.s6_addr32[3],
		.daddr = endpoints->to.host.s6_addr32[3],
	};

	header.check = ip_checksum(0, &header, sizeof(header));
	return mempcpy(to, &header, sizeof(header));
}

/*
 * On a verbsim link, a UD packet carries its address vector after the transport headers. Removes
 * and returns it, since on a wire those fields come first, in the LRH and GRH or the IP header.
 */
static struct ud_av take_address_vector(struct rx_packet *bytes)
{
	struct ud_av endpoints;
	struct ib_packet parsed;

	if (!tid_parse(NULL, bytes, &parsed) || !ud_av_take(&parsed, &endpoints))
		return (struct ud_av){ 0 };
	bytes->header_length = parsed.row->header_length;
	return endpoints;
}

static void frame_roce_packet(const struct captured *packet, struct frame_sink *sink)
{
	struct udp_endpoints endpoints = { .from.port = ROCE_SOURCE_PORT,
					   .to.port = ROCE_UDP_PORT };
	size_t length = ib_length_of(&packet->bytes);
	size_t udp_length = UDP_HEADER_SIZE + length;
	struct udphdr udp = { .source = htons(ROCE_SOURCE_PORT),
			      .dest = htons(ROCE_UDP_PORT),
			      .len = htons((uint16_t)udp_length) };
	const size_t addresses = 2 * sizeof(struct in6_addr);
	uint8_t frame[PCAPNG_FRAME_LIMIT];
	uint8_t *datagram;
	uint8_t *bth;
	uint8_t *end;
	uint32_t icrc;

	memcpy(&endpoints.from.host, packet->from->bytes, sizeof(endpoints.from.host));
	memcpy(&endpoints.to.host, packet->to->bytes, sizeof(endpoints.to.host));
	end = put_ethernet(frame, &endpoints);
	datagram = ip_is_v4(&endpoints.to.host) ? put_ipv4(end, &endpoints, udp_length)
						: put_ipv6(end, packet, IPPROTO_UDP, udp_length);
	bth = mempcpy(datagram, &udp, sizeof(udp));
	end = put_zeros(put_packet(bth, &packet->bytes), padding_for(&packet->bytes));
	icrc = icrc_compute(&endpoints, &(struct iovec){ bth, length }, 1, length);
	end = mempcpy(end, &icrc, sizeof(icrc));
	/*
	 * Only IPv6 requires a UDP checksum. It covers the two addresses, which are the last bytes
	 * of the IPv6 header.
	 */
	if (!ip_is_v4(&endpoints.to.host)) {
		udp.check = ip_checksum(IPPROTO_UDP + (uint32_t)udp_length, datagram - addresses,
					addresses + udp_length);
		memcpy(datagram, &udp, sizeof(udp));
	}
	frame_emit(sink, frame, end);
}

void frame_roce(const struct captured *packet, struct frame_sink *sink)
{
	struct captured bare = *packet;

	take_address_vector(&bare.bytes);
	if (bare.bytes.header_length >= IB_BTH_SIZE)
		frame_singly(&bare, PSN_MASK_24, frame_roce_packet, sink);
}

static void frame_omni_path_packet(const struct captured *packet, struct frame_sink *sink)
{
	struct rx_packet bytes = packet->bytes;
	const struct ud_av endpoints = take_address_vector(&bytes);
	size_t grh_length = endpoints.has_grh ? UD_GRH_SIZE : 0;
	const uint16_t lrh[] = {
		htons((uint16_t)((endpoints.service_level & 0xf) << LRH_SL_SHIFT |
				 (endpoints.has_grh ? LRH_NEXT_IS_GRH : LRH_NEXT_IS_BTH))),
		endpoints.dest_lid ? endpoints.dest_lid : htons(ib_lid_of_address(packet->to)),
		htons((uint16_t)((IB_LRH_SIZE + grh_length + ib_length_of(&bytes)) / WORD_SIZE)),
		htons(ib_lid_of_address(packet->from)),
	};
	uint8_t frame[PCAPNG_FRAME_LIMIT];
	uint8_t *end = mempcpy(frame, infiniband_dissector, sizeof(infiniband_dissector));

	end = mempcpy(end, lrh, sizeof(lrh));
	end = put_packet(mempcpy(end, endpoints.grh, grh_length), &bytes);
	frame_emit(sink, frame, put_zeros(end, padding_for(&bytes) + ICRC_SIZE + VCRC_SIZE));
}

void frame_omni_path(const struct captured *packet, struct frame_sink *sink)
{
	frame_singly(packet, PSN_MASK_31, frame_omni_path_packet, sink);
}
