/*
 * `--check`: explains the errors that an adapter reports only as a status code, in the same way on
 * every adapter.
 *
 * The checker keeps its own records of MRs (mrs.h) and queues (queues.h), which the kernel layer
 * maintains. Devices tell it what they do (work.h), and the kernel layer's wrappers tell it what
 * the program asked for (posts.h). It only observes: no request's outcome depends on it. If it runs
 * out of memory, it misses findings rather than reporting false ones. Unless a header says
 * otherwise, calls need the engine's lock, and are made only while checking.
 */
#pragma once

#include <stdbool.h>

#include "rundir/config.h"

/* Set once, before the process has any object. */
extern bool check_is_on;

/*
 * Call once, without the engine's lock. `host` is a name that lasts, or "". A run that only wants a
 * trace has no findings.
 */
void check_start(const struct fabric_config *fabric, const char *host, bool has_findings);

/* Call in a forked child, to drop the records of the objects that stay with the parent. */
void check_forget_all(void);

/* For the `verbsim` command, which is not itself checked: whether a process has found an error
 * that it could not send to the command. */
bool check_has_failed(const struct fabric_config *fabric);
