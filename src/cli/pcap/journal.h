/*
 * Turns a run's capture records into frames in the pcapng file. Records from different processes
 * arrive slightly out of order, so each is held briefly and sorted by time. A response then never
 * precedes its request.
 */
#pragma once

#include "cli/pcap/pcapng.h"
#include "config/hosts.h"
#include "util/list.h"

struct journal {
	const struct run_config *config;
	struct fabric_address adapters[RUN_HOST_LIMIT * RUN_DEVICE_LIMIT];
	uint64_t epoch_ns; /* added to monotonic time to give the time of day */
	struct list held;  /* oldest first */
	size_t held_bytes;
	struct pcapng file;
};

/* Writes the start of the file, with an interface for each adapter. Returns 0 or -errno. */
int journal_begin(struct journal *journal, const struct run_config *config, int fd);

/* Queues a record. A malformed one is ignored. */
void journal_add(struct journal *journal, const void *record, size_t length);

/*
 * Writes the records that have been held long enough, or all of them if `now_ns` is NEVER_NS.
 * Returns 0 or -errno.
 */
int journal_write(struct journal *journal, uint64_t now_ns);
