#include "kernel/uverbs/fork.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/work.h"
#include "kernel/adapter.h"
#include "kernel/audit.h"
#include "kernel/faults/injector.h"
#include "kernel/uverbs/buffer.h"
#include "kernel/uverbs/object.h"
#include "util/maps.h"
#include "util/private_fd.h"

static struct object *object_from(struct list *node)
{
	return container_of(node, struct object, link);
}

static bool has_qps(const struct context *context)
{
	list_for_each(node, &context->objects)
		if (object_from(node)->type == &qp_type)
			return true;
	return false;
}

/*
 * Copies only the data of a sparse memfd. SEEK_DATA moves the file offset, which the parent shares,
 * so the file is reopened.
 */
static bool copy_contents(int from, int to)
{
	char path[sizeof("/proc/thread-self/fd/2147483647")];
	off_t read_at = 0;
	ssize_t copied = 1;

	(void)snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", from);
	from = open(path, O_RDONLY | O_CLOEXEC);
	if (from < 0)
		return false;
	while (copied > 0 && (read_at = lseek(from, read_at, SEEK_DATA)) >= 0) {
		off_t write_at = read_at;

		copied = copy_file_range(from, &read_at, to, &write_at,
					 lseek(from, read_at, SEEK_HOLE) - read_at, 0);
	}
	close(from);
	return copied >= 0;
}

/* Replaces every mapping of the old file, the device's and the provider's, with one of `fd`. */
static bool remap(const struct stat *old, int fd)
{
	FILE *maps = maps_open();
	struct maps_entry entry;
	bool is_done = maps;

	while (is_done && maps_next(maps, &entry))
		if (entry.is_shared && entry.inode == old->st_ino && entry.device == old->st_dev)
			is_done = mmap(pointer_from(entry.start), entry.end - entry.start,
				       entry.protection, MAP_SHARED | MAP_FIXED, fd,
				       (off_t)entry.offset) != MAP_FAILED;
	if (maps)
		fclose(maps);
	return is_done;
}

/*
 * Gives the child a private copy of the rings and doorbells, which the parent and its other
 * children go on using.
 */
static bool unshare_rings(struct context *context)
{
	struct mapping_space *space = &context->device.mappings;
	int fd = private_fd_adopt(context_make_memfd(context->config, O_CLOEXEC));
	struct stat old;

	if (fd < 0 || fstat(space->fd, &old) || ftruncate(fd, (off_t)space->next_key) ||
	    !copy_contents(space->fd, fd) || !remap(&old, fd)) {
		private_fd_close(fd);
		return false;
	}
	descriptors_replace(&context->file, fd);
	private_fd_close(space->fd);
	space->fd = fd;
	return true;
}

static void inherit(struct object *object)
{
	buffers_inherit(object);
	if (object->type == &mr_type)
		object->mr->pin = (struct pin){ .on_moved = object->mr->pin.on_moved };
	else if (object->type == &cq_type && object->cq->arm_watch)
		object->cq->arm_watch->survives_fork =
			list_is_linked(&object->cq->arm_watch->in_engine);
	else if (object->type == &srq_type)
		object->srq->check = NULL;
}

void context_after_fork(struct context *context)
{
	if (context->is_orphan)
		return;
	list_init(&context->in_injector);
	if (has_qps(context) || !unshare_rings(context)) {
		context->is_orphan = true;
		descriptor_close_private(&context->device.mappings.fd);
		if (context->device.nic)
			adapter_leave_to_parent(context->device.nic);
		return;
	}
	context->is_inherited = context->device.nic;
	list_for_each(node, &context->objects)
		inherit(object_from(node));
}

static int pin_inherited(const struct object *object)
{
	const struct nic_mr_attr *attr = &object->mr->attr;
	const struct address_range range = { attr->start, attr->start + attr->length };
	int err = 0;

	if (attr->access & IBV_ACCESS_ON_DEMAND)
		pin_open_on_demand(&object->mr->pin, range);
	else
		err = pin_open_on_copy(&object->mr->pin, range, nic_access_writes(attr->access));
	if (!err)
		audit_mr(object);
	return err;
}

int context_take_over(struct context *context)
{
	int err = adapter_start(context->device.nic);

	list_for_each(node, &context->objects)
		if (!err && object_from(node)->type == &mr_type &&
		    !object_from(node)->mr->pin.bytes)
			err = pin_inherited(object_from(node));
	if (err)
		return err;
	if (!context->is_broken)
		injector_add_context(context);
	context->is_inherited = false;
	return 0;
}
