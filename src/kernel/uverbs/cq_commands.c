/* Completion queues and their channels. */
#include "check/queues.h"
#include "engine/engine.h"
#include "kernel/audit.h"
#include "kernel/uverbs/commands.h"
#include "kernel/uverbs/queue.h"

static void clean_up_cq(struct object *object)
{
	struct check_cq *check = object->cq ? object->cq->check : NULL;

	queue_close_events(object);
	if (object->cq)
		object->driver->destroy_cq(object->cq);
	if (check)
		check_cq_free(check);
}

const struct object_type cq_type = { "CQ", sizeof(struct queue), clean_up_cq };

int command_create_comp_channel(struct command *command)
{
	struct ib_uverbs_create_comp_channel_resp *reply = command->reply;
	struct event_file *channel;
	int fd = event_file_open(command->context, EVENTS_COMPLETION, &channel);

	if (fd < 0)
		return fd;
	reply->fd = fd;
	return 0;
}

/* `buffer` is NULL if the driver is to provide the memory. */
static int create_cq(struct command *command, const struct ib_uverbs_ex_create_cq *request,
		     const struct buffer_desc *buffer, struct ib_uverbs_create_cq_resp *reply)
{
	struct context *context = command->context;
	struct event_file *channel = event_file_find_channel(context, request->comp_channel);
	struct nic_cq_attr attr = {
		.depth = request->cqe,
		.comp_vector = request->comp_vector,
		.flags = request->flags,
		.has_channel = request->comp_channel >= 0,
	};
	struct queue *cq;
	int err;

	if (attr.comp_vector >= context->driver->comp_vectors)
		return refuse(EINVAL, "create_cq: comp_vector is %u, but %s has %u vectors",
			      attr.comp_vector, context->config->name,
			      context->driver->comp_vectors);
	if (attr.has_channel && !channel)
		return refuse(EBADF, "create_cq: descriptor %d is not a channel of this context",
			      request->comp_channel);
	cq = queue_new(context, &cq_type, request->user_handle, channel);
	if (!cq)
		return -ENOMEM;
	attr.listener = &cq->listener;
	err = buffer ? buffer_hold(&cq->object, buffer, &attr.buffer) : 0;
	if (!err)
		err = DRIVER_CALL(context->driver, create_cq, &context->device, &attr,
				  &command->udata, &cq->object.cq);
	if (object_finish_creation(&cq->object, err))
		return err;
	audit_cq(&cq->object);
	reply->cq_handle = cq->object.handle;
	reply->cqe = cq->object.cq->depth;
	return 0;
}

int command_create_cq(struct command *command)
{
	const struct ib_uverbs_create_cq *legacy = command->request;
	const struct ib_uverbs_ex_create_cq request = {
		.user_handle = legacy->user_handle,
		.cqe = legacy->cqe,
		.comp_vector = legacy->comp_vector,
		.comp_channel = legacy->comp_channel,
	};

	return create_cq(command, &request, NULL, command->reply);
}

int command_create_cq_ex(struct command *command)
{
	const struct ib_uverbs_ex_create_cq *request = command->request;
	struct ib_uverbs_ex_create_cq_resp *reply = command->reply;

	if (request->comp_mask || request->reserved)
		return refuse(EINVAL, "create_cq: comp_mask and the reserved field must be 0");
	reply->response_length = command->reply_size;
	return create_cq(command, request, NULL, &reply->base);
}

int command_create_cq_by_method(struct command *command)
{
	const struct cq_method_request *request = command->request;

	return create_cq(command, &request->cq, request->has_buffer ? &request->buffer : NULL,
			 command->reply);
}

int command_resize_cq(struct command *command)
{
	const struct ib_uverbs_resize_cq *request = command->request;
	struct ib_uverbs_resize_cq_resp *reply = command->reply;
	const struct object *cq = object_find(command->context, &cq_type, request->cq_handle);
	int err;

	if (!cq)
		return -EINVAL;
	err = DRIVER_CALL(cq->driver, resize_cq, cq->cq, request->cqe, &command->udata);
	reply->cqe = cq->cq->depth;
	if (cq->cq->check)
		cq->cq->check->depth = cq->cq->depth;
	return err;
}

/* The completions follow the reply, where a driver's part would be. */
int command_poll_cq(struct command *command)
{
	const struct ib_uverbs_poll_cq *request = command->request;
	struct ib_uverbs_poll_cq_resp *reply = command->reply;
	const struct object *cq = object_find(command->context, &cq_type, request->cq_handle);
	size_t room = command->udata.reply_size / sizeof(struct ib_uverbs_wc);
	int count;

	if (!cq)
		return -EINVAL;
	count = DRIVER_CALL(cq->driver, poll_cq, cq->cq, (uint32_t)MIN_OF(request->ne, room),
			    command->udata.reply);
	if (count < 0)
		return count;
	reply->count = count;
	command->udata.reply_used = count * sizeof(struct ib_uverbs_wc);
	return 0;
}

int command_req_notify_cq(struct command *command)
{
	const struct ib_uverbs_req_notify_cq *request = command->request;
	const struct object *cq = object_find(command->context, &cq_type, request->cq_handle);
	int err;

	if (!cq)
		return -EINVAL;
	err = DRIVER_CALL(cq->driver, arm_cq, cq->cq, request->solicited_only);
	if (!err)
		engine_expect_sleep();
	return err;
}

int command_destroy_cq(struct command *command)
{
	const struct ib_uverbs_destroy_cq *request = command->request;
	struct ib_uverbs_destroy_cq_resp *reply = command->reply;
	struct events_reported reported = { 0 };
	int err = queue_destroy(command->context, &cq_type, request->cq_handle, &reported);

	reply->comp_events_reported = reported.completions;
	reply->async_events_reported = reported.async_events;
	return err;
}
