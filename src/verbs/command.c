/* Commands to the kernel. Each is an ioctl method: the classic ones go through INVOKE_WRITE. */
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "verbs/core.h"

enum {
	METHOD_ATTR_LIMIT = 16
};

static struct ib_uverbs_attr encode_attr(const struct method_attr *attr)
{
	return (struct ib_uverbs_attr){
		.attr_id = attr->id,
		.len = attr->size,
		.flags = UVERBS_ATTR_F_MANDATORY,
		.data = attr->output ? (uintptr_t)attr->output : attr->value,
	};
}

int verbsim_cmd_method(struct ibv_context *context, uint16_t object, uint16_t method,
		       struct method_attr *attrs, size_t count)
{
	union {
		struct ib_uverbs_ioctl_hdr header;
		uint8_t room[sizeof(struct ib_uverbs_ioctl_hdr) +
			     METHOD_ATTR_LIMIT * sizeof(struct ib_uverbs_attr)];
	} call = { .room = { 0 } };

	assert(count <= METHOD_ATTR_LIMIT);
	call.header.length = sizeof(call.header) + count * sizeof(struct ib_uverbs_attr);
	call.header.object_id = object;
	call.header.method_id = method;
	call.header.num_attrs = count;
	call.header.driver_id = provider_of(context)->driver_id;
	for (size_t i = 0; i < count; i++)
		call.header.attrs[i] = encode_attr(&attrs[i]);
	if (ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, &call))
		return -errno;
	for (size_t i = 0; i < count; i++)
		if (!attrs[i].size)
			attrs[i].value = call.header.attrs[i].data;
	return 0;
}

/* Input of up to 8 bytes is passed in the attribute itself, instead of by address. */
static struct method_attr input_attr(uint16_t id, const void *bytes, size_t size)
{
	struct method_attr attr = { .id = id, .size = size };

	if (size > sizeof(attr.value))
		attr.value = (uintptr_t)bytes;
	else
		memcpy(&attr.value, bytes, size);
	return attr;
}

static struct method_attr output_attr(uint16_t id, void *bytes, size_t size)
{
	return (struct method_attr){ .id = id, .size = size, .output = bytes };
}

int verbsim_cmd(struct ibv_context *context, const struct command *command,
		const struct driver_data *driver)
{
	struct method_attr attrs[METHOD_ATTR_LIMIT] = {
		{ .id = UVERBS_ATTR_WRITE_CMD, .size = sizeof(uint64_t), .value = command->number },
		input_attr(UVERBS_ATTR_CORE_IN, command->request, command->request_size),
	};
	size_t count = 2;

	if (command->reply)
		attrs[count++] =
			output_attr(UVERBS_ATTR_CORE_OUT, command->reply, command->reply_size);
	if (driver && driver->request)
		attrs[count++] =
			input_attr(UVERBS_ATTR_UHW_IN, driver->request, driver->request_size);
	if (driver && driver->reply)
		attrs[count++] =
			output_attr(UVERBS_ATTR_UHW_OUT, driver->reply, driver->reply_size);
	return verbsim_cmd_method(context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, attrs,
				  count);
}

int verbsim_cmd_map(struct ibv_context *context, uint64_t key, size_t size, int protection,
		    struct device_memory *memory)
{
	void *start = mmap(NULL, size, protection, MAP_SHARED, context->cmd_fd, (off_t)key);

	if (start == MAP_FAILED)
		return -errno;
	*memory = (struct device_memory){ start, size };
	return 0;
}

void verbsim_cmd_unmap(struct device_memory *memory)
{
	if (memory->start)
		munmap(memory->start, memory->size);
}
