#include "nic/rocev2/address.h"

#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

#include "link/port.h"
#include "link/udp/endpoint.h"
#include "nic/rocev2/machine.h"
#include "rundir/state.h"
#include "transport/ib/wire.h"
#include "transport/ud/address_vector.h"
#include "util/caller_state.h"
#include "util/ip.h"
#include "util/log.h"

#define HOST_FILE "ports/%s.host"

/*
 * A GUID is the EUI-64 of a locally administered MAC address: 02, the adapter's index, and the
 * host's IPv4 address. For an IPv6 host it is 06, the index, and a hash of the address.
 */
#define GUID_IS_HASHED UINT64_C(0x0400000000000000)
#define GUID_INDEX UINT64_C(0x001f000000000000)
#define GUID_HOST_HIGH UINT64_C(0x0000ff0000000000)
#define GUID_FILLER UINT64_C(0x000000fffe000000)
#define GUID_HOST_LOW UINT64_C(0x0000000000ffffff)
#define LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)

enum {
	/* What Linux sets aside for IPv6, UDP, the longest transport headers and the ICRC. */
	HEADROOM = 96,
	MULTICAST_LID_COUNT = 0x3fff,
};

const char *const roce_mtu_names[] = { "256", "512", "1024", "2048", "4096", NULL };
const char *const roce_gid_layouts[] = { "v2", "v1v2", NULL };

struct fabric_address roce_address_of(const struct in6_addr *host)
{
	struct fabric_address address = { .network = FABRIC_NETWORK_ROCE };

	memcpy(address.bytes, host, sizeof(address.bytes));
	return address;
}

uint64_t roce_host_number(const struct in6_addr *host)
{
	return ip_is_v4(host) ? ntohl(host->s6_addr32[3]) : UINT64_C(1) << 32 | ip_hash(host);
}

static uint64_t guid_of(uint64_t host_number, unsigned index)
{
	return (host_number >> 32 ? GUID_IS_HASHED : 0) | ((uint64_t)index << 48 & GUID_INDEX) |
	       (host_number << 16 & GUID_HOST_HIGH) | GUID_FILLER | (host_number & GUID_HOST_LOW);
}

struct in6_addr roce_link_local(uint64_t host_number, unsigned index)
{
	const uint64_t halves[] = { htobe64(LINK_LOCAL_PREFIX),
				    htobe64(guid_of(host_number, index)) };

	return ip_from_gid((const uint8_t *)halves);
}

/* The host number in one of our link-local addresses, or 0 for any other address. */
static uint64_t host_number_in(const struct in6_addr *ip)
{
	uint64_t halves[2];
	uint64_t guid;
	uint64_t number;

	memcpy(halves, ip, sizeof(halves));
	guid = be64toh(halves[1]);
	number = (uint64_t)((guid & GUID_IS_HASHED) != 0) << 32 | (guid & GUID_HOST_HIGH) >> 16 |
		 (guid & GUID_HOST_LOW);
	return be64toh(halves[0]) == LINK_LOCAL_PREFIX && guid_of(number, 0) == (guid & ~GUID_INDEX)
		       ? number
		       : 0;
}

const char *roce_netdev(const struct nic_config *config)
{
	const struct roce_address *listed = roce_find_on_machine(&config->host);

	if (config->netdev[0])
		return config->netdev;
	return listed ? listed->netdev : roce_default_host.netdev;
}

void roce_identify(const struct nic_config *config, struct nic_identity *identity)
{
	identity->address = roce_address_of(&config->host);
	identity->node_guid = guid_of(roce_host_number(&config->host), config->index);
	identity->netdev = roce_netdev(config);
	identity->link_layer = IBV_LINK_LAYER_ETHERNET;
}

/* The adapters of a host share one file for their link-local addresses. */
static void name_host_file(const struct in6_addr *ip, char name[FABRIC_ADDRESS_NAME_SIZE])
{
	uint64_t number = host_number_in(ip);
	const struct in6_addr named = number ? roce_link_local(number, 0) : *ip;
	const struct fabric_address address = roce_address_of(&named);

	fabric_address_name(&address, name);
}

static bool read_host_file(const struct nic_config *config, const struct in6_addr *ip,
			   struct in6_addr *host)
{
	struct caller_state caller = caller_state_save();
	char name[FABRIC_ADDRESS_NAME_SIZE];
	bool is_read;
	int fd;

	name_host_file(ip, name);
	fd = state_open(config->fabric, O_RDONLY, HOST_FILE, name);
	is_read = fd >= 0 && read(fd, host, sizeof(*host)) == sizeof(*host);
	if (fd >= 0)
		close(fd);
	caller_state_restore(caller);
	return is_read;
}

/* Whether every host knows without a file that the address is this one's. */
static bool is_evident(const struct nic_config *config, const struct in6_addr *ip)
{
	return IN6_ARE_ADDR_EQUAL(ip, &config->host) ||
	       (host_number_in(ip) && ip_is_v4(&config->host)) ||
	       (IN6_ARE_ADDR_EQUAL(&config->host, &roce_default_host.ip) &&
		roce_find_on_machine(ip));
}

void roce_advertise(const struct nic_config *config, const struct in6_addr *ip, bool is_present)
{
	char name[FABRIC_ADDRESS_NAME_SIZE];
	int fd;

	if (config->fabric->link != FABRIC_LINK_LOCAL || is_evident(config, ip))
		return;
	name_host_file(ip, name);
	if (!is_present) {
		state_unlink(config->fabric, HOST_FILE, name);
		return;
	}
	fd = state_open(config->fabric, O_WRONLY | O_CREAT, HOST_FILE, name);
	if (fd < 0 || write(fd, &config->host, sizeof(config->host)) < 0)
		log_debug("%s cannot advertise one of its addresses", config->name);
	if (fd >= 0)
		close(fd);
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
	struct fabric_address default_address = fabric_address_of(like, &roce_default_host.ip);

	return !fabric_address_equal(&address, &default_address) &&
	       port_adapter_exists(like->fabric, &address);
}

struct in6_addr roce_host_at(const struct nic_config *from, const struct in6_addr *ip)
{
	uint64_t number = host_number_in(ip);
	bool is_on_machine = roce_find_on_machine(ip);
	struct in6_addr host;

	if (number == roce_host_number(&from->host))
		return from->host;
	if (number && number <= UINT32_MAX && !is_on_machine)
		return ip_from_v4(htonl((uint32_t)number));
	if (from->fabric->link != FABRIC_LINK_LOCAL || IN6_ARE_ADDR_EQUAL(ip, &from->host) ||
	    host_has_adapter(from, ip))
		return *ip;
	if (read_host_file(from, ip, &host))
		return host;
	return is_on_machine ? roce_default_host.ip : *ip;
}

uint16_t roce_multicast_lid(const struct in6_addr *group)
{
	return UD_FIRST_MULTICAST_LID + ip_hash(group) % MULTICAST_LID_COUNT;
}

uint8_t roce_mtu_limit(const struct nic_config *config)
{
	int64_t choice = config->key_values[ROCE_KEY_MTU];

	return choice == NIC_KEY_UNSET ? 0 : (uint8_t)(IBV_MTU_256 + choice);
}

uint8_t roce_active_mtu(const struct nic_config *config)
{
	uint8_t mtu = IBV_MTU_4096;
	int room;

	if (roce_mtu_limit(config))
		return roce_mtu_limit(config);
	room = config->fabric->link == FABRIC_LINK_UDP ? udp_interface_mtu(&config->host) : -1;
	while (room > 0 && mtu > IBV_MTU_256 && (1 << ib_mtu_shift(mtu)) + HEADROOM > room)
		mtu--;
	return mtu;
}
