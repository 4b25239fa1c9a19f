/* IP addresses as rdma_cm handles them. An IPv4 address is always held in its mapped form. */
#pragma once

#include "util/ip.h"
#include <netinet/in.h>
#include <stdbool.h>

/* A socket address. A zeroed one means no address. */
struct cm_address {
	sa_family_t family; /* as the program gave it */
	uint16_t port;
	struct in6_addr ip;
	uint32_t scope;
};

/* The ABI passes a sockaddr_in6, which may hold a sockaddr_in. Returns 0 or -EINVAL. */
int cm_address_read(const struct sockaddr_in6 *from, struct cm_address *address);
void cm_address_write(const struct cm_address *address, struct sockaddr_in6 *to);

struct cm_address cm_address_from(const struct in6_addr *ip, uint16_t port);

bool ip_is_wildcard(const struct in6_addr *ip);
struct in6_addr ip_wildcard(bool is_v4);
struct in6_addr ip_loopback(bool is_v4);
