/* Where fabrics live, and the checks that keep other users out of them. */
#pragma once

#include <limits.h>

#include "util/user_error.h"

#define DEFAULT_FABRIC "default"

/* Each of these makes the directory if it is absent, and returns 0 or -errno with a user_error. */

/* The directory of this user's named fabrics. Entries that start with a dot are not fabrics. */
int location_of_user(char path[PATH_MAX], struct user_error *user_error);

/* The absolute directory for `--fabric NAME`. */
int location_of_fabric(const char *name, char path[PATH_MAX], struct user_error *user_error);

/* The same, but returns -ENOENT instead of creating the directory. */
int location_find_fabric(const char *name, char path[PATH_MAX], struct user_error *user_error);

/* Both succeed only for a real directory that this user owns and no other can write. */
int location_make_private(const char *path, struct user_error *user_error);
int location_check_private(const char *path, struct user_error *user_error);

/* Describes the errno `error` on a fabric's file in the user_error, and returns -error. */
int location_refuse(struct user_error *user_error, const char *path, int error);
