/*
 * Marks: named flags in the run's directory. A run's processes use them to inform each other and
 * the `verbsim` command, and they outlive the process that made them.
 */
#pragma once

#include <stdbool.h>

#include "rundir/config.h"

#define MARK_FAILED "failed"

void marks_place(const struct fabric_config *fabric);

/* These need no lock, and keep errno. */
void mark_make(const char *name);
bool mark_exists(const char *name);
