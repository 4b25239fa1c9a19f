/* `hunt --errors`: fails each call of a verb in turn, and then a request with each status. */
#pragma once

#include "cli/hunt/trial.h"

/* Returns the command's exit status. */
int hunt_with_errors(struct hunt *hunt);
