/* The variables through which a program, and all that it starts, joins a run. */
#pragma once

#include "cli/run_options.h"

/* Sets them in this process, in place of any outer run's. Returns 0, or -errno with a user_error.
 */
int environment_enter_run(const struct run_config *config, enum verbs_choice verbs,
			  struct user_error *user_error);
