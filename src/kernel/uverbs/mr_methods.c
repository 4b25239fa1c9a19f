/* The methods about memory regions. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "kernel/memory/user_memory.h"
#include "kernel/uverbs/commands.h"
#include "kernel/uverbs/methods.h"
#include "kernel/uverbs/object.h"
#include "util/log.h"

/* The attributes of REG_MR, a method that is newer than most distributions' headers. */
enum {
	REG_MR_HANDLE,
	REG_MR_PD,
	REG_MR_DMA_HANDLE,
	REG_MR_IOVA,
	REG_MR_ADDRESS,
	REG_MR_LENGTH,
	REG_MR_ACCESS,
	REG_MR_FD,
	REG_MR_FD_OFFSET,
	REG_MR_LKEY,
	REG_MR_RKEY,
};

/* The ids that one of the two registering methods gives its attributes. */
struct registration_ids {
	uint16_t handle;
	uint16_t pd;
	uint16_t start; /* an address, or an offset in a dma-buf */
	uint16_t length;
	uint16_t iova;
	uint16_t access;
	uint16_t lkey;
	uint16_t rkey;
};

/* `fd` is NULL for memory that is given by its address. */
static int register_mr(struct method_call *call, const struct registration_ids *ids,
		       const struct ib_uverbs_attr *fd)
{
	static const struct command_spec by_address = {
		.name = "REG_MR",
		.run = command_reg_mr,
		.prepare = command_pin_mr,
		.request_size = sizeof(struct ib_uverbs_reg_mr),
		.reply_size = sizeof(struct ib_uverbs_reg_mr_resp)
	};
	static const struct command_spec by_fd = { .name = "dma-buf REG_MR",
						   .run = command_reg_dmabuf_mr,
						   .request_size = sizeof(struct dmabuf_mr_request),
						   .reply_size =
							   sizeof(struct ib_uverbs_reg_mr_resp) };
	const uint16_t required[] = { ids->pd,   ids->start,  ids->length,
				      ids->iova, ids->access, ids->handle };
	uint64_t values[ARRAY_SIZE(required)];
	struct ib_uverbs_reg_mr_resp reply;
	struct dmabuf_mr_request request;
	struct ib_uverbs_reg_mr ordinary;
	int err = method_check_output(call, ids->lkey, sizeof(reply.lkey));

	if (!err)
		err = method_check_output(call, ids->rkey, sizeof(reply.rkey));
	for (size_t i = 0; !err && i < ARRAY_SIZE(required); i++)
		err = method_value(call, required[i], &values[i]);
	if (err)
		return err;
	request = (struct dmabuf_mr_request){
		.attr = { values[1], values[2], values[3], (uint32_t)values[4] },
		.pd_handle = (uint32_t)MIN_OF(values[0], UINT32_MAX),
		.fd = fd ? (int32_t)fd->data : -1,
	};
	ordinary = (struct ib_uverbs_reg_mr){
		.start = request.attr.start,
		.length = request.attr.length,
		.hca_va = request.attr.iova,
		.pd_handle = request.pd_handle,
		.access_flags = request.attr.access,
	};
	err = fd ? method_execute(call, &by_fd, &request, &reply)
		 : method_execute(call, &by_address, &ordinary, &reply);
	if (err)
		return err;
	method_put_optional(call, ids->lkey, &reply.lkey, sizeof(reply.lkey));
	method_put_optional(call, ids->rkey, &reply.rkey, sizeof(reply.rkey));
	return method_put_new(call, ids->handle, reply.mr_handle);
}

int method_reg_dmabuf_mr(struct method_call *call)
{
	static const struct registration_ids ids = {
		UVERBS_ATTR_REG_DMABUF_MR_HANDLE,    UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE,
		UVERBS_ATTR_REG_DMABUF_MR_OFFSET,    UVERBS_ATTR_REG_DMABUF_MR_LENGTH,
		UVERBS_ATTR_REG_DMABUF_MR_IOVA,      UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS,
		UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY,
	};
	const struct ib_uverbs_attr *fd = method_attr(call, UVERBS_ATTR_REG_DMABUF_MR_FD);

	return fd ? register_mr(call, &ids, fd)
		  : refuse(EINVAL, "reg_dmabuf_mr needs a descriptor");
}

int method_reg_mr(struct method_call *call)
{
	const struct ib_uverbs_attr *fd = method_attr(call, REG_MR_FD);
	const struct registration_ids ids = {
		REG_MR_HANDLE, REG_MR_PD,   fd ? REG_MR_FD_OFFSET : REG_MR_ADDRESS,
		REG_MR_LENGTH, REG_MR_IOVA, REG_MR_ACCESS,
		REG_MR_LKEY,   REG_MR_RKEY
	};

	if (method_attr(call, REG_MR_DMA_HANDLE))
		return refuse(EOPNOTSUPP, "reg_mr: no adapter has DMA handles");
	if (method_attr(call, fd ? REG_MR_ADDRESS : REG_MR_FD_OFFSET))
		return refuse(
			EINVAL,
			"reg_mr takes an address, or a descriptor and an offset, but not both");
	return register_mr(call, &ids, fd);
}

static int copy_mr(struct command *command)
{
	const struct object *mr =
		object_find(command->context, &mr_type, *(const uint32_t *)command->request);

	if (!mr)
		return -ENOENT;
	*(struct nic_mr *)command->reply = *mr->mr;
	return 0;
}

int method_query_mr(struct method_call *call)
{
	static const struct command_spec spec = { .name = "QUERY_MR",
						  .run = copy_mr,
						  .request_size = sizeof(uint32_t),
						  .reply_size = sizeof(struct nic_mr) };
	struct nic_mr mr;
	const struct iovec outputs[] = {
		[UVERBS_ATTR_QUERY_MR_RESP_LKEY] = { &mr.lkey, sizeof(mr.lkey) },
		[UVERBS_ATTR_QUERY_MR_RESP_RKEY] = { &mr.rkey, sizeof(mr.rkey) },
		[UVERBS_ATTR_QUERY_MR_RESP_LENGTH] = { &mr.attr.length, sizeof(mr.attr.length) },
		[UVERBS_ATTR_QUERY_MR_RESP_IOVA] = { &mr.attr.iova, sizeof(mr.attr.iova) },
	};
	uint64_t handle = 0;
	int err = method_value(call, UVERBS_ATTR_QUERY_MR_HANDLE, &handle);

	for (uint16_t id = UVERBS_ATTR_QUERY_MR_RESP_LKEY; !err && id < ARRAY_SIZE(outputs); id++)
		err = method_check_output(call, id, outputs[id].iov_len);
	if (!err)
		err = method_execute(call, &spec,
				     &(uint32_t){ (uint32_t)MIN_OF(handle, UINT32_MAX) }, &mr);
	for (uint16_t id = UVERBS_ATTR_QUERY_MR_RESP_LKEY; !err && id < ARRAY_SIZE(outputs); id++)
		err = method_put_optional(call, id, outputs[id].iov_base, outputs[id].iov_len);
	return err;
}

/* Returns the number of outputs, or -errno. */
static int ask_mr_driver(const struct method_call *call, uint64_t handle,
			 struct nic_method_attr *outputs)
{
	struct context *context;
	const struct object *mr;
	int err = command_find_context(call->fd, &call->driver_id, true, &context);

	if (err)
		return err;
	if (!context->driver->mr_method)
		return -EPROTONOSUPPORT;
	mr = object_find(context, &mr_type, (uint32_t)MIN_OF(handle, UINT32_MAX));
	return mr ? context->driver->mr_method(mr->mr, call->method, outputs) : -ENOENT;
}

int method_ask_mr_driver(struct method_call *call)
{
	struct nic_method_attr outputs[NIC_METHOD_ATTR_LIMIT] = { 0 };
	uint64_t handle;
	int err = method_value(call, METHOD_FIRST_DRIVER_ID, &handle);
	int count;

	if (err)
		return err;
	engine_enter();
	count = ask_mr_driver(call, handle, outputs);
	engine_leave();
	if (count < 0)
		return count;
	for (int i = 0; !err && i < count; i++)
		if (method_attr(call, outputs[i].id))
			err = method_put(call, &outputs[i]);
	return err;
}

static int advise_ranges(const struct method_call *call, const uint64_t *values,
			 const struct ibv_sge *ranges, size_t count)
{
	const struct object *pd;
	struct context *context;
	int err = command_find_context(call->fd, &call->driver_id, true, &context);

	if (err)
		return err;
	if (!context->driver->advise_mr ||
	    values[UVERBS_ATTR_ADVISE_MR_ADVICE] > IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return refuse(EOPNOTSUPP, "%s takes no advice %" PRIu64, context->config->name,
			      values[UVERBS_ATTR_ADVISE_MR_ADVICE]);
	if (!count ||
	    ((uint32_t)values[UVERBS_ATTR_ADVISE_MR_FLAGS] & ~IB_UVERBS_ADVISE_MR_FLAG_FLUSH))
		return refuse(EINVAL,
			      "advise_mr needs at least one SGE, and has only the flag FLUSH");
	pd = object_find(context, &pd_type, (uint32_t)values[UVERBS_ATTR_ADVISE_MR_PD_HANDLE]);
	if (!pd)
		return -EINVAL;
	for (size_t i = 0; !err && i < count; i++) {
		err = context->driver->advise_mr(pd->pd, &ranges[i],
						 values[UVERBS_ATTR_ADVISE_MR_ADVICE] ==
							 IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE);
		/* Only a prefetch that is waited for, and that may fault pages in, reports faults.
		 */
		if (err == -EFAULT && (!(uint32_t)values[UVERBS_ATTR_ADVISE_MR_FLAGS] ||
				       values[UVERBS_ATTR_ADVISE_MR_ADVICE] ==
					       IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT))
			err = 0;
	}
	return err;
}

int method_advise_mr(struct method_call *call)
{
	struct user_buffer list = method_input(call, UVERBS_ATTR_ADVISE_MR_SGE_LIST);
	uint64_t values[UVERBS_ATTR_ADVISE_MR_SGE_LIST];
	struct ibv_sge *ranges = malloc(list.size + 1);
	int err = ranges ? user_read(ranges, list.address, list.size) : -ENOMEM;

	for (uint16_t id = 0; !err && id < ARRAY_SIZE(values); id++)
		err = method_value(call, id, &values[id]);
	if (!err) {
		engine_enter();
		err = advise_ranges(call, values, ranges, list.size / sizeof(*ranges));
		engine_leave();
	}
	free(ranges);
	return err;
}
