/* RoCEv2's invariant CRC. It covers the IP and UDP headers too, except what routers change. */
#pragma once

#include "link/udp/network.h"

enum {
	ICRC_SIZE = 4
};

/*
 * For a datagram of `length` bytes. Its first part holds the whole BTH, and its last four bytes
 * are not read.
 */
uint32_t icrc_compute(const struct udp_endpoints *endpoints, const struct iovec *parts,
		      unsigned count, size_t length);

/*
 * Whether a datagram, of a BTH and an ICRC at least, ends in its ICRC. Over IPv4 it is enough that
 * some id would make it so, which leaves 16 bits of the check.
 */
bool icrc_check(const struct udp_endpoints *endpoints, const uint8_t *bytes, size_t length);
