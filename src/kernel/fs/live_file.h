/*
 * The sysfs files whose text changes: counters, a port's state, and RoCE's GIDs. Opening one gives
 * a memfd with a snapshot of the value. As on Linux, seeking back to offset 0 refreshes it.
 */
#pragma once

#include "kernel/descriptor.h"
#include "kernel/fs/sysfs_tree.h"
#include "nic/core/driver.h"

/* These return a descriptor, or -errno. `counter` is an index among the model's. */
int live_file_open_counter(const struct nic_config *config, size_t counter, int flags);
/* `counter` is an index of kernel/fs/port_counters.h. */
int live_file_open_port_counter(const struct nic_config *config, size_t counter, int flags);
int live_file_open_state(const struct nic_config *config, bool is_physical, int flags);
int live_file_open_gid(const struct nic_config *config, unsigned index, enum gid_file kind,
		       int flags);

extern const struct file_ops live_file_ops;

void live_file_renew(int fd);

/* Call before a seek to, or a read at, `offset` of any descriptor. Keeps errno. */
static inline void before_positioning(int fd, off_t offset)
{
	if (offset == 0 && unlikely(descriptor_ops(fd) == &live_file_ops))
		live_file_renew(fd);
}
