/* A run's settings for its fabric. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* In the fabric's directory: see directory.h. */
#define FABRIC_PRIVATE "private"
#define FABRIC_STATE FABRIC_PRIVATE "/state"

enum fabric_link {
	FABRIC_LINK_LOCAL,
	FABRIC_LINK_UDP,
};

struct fabric_config {
	char directory[PATH_MAX]; /* absolute */
	char run_name[32];        /* unique in the fabric, and usable in a file name */
	enum fabric_link link;
	unsigned host_count; /* 0 without --hosts */
	uint64_t seed;       /* of random faults */
	uint64_t capture_id; /* 0 without --pcap; else random, to tell runs apart */
	bool is_traced;
	bool single_copy;  /* false with VERBSIM_SINGLE_COPY=0 */
	bool takes_writes; /* local peers may store payloads in this process themselves */
};
