/*
 * The files that a fabric's processes share, under FABRIC_STATE in its directory (directory.h).
 *
 * A process must stay on the fabric when it changes its user, its root or its namespaces. So while
 * it has an adapter open it holds a descriptor for the state directory, and opens every file
 * relative to that. On root's fabric any user may write to the state directory; only its parent
 * keeps other users out.
 *
 * Names are relative to the state directory. Failures return -errno. Only state_hold() and
 * state_release() need the engine's lock.
 */
#pragma once

#include <sys/types.h>

#include "rundir/config.h"
#include "util/user_error.h"

/* Enters the fabric as fabric_directory_enter() does, until the last state_release(). */
int state_hold(const struct fabric_config *fabric, struct user_error *user_error);
void state_release(const struct fabric_config *fabric);

/* The state directory's descriptor if the effective user has changed since state_hold(), or -1. */
int state_of_former_user(void);

#define STATE_NAME_FORMAT(first) __attribute__((format(printf, first, (first) + 1)))

/* Returns a close-on-exec descriptor. No symbolic link is followed at the name's end. */
STATE_NAME_FORMAT(3)
int state_open(const struct fabric_config *fabric, int flags, const char *format, ...);

/*
 * Makes a directory or a FIFO, as `type` says. It needs no free descriptor while there is a hold.
 */
STATE_NAME_FORMAT(3)
int state_make(const struct fabric_config *fabric, mode_t type, const char *format, ...);

STATE_NAME_FORMAT(2) bool state_has(const struct fabric_config *fabric, const char *format, ...);
STATE_NAME_FORMAT(2) void state_unlink(const struct fabric_config *fabric, const char *format, ...);

/* bind() and connect() for a Unix socket in the state directory. */
STATE_NAME_FORMAT(3)
int state_bind(const struct fabric_config *fabric, int socket, const char *format, ...);
STATE_NAME_FORMAT(3)
int state_connect(const struct fabric_config *fabric, int socket, const char *format, ...);
