/* IP addresses and UDP ports, and the MTUs that the kernel knows for them. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "text/values.h"
#include "util/ip.h"

enum {
	IPV4_HEADER_SIZE = 20,
	IPV6_HEADER_SIZE = 40,
	UDP_HEADER_SIZE = 8,
};

struct udp_endpoint {
	struct in6_addr host; /* an IPv4 address is mapped: ::ffff:a.b.c.d */
	uint16_t port;        /* in host order */
};

union udp_sockaddr {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static inline bool udp_same_host(const struct udp_endpoint *a, const struct udp_endpoint *b)
{
	return memcmp(&a->host, &b->host, sizeof(a->host)) == 0;
}

/* What IP and UDP add to each datagram. */
static inline unsigned udp_overhead(const struct in6_addr *host)
{
	return (ip_is_v4(host) ? IPV4_HEADER_SIZE : IPV6_HEADER_SIZE) + UDP_HEADER_SIZE;
}

/* Returns the address's size. */
socklen_t udp_to_sockaddr(const struct udp_endpoint *endpoint, union udp_sockaddr *address);
struct udp_endpoint udp_from_sockaddr(const union udp_sockaddr *address);

/* The kernel's path MTU between two hosts, or -errno. It sends nothing. */
int udp_path_mtu(const struct in6_addr *from, const struct udp_endpoint *to);

/* The MTU of the interface that has this address; -EADDRNOTAVAIL if none has; or another -errno. */
int udp_interface_mtu(const struct in6_addr *host);

/*
 * A UDP socket of the host's family, or -errno. It bypasses socket(), which a library such as
 * librspreload may replace.
 */
int udp_kernel_socket(const struct in6_addr *host, int flags);
