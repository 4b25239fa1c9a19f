/* Carries out one plan from each process at once, and checks all that comes of them. */
#pragma once

#include "arena.h"

enum receive_timing {
	RECEIVES_FIRST,
	RECEIVES_LATE, /* only after the peer has posted what they are for */
};

struct round {
	unsigned number;
	struct endpoint *endpoint;
	struct arena *arena;
	const struct plan *outgoing;
	const struct plan *incoming;
	enum receive_timing timing;
};

/* Ends the process at the first thing that is wrong. */
void round_run(const struct round *round);

const char *opcode_name(enum ibv_wr_opcode opcode);
