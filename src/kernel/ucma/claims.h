/*
 * How a host's processes share rdma_cm's ports with no daemon. Each adapter has an empty file,
 * ports/ADDRESS.cm, whose byte ranges stand for ports and addresses. A process locks the ranges
 * that it has bound, and a second set of ranges for those where it listens. So one descriptor
 * serves any number of ports, and a process's claims end when it dies. One process's locks never
 * conflict with each other, so the caller must check for conflicts among its own claims.
 */
#pragma once

#include <netinet/in.h>

#include "rundir/address.h"
#include "rundir/config.h"

struct claim {
	uint16_t port_space;
	uint16_t port;
	struct in6_addr address; /* may be its family's wildcard */
	bool spans_families;     /* a wildcard that covers both IPv4 and IPv6 */
	/* Other processes are kept off the port's other addresses too. See claims.c for why. */
	bool takes_whole_port;
};

/* The port and address that a connection request for `service_id` is aimed at. */
static inline struct claim claim_of_service(uint64_t service_id, const struct in6_addr *address)
{
	return (struct claim){ (uint16_t)(service_id >> 16), (uint16_t)service_id,
			       .address = *address };
}

/* Returns a descriptor or -errno. */
int claims_open(const struct fabric_config *fabric, const struct fabric_address *adapter);

/* 0 if two claims can both be held, or else the -errno that Linux's bind gives. */
int claim_conflict(const struct claim *claim, const struct claim *other);

/* Takes the claim, or changes whether it is shared. Returns 0 or -errno. */
int claim_take(int fd, const struct claim *claim, bool is_shared);
void claim_give_up(int fd, const struct claim *claim);

/* Tells other processes which slot listens. Returns 0 or -errno. */
int claim_announce(int fd, const struct claim *claim, unsigned slot);
void claim_withdraw(int fd, const struct claim *claim);

/* Whether any process listens on the adapter. */
bool claims_have_listener(const struct fabric_config *fabric, const struct fabric_address *adapter);

/* The slot that listens at one address and port; -ECONNREFUSED if none; or another -errno. */
int claims_find_listener(const struct fabric_config *fabric, const struct fabric_address *adapter,
			 const struct claim *wanted);
