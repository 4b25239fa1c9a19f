/*
 * Device nodes and counters are placeholder files in the tree. A cheap test of the path's last
 * component finds candidates, and the inode then confirms them, so that links and relative paths
 * work too.
 */
#include "kernel/fs/vfs.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "config/run_config.h"
#include "kernel/fs/device_node.h"
#include "kernel/fs/live_file.h"
#include "kernel/fs/mount_points.h"
#include "kernel/fs/port_counters.h"
#include "kernel/fs/symbols.h"
#include "kernel/fs/sysfs_tree.h"
#include "kernel/ucma/ucma.h"
#include "kernel/uverbs/context.h"

#define COUNTER_PARENT "hw_counters/"
#define PORT_PARENT "ports/1/"

enum {
	GID_DIGITS = 3,
	OWN_PATH_SIZE = 160, /* longer than any /sys or /dev path built here */
};

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/*
 * Whether `path` is the same file as the /sys or /dev path that `format` gives. Uses raw system
 * calls, since fstatat() would lead back to the wrappers.
 */
__attribute__((format(printf, 3, 4))) static bool is_same_file(int directory, const char *path,
							       const char *format, ...)
{
	int saved_errno = errno;
	char other_path[OWN_PATH_SIZE];
	struct stat status;
	struct stat other;
	va_list arguments;
	bool is_same;

	va_start(arguments, format);
	(void)vsnprintf(other_path, sizeof(other_path), format, arguments);
	va_end(arguments);
	is_same = syscall(SYS_newfstatat, directory, path, &status, 0) == 0 &&
		  syscall(SYS_newfstatat, AT_FDCWD,
			  mount_path_in_tree(other_path, alloca(mount_room(other_path))), &other,
			  0) == 0 &&
		  status.st_ino == other.st_ino && status.st_dev == other.st_dev;
	errno = saved_errno;
	return is_same;
}

static const struct nic_config *find_device(int directory, const char *path)
{
	const struct run_config *run =
		path && starts_with(last_part(path), DEVICE_NODE_PREFIX) ? run_config_get() : NULL;

	for (unsigned i = 0; run && i < run->device_count; i++)
		if (is_same_file(directory, path, DEVICE_NODE_DIRECTORY "/" DEVICE_NODE_FORMAT, i))
			return &run->devices[i];
	return NULL;
}

static bool is_cm_node(int directory, const char *path)
{
	const struct run_config *run =
		path && strcmp(last_part(path), CM_NODE_NAME) == 0 ? run_config_get() : NULL;

	return run && is_same_file(directory, path, DEVICE_NODE_DIRECTORY "/" CM_NODE_NAME);
}

dev_t vfs_node_number(int directory, const char *path)
{
	const struct nic_config *config = find_device(directory, path);

	if (config)
		return device_node_number(config);
	return is_cm_node(directory, path) ? CM_NODE_NUMBER : 0;
}

int vfs_open_device(int directory, const char *path, int flags)
{
	const struct nic_config *config;

	if (flags & (O_PATH | O_DIRECTORY))
		return VFS_ORDINARY;
	config = find_device(directory, path);
	if (config)
		return context_open(config, flags);
	return is_cm_node(directory, path) ? ucma_open(flags) : VFS_ORDINARY;
}

/* Whether the file's directory may end in `parent`. Always true for a relative path. */
static bool may_be_in(const char *path, const char *parent)
{
	const char *name = last_part(path);

	return path[0] != '/' || ((size_t)(name - path) >= strlen(parent) &&
				  starts_with(name - strlen(parent), parent));
}

/*
 * The first counter, from index `i` on, that sysfs shows by that name; or model->counter_count. A
 * device and its port may each have one.
 */
static size_t find_counter(const struct nic_model *model, const char *name, size_t i)
{
	while (i < model->counter_count && (model->counters[i].place == NIC_COUNTER_STATS_ONLY ||
					    strcmp(model->counters[i].name, name) != 0))
		i++;
	return i;
}

/* Uses only constant tables, since reading the run's settings is not safe in a signal handler. */
static bool may_be_counter(const char *path)
{
	const char *name = last_part(path);

	if (!may_be_in(path, COUNTER_PARENT))
		return false;
	for (size_t i = 0; nic_models[i]; i++)
		if (find_counter(nic_models[i], name, 0) < nic_models[i]->counter_count)
			return true;
	return false;
}

static int open_counter(int directory, const char *path, int flags)
{
	const struct run_config *run = run_config_get();

	for (unsigned i = 0; run && i < run->device_count; i++) {
		const struct nic_config *config = &run->devices[i];
		const struct nic_model *model = config->model;

		for (size_t counter = find_counter(model, last_part(path), 0);
		     counter < model->counter_count;
		     counter = find_counter(model, last_part(path), counter + 1))
			if (is_same_file(directory, path, "/sys/class/infiniband/%s/%s/%s",
					 config->name,
					 sysfs_counter_directory(model->counters[counter].place),
					 model->counters[counter].name))
				return live_file_open_counter(config, counter, flags);
	}
	return VFS_ORDINARY;
}

static int open_port_counter(int directory, const char *path, int flags)
{
	const char *name = last_part(path);
	const struct run_config *run;
	size_t counter = 0;

	while (port_counter_name(counter) && strcmp(port_counter_name(counter), name) != 0)
		counter++;
	run = port_counter_name(counter) ? run_config_get() : NULL;
	for (unsigned i = 0; run && i < run->device_count; i++)
		if (is_same_file(directory, path,
				 "/sys/class/infiniband/%s/" PORT_PARENT "counters/%s",
				 run->devices[i].name, name))
			return live_file_open_port_counter(&run->devices[i], counter, flags);
	return VFS_ORDINARY;
}

static bool may_be_port_state(const char *path)
{
	const char *name = last_part(path);

	return (strcmp(name, "state") == 0 || strcmp(name, "phys_state") == 0) &&
	       may_be_in(path, PORT_PARENT);
}

static int open_port_state(int directory, const char *path, int flags)
{
	const struct run_config *run = run_config_get();
	const char *name = last_part(path);

	for (unsigned i = 0; run && i < run->device_count; i++)
		if (is_same_file(directory, path, "/sys/class/infiniband/%s/" PORT_PARENT "%s",
				 run->devices[i].name, name))
			return live_file_open_state(&run->devices[i], strcmp(name, "state") != 0,
						    flags);
	return VFS_ORDINARY;
}

static bool may_be_gid(const char *path)
{
	const char *name = last_part(path);
	size_t digits = strspn(name, "0123456789");

	return digits && digits <= GID_DIGITS && !name[digits] &&
	       (may_be_in(path, "gids/") || may_be_in(path, "types/") || may_be_in(path, "ndevs/"));
}

static int open_gid(int directory, const char *path, int flags)
{
	const struct run_config *run = run_config_get();
	const char *name = last_part(path);

	for (unsigned i = 0; run && i < run->device_count; i++)
		for (enum gid_file kind = 0;
		     run->devices[i].model->update_gids && kind < GID_FILE_COUNT; kind++)
			if (is_same_file(directory, path,
					 "/sys/class/infiniband/%s/" PORT_PARENT "%s/%s",
					 run->devices[i].name, gid_file_directories[kind], name))
				return live_file_open_gid(&run->devices[i],
							  (unsigned)strtoul(name, NULL, 10), kind,
							  flags);
	return VFS_ORDINARY;
}

int vfs_open_live_file(int directory, const char *path, int flags)
{
	int fd;

	if (!path || (flags & (O_PATH | O_DIRECTORY)))
		return VFS_ORDINARY;
	if (strcmp(path, SYMBOLS_PATH) == 0)
		return symbols_open(flags);
	fd = may_be_in(path, "counters/") ? open_port_counter(directory, path, flags)
					  : VFS_ORDINARY;
	if (fd != VFS_ORDINARY)
		return fd;
	if (may_be_gid(path))
		return open_gid(directory, path, flags);
	if (may_be_counter(path))
		return open_counter(directory, path, flags);
	return may_be_port_state(path) ? open_port_state(directory, path, flags) : VFS_ORDINARY;
}
