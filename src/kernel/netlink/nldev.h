/* The requests of RDMA netlink with which programs find adapters. */
#pragma once

#include <linux/netlink.h>

#include "config/run_config.h"

/* Who is asking. Each reply is one packet sent to `fd`. */
struct nldev_client {
	int fd;
	uint32_t port_id;
};

/* Answers one whole message, refusals included. Returns -ENOBUFS if the client has no room. */
int nldev_answer(const struct run_config *run, const struct nldev_client *client,
		 const struct nlmsghdr *request);
