#include "kernel/fs/mount_points.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#include "config/run_config.h"
#include "kernel/fs/device_node.h"
#include "kernel/fs/host_files.h"
#include "kernel/fs/sysfs_tree.h"
#include "rundir/state.h"
#include "util/bits.h"
#include "util/system_call.h"

#define SYSFS "/sys"
#define PCI_BUS SYSFS "/bus/pci"
#define RDMA "infiniband"

enum {
	/*
	 * Room for a parent's path, and for the /proc prefix that put_root() uses after setuid().
	 */
	EXTRA_ROOM = 128
};

const struct mount_parent mount_parents[] = {
	{ SYSFS "/class", RDMA },
	{ "/dev", RDMA },
	{ SYSFS "/class/net", NETDEV_PREFIX },
	{ SYSFS "/class/misc", CM_NODE_NAME },
	{ SYSFS "/class/pci_bus", SYSFS_PCI_DOMAIN ":" },
	{ SYSFS "/devices", "pci" SYSFS_PCI_DOMAIN ":" },
	{ PCI_BUS "/devices", SYSFS_PCI_DOMAIN ":" },
	{ 0 },
};

/* The rest of `text`, or NULL unless it starts with `prefix`. */
static const char *after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* Like after(), but `directory` must end at a component boundary of `path`. */
static const char *under(const char *path, const char *directory)
{
	const char *rest = after(path, directory);

	return rest && strchr("/", rest[0]) ? rest : NULL;
}

bool mount_parent_has(const struct mount_parent *parent, const char *name)
{
	const char *rest = after(name, parent->prefix);

	return rest &&
	       (rest[-1] == ':' || isdigit((unsigned char)rest[0]) || strchr("/_", rest[0]));
}

/* A raw system call, since fstatat() would lead back to the wrappers. */
static bool look_up(int directory, const char *path, struct stat *status)
{
	return !system_call(SYS_newfstatat, directory, (long)path, (long)status, AT_EMPTY_PATH);
}

static bool is_file(const struct stat *status, const char *path)
{
	struct stat other = { 0 };

	return look_up(AT_FDCWD, path, &other) && other.st_ino == status->st_ino &&
	       other.st_dev == status->st_dev;
}

/* This runs for every directory that the program lists, so the parents' inodes are cached. */
const struct mount_parent *mount_parent_of(const struct stat *status)
{
	static _Atomic ino_t inodes[ARRAY_SIZE(mount_parents)];

	for (size_t i = 0; mount_parents[i].path; i++) {
		struct stat parent = { .st_ino = 1 };

		if (!inodes[i]) {
			look_up(AT_FDCWD, mount_parents[i].path, &parent);
			inodes[i] = parent.st_ino;
		}
		if (inodes[i] == status->st_ino && is_file(status, mount_parents[i].path))
			return run_config_get() ? &mount_parents[i] : NULL;
	}
	return NULL;
}

const struct mount_parent *mount_parent_at(int directory, const char *path)
{
	struct stat status = { 0 };

	return look_up(directory, path, &status) ? mount_parent_of(&status) : NULL;
}

size_t mount_room(const char *path)
{
	return strlen(run_config_get()->sysfs_root) + strlen(path) + EXTRA_ROOM;
}

static bool is_host_file(const char *path)
{
	for (size_t i = 0; host_file_paths[i]; i++)
		if (under(path, host_file_paths[i]))
			return run_config_get() && run_config_get()->fabric.host_count;
	return false;
}

size_t mount_room_for(const char *path)
{
	bool is_suspect = path && (strstr(path, RDMA) || strstr(path, SYSFS_PCI_DOMAIN ":") ||
				   strstr(path, CM_NODE_NAME) || strstr(path, NETDEV_PREFIX) ||
				   under(path, PCI_BUS) || under(path, "..") || is_host_file(path));

	return is_suspect && strlen(path) < PATH_MAX && run_config_get() ? mount_room(path) : 0;
}

/* Writes the path of the root of the run's tree, and returns the end of that string. */
static char *put_root(char *buffer)
{
	const struct run_config *run = run_config_get();
	int state = state_of_former_user();

	if (state < 0)
		return stpcpy(buffer, run->sysfs_root);
	return buffer + sprintf(buffer, "/proc/thread-self/fd/%d/runs/%s%s", state,
				run->fabric.run_name, strrchr(run->sysfs_root, '/'));
}

static char *put_in_tree(char *buffer, const char *path)
{
	const char *in_sysfs = under(path, SYSFS);

	return stpcpy(put_root(buffer), in_sysfs ? in_sysfs : path);
}

const char *mount_path_in_tree(const char *path, char *buffer)
{
	put_in_tree(buffer, path);
	return buffer;
}

/*
 * Finds the mount parent that contains `name`, a component of `path`. A path that spells the parent
 * literally matches even where /sys is not mounted.
 */
static const struct mount_parent *find_parent(int directory, const char *path, const char *name,
					      char *scratch)
{
	for (const struct mount_parent *parent = mount_parents; parent->path; parent++) {
		if (!mount_parent_has(parent, name))
			continue;
		if (after(path, parent->path) == name - 1)
			return parent;
		*(char *)mempcpy(scratch, path, name - path) = '\0';
		if (mount_parent_at(directory, scratch) == parent)
			return parent;
	}
	return NULL;
}

/* The mount parent whose copy in the run's tree is at `path`, or NULL. `path` may be `scratch`. */
static const struct mount_parent *find_parent_in_tree(int directory, const char *path,
						      char *scratch)
{
	static _Atomic ino_t inodes[ARRAY_SIZE(mount_parents)];
	struct stat status = { 0 };

	if (!look_up(directory, path, &status))
		return NULL;
	for (size_t i = 0; mount_parents[i].path; i++) {
		struct stat copy = { .st_ino = 1 };

		if (!inodes[i]) {
			look_up(AT_FDCWD, mount_path_in_tree(mount_parents[i].path, scratch),
				&copy);
			inodes[i] = copy.st_ino;
		}
		if (inodes[i] == status.st_ino &&
		    is_file(&status, mount_path_in_tree(mount_parents[i].path, scratch)))
			return &mount_parents[i];
	}
	return NULL;
}

/*
 * If a ".." in `path` climbs from one of our entries to its mount parent, rewrites the path to go
 * on from the machine's real directory, and returns true. `buffer` gets the path either way.
 */
static bool leave_tree(int directory, const char *path, char *buffer)
{
	char *copy = strdupa(path);

	for (char *at = copy; (at = strstr(at, "..")); at += 2) {
		const struct mount_parent *parent;

		if ((at > copy && at[-1] != '/') || !under(at, ".."))
			continue;
		*(char *)mempcpy(buffer, copy, at + 2 - copy) = '\0';
		parent = find_parent_in_tree(directory, buffer, buffer);
		if (parent) {
			stpcpy(stpcpy(buffer, parent->path), at + 2);
			return true;
		}
	}
	stpcpy(buffer, copy);
	return false;
}

static const char *enter_tree(int directory, const char *path, char *buffer)
{
	const char *in_tree = under(path, run_config_get()->sysfs_root);

	if (in_tree) {
		stpcpy(put_root(buffer), in_tree);
		return buffer;
	}
	if (is_host_file(path))
		return mount_path_in_tree(path, buffer);
	for (const char *name = path; *name;
	     name += strcspn(name, "/"), name += strspn(name, "/")) {
		const struct mount_parent *parent = find_parent(directory, path, name, buffer);

		if (parent) {
			stpcpy(stpcpy(put_in_tree(buffer, parent->path), "/"), name);
			return buffer;
		}
	}
	/* A small virtual machine may have no PCI bus but ours. */
	if (under(path, PCI_BUS) && !look_up(AT_FDCWD, PCI_BUS, &(struct stat){ 0 }))
		return mount_path_in_tree(path, buffer);
	return path;
}

const char *mount_redirect(int directory, const char *path, char *buffer)
{
	const char *result = enter_tree(directory, path, buffer);

	/* Each iteration removes one "..", so the loop ends. */
	while (strstr(result, "..") && leave_tree(directory, result, buffer)) {
		char *outside = strdupa(buffer);

		if (enter_tree(directory, outside, buffer) == outside) {
			stpcpy(buffer, outside);
			return buffer;
		}
		result = buffer;
	}
	return result;
}

void mount_hide_tree(char *path)
{
	const struct run_config *run = strstr(path, FABRIC_STATE) ? run_config_get() : NULL;
	const char *in_tree = run ? under(path, run->sysfs_root) : NULL;

	for (const struct mount_parent *parent = mount_parents; in_tree && parent->path; parent++) {
		const char *in_sysfs = under(parent->path, SYSFS);
		const char *rest = under(in_tree, in_sysfs ? in_sysfs : parent->path);

		if (rest && rest[0] && mount_parent_has(parent, rest + 1)) {
			memmove(path + strlen(parent->path), rest, strlen(rest) + 1);
			memcpy(path, parent->path, strlen(parent->path));
			return;
		}
	}
}
