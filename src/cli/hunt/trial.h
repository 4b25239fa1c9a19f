/* One run of a hunt. Like a replay, it is a `verbsim run` or `verbsim pair` of its own. */
#pragma once

#include <jansson.h>

#include "cli/run_options.h"

enum {
	TRIAL_SPEC_SIZE = 96,
	TRIAL_FAULT_LIMIT = RUN_FAULT_LIMIT / 2, /* the rest are for the user's own */
};

struct trial {
	char specs[TRIAL_FAULT_LIMIT][TRIAL_SPEC_SIZE];
	unsigned spec_count;
	uint64_t seed;
};

struct trial_result {
	int exit_status;
	bool has_hung; /* and was killed */
	uint64_t took_ns;
	json_t *report; /* NULL after a hang. Valid until the next trial */
};

/* What all of a hunt's trials share. */
struct hunt {
	const struct run_options *options;
	char *const *arguments; /* the options as they were typed */
	char directory[PATH_MAX];
	uint64_t seed;
	/* A trial has hung once it has made no progress for `stall_ns`, or has taken `limit_ns`. */
	uint64_t stall_ns;
	uint64_t limit_ns;
	/* Of the first run, which has no faults. */
	uint64_t first_ns;
	uint64_t packets;
	json_t *last_report;
};

/* Makes the directory for the hunt's files and fabric. Returns 0, or -errno with a user_error. */
int hunt_open(struct hunt *hunt, struct user_error *user_error);
void hunt_close(struct hunt *hunt);

void trial_add(struct trial *trial, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* If a signal interrupts the trial, this ends the process. */
struct trial_result trial_run(struct hunt *hunt, const struct trial *trial);

static inline bool trial_has_failed(const struct trial_result *result)
{
	return result->has_hung || result->exit_status;
}

/* Prints a line on standard error: `what`, the trial's faults and its result. */
void trial_show(const char *what, const struct trial *trial, const struct trial_result *result);

/* Keeps the last trial's output, and later prints its end on standard error. */
void trial_keep_output(const struct hunt *hunt);
void trial_print_output(const struct hunt *hunt);

/* For when the last trial has failed without a fault, unlike the first. Returns the exit status. */
int hunt_refuse_unsteady_program(const struct hunt *hunt);

/* Prints, on standard output, the command that runs the trial again. */
void trial_print_replay(const struct hunt *hunt, const struct trial *trial,
			const struct trial_result *result);
