/* The methods about a context and its port. */
#include <errno.h>
#include <inttypes.h>
#include <net/if.h>
#include <string.h>

#include "engine/engine.h"
#include "kernel/event_file.h"
#include "kernel/fs/device_node.h"
#include "kernel/memory/user_memory.h"
#include "kernel/uverbs/commands.h"
#include "kernel/uverbs/methods.h"
#include "util/log.h"

/* Newer than most distributions' headers. */
enum {
	ATTR_PORT_SPEED_PORT = 0,
	ATTR_PORT_SPEED_REPLY = 1,
	CORE_SUPPORT_ROBUST_UDATA = 1 << 1,
};

struct context_reply {
	uint64_t core_support;
	uint32_t comp_vectors;
};

static int describe_context(struct command *command)
{
	const struct nic_driver *driver = command->context->driver;

	*(struct context_reply *)command->reply = (struct context_reply){
		IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS |
			(driver->checks_all_driver_data ? CORE_SUPPORT_ROBUST_UDATA : 0),
		driver->comp_vectors,
	};
	return 0;
}

/* The program asks for its event file next, with method_alloc_async_events(). */
static int start_context(struct command *command)
{
	int async_fd = context_start(command->context, &command->udata);

	if (async_fd < 0)
		return async_fd;
	command->context->unclaimed_async_fd = async_fd;
	return describe_context(command);
}

/* Both methods number their attributes alike. */
static int answer_about_context(struct method_call *call, const struct command_spec *spec)
{
	struct context_reply reply;
	int err = method_check_output(call, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS,
				      sizeof(reply.comp_vectors));

	if (!err)
		err = method_check_output(call, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT,
					  sizeof(reply.core_support));
	if (!err)
		err = method_execute(call, spec, NULL, &reply);
	if (!err)
		err = method_put_optional(call, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS,
					  &reply.comp_vectors, sizeof(reply.comp_vectors));
	return err ? err
		   : method_put_optional(call, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT,
					 &reply.core_support, sizeof(reply.core_support));
}

int method_get_context(struct method_call *call)
{
	static const struct command_spec spec = { .name = "GET_CONTEXT",
						  .run = start_context,
						  .reply_size = sizeof(struct context_reply),
						  .starts_context = true };

	return answer_about_context(call, &spec);
}

int method_query_context(struct method_call *call)
{
	static const struct command_spec spec = { .name = "QUERY_CONTEXT",
						  .run = describe_context,
						  .reply_size = sizeof(struct context_reply) };

	return answer_about_context(call, &spec);
}

/* A further file gets the events of the device and its port, but those of no queue. */
static int open_async_events(struct command *command)
{
	struct context *context = command->context;
	struct event_file *file;
	int fd = context->unclaimed_async_fd >= 0 ? context->unclaimed_async_fd
						  : event_file_open(context, EVENTS_ASYNC, &file);

	context->unclaimed_async_fd = -1;
	*(int *)command->reply = fd;
	return MIN_OF(fd, 0);
}

int method_alloc_async_events(struct method_call *call)
{
	static const struct command_spec spec = { .name = "ASYNC_EVENT_ALLOC",
						  .run = open_async_events,
						  .reply_size = sizeof(int) };
	uint64_t unused;
	int err = method_value(call, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, &unused);
	int fd;

	if (!err)
		err = method_execute(call, &spec, NULL, &fd);
	return err ? err : method_put_new(call, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, fd);
}

/* struct ib_uverbs_query_port_resp_ex, as Linux has it now. */
struct port_reply {
	struct ib_uverbs_query_port_resp legacy;
	uint16_t port_cap_flags2;
	uint16_t reserved;
	uint32_t active_speed_ex;
};

static int query_port(struct command *command)
{
	struct port_reply *reply = command->reply;
	const struct nic_driver *driver = command->context->driver;
	int err = command_query_port(command);

	reply->active_speed_ex =
		driver->query_extended_speed
			? driver->query_extended_speed(command->context->device.nic)
			: reply->legacy.active_speed;
	return err;
}

int method_query_port(struct method_call *call)
{
	static const struct command_spec spec = { .name = "QUERY_PORT",
						  .run = query_port,
						  .request_size =
							  sizeof(struct ib_uverbs_query_port),
						  .reply_size = sizeof(struct port_reply) };
	struct port_reply reply;
	uint64_t port = 0;
	int err = method_value(call, UVERBS_ATTR_QUERY_PORT_PORT_NUM, &port);

	if (!err)
		err = method_check_output(call, UVERBS_ATTR_QUERY_PORT_RESP, sizeof(reply.legacy));
	if (!err)
		err = method_execute(call, &spec,
				     &(struct ib_uverbs_query_port){
					     .port_num = (uint8_t)MIN_OF(port, UINT8_MAX) },
				     &reply);
	return err ? err
		   : method_put_optional(call, UVERBS_ATTR_QUERY_PORT_RESP, &reply, sizeof(reply));
}

static int read_port_speed(const struct method_call *call, uint64_t port, uint64_t *speed)
{
	struct context *context;
	int err = command_find_context(call->fd, &call->driver_id, true, &context);

	if (!err)
		err = context_check_port(context, port);
	if (err)
		return err;
	return DRIVER_CALL(context->driver, query_port_speed, context->device.nic, speed);
}

int method_query_port_speed(struct method_call *call)
{
	struct nic_method_attr speed = { .id = ATTR_PORT_SPEED_REPLY, .size = sizeof(speed.value) };
	uint64_t port;
	int err = method_value(call, ATTR_PORT_SPEED_PORT, &port);

	if (err)
		return err;
	engine_enter();
	err = read_port_speed(call, port, &speed.value);
	engine_leave();
	if (!err)
		err = method_put(call, &speed);
	return err ? err : method_check_all_known(call);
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

/*
 * With the lock, once the other attributes have been looked up. Finds the context for either GID
 * query, whose flags must be 0.
 */
static int find_gids(struct method_call *call, uint16_t flags_id, struct context **context)
{
	const struct ib_uverbs_attr *flags = method_attr(call, flags_id);
	int err = method_check_all_known(call);

	if (err)
		return err;
	if (flags && flags->data)
		return refuse(EINVAL, "a GID query takes no flags");
	return command_find_context(call->fd, &call->driver_id, true, context);
}

int method_query_gid_entry(struct method_call *call)
{
	struct ib_uverbs_gid_entry entry;
	struct context *context;
	uint64_t index = 0;
	uint64_t port = 0;
	int err = method_value(call, UVERBS_ATTR_QUERY_GID_ENTRY_PORT, &port);

	if (!err)
		err = method_value(call, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX, &index);
	if (!err)
		err = method_check_output(call, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, 0);
	if (err)
		return err;
	engine_enter();
	err = find_gids(call, UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS, &context);
	if (!err)
		err = context_check_port(context, port);
	if (!err)
		err = describe_gid(context, index, &entry);
	engine_leave();
	return err ? err
		   : method_put_optional(call, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, &entry,
					 sizeof(entry));
}

int method_query_gid_table(struct method_call *call)
{
	struct user_buffer table = method_output(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES);
	struct nic_method_attr count = { .id = UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES,
					 .size = sizeof(count.value) };
	struct ib_uverbs_gid_entry entries[NIC_GID_LIMIT];
	struct context *context;
	uint64_t size = 0;
	int err = method_value(call, UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE, &size);

	if (!err)
		err = method_check_output(call, count.id, count.size);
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
		err = user_write_padded(table.address + i * size, size, &entries[i],
					sizeof(entries[i]));
	if (!err)
		err = method_mark_filled(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES);
	return err ? err : method_put(call, &count);
}
