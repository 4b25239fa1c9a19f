#include "nic/rocev2/icrc.h"

#include <libdeflate.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include "transport/ib/wire.h"

/* Polynomials as a reflected CRC holds them: x^0 is the top bit. */
#define POLYNOMIAL UINT32_C(0xedb88320)
#define ONE UINT32_C(0x80000000)
#define INVERSE_OF_X ((uint32_t)(POLYNOMIAL << 1) | 1)

enum {
	/* Stands for InfiniBand's local route header. */
	ROUTE_HEADER_SIZE = 8,
	BTH_VARIANT_BYTE = 4,
};

/* The engine's lock guards this cache for rewind_by(). */
static struct rewinder {
	size_t bytes;
	uint32_t factor;
} rewinders[61];

static uint8_t *put_ip_header(uint8_t *to, const struct udp_endpoints *endpoints, size_t udp_length)
{
	if (ip_is_v4(&endpoints->to.host)) {
		const struct iphdr header = {
			.version = IPVERSION,
			.ihl = IPV4_HEADER_SIZE / 4,
			.tos = UINT8_MAX,
			.tot_len = htons((uint16_t)(IPV4_HEADER_SIZE + udp_length)),
			.id = htons(endpoints->ip_id),
			.frag_off = htons(IP_DF),
			.ttl = UINT8_MAX,
			.protocol = IPPROTO_UDP,
			.check = UINT16_MAX,
			.saddr = endpoints->from.host.s6_addr32[3],
			.daddr = endpoints->to.host.s6_addr32[3],
		};

		return mempcpy(to, &header, sizeof(header));
	}

	const struct ip6_hdr header = {
		.ip6_flow = htonl(0x6fffffff),
		.ip6_plen = htons((uint16_t)udp_length),
		.ip6_nxt = IPPROTO_UDP,
		.ip6_hlim = UINT8_MAX,
		.ip6_src = endpoints->from.host,
		.ip6_dst = endpoints->to.host,
	};

	return mempcpy(to, &header, sizeof(header));
}

uint32_t icrc_compute(const struct udp_endpoints *endpoints, const struct iovec *parts,
		      unsigned count, size_t length)
{
	const struct udphdr udp = {
		.source = htons(endpoints->from.port),
		.dest = htons(endpoints->to.port),
		.len = htons((uint16_t)(UDP_HEADER_SIZE + length)),
		.check = UINT16_MAX,
	};
	uint8_t masked[ROUTE_HEADER_SIZE + IPV6_HEADER_SIZE + UDP_HEADER_SIZE + IB_BTH_SIZE];
	uint8_t *bth =
		put_ip_header(masked + ROUTE_HEADER_SIZE, endpoints, UDP_HEADER_SIZE + length);
	size_t left = length - IB_BTH_SIZE - ICRC_SIZE;
	uint32_t crc;

	memset(masked, UINT8_MAX, ROUTE_HEADER_SIZE);
	bth = mempcpy(bth, &udp, sizeof(udp));
	memcpy(bth, parts[0].iov_base, IB_BTH_SIZE);
	bth[BTH_VARIANT_BYTE] = UINT8_MAX;
	crc = libdeflate_crc32(0, masked, (size_t)(bth + IB_BTH_SIZE - masked));
	for (size_t i = 0, skip = IB_BTH_SIZE; i < count && left; i++, skip = 0) {
		size_t size = MIN_OF(parts[i].iov_len - skip, left);

		if (size)
			crc = libdeflate_crc32(crc, (const uint8_t *)parts[i].iov_base + skip,
					       size);
		left -= size;
	}
	return crc;
}

static uint32_t multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; a; a <<= 1) {
		product ^= a & ONE ? b : 0;
		b = b >> 1 ^ (b & 1 ? POLYNOMIAL : 0);
	}
	return product;
}

/* Each byte that follows a change multiplies its effect on the CRC by x^8. This undoes that. */
static uint32_t rewind_by(uint32_t difference, size_t bytes)
{
	struct rewinder *rewinder = &rewinders[bytes % ARRAY_SIZE(rewinders)];

	if (rewinder->bytes != bytes) {
		uint32_t power = INVERSE_OF_X;

		*rewinder = (struct rewinder){ bytes, ONE };
		for (size_t bits = 8 * bytes; bits; bits >>= 1, power = multiply(power, power))
			if (bits & 1)
				rewinder->factor = multiply(rewinder->factor, power);
	}
	return multiply(difference, rewinder->factor);
}

bool icrc_check(const struct udp_endpoints *endpoints, const uint8_t *bytes, size_t length)
{
	size_t from_id = IPV4_HEADER_SIZE - offsetof(struct iphdr, id) + UDP_HEADER_SIZE + length -
			 ICRC_SIZE;
	uint32_t difference;

	memcpy(&difference, bytes + length - ICRC_SIZE, ICRC_SIZE);
	difference ^= icrc_compute(endpoints, &(struct iovec){ (void *)bytes, length }, 1, length);
	if (!difference)
		return true;
	/* The change to the four bytes from the id on that would explain it, first byte lowest. */
	return ip_is_v4(&endpoints->to.host) && rewind_by(difference, from_id) <= UINT16_MAX;
}
