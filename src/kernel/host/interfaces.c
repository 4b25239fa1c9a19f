#include "kernel/host/interfaces.h"

#include <errno.h>
#include <linux/if_link.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "kernel/memory/user_memory.h"
#include "nic/rocev2/address.h"
#include "util/bits.h"
#include "util/ip.h"

#define IPV4_NETMASK 0xffffff00U

enum {
	FIRST_INDEX = 0x7e00, /* some launchers keep an index in 15 bits */
	IPV6_PREFIX_BYTES = 8,
	QUEUE_LENGTH = 1000,
};

union any_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_ll link;
};

/* A node of the list, with all that it points to. */
struct entry {
	struct ifaddrs node;
	char name[IF_NAMESIZE];
	union any_address address, netmask, broadcast;
	struct rtnl_link_stats stats;
};

const struct run_config *interfaces_run(void)
{
	const struct run_config *run = run_config_get();

	for (unsigned i = 0; run && i < run->device_count; i++)
		if (run->devices[i].netdev[0])
			return run;
	return NULL;
}

bool interface_at(const struct run_config *run, unsigned position, struct interface *interface)
{
	const struct nic_config *device = &run->devices[position];
	uint64_t number = roce_host_number(&device->host);

	for (unsigned i = 0; i < position; i++)
		if (strcmp(run->devices[i].netdev, device->netdev) == 0)
			return false;
	*interface = (struct interface){
		.device = device,
		.index = FIRST_INDEX + position,
		.flags = IFF_UP | IFF_BROADCAST | IFF_MULTICAST |
			 (ip_is_loopback(&device->host) ? IFF_RUNNING : 0),
		/* The one from which a RoCE adapter makes its GUID and its link-local GID. */
		.mac = { number >> 32 ? 6 : 2, (uint8_t)device->index, (uint8_t)(number >> 24),
			 (uint8_t)(number >> 16), (uint8_t)(number >> 8), (uint8_t)number },
	};
	return device->netdev[0];
}

bool interface_find(const struct run_config *run, const char *name, unsigned index,
		    struct interface *interface)
{
	for (unsigned i = 0; i < run->device_count; i++)
		if (interface_at(run, i, interface) &&
		    (name ? strncmp(name, interface->device->netdev, IF_NAMESIZE) == 0
			  : index == interface->index))
			return true;
	return false;
}

bool interface_is_hidden(const struct run_config *run, const char *name)
{
	return run->fabric.host_count && strncmp(name, "lo", IF_NAMESIZE) != 0;
}

static void describe_addresses(const struct interface *interface, struct entry *entry)
{
	const struct in6_addr *ip = &interface->device->host;

	if (!ip_is_v4(ip)) {
		entry->address.v6 = (struct sockaddr_in6){ AF_INET6, .sin6_addr = *ip };
		entry->netmask.v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6 };
		memset(&entry->netmask.v6.sin6_addr, UINT8_MAX, IPV6_PREFIX_BYTES);
		return;
	}
	entry->address.v4 = (struct sockaddr_in){ AF_INET, .sin_addr = { ip->s6_addr32[3] } };
	entry->netmask.v4 = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(IPV4_NETMASK) } };
	entry->broadcast = entry->address;
	entry->broadcast.v4.sin_addr.s_addr |= htonl(~IPV4_NETMASK);
}

static void describe_link(const struct interface *interface, struct entry *entry)
{
	entry->address.link = (struct sockaddr_ll){ .sll_family = AF_PACKET,
						    .sll_ifindex = (int)interface->index,
						    .sll_hatype = ARPHRD_ETHER,
						    .sll_halen = ETH_ALEN };
	entry->broadcast = entry->address;
	memcpy(entry->address.link.sll_addr, interface->mac, ETH_ALEN);
	memset(entry->broadcast.link.sll_addr, UINT8_MAX, ETH_ALEN);
}

static void copy_address(union any_address *to, const struct sockaddr *from)
{
	if (from && from->sa_family == AF_INET)
		to->v4 = *(const struct sockaddr_in *)from;
	else if (from && from->sa_family == AF_INET6)
		to->v6 = *(const struct sockaddr_in6 *)from;
	else if (from && from->sa_family == AF_PACKET)
		to->link = *(const struct sockaddr_ll *)from;
}

static struct sockaddr *if_set(union any_address *address)
{
	return address->any.sa_family ? &address->any : NULL;
}

/* Points the node at its parts, and at the next entry, which it returns. */
static struct entry *finish_entry(struct entry *entry, const char *name, unsigned flags)
{
	snprintf(entry->name, IF_NAMESIZE, "%s", name);
	entry->node = (struct ifaddrs){
		.ifa_next = &entry[1].node,
		.ifa_name = entry->name,
		.ifa_flags = flags,
		.ifa_addr = if_set(&entry->address),
		.ifa_netmask = if_set(&entry->netmask),
		.ifa_broadaddr = if_set(&entry->broadcast),
		.ifa_data = entry->address.any.sa_family == AF_PACKET ? &entry->stats : NULL,
	};
	return entry + 1;
}

struct ifaddrs *interfaces_list(const struct run_config *run, const struct ifaddrs *machine)
{
	size_t room = 2 * (size_t)run->device_count;
	struct interface interface;
	struct entry *entries;
	struct entry *next;

	for (const struct ifaddrs *real = machine; real; real = real->ifa_next)
		room++;
	next = entries = calloc(room + 1, sizeof(*entries));
	if (!entries)
		return NULL;
	for (const struct ifaddrs *real = machine; real; real = real->ifa_next) {
		if (interface_is_hidden(run, real->ifa_name))
			continue;
		copy_address(&next->address, real->ifa_addr);
		copy_address(&next->netmask, real->ifa_netmask);
		copy_address(&next->broadcast, real->ifa_broadaddr);
		if (real->ifa_data)
			next->stats = *(const struct rtnl_link_stats *)real->ifa_data;
		next = finish_entry(next, real->ifa_name, real->ifa_flags);
	}
	for (unsigned i = 0; i < run->device_count; i++) {
		if (!interface_at(run, i, &interface))
			continue;
		describe_link(&interface, next);
		next = finish_entry(next, interface.device->netdev, interface.flags);
		describe_addresses(&interface, next);
		next = finish_entry(next, interface.device->netdev, interface.flags);
	}
	if (next > entries)
		next[-1].node.ifa_next = NULL;
	return &entries->node;
}

/* Launchers advertise every address that they find here, so an unusable one is left out. */
static bool is_configured(const struct ifaddrs *node)
{
	return node->ifa_addr && node->ifa_addr->sa_family == AF_INET &&
	       ((node->ifa_flags & IFF_RUNNING) ||
		strncmp(node->ifa_name, NETDEV_PREFIX, strlen(NETDEV_PREFIX)) != 0);
}

int interfaces_configuration(const struct ifaddrs *list, struct ifconf *user)
{
	struct ifconf copy;
	int err = user_read(&copy, (uintptr_t)user, sizeof(copy));
	int used = 0;

	for (; !err && list; list = list->ifa_next) {
		struct ifreq row = { 0 };

		if (!is_configured(list) ||
		    (copy.ifc_buf && used + (int)sizeof(row) > copy.ifc_len))
			continue;
		strncpy(row.ifr_name, list->ifa_name, IF_NAMESIZE - 1);
		row.ifr_addr = *list->ifa_addr;
		if (copy.ifc_buf)
			err = user_write((uintptr_t)copy.ifc_buf + used, &row, sizeof(row));
		used += (int)sizeof(row);
	}
	return err ? err : user_write((uintptr_t)&user->ifc_len, &used, sizeof(used));
}

static int give_address(const union any_address *address, struct ifreq *reply)
{
	reply->ifr_addr = address->any;
	return address->any.sa_family == AF_INET ? 0 : -EADDRNOTAVAIL;
}

static int answer(const struct interface *interface, unsigned long request, struct ifreq *reply)
{
	struct entry entry = { 0 };

	describe_addresses(interface, &entry);
	switch (request) {
	case SIOCGIFNAME:
		memcpy(reply->ifr_name, interface->device->netdev, IF_NAMESIZE);
		return 0;
	case SIOCGIFINDEX:
		reply->ifr_ifindex = (int)interface->index;
		return 0;
	case SIOCGIFFLAGS:
		reply->ifr_flags = (short)interface->flags;
		return 0;
	case SIOCGIFMTU:
		reply->ifr_mtu = INTERFACE_MTU;
		return 0;
	case SIOCGIFMETRIC:
		reply->ifr_metric = 0;
		return 0;
	case SIOCGIFTXQLEN:
		reply->ifr_qlen = QUEUE_LENGTH;
		return 0;
	case SIOCGIFHWADDR:
		reply->ifr_hwaddr = (struct sockaddr){ .sa_family = ARPHRD_ETHER };
		memcpy(reply->ifr_hwaddr.sa_data, interface->mac, ETH_ALEN);
		return 0;
	case SIOCGIFADDR:
	case SIOCGIFDSTADDR:
		return give_address(&entry.address, reply);
	case SIOCGIFNETMASK:
		return give_address(&entry.netmask, reply);
	case SIOCGIFBRDADDR:
		return give_address(&entry.broadcast, reply);
	default:
		return -EOPNOTSUPP;
	}
}

int interfaces_ioctl(const struct run_config *run, unsigned long request, struct ifreq *user)
{
	bool is_by_index = request == SIOCGIFNAME;
	struct interface interface;
	struct ifreq copy;
	int err;

	if (user_read(&copy, (uintptr_t)user, sizeof(copy)))
		return INTERFACE_ORDINARY;
	if (!interface_find(run, is_by_index ? NULL : copy.ifr_name, (unsigned)copy.ifr_ifindex,
			    &interface))
		return !is_by_index && interface_is_hidden(run, copy.ifr_name) ? -ENODEV
									       : INTERFACE_ORDINARY;
	err = answer(&interface, request, &copy);
	return err ? err : user_write((uintptr_t)user, &copy, sizeof(copy));
}
