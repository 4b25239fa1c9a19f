/*
 * Turns a run's capture records into the frames of its file. Processes hand in their records a
 * little out of order, so each is held back briefly, and an answer never precedes its request.
 */
#pragma once

#include "cli/pcap/pcapng.h"
#include "config/run_config.h"
#include "util/list.h"

struct journal {
	const struct run_config *config;
	struct fabric_address adapters[RUN_DEVICE_LIMIT];
	uint64_t epoch_ns; /* what makes monotonic time the time of day */
	struct list held;  /* oldest first */
	size_t held_bytes;
	struct pcapng file;
};

/* Writes the start of the file, with an interface for each adapter. Returns 0 or -errno. */
int journal_begin(struct journal *journal, const struct run_config *config, int fd);

/* Any bytes at all are safe. */
void journal_add(struct journal *journal, const void *record, size_t length);

/* Writes the records that have waited long enough, or all with NEVER_NS. Returns 0 or -errno. */
int journal_write(struct journal *journal, uint64_t now_ns);
