/*
 * The fabric's directory, as each process sees it.
 *
 *   lock             every live run, and every process with a port, holds it shared
 *   ports/           slot claims and listening sockets (fabric/port.h)
 *   counters/        a file for each process and adapter (fabric/counters.h)
 *   runs/RUN_NAME/   what one run made for its programs, such as sysfs
 *
 * A run that can take the lock exclusively is alone, and sweeps away what earlier ones left.
 */
#pragma once

#include "fabric/config.h"

/* Holds the lock shared. Returns a close-on-exec descriptor, whose closing lets go, or -errno. */
int fabric_directory_hold(const struct fabric_config *fabric);
