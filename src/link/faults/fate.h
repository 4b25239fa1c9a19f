/* What an adapter's faults make of one packet. Nothing here sends it. */
#pragma once

#include "link/faults/lot.h"
#include "link/faults/set.h"

struct fate {
	bool is_lost;
	bool is_corrupt;
	bool is_doubled;
	uint64_t delay_ns;
	uint64_t lag_ns; /* on top of the delay, so that later packets overtake it */
};

/* One direction between two adapters. */
struct fate_source {
	struct fault_set *set;
	const struct fabric_address *peer;
	uint64_t seed;
	struct lots lots;
};

void fate_source_init(struct fate_source *source, struct fault_set *set, uint64_t run_seed,
		      const struct fabric_address *own, const struct fabric_address *peer);

/* Once for each time that a packet is sent. */
struct fate fate_decide(struct fate_source *source, const struct packet *packet);
