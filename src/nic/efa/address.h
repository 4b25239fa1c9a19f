/* An EFA adapter's GID, and its mapping to an IP address and a UDP port. */
#pragma once

#include "link/udp/network.h"

/* `index` counts the EFA adapters of that host. */
struct fabric_address efa_address_of(const struct in6_addr *host, unsigned index);

extern const struct udp_network efa_network;
