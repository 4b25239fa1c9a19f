/* How an adapter's character device is named and numbered, in sysfs, netlink and stat() alike. */
#pragma once

#include <sys/sysmacros.h>
#include <sys/types.h>

#include "nic/core/model.h"

#define DEVICE_NODE_DIRECTORY "/dev/infiniband"
#define DEVICE_NODE_PREFIX "uverbs"
#define DEVICE_NODE_FORMAT DEVICE_NODE_PREFIX "%u" /* of nic_config.position */
#define CM_NODE_NAME "rdma_cm"
#define CM_NODE_NUMBER makedev(10, 121) /* a miscellaneous device */

enum {
	DEVICE_NODE_MAJOR = 231,
	DEVICE_NODE_FIRST_MINOR = 192,
	ONLY_PORT = 1, /* every adapter has one port */
};

static inline dev_t device_node_number(const struct nic_config *config)
{
	return makedev(DEVICE_NODE_MAJOR, DEVICE_NODE_FIRST_MINOR + config->position);
}
