/* The environment variables through which a program and its descendants join a run. */
#pragma once

#include "cli/run_options.h"

/*
 * Sets the variables in this process, replacing those of any outer run. Returns 0, or -errno with a
 * user_error.
 */
int environment_enter_run(const struct run_config *config, enum verbs_choice verbs,
			  struct user_error *user_error);

/* The same inside a run that has --hosts: moves `config`, and what this process starts, to a host.
 */
int environment_enter_host(struct run_config *config, unsigned number,
			   struct user_error *user_error);
