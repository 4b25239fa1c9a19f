#include "kernel/ucma/device.h"

#include <errno.h>
#include <stdlib.h>

#include "config/run_config.h"
#include "kernel/adapter.h"
#include "kernel/descriptor.h"
#include "kernel/faults/injector.h"
#include "kernel/fs/device_node.h"
#include "kernel/ucma/address.h"
#include "kernel/ucma/claims.h"
#include "nic/rocev2/gids.h"
#include "util/entropy.h"
#include "util/log.h"
#include "util/private_fd.h"

enum {
	DEFAULT_ACK_TIMEOUT = 14,
	IP_HOP_LIMIT = 64,
	PERMISSIVE_LID = 0xffff,
};

struct cm_device *cm_devices;

static int add_device(const struct nic_config *config)
{
	struct cm_device *device = calloc(1, sizeof(*device));
	int fd;

	if (!device)
		return -ENOMEM;
	device->config = config;
	config->model->identify(config, &device->identity);
	fd = claims_open(config->fabric, &device->identity.address);
	if (fd < 0) {
		log_warn("cannot open rdma_cm's ports of %s on the fabric '%s': %s", config->name,
			 config->fabric->directory, strerror(-fd));
		free(device);
		return fd;
	}
	device->claims_fd = private_fd_adopt(fd);
	device->next = cm_devices;
	cm_devices = device;
	return 0;
}

void cm_devices_forget_all(void)
{
	while (cm_devices) {
		struct cm_device *device = cm_devices;

		cm_devices = device->next;
		if (device->port)
			adapter_leave_to_parent(device->port->nic);
		descriptor_close_private(&device->claims_fd);
		free(device);
	}
}

void cm_devices_disconnect_at_exit(void)
{
	for (struct cm_device *device = cm_devices; device; device = device->next)
		if (device->port)
			cm_disconnect_at_exit(&device->agent);
}

int cm_devices_discover(void)
{
	const struct run_config *run = run_config_get();
	int err = 0;

	if (cm_devices)
		return 0;
	for (unsigned i = run->device_count; !err && i-- > 0;)
		if (run->devices[i].model->host_at)
			err = add_device(&run->devices[i]);
	if (err)
		cm_devices_forget_all();
	return err;
}

static struct cm_agent *agent_of(struct ib_manager *manager)
{
	return &container_of(manager, struct cm_device, manager)->agent;
}

static void on_packet(struct ib_manager *manager, struct ib_route *from,
		      const struct ib_packet *packet)
{
	cm_receive(agent_of(manager), &from->path, packet);
}

static void on_peer_gone(struct ib_manager *manager, struct ib_route *route)
{
	cm_path_lost(agent_of(manager), &route->path);
}

int cm_device_start(struct cm_device *device, const struct cm_agent_ops *ops)
{
	const struct nic_driver *driver = device->config->model->driver;
	struct ib_uverbs_query_port_resp port_attr = { 0 };
	struct ib_port *port;
	struct nic *nic;
	int err;

	if (device->port)
		return 0;
	err = adapter_hold(device->config, &nic);
	if (err)
		return err;
	port = driver->ib_port(nic);
	err = driver->query_port(nic, &port_attr);
	if (!err)
		err = ib_port_open(port);
	if (err) {
		adapter_drop(nic);
		return err;
	}
	cm_agent_init(&device->agent, ops, device->identity.node_guid, port->port.slot,
		      entropy_draw());
	device->manager = (struct ib_manager){ .receive = on_packet, .peer_gone = on_peer_gone };
	device->mtu = port_attr.active_mtu;
	device->port = port;
	port->manager = &device->manager;
	return 0;
}

static bool is_ethernet(const struct cm_device *device)
{
	return device->identity.link_layer == IBV_LINK_LAYER_ETHERNET;
}

static bool answers_for(const struct cm_device *device, const struct in6_addr *ip)
{
	struct in6_addr host = device->config->model->host_at(device->config, ip);

	if (!IN6_ARE_ADDR_EQUAL(&device->config->host, &host))
		return false;
	/* Reading the faults brings the GID table up to date. */
	return !is_ethernet(device) ||
	       (injector_faults(device->config) && roce_find_gid(device->config, ip) >= 0);
}

struct cm_device *cm_device_owning(const struct in6_addr *ip)
{
	struct cm_device *device = cm_devices;

	while (device && !answers_for(device, ip))
		device = device->next;
	return device;
}

bool cm_device_choose_source(const struct cm_device *device, const struct in6_addr *destination,
			     struct in6_addr *source)
{
	if (answers_for(device, destination))
		*source = *destination;
	else if (ip_is_v4(&device->config->host) == ip_is_v4(destination))
		*source = device->config->host;
	else
		*source = ip_loopback(ip_is_v4(destination));
	return answers_for(device, source);
}

/* An adapter's identity is derived from its host's IP address, so no lookup is needed. */
static struct nic_config peer_at(const struct cm_device *device, const struct in6_addr *ip)
{
	struct nic_config peer = *device->config;

	if (!answers_for(device, ip)) {
		peer.host = peer.model->host_at(device->config, ip);
		peer.index = 0;
	}
	return peer;
}

struct fabric_address cm_device_locate(const struct cm_device *device, const struct in6_addr *ip)
{
	const struct nic_config peer = peer_at(device, ip);
	struct nic_identity identity;

	peer.model->identify(&peer, &identity);
	return identity.address;
}

static void describe_end(const struct nic_config *config, uint8_t *gid, uint16_t *lid)
{
	struct nic_identity identity;
	struct nic_gid first;

	config->model->identify(config, &identity);
	config->model->read_gid(config, 0, &first);
	memcpy(gid, first.raw, sizeof(first.raw));
	*lid = identity.lid;
}

struct cm_path cm_device_path(const struct cm_device *device, const struct in6_addr *source,
			      const struct in6_addr *destination)
{
	struct cm_path path = {
		.pkey = device->identity.pkey,
		.mtu = device->mtu,
		.ack_timeout = DEFAULT_ACK_TIMEOUT,
	};
	struct nic_config peer;

	if (is_ethernet(device)) {
		memcpy(path.local_gid, source, sizeof(path.local_gid));
		memcpy(path.remote_gid, destination, sizeof(path.remote_gid));
		path.local_lid = PERMISSIVE_LID;
		path.remote_lid = PERMISSIVE_LID;
		path.hop_limit = IP_HOP_LIMIT;
		return path;
	}
	peer = peer_at(device, destination);
	describe_end(device->config, path.local_gid, &path.local_lid);
	describe_end(&peer, path.remote_gid, &path.remote_lid);
	path.is_subnet_local = true;
	return path;
}

/* An address that has gone gets an index that is never in use. */
static uint8_t gid_index(const struct cm_device *device, const uint8_t *gid)
{
	const struct in6_addr ip = ip_from_gid(gid);

	return is_ethernet(device) ? (uint8_t)roce_find_gid(device->config, &ip) : 0;
}

struct ib_uverbs_ah_attr cm_device_address_vector(const struct cm_device *device,
						  const struct cm_path *path)
{
	struct ib_uverbs_ah_attr vector = {
		.dlid = is_ethernet(device) ? 0 : path->remote_lid,
		.sl = path->service_level,
		.static_rate = path->rate,
		.is_global = is_ethernet(device) || !path->is_subnet_local,
		.port_num = ONLY_PORT,
	};

	if (vector.is_global) {
		memcpy(vector.grh.dgid, path->remote_gid, sizeof(vector.grh.dgid));
		vector.grh.flow_label = path->flow_label;
		vector.grh.sgid_index = gid_index(device, path->local_gid);
		vector.grh.hop_limit = path->hop_limit;
		vector.grh.traffic_class = path->traffic_class;
	}
	return vector;
}
