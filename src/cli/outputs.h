/* The files that a run writes. They are opened first, so that a bad path wastes no time. */
#pragma once

#include <jansson.h>

#include "cli/run_options.h"

/* Each is a descriptor, or negative if the run does not write that file. */
struct outputs {
	int stats;
	int trace;
	int recorder;
	int reports[RUN_REPORT_LIMIT];
};

/* Returns 0, or -errno with a user_error. */
int outputs_open(const struct run_options *options, struct outputs *outputs,
		 struct user_error *user_error);

/* Returns whether every file is complete. If not, it has said why. */
bool outputs_finish(const struct run_options *options, const struct outputs *outputs,
		    const json_t *report);
