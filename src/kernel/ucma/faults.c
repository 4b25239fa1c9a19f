#include "kernel/ucma/faults.h"

#include "config/run_config.h"
#include "kernel/faults/injector.h"
#include "kernel/faults/verbs.h"
#include "kernel/ucma/commands.h"

/* The command's name in a fault spec, or NULL if a fault cannot make it fail. */
static const char *name_of(const struct ucma_call *call, uint32_t command)
{
	static const char *const names[] = {
		[RDMA_USER_CM_CMD_CREATE_ID] = "rdma_create_id",
		[RDMA_USER_CM_CMD_MIGRATE_ID] = "rdma_migrate_id",
		[RDMA_USER_CM_CMD_SET_OPTION] = "rdma_set_option",
		[RDMA_USER_CM_CMD_BIND_IP] = "rdma_bind_addr",
		[RDMA_USER_CM_CMD_LISTEN] = "rdma_listen",
		[RDMA_USER_CM_CMD_RESOLVE_IP] = "rdma_resolve_addr",
		[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = "rdma_resolve_route",
		[RDMA_USER_CM_CMD_CONNECT] = "rdma_connect",
		[RDMA_USER_CM_CMD_ACCEPT] = "rdma_accept",
		[RDMA_USER_CM_CMD_REJECT] = "rdma_reject",
		[RDMA_USER_CM_CMD_DISCONNECT] = "rdma_disconnect",
		[RDMA_USER_CM_CMD_JOIN_IP_MCAST] = "rdma_join_multicast",
	};

	/*
	 * An ACCEPT without parameters is librdmacm completing rdma_connect(), not rdma_accept().
	 */
	if (command == RDMA_USER_CM_CMD_ACCEPT && !call->in.accept.conn_param.valid)
		return NULL;
	return command < ARRAY_SIZE(names) ? names[command] : NULL;
}

/* An id that has no adapter yet uses the faults of the first adapter that supports rdma_cm. */
static int check_named_call(const char *name, const struct cm_id *id)
{
	const struct cm_device *device = id && id->device ? id->device : cm_devices;
	const struct run_config *run = run_config_get();

	if (device)
		return verb_faults_check_cm(name, device->config,
					    device->port ? device->port->port.counters : NULL);
	for (unsigned i = 0; i < run->device_count; i++)
		if (run->devices[i].model->host_at)
			return verb_faults_check_cm(name, &run->devices[i], NULL);
	return 0;
}

int cm_faults_check(const struct ucma_call *call, uint32_t command)
{
	const char *name = name_of(call, command);
	int err = name ? check_named_call(name, call->id) : 0;

	if (call->id && call->id->state == ID_REMOVED && command != RDMA_USER_CM_CMD_DESTROY_ID)
		return refuse(ENXIO, "the adapter of rdma_cm id %u has been removed",
			      call->id->handle);
	return err;
}

int cm_faults_require_device(const struct cm_device *device)
{
	if (fault_set_has(injector_faults(device->config), FAULT_FATAL))
		return refuse(ENODEV, "--fault has broken %s", device->config->name);
	return 0;
}

void cm_faults_remove_adapter(const struct nic_config *config)
{
	for (const struct cm_device *device = cm_devices; device; device = device->next)
		if (device->config == config)
			cm_ids_remove_from(device);
}

void cm_faults_change_address(const struct nic_config *config, const struct in6_addr *address)
{
	for (const struct cm_device *device = cm_devices; device; device = device->next)
		if (device->config == config)
			cm_ids_change_address(device, address);
}

int cm_faults_require_neighbour(const struct cm_device *device, const struct in6_addr *ip)
{
	const struct fabric_address peer = cm_device_locate(device, ip);

	if (device->identity.link_layer == IBV_LINK_LAYER_ETHERNET &&
	    fault_set_partitions(injector_faults(device->config), &peer))
		return refuse(ETIMEDOUT,
			      "the destination does not answer: --fault partition cuts it off");
	return 0;
}
