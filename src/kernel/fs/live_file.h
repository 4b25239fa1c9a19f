/*
 * The sysfs files whose text changes: counters, and a port's state. Each that is open is a memfd
 * with the text of one moment. As on Linux, going back to its start gives the text of a new one.
 */
#pragma once

#include "kernel/descriptor.h"
#include "nic/core/driver.h"

/* These return a descriptor, or -errno. `counter` is an index among the model's. */
int live_file_open_counter(const struct nic_config *config, size_t counter, int flags);
int live_file_open_state(const struct nic_config *config, bool is_physical, int flags);

extern const struct file_ops live_file_ops;

void live_file_renew(int fd);

/* For a call that goes to `offset` of any descriptor. Keeps errno. */
static inline void before_positioning(int fd, off_t offset)
{
	if (offset == 0 && unlikely(descriptor_ops(fd) == &live_file_ops))
		live_file_renew(fd);
}
