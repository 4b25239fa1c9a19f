/* Snapshots of a fabric's live processes, and the `verbsim stats` report made from two of them. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "observe/process_stats.h"

/* Sorted by host, adapter and process. A zeroed structure is an empty snapshot. */
struct snapshot {
	struct process_stats_copy *processes;
	size_t count;
	uint64_t taken_at_ns;
};

/* Returns 0 or -ENOMEM. */
int snapshot_take(const char *directory, struct snapshot *snapshot);

static inline void snapshot_free(struct snapshot *snapshot)
{
	all_process_stats_free(snapshot->processes, snapshot->count);
	*snapshot = (struct snapshot){ 0 };
}

/* The document of `--json`, with rates since `earlier`. NULL without memory. */
json_t *snapshot_describe(const char *directory, const struct snapshot *earlier,
			  const struct snapshot *now);

/* Prints that document as tables on standard output. It must have at least one host. */
void snapshot_print(const json_t *document);
