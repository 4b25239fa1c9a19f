/*
 * The files that a fabric's processes share, under FABRIC_STATE in its directory (directory.h).
 *
 * A process keeps its place on the fabric when it changes its user, its root or its namespaces. So
 * while it has an adapter open it holds a descriptor for that directory, and finds every file from
 * there. On a fabric of root's, any user may write in it; only the directory above keeps others
 * out.
 *
 * Names are relative to that directory. Everything returns -errno on failure. Only the first two
 * need the engine's lock.
 */
#pragma once

#include <sys/types.h>

#include "rundir/config.h"
#include "util/user_error.h"

/* Enters the fabric, as fabric_directory_enter() does, for as long as any hold lasts. */
int state_hold(const struct fabric_config *fabric, struct user_error *user_error);
void state_release(const struct fabric_config *fabric);

/* The held descriptor, if the process is no longer the user that it was. Or -1. */
int state_of_former_user(void);

#define STATE_NAME_FORMAT(first) __attribute__((format(printf, first, (first) + 1)))

/* Returns a close-on-exec descriptor. No symbolic link is followed at the name's end. */
STATE_NAME_FORMAT(3)
int state_open(const struct fabric_config *fabric, int flags, const char *format, ...);

/* Makes a directory or a FIFO, as `type` says. It needs no free descriptor while there is a hold.
 */
STATE_NAME_FORMAT(3)
int state_make(const struct fabric_config *fabric, mode_t type, const char *format, ...);

STATE_NAME_FORMAT(2) bool state_has(const struct fabric_config *fabric, const char *format, ...);
STATE_NAME_FORMAT(2) void state_unlink(const struct fabric_config *fabric, const char *format, ...);

/* For a Unix socket. */
STATE_NAME_FORMAT(3)
int state_bind(const struct fabric_config *fabric, int socket, const char *format, ...);
STATE_NAME_FORMAT(3)
int state_connect(const struct fabric_config *fabric, int socket, const char *format, ...);
