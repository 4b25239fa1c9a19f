/*
 * RoCEv2: InfiniBand's transport packets in UDP datagrams, each padded and ended by an ICRC. An
 * adapter's fabric address is its GID, which is its host's IP address.
 */
#pragma once

#include "link/udp/network.h"

enum {
	ROCE_UDP_PORT = 4791,
	ROCE_QPN_OFFSET = 4, /* the offset of the BTH word that holds the destination QPN */
};

extern const struct udp_framing roce_udp_framing;

/* For a struct udp_network. */
bool roce_udp_locate(const struct fabric_address *address, const struct in6_addr *own,
		     struct udp_endpoint *endpoint);
bool roce_udp_identify(const struct udp_endpoint *endpoint, struct fabric_address *address);
