/* The device file: opening it, and checking and dispatching the commands written to it. */
#include "kernel/ucma/ucma.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "engine/engine.h"
#include "kernel/audit.h"
#include "kernel/fs/device_node.h"
#include "kernel/memory/user_memory.h"
#include "kernel/process.h"
#include "kernel/ucma/commands.h"
#include "kernel/ucma/faults.h"
#include "util/clock.h"
#include "util/private_fd.h"

#define CLOSED_CHANNEL_NAP_NS (10 * NS_PER_MS)

enum {
	NO_ID = UINT16_MAX
};

struct ucma_command {
	int (*run)(struct ucma_call *call);
	uint16_t least_size; /* of the request, which has grown over time, as for ECE */
	uint16_t id_offset;
	uint16_t response_offset; /* where the request holds the reply's address */
	uint16_t least_reply_size;
	uint16_t reply_size;
};

static const struct file_ops channel_ops;

static struct cm_channel *to_channel(struct file *file)
{
	return file ? container_of(file, struct cm_channel, file) : NULL;
}

static struct cm_channel *channel_at(int fd)
{
	return to_channel(descriptor_file(fd, &channel_ops));
}

static int find_id(const struct cm_channel *channel, uint32_t handle, struct cm_id **id)
{
	*id = cm_id_find(handle);
	if (!*id || !channel || (*id)->channel != channel)
		return refuse(*id ? EINVAL : ENOENT, "this channel has no rdma_cm id %u", handle);
	return 0;
}

static int migrate_id(struct ucma_call *call)
{
	int old_fd = (int)call->in.migrate.fd;
	struct cm_channel *old = descriptor_ops(old_fd) ? channel_at(old_fd) : NULL;
	struct cm_id *id;
	int err = find_id(old, call->in.migrate.id, &id);

	if (err)
		return err;
	cm_channel_adopt(call->channel, id);
	cm_channel_update_readable(old, old_fd);
	call->out.events_reported = id->history.reported;
	return 0;
}

static int get_event(struct ucma_call *call)
{
	return cm_channel_take(call->channel, &call->out.event) ? 0 : -EAGAIN;
}

#define SIZE(type) sizeof(struct rdma_ucm_##type)
#define OFFSET(type, member) offsetof(struct rdma_ucm_##type, member)
#define TAKES(type) .least_size = SIZE(type), .id_offset = NO_ID
#define ON_ID(type) .least_size = SIZE(type), .id_offset = OFFSET(type, id)
#define ON_ID_BEFORE_ECE(type) .least_size = OFFSET(type, ece), .id_offset = OFFSET(type, id)
#define GROWN_REPLY(type, least, size)                                                             \
	.response_offset = OFFSET(type, response), .least_reply_size = (least), .reply_size = (size)
#define REPLY(type, size) GROWN_REPLY(type, size, size)

static const struct ucma_command commands[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] = { ucma_create_id, TAKES(create_id),
					 REPLY(create_id, SIZE(create_id_resp)) },
	[RDMA_USER_CM_CMD_DESTROY_ID] = { ucma_destroy_id, ON_ID(destroy_id),
					  REPLY(destroy_id, SIZE(destroy_id_resp)) },
	[RDMA_USER_CM_CMD_MIGRATE_ID] = { migrate_id, TAKES(migrate_id),
					  REPLY(migrate_id, SIZE(migrate_resp)) },
	[RDMA_USER_CM_CMD_SET_OPTION] = { ucma_set_option, ON_ID(set_option) },
	[RDMA_USER_CM_CMD_BIND_IP] = { ucma_bind, ON_ID(bind_ip) },
	[RDMA_USER_CM_CMD_LISTEN] = { ucma_listen, ON_ID(listen) },
	[RDMA_USER_CM_CMD_RESOLVE_IP] = { ucma_resolve_address, ON_ID(resolve_ip) },
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = { ucma_resolve_route, ON_ID(resolve_route) },
	[RDMA_USER_CM_CMD_QUERY_ROUTE] = { ucma_query_route, ON_ID(query),
					   GROWN_REPLY(query, OFFSET(query_route_resp, ibdev_index),
						       SIZE(query_route_resp)) },
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] = { ucma_init_qp_attr, ON_ID(init_qp_attr),
					    REPLY(init_qp_attr, sizeof(struct ib_uverbs_qp_attr)) },
	[RDMA_USER_CM_CMD_CONNECT] = { ucma_connect, ON_ID_BEFORE_ECE(connect) },
	[RDMA_USER_CM_CMD_ACCEPT] = { ucma_accept, ON_ID_BEFORE_ECE(accept) },
	[RDMA_USER_CM_CMD_REJECT] = { ucma_reject, ON_ID(reject) },
	[RDMA_USER_CM_CMD_DISCONNECT] = { ucma_disconnect, ON_ID(disconnect) },
	[RDMA_USER_CM_CMD_NOTIFY] = { ucma_notify, ON_ID(notify) },
	[RDMA_USER_CM_CMD_GET_EVENT] = { get_event, TAKES(get_event),
					 GROWN_REPLY(get_event, OFFSET(event_resp, reserved),
						     SIZE(event_resp)) },
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] = { ucma_join, ON_ID(join_ip_mcast),
					     REPLY(join_ip_mcast, SIZE(create_id_resp)) },
	[RDMA_USER_CM_CMD_LEAVE_MCAST] = { ucma_leave, TAKES(destroy_id),
					   REPLY(destroy_id, SIZE(destroy_id_resp)) },
	[RDMA_USER_CM_CMD_BIND] = { ucma_bind_any, ON_ID(bind) },
	[RDMA_USER_CM_CMD_RESOLVE_ADDR] = { ucma_resolve_any, ON_ID(resolve_addr) },
	[RDMA_USER_CM_CMD_JOIN_MCAST] = { ucma_join_any, ON_ID(join_mcast),
					  REPLY(join_mcast, SIZE(create_id_resp)) },
	[RDMA_USER_CM_CMD_QUERY] = { ucma_query_any, ON_ID(query),
				     GROWN_REPLY(query, OFFSET(query_addr_resp, ibdev_index),
						 SIZE(query_addr_resp)) },
	[UCMA_WRITE_EVENT] = { ucma_write_event, .least_size = sizeof(struct ucma_write_event),
			       .id_offset = offsetof(struct ucma_write_event, id) },
};

static int run_locked(const struct ucma_command *command, struct ucma_call *call)
{
	uint32_t handle;
	int err = 0;

	call->channel = channel_at(call->fd);
	if (!call->channel)
		return -EBADF;
	if (call->channel->sender < 0)
		return refuse(EACCES, "an rdma_cm channel made before fork() is the parent's");
	if (command->id_offset != NO_ID) {
		memcpy(&handle, (const char *)&call->in + command->id_offset, sizeof(handle));
		err = find_id(call->channel, handle, &call->id);
	}
	if (!err)
		err = cm_faults_check(call, (uint32_t)(command - commands));
	if (!err)
		err = command->run(call);
	cm_channel_update_readable(call->channel, call->fd);
	return err;
}

static void stop_waiting(void *channel)
{
	engine_enter();
	file_drop(&((struct cm_channel *)channel)->file);
	engine_leave();
}

/*
 * Without the lock. Peeking at the socket honours SA_RESTART and pthread_cancel() just as Linux's
 * wait does. Once the descriptor is closed, there is nothing left to sleep on but the clock.
 */
static int sleep_until_readable(int fd, bool is_open)
{
	const struct timespec nap = timespec_from_ns(CLOSED_CHANNEL_NAP_NS);
	char signal_byte;

	if (!is_open)
		return nanosleep(&nap, NULL) ? -errno : 0;
	return recv(fd, &signal_byte, 1, MSG_PEEK) < 0 && errno != EBADF ? -errno : 0;
}

/* With the lock. Another thread may have closed the descriptor since the call began. */
static bool is_still_open(const struct ucma_call *call)
{
	return channel_at(call->fd) == call->channel;
}

/* With the lock. */
static bool is_non_blocking(const struct ucma_call *call)
{
	return is_still_open(call) && (fcntl(call->fd, F_GETFL) & O_NONBLOCK);
}

/* Entered and left with the lock. Returns what get_event() does. */
static int sleep_and_get_event(struct ucma_call *call)
{
	bool is_open = is_still_open(call);
	int err;

	engine_leave();
	err = sleep_until_readable(call->fd, is_open);
	engine_enter();
	if (err)
		return err;
	err = get_event(call);
	if (is_still_open(call))
		cm_channel_update_readable(call->channel, call->fd);
	return err;
}

/*
 * As on Linux, the call holds the channel, so closing the descriptor does not end the wait. A
 * program may exit with a thread still waiting here.
 */
static int wait_for_event(struct ucma_call *call)
{
	int err;

	file_hold(&call->channel->file);
	pthread_cleanup_push(stop_waiting, call->channel);
	do
		err = sleep_and_get_event(call);
	while (err == -EAGAIN && !is_non_blocking(call));
	pthread_cleanup_pop(false);
	file_drop(&call->channel->file);
	return err;
}

static int run(const struct ucma_command *command, struct ucma_call *call)
{
	int err;

	engine_enter();
	err = run_locked(command, call);
	if (err == -EAGAIN && command->run == get_event && !is_non_blocking(call))
		err = wait_for_event(call);
	engine_leave();
	return err;
}

static int check_header(const struct rdma_ucm_cmd_hdr *header, size_t size)
{
	const struct ucma_command *command;

	if (header->cmd >= ARRAY_SIZE(commands) || sizeof(*header) + header->in > size)
		return refuse(EINVAL, "a write of %zu bytes is not rdma_cm command %u of %u bytes",
			      size, header->cmd, header->in);
	command = &commands[header->cmd];
	if (!command->run)
		return refuse(EOPNOTSUPP, "rdma_cm command %u is not supported", header->cmd);
	if (header->in < command->least_size)
		return refuse(EINVAL, "rdma_cm command %u takes %u bytes, not %u", header->cmd,
			      command->least_size, header->in);
	if (header->out < command->least_reply_size)
		return refuse(ENOSPC, "the reply to rdma_cm command %u needs %u bytes, not %u",
			      header->cmd, command->least_reply_size, header->out);
	return 0;
}

static ssize_t write_command(int fd, const void *bytes, size_t size)
{
	struct ucma_call call;
	struct rdma_ucm_cmd_hdr header;
	const struct ucma_command *command;
	uint64_t response;
	size_t reply_size;
	int err;

	if (size < sizeof(header))
		return refuse(EINVAL, "%zu bytes are too few for an rdma_cm command", size);
	err = user_read(&header, (uintptr_t)bytes, sizeof(header));
	if (!err)
		err = check_header(&header, size);
	if (err)
		return err;
	command = &commands[header.cmd];
	memset(&call, 0, sizeof(call));
	call.fd = fd;
	err = user_read(&call.in, (uintptr_t)bytes + sizeof(header),
			MIN_OF(header.in, sizeof(call.in)));
	memcpy(&response, (const char *)&call.in + command->response_offset, sizeof(response));
	reply_size = MIN_OF(header.out, command->reply_size);
	if (!err)
		err = user_check_writable(response, reply_size);
	if (!err)
		err = run(command, &call);
	if (!err)
		err = user_write(response, &call.out, reply_size);
	return err ? err : (ssize_t)size;
}

static void orphan(struct file *file)
{
	struct cm_channel *channel = to_channel(file);

	descriptor_close_private(&channel->sender);
	list_init(&channel->ids);
}

static void release(struct file *file)
{
	struct cm_channel *channel = to_channel(file);

	list_for_each(node, &channel->ids)
		cm_id_destroy(container_of(node, struct cm_id, in_channel));
	descriptor_close_private(&channel->sender);
	free(channel);
}

static const struct file_ops channel_ops = {
	.write = write_command,
	.orphan = orphan,
	.release = release,
};

/* Returns the program's descriptor or -errno. */
static int connect_ends(struct cm_channel *channel, int flags)
{
	int type = SOCK_STREAM | SOCK_CLOEXEC | (flags & O_NONBLOCK ? SOCK_NONBLOCK : 0);
	int ends[2];

	if (socketpair(AF_UNIX, type, 0, ends))
		return descriptor_creation_failed(errno);
	channel->sender = private_fd_adopt(ends[1]);
	if (!(flags & O_CLOEXEC))
		(void)fcntl(ends[0], F_SETFD, 0);
	return descriptor_install(ends[0], &channel->file);
}

int ucma_open(int flags)
{
	struct cm_channel *channel = calloc(1, sizeof(*channel));
	int fd;

	if (!channel)
		return -ENOMEM;
	channel->sender = -1;
	list_init(&channel->events);
	list_init(&channel->ids);

	audit_start();
	process_install_hooks();
	engine_enter();
	file_init(&channel->file, &channel_ops);
	channel->file.node_number = CM_NODE_NUMBER;
	fd = connect_ends(channel, flags);
	file_drop(&channel->file);
	engine_leave();
	return fd;
}

void ucma_forget_all(void)
{
	cm_memberships_forget_all();
	cm_ids_forget_all();
	bindings_forget_all();
	cm_devices_forget_all();
}
