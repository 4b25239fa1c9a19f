#include "nic/rocev2/machine.h"

#include <ifaddrs.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "util/caller_state.h"
#include "util/ip.h"

const struct roce_address roce_default_host = {
	.ip.s6_addr = { [10] = 0xff, 0xff, 127, 0, 0, 1 },
	.netdev = "lo",
};

struct address_list {
	struct roce_address entries[ROCE_ADDRESS_LIMIT];
	unsigned count;
};

/* Read without a lock. It is written again only if the machine's addresses have changed. */
static struct address_list machine;

static const struct roce_address *find(const struct address_list *list, const struct in6_addr *ip)
{
	for (unsigned i = 0; i < list->count; i++)
		if (IN6_ARE_ADDR_EQUAL(&list->entries[i].ip, ip))
			return &list->entries[i];
	return NULL;
}

static void add_family(struct address_list *list, const struct ifaddrs *entry, int family)
{
	for (; entry && list->count < ROCE_ADDRESS_LIMIT; entry = entry->ifa_next) {
		const void *given = entry->ifa_addr;
		struct roce_address address = { 0 };

		if (!given || entry->ifa_addr->sa_family != family ||
		    strncmp(entry->ifa_name, NETDEV_PREFIX, strlen(NETDEV_PREFIX)) == 0)
			continue;
		address.ip =
			family == AF_INET
				? ip_from_v4(((const struct sockaddr_in *)given)->sin_addr.s_addr)
				: ((const struct sockaddr_in6 *)given)->sin6_addr;
		/* What follows a colon is the address's label, not part of the interface's name. */
		(void)snprintf(address.netdev, sizeof(address.netdev), "%.*s",
			       (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
		if (!find(list, &address.ip) && (family != AF_INET || !ip_is_loopback(&address.ip)))
			list->entries[list->count++] = address;
	}
}

static void read_machine(void)
{
	static struct address_list fresh; /* too large for a small stack */
	struct caller_state caller = caller_state_save();
	struct ifaddrs *entries;
	bool is_read = getifaddrs(&entries) == 0;

	fresh = (struct address_list){ { roce_default_host }, 1 };
	if (is_read) {
		add_family(&fresh, entries, AF_INET);
		add_family(&fresh, entries, AF_INET6);
		freeifaddrs(entries);
	}
	if ((is_read || !machine.count) && memcmp(&fresh, &machine, sizeof(machine)) != 0)
		machine = fresh;
	caller_state_restore(caller);
}

static const struct address_list *machine_list(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_machine);
	return &machine;
}

const struct roce_address *roce_machine_address(unsigned index)
{
	return index < machine_list()->count ? &machine.entries[index] : NULL;
}

const struct roce_address *roce_find_on_machine(const struct in6_addr *ip)
{
	return find(machine_list(), ip);
}

void roce_reread_machine(void)
{
	machine_list();
	read_machine();
}
