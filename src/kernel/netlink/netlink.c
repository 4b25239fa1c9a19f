#include "kernel/netlink/netlink.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/engine.h"
#include "kernel/memory/user_memory.h"
#include "kernel/netlink/nldev.h"
#include "kernel/process.h"
#include "util/private_fd.h"

enum {
	REQUEST_LIMIT = 4096,
	SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK,
};

struct netlink {
	struct file file;
	const struct run_config *run;
	struct nldev_client client;
};

static void release(struct file *file)
{
	struct netlink *netlink = container_of(file, struct netlink, file);

	nldev_client_discard(&netlink->client);
	descriptor_close_private(&netlink->client.fd);
	free(netlink);
}

static ssize_t write_request(int fd, const void *bytes, size_t size)
{
	return netlink_send(fd, &(struct iovec){ (void *)bytes, size }, 1);
}

const struct file_ops netlink_ops = { .write = write_request, .release = release };

static struct netlink *find(int fd)
{
	struct file *file = descriptor_file(fd, &netlink_ops);

	return file ? container_of(file, struct netlink, file) : NULL;
}

static int connect_ends(struct netlink *netlink, int flags)
{
	int ends[2];

	/* Always close-on-exec: after an exec(), nothing would answer requests on the socket. */
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0, ends))
		return -errno;
	netlink->client.fd = private_fd_adopt(ends[1]);
	return descriptor_install(ends[0], &netlink->file);
}

int netlink_open(const struct run_config *run, int type)
{
	struct netlink *netlink;
	int fd;

	if ((type & ~SOCKET_FLAGS) != SOCK_RAW && (type & ~SOCKET_FLAGS) != SOCK_DGRAM)
		return -ESOCKTNOSUPPORT;
	netlink = malloc(sizeof(*netlink));
	if (!netlink)
		return -ENOMEM;
	netlink->run = run;
	netlink->client = (struct nldev_client){ .fd = -1, .port_id = getpid() };
	list_init(&netlink->client.backlog);

	process_install_hooks();
	engine_enter();
	file_init(&netlink->file, &netlink_ops);
	fd = connect_ends(netlink, type & SOCKET_FLAGS);
	file_drop(&netlink->file);
	engine_leave();
	return fd;
}

/* Sets the socket's netlink port ID to `*port_id`, or reads it if `*port_id` is 0. */
static int exchange_port_id(int fd, uint32_t *port_id)
{
	struct netlink *netlink;

	engine_enter();
	netlink = find(fd);
	if (netlink && *port_id)
		netlink->client.port_id = *port_id;
	else if (netlink)
		*port_id = netlink->client.port_id;
	engine_leave();
	return netlink ? 0 : -EBADF;
}

int netlink_bind(int fd, const struct sockaddr *address, socklen_t size)
{
	struct sockaddr_nl wanted;
	int err = size < sizeof(wanted) ? -EINVAL
					: user_read(&wanted, (uintptr_t)address, sizeof(wanted));

	if (err)
		return err;
	return wanted.nl_family == AF_NETLINK ? exchange_port_id(fd, &wanted.nl_pid) : -EINVAL;
}

static int put_address(uint32_t port_id, struct sockaddr *address, socklen_t room, socklen_t *size)
{
	const struct sockaddr_nl whole = { .nl_family = AF_NETLINK, .nl_pid = port_id };
	const socklen_t whole_size = sizeof(whole);
	int err = user_write((uintptr_t)address, &whole, MIN_OF(room, whole_size));

	return err ? err : user_write((uintptr_t)size, &whole_size, sizeof(whole_size));
}

int netlink_own_address(int fd, struct sockaddr *address, socklen_t *size)
{
	uint32_t port_id = 0;
	socklen_t room;
	int err = user_read(&room, (uintptr_t)size, sizeof(room));

	if (!err)
		err = exchange_port_id(fd, &port_id);
	return err ? err : put_address(port_id, address, room, size);
}

void netlink_refill(int fd)
{
	struct netlink *netlink;

	engine_enter();
	netlink = find(fd);
	if (netlink)
		nldev_client_refill(&netlink->client);
	engine_leave();
}

void netlink_sender_address(struct sockaddr *address, socklen_t room, socklen_t *size)
{
	put_address(0, address, room, size);
}

/* Returns how many bytes, or -errno. */
static ssize_t gather(uint8_t bytes[REQUEST_LIMIT], const struct iovec *parts, size_t count)
{
	size_t size = 0;

	for (size_t i = 0; i < count; i++) {
		struct iovec part;

		if (user_read(&part, (uintptr_t)parts + i * sizeof(part), sizeof(part)))
			return -EFAULT;
		if (part.iov_len > REQUEST_LIMIT - size)
			return -EMSGSIZE;
		if (user_read(bytes + size, (uintptr_t)part.iov_base, part.iov_len))
			return -EFAULT;
		size += part.iov_len;
	}
	return (ssize_t)size;
}

/* As on Linux, a message with an impossible length silently ends the batch. */
static int answer_each(struct netlink *netlink, const uint8_t *bytes, size_t size)
{
	size_t offset = 0;
	int err = 0;

	while (!err && offset + NLMSG_HDRLEN <= size) {
		const struct nlmsghdr *request = (const void *)(bytes + offset);

		if (request->nlmsg_len < NLMSG_HDRLEN || request->nlmsg_len > size - offset)
			break;
		err = nldev_answer(netlink->run, &netlink->client, request);
		offset += NLMSG_ALIGN(request->nlmsg_len);
	}
	return err;
}

static ssize_t answer(int fd, const uint8_t *bytes, size_t size)
{
	struct netlink *netlink;
	int err;

	engine_enter();
	netlink = find(fd);
	err = netlink ? answer_each(netlink, bytes, size) : -EBADF;
	engine_leave();
	return err ? err : (ssize_t)size;
}

ssize_t netlink_send(int fd, const struct iovec *parts, size_t count)
{
	uint8_t *bytes = malloc(REQUEST_LIMIT); /* the caller's stack may be small */
	ssize_t size = bytes ? gather(bytes, parts, count) : -ENOMEM;

	if (size >= 0)
		size = answer(fd, bytes, (size_t)size);
	free(bytes);
	return size;
}
