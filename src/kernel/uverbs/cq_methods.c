/*
 * The method that creates a CQ, which alone can put it in the program's memory. Once libibverbs has
 * been refused this method, it never tries it again on that context. So an adapter that takes such
 * buffers must create all its CQs this way, and the others leave theirs to the write() command.
 */
#include "engine/engine.h"
#include "kernel/uverbs/commands.h"
#include "kernel/uverbs/methods.h"

static int check_adapter(const struct method_call *call)
{
	struct context *context;
	int err;

	engine_enter();
	err = command_find_context(call->fd, &call->driver_id, true, &context);
	if (!err && !context->driver->takes_cq_buffers)
		err = refuse(EPROTONOSUPPORT, "%s creates CQs only by command",
			     context->config->name);
	engine_leave();
	return err;
}

static int read_buffer(struct method_call *call, struct cq_method_request *request)
{
	const struct ib_uverbs_attr *address = method_attr(call, ATTR_CQ_BUFFER_ADDRESS);
	const struct ib_uverbs_attr *length = method_attr(call, ATTR_CQ_BUFFER_LENGTH);
	const struct ib_uverbs_attr *fd = method_attr(call, ATTR_CQ_BUFFER_FD);
	const struct ib_uverbs_attr *offset = method_attr(call, ATTR_CQ_BUFFER_OFFSET);
	bool has_parts = address || length || fd || offset;
	bool has_desc = method_attr(call, ATTR_CQ_BUFFER_DESC);

	request->has_buffer = has_parts || has_desc;
	if (!has_parts)
		return has_desc ? method_buffer(call, ATTR_CQ_BUFFER_DESC, &request->buffer) : 0;
	if (has_desc || !length || (address ? fd || offset : !fd || !offset))
		return refuse(EINVAL,
			      "create_cq: a buffer is an address and a length; or a dma-buf, "
			      "an offset and a length; or a descriptor");
	request->buffer = (struct buffer_desc){
		.type = address ? BUFFER_ADDRESS : BUFFER_DMA_BUF,
		.fd = fd ? (int32_t)fd->data : -1,
		.start = address ? address->data : offset->data,
		.length = length->data,
	};
	return 0;
}

static int read_request(struct method_call *call, struct ib_uverbs_ex_create_cq *request)
{
	static const uint16_t required[] = { UVERBS_ATTR_CREATE_CQ_USER_HANDLE,
					     UVERBS_ATTR_CREATE_CQ_CQE,
					     UVERBS_ATTR_CREATE_CQ_COMP_VECTOR,
					     UVERBS_ATTR_CREATE_CQ_HANDLE,
					     UVERBS_ATTR_CREATE_CQ_RESP_CQE };
	const struct ib_uverbs_attr *channel =
		method_attr(call, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL);
	const struct ib_uverbs_attr *flags = method_attr(call, UVERBS_ATTR_CREATE_CQ_FLAGS);
	uint64_t values[ARRAY_SIZE(required)];
	int err = 0;

	/* A context has one file for asynchronous events, so there is nothing to choose. */
	method_attr(call, UVERBS_ATTR_CREATE_CQ_EVENT_FD);
	for (size_t i = 0; !err && i < ARRAY_SIZE(required); i++)
		err = method_value(call, required[i], &values[i]);
	if (err)
		return err;
	if (channel && (int32_t)channel->data < 0)
		return refuse(EBADF, "create_cq: the channel's descriptor is negative");
	*request = (struct ib_uverbs_ex_create_cq){
		.user_handle = values[0],
		.cqe = (uint32_t)values[1],
		.comp_vector = (uint32_t)values[2],
		.comp_channel = channel ? (int32_t)channel->data : -1,
		.flags = flags ? (uint32_t)flags->data : 0,
	};
	return 0;
}

int method_create_cq(struct method_call *call)
{
	static const struct command_spec spec = { .name = "CREATE_CQ",
						  .run = command_create_cq_by_method,
						  .request_size = sizeof(struct cq_method_request),
						  .reply_size =
							  sizeof(struct ib_uverbs_create_cq_resp) };
	struct cq_method_request request = { 0 };
	struct ib_uverbs_create_cq_resp reply;
	int err = check_adapter(call);

	if (!err)
		err = read_request(call, &request.cq);
	if (!err)
		err = read_buffer(call, &request);
	if (!err)
		err = method_check_output(call, UVERBS_ATTR_CREATE_CQ_RESP_CQE, sizeof(reply.cqe));
	if (!err)
		err = method_execute(call, &spec, &request, &reply);
	if (err)
		return err;
	method_put_optional(call, UVERBS_ATTR_CREATE_CQ_RESP_CQE, &reply.cqe, sizeof(reply.cqe));
	return method_put_new(call, UVERBS_ATTR_CREATE_CQ_HANDLE, reply.cq_handle);
}
