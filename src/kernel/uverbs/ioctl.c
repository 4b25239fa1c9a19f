/*
 * uverbs methods, which arrive through ioctl() as a list of attributes. Most have an equivalent
 * write() command, to which libibverbs falls back on EPROTONOSUPPORT. So the only methods
 * implemented here are INVOKE_WRITE, which carries a command, and those with no equivalent.
 */
#include <errno.h>

#include "kernel/later_abi.h"
#include "kernel/memory/user_memory.h"
#include "kernel/uverbs/methods.h"
#include "kernel/uverbs/uverbs.h"
#include "util/log.h"

/* Newer than most distributions' headers. */
enum {
	METHOD_QUERY_PORT_SPEED = 7,
	METHOD_REG_MR = 5,
};

static int invoke_write(struct method_call *call)
{
	const struct command_buffers buffers = {
		.request = method_input(call, UVERBS_ATTR_CORE_IN),
		.reply = method_output(call, UVERBS_ATTR_CORE_OUT),
		.driver_request = method_input(call, UVERBS_ATTR_UHW_IN),
		.driver_reply = method_output(call, UVERBS_ATTR_UHW_OUT),
	};
	const struct command_spec *spec;
	uint64_t number;
	int err = method_value(call, UVERBS_ATTR_WRITE_CMD, &number);

	if (!err)
		err = method_check_all_known(call);
	if (!err)
		err = command_find(number, &spec);
	if (!err)
		err = command_execute(call->fd, &call->driver_id, spec, &buffers);
	if (err)
		return err;
	/*
	 * The VALID_OUTPUT flags serve only memory checkers. Errors in setting them are ignored,
	 * since the command has already taken effect.
	 */
	method_mark_filled(call, UVERBS_ATTR_CORE_OUT);
	method_mark_filled(call, UVERBS_ATTR_UHW_OUT);
	return 0;
}

static int check_attrs(const struct method_call *call)
{
	const unsigned known_flags = UVERBS_ATTR_F_MANDATORY | UVERBS_ATTR_F_VALID_OUTPUT;

	for (size_t i = 0; i < call->attr_count; i++) {
		const struct ib_uverbs_attr *attr = &call->attrs[i];

		if ((attr->flags & ~known_flags) || attr->attr_data.reserved)
			return refuse(EINVAL, "attribute %#x has reserved bits set", attr->attr_id);
		for (size_t earlier = 0; earlier < i; earlier++)
			if (call->attrs[earlier].attr_id == attr->attr_id)
				return refuse(EINVAL, "attribute %#x comes twice", attr->attr_id);
	}
	return 0;
}

static const struct method_row {
	uint16_t object;
	uint16_t method;
	method_handler *handler;
} methods[] = {
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, invoke_write },
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, method_query_port },
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, method_get_context },
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT, method_query_context },
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_TABLE, method_query_gid_table },
	{ UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY, method_query_gid_entry },
	{ UVERBS_OBJECT_DEVICE, METHOD_QUERY_PORT_SPEED, method_query_port_speed },
	{ UVERBS_OBJECT_DEVICE, METHOD_QUERY_COMP_CNTR_CAPS, method_query_comp_cntr_caps },

	{ UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, method_create_cq },
	{ UVERBS_OBJECT_QP, METHOD_QP_ATTACH_COMP_CNTR, method_attach_comp_cntr },

	{ OBJECT_COMP_CNTR, METHOD_COMP_CNTR_CREATE, method_create_comp_cntr },
	{ OBJECT_COMP_CNTR, METHOD_COMP_CNTR_DESTROY, method_destroy_comp_cntr },
	{ OBJECT_COMP_CNTR, METHOD_COMP_CNTR_MODIFY, method_modify_comp_cntr },
	{ OBJECT_COMP_CNTR, METHOD_COMP_CNTR_READ, method_read_comp_cntr },

	{ UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC, method_alloc_dm },
	{ UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE, method_free_dm },

	{ UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG, method_reg_dm_mr },
	{ UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR, method_advise_mr },
	{ UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR, method_query_mr },
	{ UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR, method_reg_dmabuf_mr },
	{ UVERBS_OBJECT_MR, METHOD_REG_MR, method_reg_mr },

	{ UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC, method_alloc_async_events },
};

static method_handler *find_method(uint16_t object, uint16_t method)
{
	for (const struct method_row *row = methods; row < methods + ARRAY_SIZE(methods); row++)
		if (row->object == object && row->method == method)
			return row->handler;
	return object == UVERBS_OBJECT_MR && method >= METHOD_FIRST_DRIVER_ID ? method_ask_mr_driver
									      : NULL;
}

int uverbs_ioctl(int fd, void *argument)
{
	struct ib_uverbs_ioctl_hdr header;
	struct method_call call = { .fd = fd,
				    .attrs_address = (uintptr_t)argument + sizeof(header) };
	int err = user_read(&header, (uintptr_t)argument, sizeof(header));
	method_handler *handler;
	size_t attrs_size;

	if (err)
		return err;
	attrs_size = header.num_attrs * sizeof(call.attrs[0]);
	if (header.num_attrs > METHOD_ATTR_LIMIT || header.length != sizeof(header) + attrs_size)
		return refuse(EINVAL, "a method of %u bytes cannot have %u attributes",
			      header.length, header.num_attrs);
	handler = find_method(header.object_id, header.method_id);
	if (!handler || header.reserved1 || header.reserved2)
		return refuse(EPROTONOSUPPORT, "object %#x has no method %#x", header.object_id,
			      header.method_id);
	call.attr_count = header.num_attrs;
	call.driver_id = header.driver_id;
	call.method = header.method_id;
	err = user_read(call.attrs, call.attrs_address, attrs_size);
	if (!err)
		err = check_attrs(&call);
	return err ? err : handler(&call);
}
