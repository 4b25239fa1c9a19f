/*
 * Where Yama's ptrace_scope is 1, as on Ubuntu, a process may copy only to and from its own
 * descendants, unless the other process has named it, or an ancestor of it, with PR_SET_PTRACER. So
 * each process names the `verbsim` command. That lets in the processes of its run, and no others.
 */
#pragma once

#include "rundir/config.h"

/* Call before a peer may try a copy. Does nothing once the program has chosen for itself. */
void ptracer_admit_run(const struct fabric_config *fabric);

/* The program is about to call prctl(PR_SET_PTRACER). */
void ptracer_note_choice(void);
