/* The settings that make MPI's launchers and libraries use a run's --hosts, and their adapters. */
#pragma once

#include "config/run_config.h"

/*
 * Writes the list of hosts, and sets each variable that the user has not. `installed` is the
 * directory of verbsim's libraries. Returns 0, or -errno with a user_error.
 */
int launchers_enter_run(const struct run_config *config, const char *installed,
			struct user_error *user_error);

/* Unsets what an outer run has set. */
void launchers_leave_outer_run(void);

/* For `verbsim devices`: a model's own settings, or for NULL those that all have. */
void launchers_print_settings(const struct nic_model *model);
