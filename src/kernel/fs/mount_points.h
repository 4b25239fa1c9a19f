/*
 * Where the run's own tree (kernel/fs/sysfs_tree.h) shows in the machine's file system: entries
 * such as /sys/class/infiniband, which hide any of the machine's with the same name. A path is
 * recognised by one of those names and by the inode of the directory before it, however it is
 * spelled. Other paths cost a few comparisons, and no system call unless they start with "..".
 * errno is kept.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* A directory of the machine's that has entries of ours. */
struct mount_parent {
	const char *path;
	const char *prefix; /* of their names */
};

/* Ends with a row of zeroes. */
extern const struct mount_parent mount_parents[];

bool mount_parent_has(const struct mount_parent *parent, const char *name);

/* Which of them a directory is, as fstatat() would find it with AT_EMPTY_PATH. Or NULL. */
const struct mount_parent *mount_parent_at(int directory, const char *path);
const struct mount_parent *mount_parent_of(const struct stat *status);

/* 0 if the path, which may be NULL, cannot lead into the tree. Else the room for mount_redirect().
 */
size_t mount_room_for(const char *path);

/* Where a path leads: `buffer`, or else `path` itself. */
const char *mount_redirect(int directory, const char *path, char *buffer);

/* The tree's own path for an absolute one under /sys or /dev. `buffer` has room for mount_room().
 */
size_t mount_room(const char *path);
const char *mount_path_in_tree(const char *path, char *buffer);

/* The reverse, in place, for a path from realpath() or getcwd() that leads to one of our entries.
 */
void mount_hide_tree(char *path);
