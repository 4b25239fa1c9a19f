/* The IP addresses of the machine's interfaces, as this process last read them. */
#pragma once

#include "nic/core/model.h"

enum {
	ROCE_ADDRESS_LIMIT = NIC_GID_LIMIT / 2
};

struct roce_address {
	struct in6_addr ip;
	char netdev[NIC_NAME_SIZE]; /* empty in an unused entry */
};

/* 127.0.0.1, on the loopback interface. */
extern const struct roce_address roce_default_host;

/*
 * The default host comes first, then the other IPv4 addresses, and then the IPv6 ones. The rest of
 * 127.0.0.0/8 is left out, since each of those is a host of its own. Returns NULL after the last.
 */
const struct roce_address *roce_machine_address(unsigned index);
const struct roce_address *roce_find_on_machine(const struct in6_addr *ip);

/* With the engine's lock. */
void roce_reread_machine(void);
