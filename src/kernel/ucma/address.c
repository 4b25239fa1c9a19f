#include "kernel/ucma/address.h"

#include <errno.h>
#include <string.h>

#include "util/log.h"

enum {
	V4_WORD = 3 /* the IPv4 part of a mapped address */
};

int cm_address_read(const struct sockaddr_in6 *from, struct cm_address *address)
{
	struct sockaddr_in v4;

	*address = (struct cm_address){
		.family = from->sin6_family,
		.port = ntohs(from->sin6_port),
	};
	switch (from->sin6_family) {
	case AF_INET:
		memcpy(&v4, from, sizeof(v4));
		address->ip = ip_from_v4(v4.sin_addr.s_addr);
		return 0;
	case AF_INET6:
		address->ip = from->sin6_addr;
		address->scope = from->sin6_scope_id;
		return 0;
	default:
		return refuse(EINVAL, "rdma_cm takes AF_INET and AF_INET6, not address family %u",
			      from->sin6_family);
	}
}

void cm_address_write(const struct cm_address *address, struct sockaddr_in6 *to)
{
	const struct sockaddr_in v4 = {
		.sin_family = AF_INET,
		.sin_port = htons(address->port),
		.sin_addr.s_addr = address->ip.s6_addr32[V4_WORD],
	};

	*to = (struct sockaddr_in6){ .sin6_family = address->family, .sin6_port = v4.sin_port };
	if (address->family == AF_INET) {
		memcpy(to, &v4, sizeof(v4));
	} else {
		to->sin6_addr = address->ip;
		to->sin6_scope_id = address->scope;
	}
}

struct cm_address cm_address_from(const struct in6_addr *ip, uint16_t port)
{
	return (struct cm_address){ ip_is_v4(ip) ? AF_INET : AF_INET6, port, *ip, 0 };
}

bool ip_is_wildcard(const struct in6_addr *ip)
{
	return ip_is_v4(ip) ? !ip->s6_addr32[V4_WORD] : IN6_IS_ADDR_UNSPECIFIED(ip);
}

struct in6_addr ip_wildcard(bool is_v4)
{
	return is_v4 ? ip_from_v4(INADDR_ANY) : in6addr_any;
}

struct in6_addr ip_loopback(bool is_v4)
{
	return is_v4 ? ip_from_v4(htonl(INADDR_LOOPBACK)) : in6addr_loopback;
}
