/*
 * The run's adapters in the file system. Paths under /sys/class/infiniband* and /dev/infiniband
 * lead into the run's own tree (kernel/sysfs_tree.h), which also hides the machine's adapters.
 * Other paths cost a few comparisons and no system call, and errno is kept for them.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
	VFS_ORDINARY = INT_MIN /* not a descriptor, nor -errno */
};

/* `path` may be NULL. */
bool vfs_covers(const char *path);

/* Where a covered path leads. Returns `buffer`, or `path` outside a run. */
const char *vfs_redirect(const char *path, char buffer[PATH_MAX]);

/* The rest take a redirected path, as openat() would. */

/* These return a descriptor, -errno, or VFS_ORDINARY if the file is not of their kind. */
int vfs_open_device(int directory, const char *path, int flags);
int vfs_open_live_file(int directory, const char *path, int flags); /* a counter, or a state */

/* The number of the character device that a file stands for, or 0. */
dev_t vfs_node_number(int directory, const char *path);
