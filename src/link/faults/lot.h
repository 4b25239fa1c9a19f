/*
 * Gives each packet a lot: a number that says which packet it is, and which attempt at sending it.
 * Faults are drawn from the seed and the lot, rather than from one sequence, so timing and the
 * other QPs change nothing.
 *
 * A stream is one QP's packets of one opcode. A packet is known by its place there, not by its PSN,
 * since programs pick their first PSN at random.
 */
#pragma once

#include "link/label.h"
#include "util/list.h"

enum {
	/* A link is not told when a QP is destroyed, so beyond this it forgets the idlest stream.
	 */
	LOT_STREAM_LIMIT = 256
};

struct lot_stream;

/* Of one link. All zero is empty. */
struct lots {
	struct lot_stream **buckets;
	struct list by_use; /* the idlest stream first, once there are buckets */
	uint64_t streams_made;
	uint64_t untracked; /* packets for which there was no memory */
};

uint64_t lots_draw(struct lots *lots, const struct packet_label *label);
void lots_free(struct lots *lots);
