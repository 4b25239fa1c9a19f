/* What a run's processes tell each other and the command: names in its directory, which outlive
 * them. */
#pragma once

#include <stdbool.h>

#include "rundir/config.h"

#define MARK_FAILED "failed"

void marks_place(const struct fabric_config *fabric);

/* These need no lock, and keep errno. */
void mark_make(const char *name);
bool mark_exists(const char *name);
