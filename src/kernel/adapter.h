/* The adapters that this process has open. Everything here needs the engine's lock. */
#pragma once

#include "kernel/sampler.h"
#include "nic/core/driver.h"

/* Takes a reference to the adapter, and opens it if this is the first. Returns 0 or -errno. */
int adapter_hold(const struct nic_config *config, struct nic **nic);
void adapter_drop(struct nic *nic);

/* NULL unless this process has the adapter open and running. */
struct nic *adapter_if_started(const struct nic_config *config);

struct sampler *adapter_sampler(const struct nic *nic);

/*
 * In a forked child: the first drops a reference whose owner stays with the parent. After all such
 * calls, the second resets every adapter.
 */
void adapter_leave_to_parent(const struct nic *nic);
void adapters_reset_in_child(void);

/* Before a forked child makes a QP on an adapter that it has inherited. Returns 0 or -errno. */
int adapter_start(struct nic *nic);
