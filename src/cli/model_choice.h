/* The arguments of a command that goes through the models: the name of one, or none for all. */
#pragma once

#include "nic/core/model.h"

/* Prints `help` if asked. Stops at, and returns, the first exit status other than 0. */
int for_chosen_models(char *const *arguments, const char *help,
		      int (*action)(const struct nic_model *model));
