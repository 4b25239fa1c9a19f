/*
 * Copies a command in, runs it, and copies its reply out. The reply's buffers are checked before
 * anything is done, so a command that has run never needs undoing.
 */
#include "kernel/uverbs/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "engine/engine.h"
#include "kernel/faults/verbs.h"
#include "kernel/memory/user_memory.h"
#include "util/log.h"

enum {
	/* Enough for most commands, so that destroying an object needs no memory. */
	USUAL_ROOM = 512
};

/* The private side of struct command_buffers: one block, which starts at `request`. */
struct copies {
	_Alignas(uint64_t) uint8_t room[USUAL_ROOM];
	uint8_t *request;
	uint8_t *reply;
	uint8_t *driver_request;
	uint8_t *driver_reply;
};

static int check_sizes(const struct command_spec *spec, const struct command_buffers *buffers)
{
	size_t least_request = spec->request_size - spec->optional_request_size;
	size_t least_reply = spec->reply_size - spec->optional_reply_size;

	/*
	 * libibverbs probes for ioctl support with an empty request. That is not logged as a
	 * refusal.
	 */
	if (least_request && !buffers->request.size)
		return -ENOSPC;
	if (buffers->request.size < least_request)
		return refuse(ENOSPC, "%s: the request has %zu bytes and needs %zu", spec->name,
			      buffers->request.size, least_request);
	if (buffers->reply.size < least_reply)
		return refuse(ENOSPC, "%s: the reply has room for %zu bytes and needs %zu",
			      spec->name, buffers->reply.size, least_reply);
	return 0;
}

static size_t room_for(struct user_buffer buffer, size_t structure_size)
{
	return align_up(MAX_OF(buffer.size, structure_size), sizeof(uint64_t));
}

static int allocate(struct copies *copies, const struct command_spec *spec,
		    const struct command_buffers *buffers)
{
	size_t request = room_for(buffers->request, spec->request_size);
	size_t reply = room_for(buffers->reply, spec->reply_size);
	size_t driver_request = room_for(buffers->driver_request, 0);
	size_t total = request + reply + driver_request + room_for(buffers->driver_reply, 0);

	copies->request = total <= USUAL_ROOM ? memset(copies->room, 0, total) : calloc(1, total);
	if (!copies->request)
		return -ENOMEM;
	copies->reply = copies->request + request;
	copies->driver_request = copies->reply + reply;
	copies->driver_reply = copies->driver_request + driver_request;
	return 0;
}

static int copy_core_part(const struct copies *copies, const struct command_buffers *buffers)
{
	struct user_buffer request = buffers->request;

	if (!buffers->is_from_method)
		return user_read(copies->request, request.address, request.size) ||
				       user_check_writable(buffers->reply.address,
							   buffers->reply.size)
			       ? -EFAULT
			       : 0;
	if (request.size)
		memcpy(copies->request, pointer_from(request.address), request.size);
	return 0;
}

static int copy_in(const struct copies *copies, const struct command_spec *spec,
		   const struct command_buffers *buffers)
{
	if (copy_core_part(copies, buffers) ||
	    user_read(copies->driver_request, buffers->driver_request.address,
		      buffers->driver_request.size) ||
	    user_check_writable(buffers->driver_reply.address, buffers->driver_reply.size))
		return refuse(EFAULT, "%s: the request or the reply is at a bad address",
			      spec->name);
	if (buffers->request.size > spec->request_size &&
	    !is_all_zero(copies->request + spec->request_size,
			 buffers->request.size - spec->request_size))
		return refuse(EOPNOTSUPP, "%s: the request sets unknown fields, after byte %zu",
			      spec->name, spec->request_size);
	return 0;
}

static void copy_out(struct user_buffer checked, const void *bytes, size_t size)
{
	if (checked.size)
		memcpy(pointer_from(checked.address), bytes, MIN_OF(size, checked.size));
}

int command_find_context(int fd, const uint32_t *driver_id, bool must_be_started,
			 struct context **context)
{
	int err = context_find(fd, context);

	if (err)
		return err;
	if (driver_id && *driver_id != (*context)->identity.driver_id)
		return refuse(EINVAL, "the driver of %s has id %u, not %u",
			      (*context)->config->name, (*context)->identity.driver_id, *driver_id);
	if (must_be_started && !(*context)->device.nic)
		return refuse(EINVAL, "the first command to %s must be GET_CONTEXT",
			      (*context)->config->name);
	return 0;
}

static int run(int fd, const uint32_t *driver_id, const struct command_spec *spec,
	       const struct command_buffers *buffers, const struct copies *copies)
{
	struct command command = {
		.request = copies->request,
		.reply = copies->reply,
		.reply_size = MIN_OF(buffers->reply.size, spec->reply_size),
		.udata = {
			.request = copies->driver_request,
			.request_size = buffers->driver_request.size,
			.reply = copies->driver_reply,
			.reply_size = buffers->driver_reply.size,
			.write_user = user_write,
		},
	};
	int err;

	if (spec->prepare)
		spec->prepare(&command);
	engine_enter();
	err = command_find_context(fd, driver_id, !spec->starts_context, &command.context);
	if (!err)
		err = verb_faults_check(spec, &command);
	if (!err)
		err = spec->run(&command);
	/* Such a driver zeroes the room for its reply even if it has none to give. */
	if (!err && command.context->driver->checks_all_driver_data && !spec->has_list)
		command.udata.reply_used = command.udata.reply_size;
	engine_leave();
	if (err && !spec->has_list)
		return err;
	copy_out(buffers->reply, copies->reply, buffers->reply.size);
	copy_out(buffers->driver_reply, copies->driver_reply, command.udata.reply_used);
	return err;
}

/* In an ioctl, a command's list is at the end of the core buffer. Makes it the driver's part. */
static void split_off_list(struct user_buffer *core, size_t size, struct user_buffer *list)
{
	if (core->size <= size)
		return;
	*list = (struct user_buffer){ core->address + size, core->size - size };
	core->size = size;
}

int command_execute(int fd, const uint32_t *driver_id, const struct command_spec *spec,
		    const struct command_buffers *given)
{
	struct command_buffers buffers = *given;
	struct copies copies;
	int err = check_sizes(spec, &buffers);

	if (spec->has_list) {
		split_off_list(&buffers.request, spec->request_size, &buffers.driver_request);
		split_off_list(&buffers.reply, spec->reply_size, &buffers.driver_reply);
	}
	if (!err)
		err = allocate(&copies, spec, &buffers);
	if (err)
		return err;
	err = copy_in(&copies, spec, &buffers);
	if (!err)
		err = run(fd, driver_id, spec, &buffers, &copies);
	if (copies.request != copies.room)
		free(copies.request);
	return err;
}
