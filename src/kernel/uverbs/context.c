#include "kernel/uverbs/context.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/engine.h"
#include "kernel/adapter.h"
#include "kernel/audit.h"
#include "kernel/event_file.h"
#include "kernel/faults/injector.h"
#include "kernel/fs/device_node.h"
#include "kernel/memory/user_memory.h"
#include "kernel/process.h"
#include "kernel/uverbs/fork.h"
#include "kernel/uverbs/locked_memory.h"
#include "kernel/uverbs/object.h"
#include "kernel/uverbs/uverbs.h"
#include "util/log.h"
#include "util/private_fd.h"

static struct context *to_context(struct file *file)
{
	return container_of(file, struct context, file);
}

static void stop(struct context *context)
{
	audit_leftovers(context, "as it is closed");
	list_remove(&context->in_injector);
	/* Close the event files first, so that freeing objects need not remove their events. */
	list_for_each(node, &context->event_files)
		event_file_hang_up(container_of(node, struct event_file, context_link));
	context->device.mappings.is_closing = true;
	list_for_each(node, &context->objects)
		object_free(container_of(node, struct object, link));
	file_drop(&context->async_events->file);
	if (context->driver->free_context)
		context->driver->free_context(&context->device);
	adapter_drop(context->device.nic);
}

static void release(struct file *file)
{
	struct context *context = to_context(file);

	if (context->device.nic && !context->is_orphan)
		stop(context);
	descriptor_close_private(&context->device.mappings.fd);
	free(context);
}

static void orphan(struct file *file)
{
	context_after_fork(to_context(file));
}

static const struct file_ops context_ops = {
	.write = uverbs_write,
	.ioctl = uverbs_ioctl,
	.orphan = orphan,
	.release = release,
};

int context_make_memfd(const struct nic_config *config, int flags)
{
	int fd = memfd_create(config->name, flags & O_CLOEXEC ? MFD_CLOEXEC : 0);

	/*
	 * Seek to the maximum offset, so that a write() that bypasses the wrappers, as after
	 * exec(), fails instead of overwriting the rings.
	 */
	if (fd >= 0)
		lseek(fd, INT64_MAX, SEEK_SET);
	return fd;
}

/* Returns the program's descriptor or -errno. */
static int make_descriptors(struct context *context, int flags)
{
	int fd = context_make_memfd(context->config, flags);

	if (fd < 0)
		return descriptor_creation_failed(errno);
	context->device.mappings.fd =
		private_fd_adopt((int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, 0));
	if (context->device.mappings.fd < 0) {
		descriptor_close_private(&fd);
		return descriptor_creation_failed(EMFILE);
	}
	return descriptor_install(fd, &context->file);
}

int context_open(const struct nic_config *config, int flags)
{
	struct context *context = calloc(1, sizeof(*context));
	int fd;

	if (!context)
		return -ENOMEM;
	context->config = config;
	context->driver = config->model->driver;
	config->model->identify(config, &context->identity);
	context->device.mappings.fd = -1;
	context->unclaimed_async_fd = -1;
	context->device.pin = locked_memory_pin_queue;
	context->device.fault_in = user_pin;
	list_init(&context->event_files);
	list_init(&context->objects);
	list_init(&context->in_injector);

	process_install_hooks();
	audit_start();
	engine_enter();
	file_init(&context->file, &context_ops);
	context->file.node_number = device_node_number(config);
	fd = make_descriptors(context, flags);
	file_drop(&context->file);
	engine_leave();
	return fd;
}

int context_find(int fd, struct context **context)
{
	struct file *file = descriptor_file(fd, &context_ops);

	if (!file)
		return -EBADF;
	*context = to_context(file);
	/* EIO is what an unplugged device gives, and libibverbs can clean up after that. */
	if ((*context)->is_orphan)
		return refuse(EIO,
			      "this context of %s had QPs before fork(), so it stays the parent's; "
			      "a child must open another",
			      (*context)->config->name);
	return 0;
}

int context_start(struct context *context, struct udata *udata)
{
	int async_fd;
	int err;

	if (context->device.nic)
		return refuse(EINVAL, "this descriptor of %s already has a context",
			      context->config->name);
	async_fd = event_file_open(context, EVENTS_ASYNC, &context->async_events);
	if (async_fd < 0)
		return async_fd;
	err = adapter_hold(context->config, &context->device.nic);
	if (err)
		goto close_events;
	err = context->driver->alloc_context(&context->device, udata);
	if (err)
		goto drop_adapter;
	file_hold(&context->async_events->file);
	injector_add_context(context);
	return async_fd;

drop_adapter:
	adapter_drop(context->device.nic);
	context->device.nic = NULL;
close_events:
	descriptor_revoke(async_fd);
	return err;
}

int context_check_port(const struct context *context, uint64_t port)
{
	if (port != ONLY_PORT)
		return refuse(EINVAL, "%s has no port %" PRIu64 ", only port %d",
			      context->config->name, port, ONLY_PORT);
	return 0;
}
