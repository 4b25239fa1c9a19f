/*
 * uverbs methods, which arrive through ioctl() as a list of attributes. Most have an equivalent
 * write() command, to which libibverbs falls back on EPROTONOSUPPORT. So the only methods
 * implemented here are INVOKE_WRITE, which carries a command, and those with no equivalent.
 */
#include <errno.h>
#include <inttypes.h>
#include <net/if.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdlib.h>
#include <string.h>

#include "engine/engine.h"
#include "kernel/fs/device_node.h"
#include "kernel/memory/user_memory.h"
#include "kernel/uverbs/command.h"
#include "kernel/uverbs/object.h"
#include "kernel/uverbs/uverbs.h"
#include "util/log.h"

enum {
	ATTR_LIMIT = 64,
	FIRST_DRIVER_ID = 1 << UVERBS_ID_NS_SHIFT, /* of methods and of attributes */
	ATTR_MR_HANDLE = FIRST_DRIVER_ID,

	/* Newer than most distributions' headers. */
	METHOD_QUERY_PORT_SPEED = 7,
	ATTR_PORT_SPEED_PORT = 0,
	ATTR_PORT_SPEED_REPLY = 1,
};

struct call {
	int fd;
	uint64_t attrs_address;
	struct ib_uverbs_attr attrs[ATTR_LIMIT];
	bool is_known[ATTR_LIMIT]; /* the method has looked this attribute up */
	size_t attr_count;
	uint32_t driver_id;
	uint16_t method;
};

static const struct ib_uverbs_attr *take_attr(struct call *call, uint16_t id)
{
	for (size_t i = 0; i < call->attr_count; i++) {
		if (call->attrs[i].attr_id == id) {
			call->is_known[i] = true;
			return &call->attrs[i];
		}
	}
	return NULL;
}

static uint64_t user_address_of(const struct call *call, const void *within_attrs)
{
	return call->attrs_address + ((const char *)within_attrs - (const char *)call->attrs);
}

static int take_value(struct call *call, uint16_t id, uint64_t *value)
{
	const struct ib_uverbs_attr *attr = take_attr(call, id);

	if (!attr)
		return refuse(EINVAL, "method %#x needs attribute %#x", call->method, id);
	*value = attr->data;
	return 0;
}

static struct user_buffer take_output(struct call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = take_attr(call, id);

	return attr ? (struct user_buffer){ attr->data, attr->len } : (struct user_buffer){ 0 };
}

/* An input of up to 8 bytes is stored in the attribute itself, in place of its address. */
static struct user_buffer take_input(struct call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = take_attr(call, id);

	if (attr && attr->len <= sizeof(attr->data))
		return (struct user_buffer){ user_address_of(call, &attr->data), attr->len };
	return take_output(call, id);
}

static int check_all_known(const struct call *call)
{
	for (size_t i = 0; i < call->attr_count; i++)
		if (!call->is_known[i] && (call->attrs[i].flags & UVERBS_ATTR_F_MANDATORY))
			return refuse(EPROTONOSUPPORT, "method %#x has no attribute %#x",
				      call->method, call->attrs[i].attr_id);
	return 0;
}

static int mark_filled(struct call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = take_attr(call, id);
	uint16_t flags;

	if (!attr)
		return 0;
	flags = attr->flags | UVERBS_ATTR_F_VALID_OUTPUT;
	return user_write(user_address_of(call, &attr->flags), &flags, sizeof(flags));
}

static int put_output(struct call *call, const struct nic_method_attr *output)
{
	struct user_buffer buffer = take_output(call, output->id);
	int err;

	if (buffer.size < output->size)
		return refuse(EINVAL, "attribute %#x has room for %zu bytes and needs %u",
			      output->id, buffer.size, output->size);
	err = user_write(buffer.address, &output->value, output->size);
	return err ? err : mark_filled(call, output->id);
}

static int invoke_write(struct call *call)
{
	const struct command_buffers buffers = {
		.request = take_input(call, UVERBS_ATTR_CORE_IN),
		.reply = take_output(call, UVERBS_ATTR_CORE_OUT),
		.driver_request = take_input(call, UVERBS_ATTR_UHW_IN),
		.driver_reply = take_output(call, UVERBS_ATTR_UHW_OUT),
	};
	const struct command_spec *spec;
	uint64_t number;
	int err = take_value(call, UVERBS_ATTR_WRITE_CMD, &number);

	if (!err)
		err = check_all_known(call);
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
	mark_filled(call, UVERBS_ATTR_CORE_OUT);
	mark_filled(call, UVERBS_ATTR_UHW_OUT);
	return 0;
}

static int read_port_speed(const struct call *call, uint64_t port, uint64_t *speed)
{
	struct context *context;
	int err = command_find_context(call->fd, &call->driver_id, true, &context);

	if (!err)
		err = context_check_port(context, port);
	if (err)
		return err;
	return DRIVER_CALL(context->driver, query_port_speed, context->device.nic, speed);
}

static int query_port_speed(struct call *call)
{
	struct nic_method_attr speed = { .id = ATTR_PORT_SPEED_REPLY, .size = sizeof(speed.value) };
	uint64_t port;
	int err = take_value(call, ATTR_PORT_SPEED_PORT, &port);

	if (err)
		return err;
	engine_enter();
	err = read_port_speed(call, port, &speed.value);
	engine_leave();
	if (!err)
		err = put_output(call, &speed);
	return err ? err : check_all_known(call);
}

/* Gives -ENODATA for an empty entry. */
static int describe_gid(const struct context *context, uint64_t index,
			struct ib_uverbs_gid_entry *entry)
{
	struct nic_gid gid;

	if (index >= context->identity.gid_table_length)
		return -EINVAL;
	if (!context->config->model->read_gid(context->config, (unsigned)index, &gid))
		return -ENODATA;
	*entry = (struct ib_uverbs_gid_entry){
		.gid_index = (uint32_t)index,
		.port_num = ONLY_PORT,
		.gid_type = gid.type,
		.netdev_ifindex = gid.netdev[0] ? if_nametoindex(gid.netdev) : 0,
	};
	memcpy(entry->gid, gid.raw, sizeof(gid.raw));
	return 0;
}

/* With the lock. Finds the context for either GID query, whose flags must be 0. */
static int find_gids(struct call *call, uint16_t flags_id, struct context **context)
{
	const struct ib_uverbs_attr *flags = take_attr(call, flags_id);

	if (flags && flags->data)
		return refuse(EINVAL, "a GID query takes no flags");
	return command_find_context(call->fd, &call->driver_id, true, context);
}

/* Writes one GID entry, and zeroes the rest of a newer program's larger structure. */
static int put_gid(struct user_buffer to, const struct ib_uverbs_gid_entry *entry)
{
	int err = user_write(to.address, entry, MIN_OF(to.size, sizeof(*entry)));

	for (size_t i = sizeof(*entry); !err && i < to.size; i++)
		err = user_write(to.address + i, "", 1);
	return err;
}

static int query_gid_entry(struct call *call)
{
	struct ib_uverbs_gid_entry entry;
	struct context *context;
	uint64_t index = 0;
	uint64_t port = 0;
	int err = take_value(call, UVERBS_ATTR_QUERY_GID_ENTRY_PORT, &port);

	if (!err)
		err = take_value(call, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX, &index);
	if (err)
		return err;
	engine_enter();
	err = find_gids(call, UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS, &context);
	if (!err)
		err = context_check_port(context, port);
	if (!err)
		err = describe_gid(context, index, &entry);
	engine_leave();
	if (!err)
		err = put_gid(take_output(call, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY), &entry);
	return err ? err : mark_filled(call, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY);
}

static int query_gid_table(struct call *call)
{
	struct user_buffer table = take_output(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES);
	struct nic_method_attr count = { .id = UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES,
					 .size = sizeof(count.value) };
	struct ib_uverbs_gid_entry entries[NIC_GID_LIMIT];
	struct context *context;
	uint64_t size = 0;
	int err = take_value(call, UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE, &size);

	if (err)
		return err;
	engine_enter();
	err = find_gids(call, UVERBS_ATTR_QUERY_GID_TABLE_FLAGS, &context);
	for (unsigned i = 0; !err && i < NIC_GID_LIMIT; i++)
		count.value += !describe_gid(context, i, &entries[count.value]);
	engine_leave();
	if (!err && (!size || table.size % size || table.size / size < count.value))
		err = refuse(EINVAL, "%zu bytes do not hold the adapter's %" PRIu64 " GID entries",
			     table.size, count.value);
	for (size_t i = 0; !err && i < count.value; i++)
		err = put_gid((struct user_buffer){ table.address + i * size, size }, &entries[i]);
	if (!err)
		err = mark_filled(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES);
	return err ? err : put_output(call, &count);
}

/* Returns the number of outputs, or -errno. */
static int ask_mr_driver(const struct call *call, uint64_t handle, struct nic_method_attr *outputs)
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

static int call_mr_method(struct call *call)
{
	struct nic_method_attr outputs[NIC_METHOD_ATTR_LIMIT] = { 0 };
	uint64_t handle;
	int err = take_value(call, ATTR_MR_HANDLE, &handle);
	int count;

	if (err)
		return err;
	engine_enter();
	count = ask_mr_driver(call, handle, outputs);
	engine_leave();
	if (count < 0)
		return count;
	for (int i = 0; !err && i < count; i++)
		if (take_attr(call, outputs[i].id))
			err = put_output(call, &outputs[i]);
	return err;
}

static int check_attrs(const struct call *call)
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

static int advise_ranges(const struct call *call, const uint64_t *values,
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

static int advise_mr(struct call *call)
{
	struct user_buffer list = take_input(call, UVERBS_ATTR_ADVISE_MR_SGE_LIST);
	uint64_t values[UVERBS_ATTR_ADVISE_MR_SGE_LIST];
	struct ibv_sge *ranges = malloc(list.size + 1);
	int err = ranges ? user_read(ranges, list.address, list.size) : -ENOMEM;

	for (uint16_t id = 0; !err && id < ARRAY_SIZE(values); id++)
		err = take_value(call, id, &values[id]);
	if (!err) {
		engine_enter();
		err = advise_ranges(call, values, ranges, list.size / sizeof(*ranges));
		engine_leave();
	}
	free(ranges);
	return err;
}

typedef int method_handler(struct call *call);

static method_handler *find_method(uint16_t object, uint16_t method)
{
	if (object == UVERBS_OBJECT_DEVICE && method == UVERBS_METHOD_INVOKE_WRITE)
		return invoke_write;
	if (object == UVERBS_OBJECT_DEVICE && method == METHOD_QUERY_PORT_SPEED)
		return query_port_speed;
	if (object == UVERBS_OBJECT_DEVICE && method == UVERBS_METHOD_QUERY_GID_ENTRY)
		return query_gid_entry;
	if (object == UVERBS_OBJECT_DEVICE && method == UVERBS_METHOD_QUERY_GID_TABLE)
		return query_gid_table;
	if (object == UVERBS_OBJECT_MR && method == UVERBS_METHOD_ADVISE_MR)
		return advise_mr;
	if (object == UVERBS_OBJECT_MR && method >= FIRST_DRIVER_ID)
		return call_mr_method;
	return NULL;
}

int uverbs_ioctl(int fd, void *argument)
{
	struct ib_uverbs_ioctl_hdr header;
	struct call call = { .fd = fd, .attrs_address = (uintptr_t)argument + sizeof(header) };
	int err = user_read(&header, (uintptr_t)argument, sizeof(header));
	method_handler *handler;
	size_t attrs_size;

	if (err)
		return err;
	attrs_size = header.num_attrs * sizeof(call.attrs[0]);
	if (header.num_attrs > ATTR_LIMIT || header.length != sizeof(header) + attrs_size)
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
