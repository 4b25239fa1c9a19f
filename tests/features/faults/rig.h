/*
 * Two connected QPs, on the two adapters that this process has, and faults given to them
 * with `verbsim fault`. Both go when the test ends.
 */
#pragma once

#include "observe/counters.h"
#include "support/fixture.h"

enum side {
	NEAR,
	FAR,
};

struct rig {
	struct end *near; /* sends */
	struct end *far;
	struct counters at_start[2];
	uint32_t sent;
};

enum {
	RIG_MEMORY = 1 << 20,
};

const char *device_name(enum side side);
const char *host_name(enum side side);

struct rig *rig_new(void);

/* Returns once the fault is in force on that side's adapter. */
void inject(enum side side, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Since the rig was made. */
uint64_t rig_count(const struct rig *rig, enum side side, enum common_counter counter);

/* Posts a small message, whose id and bytes are its number, and a receive for it. */
void rig_send(struct rig *rig);

/* Sends so many at once, and checks that each arrives intact and completes. */
void rig_exchange(struct rig *rig, unsigned count);
