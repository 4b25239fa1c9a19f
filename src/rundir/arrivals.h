/*
 * A file in which a sender tells a port that a packet has arrived on a link which that port has
 * stopped polling (link/shm/idle_links.h). Ports share the counts by hash, so a change may be meant
 * for another port. Every value is valid.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>

#include "rundir/address.h"
#include "rundir/config.h"
#include "util/bits.h"

#define ARRIVALS_FILE "ports/arrivals"

struct arrivals {
	struct {
		alignas(CACHE_LINE) _Atomic uint32_t count;
	} lines[256];
};

/* Returns 0 or -errno. */
int arrivals_attach(const struct fabric_config *fabric, struct arrivals **arrivals);
/* Harmless on NULL. */
void arrivals_detach(struct arrivals *arrivals);

static inline _Atomic uint32_t *arrivals_count(struct arrivals *arrivals,
					       const struct fabric_address *adapter, unsigned slot)
{
	return &arrivals->lines[fabric_address_hash(adapter, slot) % ARRAY_SIZE(arrivals->lines)]
			.count;
}
