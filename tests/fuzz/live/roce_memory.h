/* roce's commands on memory that is registered already: windows, reregistration and advice. */
#pragma once

#include "fuzz/live/side.h"

enum {
	WINDOW_LIMIT = 4
};

struct window {
	uint32_t handle;
	uint32_t key; /* as of the last bind that was posted */
};

/* The newest, if the input has no choice left. With none, one of zeroes. */
struct window *window_pick(struct side *side);

void window_alloc(struct side *side);
void window_dealloc(struct side *side);
void region_reregister(struct side *side);
void region_advise(struct side *side);
