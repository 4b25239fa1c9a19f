/*
 * NETLINK_RDMA sockets. Each is one end of a socket pair: requests are answered as they are sent,
 * and the replies wait there to be received. All of these take the lock if they need it, and return
 * what the system call would, or -errno.
 */
#pragma once

#include <sys/socket.h>

#include "config/run_config.h"
#include "kernel/descriptor.h"

extern const struct file_ops netlink_ops;

static inline bool netlink_is_ours(int fd)
{
	return descriptor_ops(fd) == &netlink_ops;
}

/* `type` is socket()'s, with its flags. */
int netlink_open(const struct run_config *run, int type);

int netlink_bind(int fd, const struct sockaddr *address, socklen_t size);
int netlink_own_address(int fd, struct sockaddr *address, socklen_t *size);
ssize_t netlink_send(int fd, const struct iovec *parts, size_t count);

/* Fills in the kernel's address as the sender of a reply. `room` is the size of `address`. */
void netlink_sender_address(struct sockaddr *address, socklen_t room, socklen_t *size);

/* Call before each receive. It queues more of a dump that the socket could not hold at once. */
void netlink_refill(int fd);
