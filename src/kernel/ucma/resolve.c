/* Binding, listening, and address and route resolution. None of these sends a packet. */
#include "config/hosts.h"
#include "config/run_config.h"
#include "kernel/ucma/commands.h"
#include "kernel/ucma/faults.h"
#include "rundir/messages.h"

enum {
	BACKLOG_LIMIT = 1024,
	FLOW_LABEL_MASK = 0xfffff,
};

static int refuse_without_devices(void)
{
	features_require(&run_config_get()->devices[0], NIC_FEATURE_RDMA_CM);
	return refuse(ENODEV, "none of this run's adapters supports rdma_cm");
}

/*
 * Linux lets an id bind to localhost even if no adapter has that address. libfabric relies on it.
 */
static bool is_localhost(const struct in6_addr *ip)
{
	struct in6_addr localhost = ip_loopback(ip_is_v4(ip));

	return IN6_ARE_ADDR_EQUAL(ip, &localhost);
}

static int bind_id(struct cm_id *id, const struct cm_address *address)
{
	bool is_wildcard = ip_is_wildcard(&address->ip);
	int err = cm_devices_discover();
	struct cm_device *device = is_wildcard ? NULL : cm_device_owning(&address->ip);

	if (!err && device)
		err = cm_faults_require_device(device);
	if (err)
		return err;
	if (!is_wildcard && !device && !(cm_devices && is_localhost(&address->ip)))
		return cm_devices
			       ? refuse(EADDRNOTAVAIL, "rdma_cm can bind only this host's --addr")
			       : refuse_without_devices();
	id->binding = (struct binding){
		.claim = { id->port_space, address->port, address->ip,
			   .spans_families =
				   id->spans_families && IN6_IS_ADDR_UNSPECIFIED(&address->ip) },
		.device = device,
		.is_shared = id->reuses_address,
	};
	err = binding_take(&id->binding);
	if (err)
		return err;
	id->state = ID_BOUND;
	id->device = device;
	id->source = *address;
	id->source.port = id->binding.claim.port;
	return 0;
}

int cm_id_rebind(struct cm_id *id)
{
	struct cm_address address = id->source;

	if (id->state != ID_BOUND || !IN6_IS_ADDR_UNSPECIFIED(&address.ip) ||
	    id->binding.claim.spans_families == id->spans_families)
		return 0;
	binding_give_up(&id->binding);
	id->state = ID_IDLE;
	return bind_id(id, &address);
}

int ucma_bind(struct ucma_call *call)
{
	struct cm_address address;
	int err = cm_address_read(&call->in.bind.addr, &address);

	if (err)
		return err;
	if (call->id->state != ID_IDLE)
		return refuse_state(call->id, "be bound");
	return bind_id(call->id, &address);
}

/* Starts the devices that the id listens on. A UD id needs only one of them to have UD QPs. */
static int start_listening_devices(const struct cm_id *id)
{
	int refusal = 0;
	bool is_served = false;

	for (struct cm_device *device = cm_devices; device; device = device->next) {
		int err;

		if (!binding_covers(&id->binding, device))
			continue;
		err = cm_device_start(device, &cm_id_agent_ops);
		if (err)
			return err;
		refusal = id->qp_type == IBV_QPT_UD ? ucma_require_datagrams(device) : 0;
		is_served |= !refusal;
	}
	return is_served ? 0 : refusal;
}

static void tell_pair(const struct cm_id *id)
{
	const struct run_config *run = run_config_get();

	if (run->is_pair && hosts_own_number(run) == 0)
		run_message_tell(&run->fabric,
				 id->binding.claim.takes_whole_port ? RUN_MESSAGE_LISTENS_ANYWHERE
								    : RUN_MESSAGE_LISTENS,
				 "");
}

int ucma_listen(struct ucma_call *call)
{
	struct cm_id *id = call->id;
	uint32_t backlog = call->in.listen.backlog;
	int err = 0;

	if (id->state == ID_IDLE)
		err = bind_id(id, &(struct cm_address){ AF_INET, 0, ip_wildcard(true), 0 });
	else if (id->state != ID_BOUND)
		err = refuse_state(id, "listen");
	if (!err)
		err = start_listening_devices(id);
	if (!err)
		err = binding_listen(&id->binding);
	if (err)
		return err;
	id->state = ID_LISTENING;
	tell_pair(id);
	id->backlog_room = backlog && backlog < BACKLOG_LIMIT ? backlog : BACKLOG_LIMIT;
	return 0;
}

/* The device that owns the destination, as a routing table would choose, or else the first. */
static struct cm_device *choose_device(const struct in6_addr *destination, struct in6_addr *source)
{
	struct cm_device *device = cm_device_owning(destination);

	if (!device)
		device = cm_devices;
	while (device && !cm_device_choose_source(device, destination, source))
		device = device->next;
	return device;
}

/* As with a socket, connecting to the wildcard means this host. */
static void replace_wildcard(const struct cm_id *id, struct in6_addr *destination)
{
	struct in6_addr own = ip_loopback(ip_is_v4(destination));

	if (!ip_is_wildcard(destination))
		return;
	if (id->device)
		own = id->source.ip;
	else if (cm_devices && ip_is_v4(&cm_devices->config->host) == ip_is_v4(destination))
		own = cm_devices->config->host;
	*destination = own;
}

/* Returns the status of the event: 0 or -errno. */
static int resolve(struct cm_id *id, struct cm_address *destination)
{
	struct in6_addr source = id->source.ip;
	struct cm_device *device = id->device;
	int err;

	replace_wildcard(id, &destination->ip);
	if (!device)
		device = choose_device(&destination->ip, &source);
	if (!cm_devices)
		return refuse_without_devices();
	if (!device || ip_is_v4(&source) != ip_is_v4(&destination->ip))
		return refuse(ENETUNREACH, "this host has no address of the destination's family");
	err = cm_faults_require_device(device);
	if (!err)
		err = cm_device_start(device, &cm_id_agent_ops);
	if (!err)
		err = cm_faults_require_neighbour(device, &destination->ip);
	if (err)
		return err;
	id->state = ID_ADDRESS_RESOLVED;
	id->device = device;
	id->source.ip = source;
	id->destination = *destination;
	id->path = cm_device_path(device, &source, &destination->ip);
	return 0;
}

static int bind_for_resolving(struct cm_id *id, const struct sockaddr_in6 *given,
			      const struct cm_address *destination)
{
	struct cm_address source = {
		.family = destination->family,
		.ip = ip_wildcard(ip_is_v4(&destination->ip)),
		.scope = destination->scope,
	};
	int err = given->sin6_family ? cm_address_read(given, &source) : 0;

	return err ? err : bind_id(id, &source);
}

int ucma_resolve_address(struct ucma_call *call)
{
	struct cm_id *id = call->id;
	struct cm_address destination;
	int err = cm_address_read(&call->in.resolve.dst_addr, &destination);

	if (!err && id->state == ID_IDLE)
		err = bind_for_resolving(id, &call->in.resolve.src_addr, &destination);
	if (err)
		return err;
	if (id->state != ID_BOUND)
		return refuse_state(id, "resolve an address");
	if (id->source.family != destination.family)
		return refuse(EINVAL, "the source is of address family %u, the destination of %u",
			      id->source.family, destination.family);
	err = resolve(id, &destination);
	cm_post(id, err ? UCMA_ADDR_ERROR : UCMA_ADDR_RESOLVED, err);
	return 0;
}

int ucma_resolve_route(struct ucma_call *call)
{
	struct cm_id *id = call->id;

	if (id->state != ID_ADDRESS_RESOLVED)
		return refuse_state(id, "resolve a route");
	id->state = ID_ROUTE_RESOLVED;
	id->path.traffic_class = id->type_of_service;
	if (id->has_ack_timeout)
		id->path.ack_timeout = id->ack_timeout;
	/* RoCEv2 takes a connection's UDP source port from its flow label. */
	if (!id->path.is_subnet_local)
		id->path.flow_label =
			(id->source.port * 31U + id->destination.port) & FLOW_LABEL_MASK;
	cm_post(id, UCMA_ROUTE_RESOLVED, 0);
	return 0;
}
