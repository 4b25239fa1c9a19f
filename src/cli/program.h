/* Tells in advance whether the dynamic loader will put our libraries into a program. */
#pragma once

#include "util/user_error.h"

/*
 * Looks `name` up as execvp() does, following scripts to their interpreters. Returns 0, or the exit
 * status that goes with the user_error. What it cannot find or read is left for execvp() to judge.
 */
int program_check(const char *name, struct user_error *user_error);
