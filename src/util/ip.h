/* IP addresses. An IPv4 address is always held in its mapped form, ::ffff:a.b.c.d. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

static inline bool ip_is_v4(const struct in6_addr *ip)
{
	return IN6_IS_ADDR_V4MAPPED(ip);
}

/* `v4` is in network order. */
static inline struct in6_addr ip_from_v4(in_addr_t v4)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), v4 } };
}
