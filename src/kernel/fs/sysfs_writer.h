/* Creates the files of a run's tree. The first error is recorded, and later steps do nothing. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

enum {
	SYSFS_TEXT_SIZE = 128
};

struct sysfs_directory {
	int fd;
	int *error;
};

/* Records errno if `result`, a system call's, is negative. */
void sysfs_check(struct sysfs_directory directory, long result);

/* Makes each missing directory of `path`, and opens the last. */
struct sysfs_directory sysfs_enter(struct sysfs_directory parent, const char *path);
void sysfs_leave(struct sysfs_directory directory);

__attribute__((format(printf, 3, 4))) void sysfs_put(struct sysfs_directory directory,
						     const char *name, const char *format, ...);
void sysfs_put_bytes(struct sysfs_directory directory, const char *name, const void *bytes,
		     size_t size);
void sysfs_put_placeholder(struct sysfs_directory directory, const char *name, mode_t mode);
__attribute__((format(printf, 3, 4))) void
sysfs_put_link(struct sysfs_directory directory, const char *name, const char *target_format, ...);
