/* Argument handling for subcommands that take one model's name, or none to mean all models. */
#pragma once

#include "nic/core/model.h"

/*
 * Calls `action` for each chosen model, or prints `help` if asked to. Stops at the first nonzero
 * exit status, and returns it.
 */
int for_chosen_models(char *const *arguments, const char *help,
		      int (*action)(const struct nic_model *model));
