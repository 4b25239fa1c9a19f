/* Decides what the injected faults do to one packet. Nothing here sends it. */
#pragma once

#include "fault/key.h"
#include "fault/set.h"

struct fault_action {
	const struct fault_rule *rule; /* the last that has acted, or NULL */
	bool is_lost;
	bool is_corrupt;
	bool is_duplicated;
	uint64_t delay_ns;
	uint64_t reorder_delay_ns; /* on top of the delay, so that later packets overtake it */
};

/* The state from which faults are decided for one direction between two adapters. */
struct fault_action_source {
	struct fault_set *set;
	const struct fabric_address *peer;
	uint64_t seed;
	struct fault_keys fault_keys;
};

void fault_action_source_init(struct fault_action_source *source, struct fault_set *set,
			      uint64_t run_seed, const struct fabric_address *own,
			      const struct fabric_address *peer);

/* Call once for each transmission of a packet, including retransmissions. */
struct fault_action fault_action_decide(struct fault_action_source *source,
					const struct packet *packet, bool is_resent);
