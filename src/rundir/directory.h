/*
 * The fabric's directory, as each process sees it.
 *
 *   lock             every live run, and every process with a port, holds it shared, and
 *                    also locks the byte that stands for its run
 *   verbsim-layout   the version of everything that processes share (rundir/layout.h)
 *   private/         closed to other users, whatever the fabric's own mode is
 *   private/state/   all the rest, which processes reach through rundir/state.h:
 *   ports/           claims on addresses, slots and groups, and listening sockets (link/port.h)
 *   counters/        a file for each process and adapter (observe/counters.h)
 *   runs/RUN_NAME/   what one run made for its programs, such as sysfs, and their statistics files
 *
 * A run that starts removes the runs whose bytes are unlocked, and keeps their counters' totals.
 * A run that can take the lock exclusively is alone, and removes all that earlier runs left.
 */
#pragma once

#include "rundir/config.h"
#include "util/user_error.h"

/* Takes the fabric's lock, shared. Returns a close-on-exec descriptor that holds it, or -errno. */
int fabric_directory_hold(const struct fabric_config *fabric);

/*
 * The same, but fails with a user_error if the fabric is no longer private, or if an incompatible
 * verbsim is using it.
 */
int fabric_directory_enter(const struct fabric_config *fabric, struct user_error *user_error);

/*
 * Starts a run on the fabric called `name`: fills in fabric->directory and fabric->run_name, and
 * makes runs/RUN_NAME/. Returns as fabric_directory_hold() does, with a user_error on failure.
 */
int fabric_directory_join(struct fabric_config *fabric, const char *name,
			  struct user_error *user_error);

/*
 * Ends a run that has no process left, and closes `hold`. A run that leaves processes behind exits
 * without calling this. Sweeps then keep its files for as long as any process has the run's name in
 * its environment.
 */
void fabric_directory_leave(const struct fabric_config *fabric, int hold);
