/* IP addresses. An IPv4 address is always held in its mapped form, ::ffff:a.b.c.d. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

#include "util/random.h"

static inline bool ip_is_v4(const struct in6_addr *ip)
{
	return IN6_IS_ADDR_V4MAPPED(ip);
}

/* `v4` is in network order. */
static inline struct in6_addr ip_from_v4(in_addr_t v4)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), v4 } };
}

static inline bool ip_is_loopback(const struct in6_addr *ip)
{
	return ip_is_v4(ip) ? ntohl(ip->s6_addr32[3]) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
			    : IN6_IS_ADDR_LOOPBACK(ip);
}

static inline bool ip_is_multicast(const struct in6_addr *ip)
{
	return ip_is_v4(ip) ? IN_MULTICAST(ntohl(ip->s6_addr32[3])) : IN6_IS_ADDR_MULTICAST(ip);
}

/* From the 16 bytes of a GID, which need not be aligned. */
static inline struct in6_addr ip_from_gid(const uint8_t *gid)
{
	struct in6_addr ip;

	memcpy(&ip, gid, sizeof(ip));
	return ip;
}

static inline uint32_t ip_hash(const struct in6_addr *ip)
{
	uint64_t halves[2];

	memcpy(halves, ip, sizeof(halves));
	halves[1] ^= random_next(&(struct random){ halves[0] });
	return (uint32_t)random_next(&(struct random){ halves[1] });
}

/* The Internet checksum of an even number of bytes, starting from `sum`. In network order. */
static inline uint16_t ip_checksum(uint32_t sum, const void *start, size_t length)
{
	const uint8_t *bytes = start;

	for (size_t i = 0; i + 1 < length; i += 2) {
		uint16_t word;

		memcpy(&word, &bytes[i], sizeof(word));
		sum += ntohs(word);
	}
	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return htons(sum == UINT16_MAX ? UINT16_MAX : (uint16_t)~sum);
}
