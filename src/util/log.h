/* Lines on stderr, which never change errno. stdout belongs to the program. */
#pragma once

#include "util/bits.h"

/* Something the user must know, whatever the program does with the error. */
void log_warn(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

/* Advice to append to a message about this errno, starting with "; ". For most errors, "". */
const char *log_advice(int error);

/* Why a call was refused or a packet dropped. Printed only with VERBSIM_LOG=debug. */
void log_debug(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

/* Why a verb fails with that errno: logged as by log_debug(), and a note under `--check`. */
void log_refusal(int error, const char *format, ...) __attribute__((cold, format(printf, 2, 3)));

/* Logs the reason and gives -errno, for `return refuse(EINVAL, ...)`. */
#define refuse(error, ...) (log_refusal(error, __VA_ARGS__), -(error))

/* An optional hook that is called for each refusal. `format` identifies the kind of reason. */
typedef void log_refusal_fn(int error, const char *format, const char *reason);
extern log_refusal_fn *log_on_refusal;
