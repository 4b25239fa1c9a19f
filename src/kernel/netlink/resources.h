/* What `rdma resource` and `rdma statistic` show, over all of a host's processes. */
#pragma once

#include "kernel/netlink/message.h"

/* Each returns 0 or -errno. */
int nldev_send_summary(struct exchange *exchange, const struct nic_config *config);
int nldev_send_qps(struct exchange *exchange, const struct nic_config *config);
int nldev_send_counters(struct exchange *exchange, const struct nic_config *config);
