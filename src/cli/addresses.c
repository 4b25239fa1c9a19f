#include "cli/addresses.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "config/hosts.h"
#include "nic/rocev2/machine.h"
#include "util/ip.h"

#define FIRST_ADDRESS 0x7f010001U /* 127.1.0.1 */

enum {
	/* Subnet 0 is left out, since its LIDs are those of 127.0.0.x. */
	LAST_SUBNET = 255,
	LAST_IN_SUBNET = 254,
};

/* An abstract socket's name is unique in its network namespace, and dies with its process. */
static int claim(int fd, unsigned subnet)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int length = sprintf(name.sun_path + 1, "verbsim-hosts-127.1.%u", subnet);

	return bind(fd, (struct sockaddr *)&name,
		    offsetof(struct sockaddr_un, sun_path) + 1 + length)
		       ? -errno
		       : 0;
}

int addresses_claim_subnet(struct in6_addr *first, struct user_error *user_error)
{
	static unsigned subnet;
	int fd = subnet ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int err = fd < 0 ? -errno : -EADDRINUSE;

	for (unsigned next = 1; !subnet && err == -EADDRINUSE && next <= LAST_SUBNET; next++)
		if (!(err = claim(fd, next)))
			subnet = next;
	*first = ip_from_v4(htonl(FIRST_ADDRESS | subnet << CHAR_BIT));
	if (subnet)
		return 0;
	if (fd >= 0)
		close(fd);
	return refuse_input(user_error,
			    "cannot find addresses for the hosts: %s; give host0's with --addr, as "
			    "in --addr 127.2.0.1",
			    strerror(-err));
}

int addresses_check_hosts(const struct run_config *config, struct user_error *user_error)
{
	for (unsigned i = 0; config->fabric.host_count && i < config->device_count; i++) {
		const struct in6_addr *first = &config->devices[i].host;
		unsigned last_byte = first->s6_addr[sizeof(first->s6_addr) - 1];
		char text[VALUE_TEXT_SIZE];

		if (!ip_is_v4(first) || !ip_is_loopback(first) || !last_byte ||
		    last_byte + config->fabric.host_count - 1 > LAST_IN_SUBNET ||
		    IN6_ARE_ADDR_EQUAL(first, &roce_default_host.ip))
			return refuse_input(user_error,
					    "%u hosts cannot start at %s: their addresses must lie "
					    "in one subnet "
					    "127.X.Y.1 to 127.X.Y.254, without 127.0.0.1; use "
					    "127.2.0.1, or give "
					    "no address",
					    config->fabric.host_count, format_host(first, text));
	}
	return 0;
}

void addresses_name_interfaces(struct run_config *config)
{
	unsigned count = 0;

	for (unsigned i = 0; i < config->device_count; i++) {
		struct nic_config *device = &config->devices[i];
		const struct nic_config *first = config->devices;

		while (!IN6_ARE_ADDR_EQUAL(&first->host, &device->host))
			first++;
		if (first != device)
			memcpy(device->netdev, first->netdev, sizeof(device->netdev));
		else if (!roce_find_on_machine(&device->host))
			snprintf(device->netdev, sizeof(device->netdev), NETDEV_PREFIX "%u",
				 count++);
	}
}
