/* The default hunt: faults that break no promise of the adapter's, so a correct program passes. */
#pragma once

#include "cli/hunt/trial.h"

/* Returns the command's exit status. */
int hunt_with_legal_faults(struct hunt *hunt);
