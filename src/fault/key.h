/*
 * Gives each packet a fault key: a number that says which packet it is, and which attempt at
 * sending it. Whether a random fault hits the packet follows from the run's seed and that key,
 * rather than from one random sequence. So a seed gives the same faults whatever the timing and the
 * other QPs.
 *
 * A stream is one QP's packets of one opcode. A packet is known by its place in its stream, not by
 * its PSN, since programs pick their first PSN at random.
 */
#pragma once

#include "fault/label.h"
#include "util/list.h"

enum {
	/* A link is not told when a QP is destroyed, so beyond this it evicts the idlest stream. */
	KEY_STREAM_LIMIT = 256
};

struct key_stream;

/* The streams of one link. A zeroed struct is empty. */
struct fault_keys {
	struct key_stream **buckets;
	struct list by_use; /* the idlest stream first, once there are buckets */
	uint64_t streams_made;
	uint64_t untracked; /* packets for which there was no memory */
};

uint64_t fault_keys_next(struct fault_keys *fault_keys, const struct packet_label *label);
void fault_keys_free(struct fault_keys *fault_keys);
