/* Snapshots of a fabric's live processes, and the `verbsim stats` report made from two of them. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "observe/process_stats.h"
#include "text/values.h"

/* Sorted by host, adapter and process. A zeroed structure is an empty snapshot. */
struct snapshot {
	struct process_stats_copy *processes;
	size_t count;
	uint64_t taken_at_ns;
};

/* Of one host, or of all if `host` is NULL. Returns 0 or -ENOMEM. */
int snapshot_take(const char *directory, const struct named_host *host, struct snapshot *snapshot);

static inline void snapshot_free(struct snapshot *snapshot)
{
	all_process_stats_free(snapshot->processes, snapshot->count);
	*snapshot = (struct snapshot){ 0 };
}

/* The document of `--json`, with rates since `earlier`. NULL without memory. */
json_t *snapshot_describe(const char *directory, const struct snapshot *earlier,
			  const struct snapshot *now);

/* These print that document, which must have a host. */
void snapshot_print(const json_t *document, FILE *out);
void snapshot_print_briefly(const json_t *document, FILE *out); /* a line for each adapter */
