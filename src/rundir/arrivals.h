/*
 * A file in which a sender tells a port that a packet has arrived on a link which that port has
 * stopped polling (link/shm/idle_links.h). Ports share the counts by hash, so a change may be meant
 * for another port. It also shows pollers whether they share a core. Every value is valid.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>

#include "rundir/address.h"
#include "rundir/config.h"
#include "util/bits.h"

#define ARRIVALS_FILE "ports/arrivals"

struct arrival_count {
	alignas(CACHE_LINE) _Atomic uint32_t value;
	_Atomic uint32_t has_sleeper;
};

struct core_pollers {
	alignas(CACHE_LINE) _Atomic uint32_t last;
	_Atomic uint64_t counts[2]; /* of two periods, each with its period in the high half */
};

struct arrivals {
	struct arrival_count counts[256];
	struct core_pollers cores[256];
};

/* Returns 0 or -errno. */
int arrivals_attach(const struct fabric_config *fabric, struct arrivals **arrivals);
/* Harmless on NULL. */
void arrivals_detach(struct arrivals *arrivals);

static inline struct arrival_count *
arrivals_count(struct arrivals *arrivals, const struct fabric_address *adapter, unsigned slot)
{
	/* The top bits of this sum set neighbouring hosts and slots far apart. */
	uint32_t mixed = (fabric_address_hash(adapter, 0) * 0x9e3779b1U + slot * 0x85ebca6bU) >> 24;

	return &arrivals->counts[mixed % ARRAY_SIZE(arrivals->counts)];
}

/* Adds one, and wakes whoever has set `has_sleeper`. */
void arrivals_add(struct arrival_count *count);

/*
 * Sleeps while the count is `seen`. Returns whether it has changed. If another thread detaches the
 * file meanwhile, the system call only fails.
 */
bool arrivals_wait(const struct arrival_count *count, uint32_t seen, uint64_t limit_ns);

/* Records `poller` as the last on the caller's core. Returns whether it replaces another poller. */
bool arrivals_take_core(struct arrivals *arrivals, uint32_t poller);

/*
 * Counts the caller among its core's pollers in this period of time, for which it may call only
 * once. Returns the larger of the counts for this period and the one before.
 */
uint32_t arrivals_count_poller(struct arrivals *arrivals, uint32_t period);
