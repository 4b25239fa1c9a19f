#include "kernel/uverbs/method.h"

#include <errno.h>

#include "kernel/memory/user_memory.h"
#include "util/log.h"

const struct ib_uverbs_attr *method_attr(struct method_call *call, uint16_t id)
{
	for (size_t i = 0; i < call->attr_count; i++) {
		if (call->attrs[i].attr_id == id) {
			call->is_known[i] = true;
			return &call->attrs[i];
		}
	}
	return NULL;
}

static uint64_t user_address_of(const struct method_call *call, const void *within_attrs)
{
	return call->attrs_address + ((const char *)within_attrs - (const char *)call->attrs);
}

int method_value(struct method_call *call, uint16_t id, uint64_t *value)
{
	const struct ib_uverbs_attr *attr = method_attr(call, id);

	if (!attr)
		return refuse(EINVAL, "method %#x needs attribute %#x", call->method, id);
	*value = attr->data;
	return 0;
}

struct user_buffer method_output(struct method_call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = method_attr(call, id);

	return attr ? (struct user_buffer){ attr->data, attr->len } : (struct user_buffer){ 0 };
}

/* An input of up to 8 bytes is stored in the attribute itself, in place of its address. */
struct user_buffer method_input(struct method_call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = method_attr(call, id);

	if (attr && attr->len <= sizeof(attr->data))
		return (struct user_buffer){ user_address_of(call, &attr->data), attr->len };
	return method_output(call, id);
}

int method_check_all_known(const struct method_call *call)
{
	for (size_t i = 0; i < call->attr_count; i++)
		if (!call->is_known[i] && (call->attrs[i].flags & UVERBS_ATTR_F_MANDATORY))
			return refuse(EPROTONOSUPPORT, "method %#x has no attribute %#x",
				      call->method, call->attrs[i].attr_id);
	return 0;
}

int method_mark_filled(struct method_call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = method_attr(call, id);
	uint16_t flags;

	if (!attr)
		return 0;
	flags = attr->flags | UVERBS_ATTR_F_VALID_OUTPUT;
	return user_write(user_address_of(call, &attr->flags), &flags, sizeof(flags));
}

int method_put(struct method_call *call, const struct nic_method_attr *output)
{
	struct user_buffer buffer = method_output(call, output->id);
	int err;

	if (buffer.size < output->size)
		return refuse(EINVAL, "attribute %#x has room for %zu bytes and needs %u",
			      output->id, buffer.size, output->size);
	err = user_write(buffer.address, &output->value, output->size);
	return err ? err : method_mark_filled(call, output->id);
}

int method_put_optional(struct method_call *call, uint16_t id, const void *bytes, size_t size)
{
	struct user_buffer buffer = method_output(call, id);
	int err = user_write_padded(buffer.address, buffer.size, bytes, size);

	return err ? err : method_mark_filled(call, id);
}

int method_put_new(struct method_call *call, uint16_t id, uint64_t handle)
{
	const struct ib_uverbs_attr *attr = method_attr(call, id);

	return attr ? user_write(user_address_of(call, &attr->data), &handle, sizeof(handle))
		    : -EINVAL;
}

int method_check_output(struct method_call *call, uint16_t id, size_t size)
{
	struct user_buffer buffer = method_output(call, id);

	if (method_attr(call, id) && buffer.size < size)
		return refuse(EINVAL, "attribute %#x has room for %zu bytes and needs %zu", id,
			      buffer.size, size);
	return user_check_writable(buffer.address, buffer.size);
}

int method_execute(struct method_call *call, const struct command_spec *spec, const void *request,
		   void *reply)
{
	const struct command_buffers buffers = {
		.request = { (uintptr_t)request, spec->request_size },
		.reply = { (uintptr_t)reply, spec->reply_size },
		.driver_request = method_input(call, UVERBS_ATTR_UHW_IN),
		.driver_reply = method_output(call, UVERBS_ATTR_UHW_OUT),
		.is_from_method = true,
	};
	int err = method_check_all_known(call);

	if (!err)
		err = command_execute(call->fd, &call->driver_id, spec, &buffers);
	/* This flag serves only memory checkers, and the command has already taken effect. */
	if (!err)
		method_mark_filled(call, UVERBS_ATTR_UHW_OUT);
	return err;
}
