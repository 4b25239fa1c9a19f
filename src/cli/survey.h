/* A fabric's live processes at one moment, and what `verbsim stats` makes of two such moments. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "observe/process_stats.h"

/* By host, adapter and process. All zero is an empty one. */
struct survey {
	struct process_stats_copy *processes;
	size_t count;
	uint64_t taken_at_ns;
};

/* Returns 0 or -ENOMEM. */
int survey_take(const char *directory, struct survey *survey);

static inline void survey_free(struct survey *survey)
{
	all_process_stats_free(survey->processes, survey->count);
	*survey = (struct survey){ 0 };
}

/* The document of `--json`, with rates since `earlier`. NULL without memory. */
json_t *survey_describe(const char *directory, const struct survey *earlier,
			const struct survey *now);

/* The same document, which has at least one host, as tables on standard output. */
void survey_print(const json_t *document);
