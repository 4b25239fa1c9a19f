/* What the survivors and the fabric hold while nothing is going on. */
#pragma once

#include "board.h"

enum holding {
	HOLDING_RSS_KIB,
	HOLDING_HEAP_KIB,
	HOLDING_DESCRIPTORS,
	HOLDING_MAPPINGS,
	HOLDING_THREADS,
	HOLDING_FILES,
	HOLDING_COUNT
};

/* Each is the sum over the survivors. */
struct usage {
	long held[HOLDING_COUNT];
};

/* When the baseline was taken, with which later counts are compared. */
enum warmth {
	AFTER_FIRST_PHASE,
	HALFWAY,
	WARMTH_COUNT
};

struct usage usage_take(void);
void usage_print(const struct usage *usage);

/* Ends the process if anything has grown by more than warming up explains. */
void usage_compare(enum warmth warmth, const struct usage *first, const struct usage *latest);
