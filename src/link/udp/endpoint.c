#include "link/udp/endpoint.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static in_addr_t ipv4_of(const struct in6_addr *host)
{
	return ntohl(host->s6_addr32[IPV4_MAPPED_OFFSET / sizeof(in_addr_t)]);
}

socklen_t udp_to_sockaddr(const struct udp_endpoint *endpoint, union udp_sockaddr *address)
{
	if (ip_is_v4(&endpoint->host)) {
		address->v4 = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_port = htons(endpoint->port),
			.sin_addr.s_addr = htonl(ipv4_of(&endpoint->host)),
		};
		return sizeof(address->v4);
	}
	address->v6 = (struct sockaddr_in6){
		.sin6_family = AF_INET6,
		.sin6_port = htons(endpoint->port),
		.sin6_addr = endpoint->host,
	};
	return sizeof(address->v6);
}

struct udp_endpoint udp_from_sockaddr(const union udp_sockaddr *address)
{
	if (address->any.sa_family == AF_INET6)
		return (struct udp_endpoint){ address->v6.sin6_addr, ntohs(address->v6.sin6_port) };
	return (struct udp_endpoint){
		.host.s6_addr32 = { 0, 0, htonl(0xffff), address->v4.sin_addr.s_addr },
		.port = ntohs(address->v4.sin_port),
	};
}

int udp_kernel_socket(const struct in6_addr *host, int flags)
{
	long fd = syscall(SYS_socket, ip_is_v4(host) ? AF_INET : AF_INET6,
			  SOCK_DGRAM | SOCK_CLOEXEC | flags, 0);

	return fd < 0 ? -errno : (int)fd;
}

int udp_path_mtu(const struct in6_addr *from, const struct udp_endpoint *to)
{
	bool is_ipv4 = ip_is_v4(from);
	union udp_sockaddr source;
	union udp_sockaddr destination;
	socklen_t address_size = udp_to_sockaddr(&(struct udp_endpoint){ *from, 0 }, &source);
	int fd = udp_kernel_socket(from, 0);
	int mtu = 0;
	socklen_t size = sizeof(mtu);

	if (fd < 0)
		return fd;
	udp_to_sockaddr(to, &destination);
	if (bind(fd, &source.any, address_size) || connect(fd, &destination.any, address_size) ||
	    getsockopt(fd, is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6, is_ipv4 ? IP_MTU : IPV6_MTU, &mtu,
		       &size))
		mtu = -errno;
	close(fd);
	return mtu;
}

static bool has_address(const struct ifaddrs *interface, const struct in6_addr *host)
{
	const union udp_sockaddr *address = (const void *)interface->ifa_addr;
	struct in6_addr own;

	if (!address || (address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6))
		return false;
	own = udp_from_sockaddr(address).host;
	/* The loopback interface answers for the whole of its network. */
	if (ip_is_v4(&own) && ip_is_v4(host) && ipv4_of(&own) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
		return ipv4_of(host) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return memcmp(&own, host, sizeof(own)) == 0;
}

static int mtu_of(const char *name)
{
	struct ifreq request = { 0 };
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int mtu;

	if (fd < 0)
		return -errno;
	(void)snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	mtu = ioctl(fd, SIOCGIFMTU, &request) ? -errno : request.ifr_mtu;
	close(fd);
	return mtu;
}

int udp_interface_mtu(const struct in6_addr *host)
{
	struct ifaddrs *interfaces;
	const struct ifaddrs *interface;
	int mtu;

	if (getifaddrs(&interfaces))
		return -errno;
	for (interface = interfaces; interface && !has_address(interface, host);)
		interface = interface->ifa_next;
	mtu = interface ? mtu_of(interface->ifa_name) : -EADDRNOTAVAIL;
	freeifaddrs(interfaces);
	return mtu;
}
