/*
 * RoCEv2's invariant CRC, which covers the IP and UDP headers too, but for what routers change.
 * The CRC-32 is ISA-L's. That is loaded only here, so that no other run has it in its processes.
 */
#pragma once

#include "link/udp/network.h"

enum {
	ICRC_SIZE = 4
};

/* Comes before the others. Harmless when repeated. Returns 0, or -errno with a user_error. */
int icrc_load(struct user_error *user_error);

/* The same, for a capture, which a much slower CRC will serve. */
void icrc_load_or_make_do(void);

/* For a datagram of `length` bytes, whose first part has the whole BTH. Its own last 4 are not
 * read. */
uint32_t icrc_compute(const struct udp_endpoints *endpoints, const struct iovec *parts,
		      unsigned count, size_t length);

/*
 * Whether a datagram, of a BTH and an ICRC at least, ends in its ICRC. Over IPv4 it is enough that
 * some id would make it so, which leaves 16 bits of the check.
 */
bool icrc_check(const struct udp_endpoints *endpoints, const uint8_t *bytes, size_t length);
