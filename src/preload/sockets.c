/*
 * NETLINK_RDMA, as libnl and libmnl use it; and a server's listen(), for `verbsim pair`. The odd
 * address types are glibc's transparent unions.
 */
#include <linux/netlink.h>

#include "kernel/host/listeners.h"
#include "kernel/memory/user_memory.h"
#include "kernel/netlink/netlink.h"
#include "preload/wrapper.h"

int socket(int domain, int type, int protocol)
{
	const struct run_config *run =
		domain == AF_NETLINK && protocol == NETLINK_RDMA ? run_config_get() : NULL;

	if (likely(!run))
		return NEXT(socket)(domain, type, protocol);
	return (int)libc_result(netlink_open(run, type));
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
	int result;

	if (unlikely(netlink_is_ours(fd)))
		return (int)libc_result(netlink_bind(fd, address.__sockaddr__, size));
	result = NEXT(bind)(fd, address, size);
	if (result == 0)
		listeners_after_bind(address.__sockaddr__);
	return result;
}

int listen(int fd, int backlog)
{
	int result = NEXT(listen)(fd, backlog);

	if (result == 0)
		listeners_after_listen(fd);
	return result;
}

int getsockname(int fd, __SOCKADDR_ARG address, socklen_t *size)
{
	if (likely(!netlink_is_ours(fd)))
		return NEXT(getsockname)(fd, address, size);
	return (int)libc_result(netlink_own_address(fd, address.__sockaddr__, size));
}

ssize_t send(int fd, const void *bytes, size_t size, int flags)
{
	if (likely(!netlink_is_ours(fd)))
		return NEXT(send)(fd, bytes, size, flags);
	return libc_result(netlink_ops.write(fd, bytes, size));
}

ssize_t sendto(int fd, const void *bytes, size_t size, int flags, __CONST_SOCKADDR_ARG address,
	       socklen_t address_size)
{
	if (likely(!netlink_is_ours(fd)))
		return NEXT(sendto)(fd, bytes, size, flags, address, address_size);
	return libc_result(netlink_ops.write(fd, bytes, size));
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	struct msghdr copy;
	int err;

	if (likely(!netlink_is_ours(fd)))
		return NEXT(sendmsg)(fd, message, flags);
	err = user_read(&copy, (uintptr_t)message, sizeof(copy));
	return libc_result(err ? err : netlink_send(fd, copy.msg_iov, copy.msg_iovlen));
}

ssize_t recv(int fd, void *bytes, size_t size, int flags)
{
	if (unlikely(netlink_is_ours(fd)))
		netlink_refill(fd);
	return NEXT(recv)(fd, bytes, size, flags);
}

ssize_t recvfrom(int fd, void *bytes, size_t size, int flags, __SOCKADDR_ARG address,
		 socklen_t *address_size)
{
	socklen_t room;
	ssize_t result;

	if (likely(!netlink_is_ours(fd)))
		return NEXT(recvfrom)(fd, bytes, size, flags, address, address_size);
	netlink_refill(fd);
	if (!address.__sockaddr__ || user_read(&room, (uintptr_t)address_size, sizeof(room)))
		return NEXT(recvfrom)(fd, bytes, size, flags, address, address_size);
	result = NEXT(recvfrom)(fd, bytes, size, flags, address, address_size);
	if (result >= 0)
		netlink_sender_address(address.__sockaddr__, room, address_size);
	return result;
}

ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	struct msghdr before;
	ssize_t result;

	if (likely(!netlink_is_ours(fd)) || user_read(&before, (uintptr_t)message, sizeof(before)))
		return NEXT(recvmsg)(fd, message, flags);
	netlink_refill(fd);
	result = NEXT(recvmsg)(fd, message, flags);
	if (result >= 0 && before.msg_name)
		netlink_sender_address(before.msg_name, before.msg_namelen, &message->msg_namelen);
	return result;
}
