#include "nic/efa/address.h"

#include "link/udp/native.h"

/*
 * A GID is fe80::/64, then the locally administered bit (0x02), the adapter's index, and the last
 * six bytes of the host's address.
 */
enum {
	GID_INDEX = 9,
	GID_HOST = 10,
	GID_HOST_SIZE = 6,
	/* An adapter's UDP port is FIRST_UDP_PORT plus its index. */
	FIRST_UDP_PORT = 24800,
	UDP_PORTS = 32,
};

struct fabric_address efa_address_of(const struct in6_addr *host, unsigned index)
{
	struct fabric_address address = {
		.network = FABRIC_NETWORK_EFA,
		.bytes = { 0xfe, 0x80, [8] = 0x02, [GID_INDEX] = (uint8_t)index },
	};

	memcpy(&address.bytes[GID_HOST], &host->s6_addr[GID_HOST], GID_HOST_SIZE);
	return address;
}

static bool identify(const struct udp_endpoint *endpoint, struct fabric_address *address)
{
	unsigned index = (unsigned)endpoint->port - FIRST_UDP_PORT;

	*address = efa_address_of(&endpoint->host, index);
	return index < UDP_PORTS;
}

static bool locate(const struct fabric_address *address, const struct in6_addr *own,
		   struct udp_endpoint *endpoint)
{
	struct fabric_address found;

	endpoint->host = *own;
	memcpy(&endpoint->host.s6_addr[GID_HOST], &address->bytes[GID_HOST], GID_HOST_SIZE);
	endpoint->port = FIRST_UDP_PORT + address->bytes[GID_INDEX];
	return identify(endpoint, &found) && fabric_address_equal(&found, address);
}

const struct udp_network efa_network = {
	.framing = &udp_native_framing,
	.slot_field = UDP_NATIVE_SLOT_FIELD,
	.locate = locate,
	.identify = identify,
};
