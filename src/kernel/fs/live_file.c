#include "kernel/fs/live_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/engine.h"
#include "kernel/faults/injector.h"
#include "kernel/fs/port_counters.h"
#include "kernel/process.h"

struct live_file {
	struct file file;
	const struct nic_config *config;
	size_t counter;
	bool is_port_counter;
	unsigned gid_index;
	enum gid_file gid_file;
	/* Returns the text's length, or -errno. */
	int (*compose)(const struct live_file *live, char text[SYSFS_TEXT_SIZE]);
};

static int compose_counter(const struct live_file *live, char text[SYSFS_TEXT_SIZE])
{
	struct nic_identity identity;
	struct counters totals;
	int err;

	live->config->model->identify(live->config, &identity);
	err = counters_sum_adapter(live->config->fabric, &identity.address, &totals);
	if (err)
		return err;
	return snprintf(
		text, SYSFS_TEXT_SIZE, "%" PRIu64 "\n",
		live->is_port_counter
			? port_counter_value(live->counter, &identity, &totals)
			: totals.value[nic_counter_index(live->config->model, live->counter)]);
}

static int compose_state(const struct live_file *live, char text[SYSFS_TEXT_SIZE])
{
	enum ibv_port_state state = injector_look_up_port(live->config).state;

	return snprintf(text, SYSFS_TEXT_SIZE, "%d: %s\n", state,
			state == IBV_PORT_ACTIVE ? "ACTIVE" : "DOWN");
}

static int compose_physical_state(const struct live_file *live, char text[SYSFS_TEXT_SIZE])
{
	static const char *const names[] = { [PORT_PHYSICAL_POLLING] = "Polling",
					     [PORT_PHYSICAL_DISABLED] = "Disabled",
					     [PORT_PHYSICAL_LINK_UP] = "LinkUp" };
	enum port_physical_state state = injector_look_up_port(live->config).physical_state;

	return snprintf(text, SYSFS_TEXT_SIZE, "%d: %s\n", state, names[state]);
}

static int compose_gid(const struct live_file *live, char text[SYSFS_TEXT_SIZE])
{
	struct nic_gid gid;
	bool is_used;

	process_install_hooks();
	engine_enter();
	injector_faults(live->config);
	is_used = live->config->model->read_gid(live->config, live->gid_index, &gid);
	engine_leave();
	return sysfs_describe_gid(is_used ? &gid : NULL, live->gid_file, text);
}

static int fill(int fd, const struct live_file *live)
{
	char text[SYSFS_TEXT_SIZE];
	int length = live->compose(live, text);

	if (length < 0)
		return length;
	return pwrite(fd, text, length, 0) == length && !ftruncate(fd, length) ? 0 : -ENOMEM;
}

static void release(struct file *file)
{
	free(container_of(file, struct live_file, file));
}

const struct file_ops live_file_ops = { .release = release };

static int install(int fd, const struct live_file *contents)
{
	struct live_file *live = malloc(sizeof(*live));

	if (!live) {
		close(fd);
		return -ENOMEM;
	}
	*live = *contents;
	engine_enter();
	file_init(&live->file, &live_file_ops);
	fd = descriptor_install(fd, &live->file);
	file_drop(&live->file);
	engine_leave();
	return fd;
}

static int open_live(const char *name, const struct live_file *live, int flags)
{
	int fd;
	int err;

	if ((flags & O_ACCMODE) != O_RDONLY)
		return -EACCES;
	fd = memfd_create(name, flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
	if (fd < 0)
		return -errno;
	err = fill(fd, live);
	if (!err)
		return install(fd, live);
	close(fd);
	return err;
}

int live_file_open_counter(const struct nic_config *config, size_t counter, int flags)
{
	const struct live_file live = { .config = config,
					.counter = counter,
					.compose = compose_counter };

	return open_live(config->model->counters[counter].name, &live, flags);
}

int live_file_open_port_counter(const struct nic_config *config, size_t counter, int flags)
{
	const struct live_file live = { .config = config,
					.counter = counter,
					.is_port_counter = true,
					.compose = compose_counter };

	return open_live(port_counter_name(counter), &live, flags);
}

int live_file_open_state(const struct nic_config *config, bool is_physical, int flags)
{
	const struct live_file live = { .config = config,
					.compose = is_physical ? compose_physical_state
							       : compose_state };

	return open_live("state", &live, flags);
}

int live_file_open_gid(const struct nic_config *config, unsigned index, enum gid_file kind,
		       int flags)
{
	const struct live_file live = {
		.config = config, .gid_index = index, .gid_file = kind, .compose = compose_gid
	};

	return open_live("gid", &live, flags);
}

void live_file_renew(int fd)
{
	struct live_file live = { 0 };
	int saved_errno = errno;
	struct file *file;

	engine_enter();
	file = descriptor_file(fd, &live_file_ops);
	if (file)
		live = *container_of(file, struct live_file, file);
	engine_leave();
	if (live.compose)
		fill(fd, &live);
	errno = saved_errno;
}
