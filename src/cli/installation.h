/* Finds verbsim's own files, relative to the command itself. */
#pragma once

#include <limits.h>

#include "util/user_error.h"

/* Each returns 0, or -errno with a user_error. */

/* The private directory, lib/verbsim, by a path that the dynamic loader's lists can hold. */
int installation_directory(char directory[PATH_MAX], struct user_error *user_error);

/* The path of a file that must be in that directory. */
int installation_file(const char *directory, const char *name, char path[PATH_MAX],
		      struct user_error *user_error);
