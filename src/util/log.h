/* Lines on stderr, which never change errno. stdout belongs to the program. */
#pragma once

/* Something the user must know, whatever the program does with the error. */
void log_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Why a call was refused or a packet dropped. Printed only with VERBSIM_LOG=debug. */
void log_debug(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Logs the reason as log_debug() does and gives -errno, for `return refuse(EINVAL, ...)`. */
#define refuse(error, ...) (log_debug(__VA_ARGS__), -(error))
