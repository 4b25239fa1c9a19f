#include "nic/rocev2/address.h"

#include <errno.h>
#include <ifaddrs.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdio.h>

#include "link/port.h"
#include "transport/ib/wire.h"
#include "util/log.h"

enum {
	/* What Linux sets aside for IPv6, UDP, the longest transport headers and the ICRC. */
	HEADROOM = 96
};

static const struct nic_gid default_host = {
	.raw = { [10] = 0xff, 0xff, 127, 0, 0, 1 },
	.type = IBV_GID_TYPE_ROCE_V2,
	.netdev = "lo",
};

/* The machine's addresses, with the default host's first. Written once, by list_addresses(). */
static struct {
	struct nic_gid gids[NIC_GID_LIMIT];
	unsigned count;
} machine;

static const struct nic_gid *find_listed(const uint8_t raw[16])
{
	for (unsigned i = 0; i < machine.count; i++)
		if (memcmp(machine.gids[i].raw, raw, sizeof(machine.gids[i].raw)) == 0)
			return &machine.gids[i];
	return NULL;
}

static void list_family(const struct ifaddrs *entry, int family)
{
	for (; entry && machine.count < NIC_GID_LIMIT; entry = entry->ifa_next) {
		const void *address = entry->ifa_addr;
		struct nic_gid gid = default_host;

		if (!address || entry->ifa_addr->sa_family != family)
			continue;
		if (family == AF_INET)
			memcpy(&gid.raw[12], &((const struct sockaddr_in *)address)->sin_addr, 4);
		else
			memcpy(gid.raw, &((const struct sockaddr_in6 *)address)->sin6_addr, 16);
		/* What follows a colon is the address's label, not part of the interface's name. */
		(void)snprintf(gid.netdev, sizeof(gid.netdev), "%.*s",
			       (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
		/* Each 127.x.y.z is a host of its own. */
		if (!find_listed(gid.raw) && (family != AF_INET || gid.raw[12] != IN_LOOPBACKNET))
			machine.gids[machine.count++] = gid;
	}
}

static void list_addresses(void)
{
	int saved_errno = errno;
	struct ifaddrs *entries;

	machine.gids[machine.count++] = default_host;
	if (getifaddrs(&entries) == 0) {
		list_family(entries, AF_INET);
		list_family(entries, AF_INET6);
		freeifaddrs(entries);
	}
	errno = saved_errno;
}

static const struct nic_gid *find_on_machine(const uint8_t raw[16])
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, list_addresses);
	return find_listed(raw);
}

static struct fabric_address address_of(const uint8_t gid[16])
{
	struct fabric_address address = { .network = FABRIC_NETWORK_ROCE };

	memcpy(address.bytes, gid, sizeof(address.bytes));
	return address;
}

/*
 * The EUI-64 of a locally administered MAC address, made of 02, the adapter's index, and the last
 * four bytes of the host's address.
 */
static uint64_t guid_of(const struct nic_config *config)
{
	const uint8_t *end = &config->host.s6_addr[12];
	const uint8_t bytes[] = { 0,     (uint8_t)config->index, end[0], 0xff, 0xfe, end[1], end[2],
				  end[3] };
	uint64_t guid;

	memcpy(&guid, bytes, sizeof(guid));
	return be64toh(guid);
}

const char *roce_netdev(const struct nic_config *config)
{
	const struct nic_gid *listed = find_on_machine(config->host.s6_addr);

	return listed ? listed->netdev : default_host.netdev;
}

void roce_identify(const struct nic_config *config, struct nic_identity *identity)
{
	const struct nic_gid *listed = find_on_machine(config->host.s6_addr);

	identity->address = address_of(config->host.s6_addr);
	identity->node_guid = guid_of(config);
	identity->netdev = roce_netdev(config);
	identity->link_layer = IBV_LINK_LAYER_ETHERNET;
	if (listed == &machine.gids[0] && config->fabric->link == FABRIC_LINK_LOCAL) {
		memcpy(identity->gids, machine.gids, sizeof(identity->gids));
		identity->gid_count = machine.count;
	} else {
		identity->gids[0] = listed ? *listed : default_host;
		memcpy(identity->gids[0].raw, &config->host, sizeof(config->host));
		identity->gid_count = 1;
	}
}

static struct fabric_address fabric_address_of(const struct nic_config *like, const void *host)
{
	struct nic_config config = *like;
	struct nic_identity identity;

	memcpy(&config.host, host, sizeof(config.host));
	config.model->identify(&config, &identity);
	return identity.address;
}

/*
 * Whether `host` has an adapter other than the default host's. Two IP addresses can map to one
 * fabric address: ::1 and 127.0.0.1 give the same LID.
 */
static bool host_has_adapter(const struct nic_config *like, const struct in6_addr *host)
{
	struct fabric_address address = fabric_address_of(like, host);
	struct fabric_address default_address = fabric_address_of(like, default_host.raw);

	return !fabric_address_equal(&address, &default_address) &&
	       port_adapter_exists(like->fabric, &address);
}

struct in6_addr roce_host_at(const struct nic_config *from, const struct in6_addr *ip)
{
	struct in6_addr host = *ip;

	/*
	 * The default host answers for a machine address only if no adapter was given that address.
	 */
	if (from->fabric->link == FABRIC_LINK_LOCAL && find_on_machine(ip->s6_addr) &&
	    !IN6_ARE_ADDR_EQUAL(ip, &from->host) && !host_has_adapter(from, ip))
		memcpy(&host, default_host.raw, sizeof(host));
	return host;
}

struct fabric_address roce_resolve(const struct nic_config *from, const uint8_t gid[16])
{
	struct in6_addr host;

	memcpy(&host, gid, sizeof(host));
	host = roce_host_at(from, &host);
	return address_of(host.s6_addr);
}

uint8_t roce_active_mtu(const struct nic_config *config)
{
	int room = config->fabric->link == FABRIC_LINK_UDP ? udp_interface_mtu(&config->host) : -1;
	uint8_t mtu = IBV_MTU_4096;

	while (room > 0 && mtu > IBV_MTU_256 && (1 << ib_mtu_shift(mtu)) + HEADROOM > room)
		mtu--;
	return mtu;
}

static bool is_ipv4(const uint8_t gid[16])
{
	return memcmp(gid, default_host.raw, 12) == 0;
}

int roce_check_destination(const struct nic_config *from, const struct ib_uverbs_qp_dest *dest)
{
	struct nic_identity identity;

	roce_identify(from, &identity);
	if (!dest->is_global)
		return refuse(EINVAL, "a RoCE address needs is_global and the peer's GID");
	if (dest->sgid_index >= identity.gid_count)
		return refuse(dest->sgid_index < NIC_GID_LIMIT ? ENODATA : EINVAL,
			      "sgid_index is %u, but %s has %u GIDs", dest->sgid_index, from->name,
			      identity.gid_count);
	if (is_ipv4(identity.gids[dest->sgid_index].raw) != is_ipv4(dest->dgid))
		return refuse(EINVAL, "GID %u and the peer's must both be IPv4, or both IPv6",
			      dest->sgid_index);
	return 0;
}
