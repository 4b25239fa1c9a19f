/* What a run was told about its fabric. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* What happens to the packets that a run sends. Probabilities go from 0 to 1. */
struct fault_config {
	double loss;
	double dup;
	double reorder;
	uint64_t delay_ns;
	uint64_t seed;
};

enum fabric_link {
	FABRIC_LINK_LOCAL,
	FABRIC_LINK_UDP,
};

struct fabric_config {
	char directory[PATH_MAX]; /* absolute */
	char run_name[32];        /* unique in the fabric, and usable in a file name */
	enum fabric_link link;
	struct fault_config faults;
	uint64_t capture_id; /* 0 without --pcap; else random, to tell runs apart */
	bool single_copy;    /* false with VERBSIM_SINGLE_COPY=0 */
};

static inline bool fault_config_is_active(const struct fault_config *faults)
{
	return faults->loss > 0 || faults->dup > 0 || faults->reorder > 0 || faults->delay_ns;
}
