/* A run from start to end, for the commands that start one. */
#pragma once

#include "cli/inbox.h"

struct outcome {
	int exit_status;
	bool was_interrupted; /* SIGINT ended the program, and reached this process too */
	bool has_survivors;   /* processes that the program started are still there */
};

/* Starts the run's programs, and serves the inbox until they end. */
typedef struct outcome supervise_fn(const struct run_options *options, struct inbox *inbox);

extern const struct run_command run_command;

/* When a run that starts now reaches its --timeout, or NEVER_NS. */
uint64_t run_deadline_ns(const struct run_options *options);

/* Says that it has, and kills the run's processes. Returns the exit status. */
int run_time_out(const struct run_options *options);

/*
 * Reads the options, and checks the program. Returns false if there is nothing to run, with the
 * command's exit status in `*status`.
 */
bool run_read_arguments(char *const *arguments, const struct run_command *command,
			struct run_options *options, int *status);

/* Joins the fabric, has the programs run, and clears up. Returns the exit status. */
int run_on_fabric(struct run_options *options, supervise_fn *supervise);
