/* Tells in advance whether the dynamic loader will put our libraries into a program. */
#pragma once

#include "util/user_error.h"
#include <stdbool.h>

/*
 * Looks `name` up as execvp() does, following scripts to their interpreters. Returns 0, or an exit
 * status with a user_error. A program that cannot be found or read passes the check, so that
 * execvp() reports the error.
 */
int program_check(const char *name, struct user_error *user_error);

/* Whether execvp() would find it. */
bool program_exists(const char *name);
