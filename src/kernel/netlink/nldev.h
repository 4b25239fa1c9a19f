/* The requests of RDMA netlink with which programs find adapters. */
#pragma once

#include <linux/netlink.h>

#include "config/run_config.h"

/* The socket that sent a request. Each reply is one packet sent to `fd`. */
struct nldev_client {
	int fd;
	uint32_t port_id;
};

/* Replies to one request, with NLMSG_ERROR if it fails. -ENOBUFS if the client's socket is full. */
int nldev_answer(const struct run_config *run, const struct nldev_client *client,
		 const struct nlmsghdr *request);
