#include "kernel/ucma/device.h"

#include <errno.h>
#include <stdlib.h>

#include "config/run_config.h"
#include "kernel/adapter.h"
#include "kernel/descriptor.h"
#include "kernel/fs/device_node.h"
#include "kernel/ucma/address.h"
#include "kernel/ucma/claims.h"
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

static bool answers_for(const struct nic_config *config, const struct in6_addr *ip)
{
	struct in6_addr host = config->model->host_at(config, ip);

	return IN6_ARE_ADDR_EQUAL(&config->host, &host);
}

struct cm_device *cm_device_owning(const struct in6_addr *ip)
{
	struct cm_device *device = cm_devices;

	while (device && !answers_for(device->config, ip))
		device = device->next;
	return device;
}

bool cm_device_choose_source(const struct cm_device *device, const struct in6_addr *destination,
			     struct in6_addr *source)
{
	if (answers_for(device->config, destination))
		*source = *destination;
	else if (ip_is_v4(&device->config->host) == ip_is_v4(destination))
		*source = device->config->host;
	else
		*source = ip_loopback(ip_is_v4(destination));
	return answers_for(device->config, source);
}

/* An adapter's identity is derived from its host's IP address, so no lookup is needed. */
static void identify_peer(const struct cm_device *device, const struct in6_addr *ip,
			  struct nic_identity *identity)
{
	struct nic_config peer = *device->config;

	if (!answers_for(device->config, ip)) {
		peer.host = peer.model->host_at(device->config, ip);
		peer.index = 0;
	}
	peer.model->identify(&peer, identity);
}

struct fabric_address cm_device_locate(const struct cm_device *device, const struct in6_addr *ip)
{
	struct nic_identity peer;

	identify_peer(device, ip, &peer);
	return peer.address;
}

struct cm_path cm_device_path(const struct cm_device *device, const struct in6_addr *source,
			      const struct in6_addr *destination)
{
	struct cm_path path = {
		.pkey = device->identity.pkey,
		.mtu = device->mtu,
		.ack_timeout = DEFAULT_ACK_TIMEOUT,
	};
	struct nic_identity peer;

	if (device->identity.link_layer == IBV_LINK_LAYER_ETHERNET) {
		memcpy(path.local_gid, source, sizeof(path.local_gid));
		memcpy(path.remote_gid, destination, sizeof(path.remote_gid));
		path.local_lid = PERMISSIVE_LID;
		path.remote_lid = PERMISSIVE_LID;
		path.hop_limit = IP_HOP_LIMIT;
		return path;
	}
	identify_peer(device, destination, &peer);
	memcpy(path.local_gid, device->identity.gids[0].raw, sizeof(path.local_gid));
	memcpy(path.remote_gid, peer.gids[0].raw, sizeof(path.remote_gid));
	path.local_lid = device->identity.lid;
	path.remote_lid = peer.lid;
	path.is_subnet_local = true;
	return path;
}

static uint8_t gid_index(const struct nic_identity *identity, const uint8_t *gid)
{
	for (unsigned i = 0; i < identity->gid_count; i++)
		if (memcmp(identity->gids[i].raw, gid, sizeof(identity->gids[i].raw)) == 0)
			return (uint8_t)i;
	return 0;
}

struct ib_uverbs_ah_attr cm_device_address_vector(const struct cm_device *device,
						  const struct cm_path *path)
{
	bool is_ethernet = device->identity.link_layer == IBV_LINK_LAYER_ETHERNET;
	struct ib_uverbs_ah_attr vector = {
		.dlid = is_ethernet ? 0 : path->remote_lid,
		.sl = path->service_level,
		.static_rate = path->rate,
		.is_global = is_ethernet || !path->is_subnet_local,
		.port_num = ONLY_PORT,
	};

	if (vector.is_global) {
		memcpy(vector.grh.dgid, path->remote_gid, sizeof(vector.grh.dgid));
		vector.grh.flow_label = path->flow_label;
		vector.grh.sgid_index = gid_index(&device->identity, path->local_gid);
		vector.grh.hop_limit = path->hop_limit;
		vector.grh.traffic_class = path->traffic_class;
	}
	return vector;
}
