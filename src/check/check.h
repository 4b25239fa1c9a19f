/*
 * `--check`: explains what an adapter would only hint at, the same way on every adapter.
 *
 * The checker keeps its own picture of regions (mrs.h) and queues (queues.h), which the kernel
 * layer maintains. Devices tell it what they do (work.h), and the kernel layer's wrappers tell it
 * what the program asked for (posts.h). It only watches: no request's outcome depends on it.
 * Without memory it goes blind rather than wrong. Unless a header says otherwise, calls need the
 * engine's lock, and are made only while checking.
 */
#pragma once

#include <stdbool.h>

#include "rundir/config.h"

/* Set once, before the process has any object. */
extern bool check_is_on;

/* Without the lock, once. `run_directory` is private to the run, and shared by its processes. */
void check_start(const struct fabric_config *fabric);

/* In a forked child, whose parent keeps the objects. */
void check_forget_all(void);

/* For the command, which is not itself checked: whether any process of the run met an error. */
bool check_has_failed(const struct fabric_config *fabric);
