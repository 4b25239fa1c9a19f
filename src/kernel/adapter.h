/* The adapters that this process has open. Everything here needs the engine's lock. */
#pragma once

#include "kernel/sampler.h"
#include "nic/core/driver.h"

/* Opens the adapter for its first user. Returns 0 or -errno. */
int adapter_hold(const struct nic_config *config, struct nic **nic);
void adapter_drop(struct nic *nic);

struct sampler *adapter_sampler(const struct nic *nic);

/* In a forked child: for each hold that stays the parent's, and then once for all. */
void adapter_leave_to_parent(const struct nic *nic);
void adapters_reset_in_child(void);

/* Before a forked child makes a QP on an adapter that it has inherited. Returns 0 or -errno. */
int adapter_start(struct nic *nic);
