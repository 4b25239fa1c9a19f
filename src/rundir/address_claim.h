/*
 * Detects two hosts whose adapters would have the same address. Runs with the same host IP share an
 * adapter, but an address such as a LID keeps only part of the IP. So each run locks its host's
 * byte of ports/ADDRESS.hosts, and checks that no other byte is locked.
 */
#pragma once

#include <netinet/in.h>

#include "rundir/address.h"
#include "rundir/config.h"

/*
 * Returns a descriptor, whose closing ends the claim; -EADDRINUSE if a live run has the address for
 * another host; or another -errno. Children do not inherit the claim.
 */
int address_claim(const struct fabric_config *fabric, const struct fabric_address *address,
		  const struct in6_addr *host);
