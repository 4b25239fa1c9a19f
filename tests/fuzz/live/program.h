/* Two sides with connected QPs, and the things that a program does with them. */
#pragma once

#include "fuzz/live/side.h"
#include "rundir/config.h"

/* Starts the machine, and opens both sides' nodes. They last until the input ends. */
struct side *program_open(const struct kit *kit, enum fabric_link link);

/*
 * Gives each side a context, an AH, a CQ, connected QPs and regions. One region is read-only, and
 * another belongs to a PD that no QP is in.
 */
void program_set_up(struct side sides[2]);

/* Registers memory with all the rights that the adapter allows. NULL if it allows none. */
struct item *program_add_region(struct side *side);

/* Posts, polls, changes states, or lets the devices work. */
void program_step(struct side *side);

/* Whichever side the input picks. */
static inline struct side *program_pick(struct side sides[2])
{
	return &sides[fuzz_below(2)];
}

const struct kit *program_pick_kit(void);

/* A whole target: rings and doorbells are damaged, and then new QPs must still carry a message. */
void program_fuzz_rings(const struct kit *kit);
