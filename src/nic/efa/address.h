/* An EFA adapter's GID, and how that leads to its host on a network. */
#pragma once

#include "link/udp/network.h"

/* `index` is the adapter's among its host's. */
struct fabric_address efa_address_of(const struct in6_addr *host, unsigned index);

extern const struct udp_network efa_network;
