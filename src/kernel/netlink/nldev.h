/* The requests of RDMA netlink, with which programs and the `rdma` command find adapters. */
#pragma once

#include "kernel/netlink/message.h"

/* Replies to one request, with NLMSG_ERROR if it fails. -ENOBUFS if the client's socket is full. */
int nldev_answer(const struct run_config *run, struct nldev_client *client,
		 const struct nlmsghdr *request);
