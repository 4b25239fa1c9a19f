/*
 * Where the run's own tree (kernel/fs/sysfs_tree.h) appears in the machine's file system: at
 * entries such as /sys/class/infiniband, which hide any real entry of the same name. A path is
 * recognised, however it is spelled, by such a name and by the inode of the directory that contains
 * it. Other paths cost a few comparisons, and no system call unless they start with "..". Every
 * function keeps errno. Under --hosts, the paths of kernel/fs/host_files.h lead into the tree too.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* A real directory to which verbsim adds entries. */
struct mount_parent {
	const char *path;
	const char *prefix; /* of the added entries' names */
};

/* Ends with a row of zeroes. */
extern const struct mount_parent mount_parents[];

bool mount_parent_has(const struct mount_parent *parent, const char *name);

/* The mount parent that a directory is, or NULL. An empty `path` means `directory` itself. */
const struct mount_parent *mount_parent_at(int directory, const char *path);
const struct mount_parent *mount_parent_of(const struct stat *status);

/* The buffer size for mount_redirect(), or 0 if `path` is NULL or cannot lead into the tree. */
size_t mount_room_for(const char *path);

/* Returns the redirected path, in `buffer`, or `path` itself if it needs no redirection. */
const char *mount_redirect(int directory, const char *path, char *buffer);

/*
 * Maps an absolute path under /sys or /dev into the run's tree. `buffer` needs mount_room() bytes.
 */
size_t mount_room(const char *path);
const char *mount_path_in_tree(const char *path, char *buffer);

/* Maps a path in the run's tree back to /sys or /dev, in place, for realpath() and getcwd(). */
void mount_hide_tree(char *path);
