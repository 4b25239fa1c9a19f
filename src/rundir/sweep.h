/* Clearing away what dead runs have left in a fabric's directory: see directory.h. */
#pragma once

#include <sys/types.h>

#include "rundir/config.h"

/* A run's name is this, and then hexadecimal digits. */
#define RUN_PREFIX "run-"

enum {
	RUN_DIGITS = 16
};

/* The byte of the lock file that stands for a run. */
off_t byte_of_run(const char *name);

/* If nobody holds the fabric's lock, removes dead runs' files and the layout version. */
void sweep_if_alone(const struct fabric_config *fabric);

/*
 * Removes the files of killed runs, which would pile up beside a server that never ends. A run goes
 * only if keep_totals() returns 0 for it. `hold` is from fabric_directory_join().
 */
void remove_dead_runs(const struct fabric_config *fabric, int hold,
		      int (*keep_totals)(const struct fabric_config *dead));
