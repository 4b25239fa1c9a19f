#include "nic/hfi1/address.h"

#include "link/udp/native.h"

enum {
	UDP_PORT = 24790,
	LAST_HALFWORD = 7,
};

static bool locate(const struct fabric_address *address, const struct in6_addr *own,
		   struct udp_endpoint *endpoint)
{
	uint16_t lid = ib_lid_of_address(address);
	uint16_t prefix = ntohs(own->s6_addr16[LAST_HALFWORD]) & ~HFI1_LID_MASK;

	*endpoint = (struct udp_endpoint){ *own, UDP_PORT };
	endpoint->host.s6_addr16[LAST_HALFWORD] = htons(prefix | lid);
	return lid && lid <= HFI1_LID_MASK;
}

static bool identify(const struct udp_endpoint *endpoint, struct fabric_address *address)
{
	*address = hfi1_address_of_lid(hfi1_lid_of_host(&endpoint->host));
	return endpoint->port == UDP_PORT;
}

const struct udp_network hfi1_network = {
	.framing = &udp_native_framing,
	.slot_field = UDP_NATIVE_SLOT_FIELD,
	.locate = locate,
	.identify = identify,
};
