/*
 * The files of the run's tree that need emulation: device nodes, counters and port states. Each
 * function takes `directory` and `path` as openat() does, with the path from mount_redirect(). For
 * any other file, errno is unchanged.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
	VFS_ORDINARY = INT_MIN /* not a descriptor, nor -errno */
};

/* These return a descriptor, -errno, or VFS_ORDINARY if the file is not of their kind. */
int vfs_open_device(int directory, const char *path, int flags);
int vfs_open_live_file(int directory, const char *path, int flags); /* a counter, or a state */

/* The number of the character device that a file stands for, or 0. */
dev_t vfs_node_number(int directory, const char *path);
