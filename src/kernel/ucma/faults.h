/* What `--fault` does to rdma_cm. These need the engine's lock. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>

struct cm_device;
struct nic_config;
struct ucma_call;

/*
 * Before a command, an RDMA_USER_CM_CMD_*, runs. Returns 0, or the -errno that it must fail with.
 */
int cm_faults_check(const struct ucma_call *call, uint32_t command);

/* Returns -ENODEV during a fatal fault, since Linux removes an adapter to reset it. Otherwise 0. */
int cm_faults_require_device(const struct cm_device *device);

/* Sends DEVICE_REMOVAL to the ids that are on the adapter. Harmless when repeated. */
void cm_faults_remove_adapter(const struct nic_config *config);

/* An address of the adapter has come or gone: sends ADDR_CHANGE to each id that has it. */
void cm_faults_change_address(const struct nic_config *config, const struct in6_addr *address);

/* On Ethernet, gives -ETIMEDOUT for a host that a partition cuts off. */
int cm_faults_require_neighbour(const struct cm_device *device, const struct in6_addr *ip);
