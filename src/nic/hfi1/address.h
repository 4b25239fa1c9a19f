/*
 * hfi1's LIDs and QP numbers. There is no subnet manager: a LID is the low 14 bits of the host's
 * address. A QP number's top byte encodes its process's slot on the adapter.
 */
#pragma once

#include <netinet/in.h>

#include "link/udp/network.h"
#include "nic/ib/port/lid.h"

enum {
	HFI1_LID_MASK = 0x3fff,

	HFI1_QPN_SLOT_SHIFT = 16,
	HFI1_FIRST_QPN = 2, /* 0 and 1 are for management */
	/*
	 * Top bytes 0x80 and 0x81 are for KDETH and accelerated IP, and 0xff for the multicast QPN.
	 */
	HFI1_RESERVED_PREFIX = 0x80,
	HFI1_RESERVED_PREFIXES = 2,
	HFI1_SLOTS = 0xff - HFI1_RESERVED_PREFIXES,
};

static inline uint16_t hfi1_lid_of_host(const struct in6_addr *host)
{
	return (host->s6_addr[14] << 8 | host->s6_addr[15]) & HFI1_LID_MASK;
}

static inline uint64_t hfi1_guid_of_host(const struct in6_addr *host)
{
	return UINT64_C(0x0011750100000000) | ntohl(host->s6_addr32[3]);
}

static inline struct fabric_address hfi1_address_of_lid(uint16_t lid)
{
	return ib_address_of_lid(FABRIC_NETWORK_OMNI_PATH, lid);
}

/* Over UDP, a peer's IP address is this host's, with the low 14 bits replaced by the peer's LID. */
extern const struct udp_network hfi1_network;

/* The number of a process's first QP. The others follow it. */
static inline uint32_t hfi1_first_qpn_of_slot(unsigned slot)
{
	uint32_t prefix = slot < HFI1_RESERVED_PREFIX ? slot : slot + HFI1_RESERVED_PREFIXES;

	return prefix << HFI1_QPN_SLOT_SHIFT | HFI1_FIRST_QPN;
}

/* Returns HFI1_SLOTS for a QP number that no process can have. */
static inline unsigned hfi1_slot_of_qpn(uint32_t qpn)
{
	unsigned prefix = qpn >> HFI1_QPN_SLOT_SHIFT;

	if (prefix < HFI1_RESERVED_PREFIX)
		return prefix;
	return prefix < HFI1_RESERVED_PREFIX + HFI1_RESERVED_PREFIXES
		       ? HFI1_SLOTS
		       : prefix - HFI1_RESERVED_PREFIXES;
}
