/* Finds verbsim's own files, relative to the command itself. */
#pragma once

#include <limits.h>

#include "util/user_error.h"

/* Each returns 0, or -errno with a user_error. */

/* Finds lib/verbsim, by a path that is usable in LD_PRELOAD and LD_LIBRARY_PATH. */
int installation_directory(char directory[PATH_MAX], struct user_error *user_error);

/* Gives the path of a file in that directory, and fails unless the file is readable. */
int installation_file(const char *directory, const char *name, char path[PATH_MAX],
		      struct user_error *user_error);
