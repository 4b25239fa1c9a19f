/* Connection setup: turns the program's commands into CM messages, and CM messages into events. */
#include "kernel/ucma/commands.h"
#include "util/entropy.h"

enum {
	RETRY_COUNT_LIMIT = 7,
	NO_SUCH_SLOT = INT32_MAX,
	PSN_MASK = 0xffffff,
};

static struct cm_device *device_of(const struct cm_connection *connection)
{
	return container_of(connection->agent, struct cm_device, agent);
}

static struct ib_route *route_of(struct path *path)
{
	return container_of(path, struct ib_route, path);
}

static void hold_path(struct path *path)
{
	route_of(path)->users++;
}

static void drop_path(struct path *path)
{
	ib_route_put(route_of(path));
}

/* Where the program's part of a message's private data starts. */
static size_t private_data_start(enum cm_kind kind)
{
	return kind == CM_REQ || kind == CM_SIDR_REQ ? CM_IP_HEADER_SIZE : 0;
}

static int put_private_data(struct cm_message *message, const uint8_t *data, size_t size)
{
	size_t start = private_data_start(message->kind);
	size_t limit = cm_private_data_size(message->kind) - start;

	if (size > limit)
		return refuse(EINVAL, "%zu bytes of private data; this message holds %zu", size,
			      limit);
	memcpy(message->private_data + start, data, size);
	return 0;
}

static uint8_t get_private_data(const struct cm_message *message, uint8_t *data)
{
	size_t start = private_data_start(message->kind);
	size_t size = cm_private_data_size(message->kind) - start;

	memcpy(data, message->private_data + start, size);
	return (uint8_t)size;
}

/* Builds a REQ, REP, SIDR_REQ or SIDR_REP. Returns 0 or -errno. */
static int compose(struct cm_id *id, enum cm_kind kind, const struct rdma_ucm_conn_param *param,
		   const struct rdma_ucm_ece *ece, struct cm_message *message)
{
	*message = (struct cm_message){
		.kind = kind,
		.qpn = param->qp_num,
		.psn = id->qp_params.rq_psn,
		.responder_resources = param->responder_resources,
		.initiator_depth = param->initiator_depth,
		.has_flow_control = param->flow_control != 0,
		.has_srq = param->srq != 0,
		.retry_count = MIN_OF(param->retry_count, RETRY_COUNT_LIMIT),
		.rnr_retry_count = MIN_OF(param->rnr_retry_count, RETRY_COUNT_LIMIT),
		.ece_vendor = ece->vendor_id,
		.ece_options = ece->attr_mod,
	};
	id->qp_params.responder_resources = param->responder_resources;
	id->qp_params.initiator_depth = param->initiator_depth;
	return put_private_data(message, param->private_data, param->private_data_len);
}

/* The peer's initiator_depth is our responder_resources, and the other way round. */
static void take_qp_params(struct cm_id *id, const struct cm_message *message)
{
	id->qp_params.sq_psn = message->psn;
	id->qp_params.responder_resources = message->initiator_depth;
	id->qp_params.initiator_depth = message->responder_resources;
	id->qp_params.rnr_retry_count = message->rnr_retry_count;
}

static struct ucma_event *post_message(struct cm_id *id, enum ucma_event_type type,
				       const struct cm_message *message)
{
	struct ucma_event *uevent = cm_post(id, type, message->status);
	struct rdma_ucm_conn_param *conn;
	struct rdma_ucm_ud_param *ud;

	if (!uevent)
		return NULL;
	uevent->event.ece = (struct rdma_ucm_ece){ message->ece_vendor, message->ece_options };
	if (id->qp_type == IBV_QPT_UD) {
		ud = &uevent->event.param.ud;
		ud->private_data_len = get_private_data(message, ud->private_data);
		ud->qp_num = message->qpn;
		ud->qkey = message->qkey;
		if (type == UCMA_ESTABLISHED)
			ud->ah_attr = cm_device_address_vector(id->device, &id->path);
		return uevent;
	}
	conn = &uevent->event.param.conn;
	conn->private_data_len = get_private_data(message, conn->private_data);
	conn->qp_num = message->qpn;
	conn->srq = message->has_srq;
	conn->responder_resources = message->initiator_depth;
	conn->initiator_depth = message->responder_resources;
	conn->flow_control = message->has_flow_control;
	conn->retry_count = message->retry_count;
	conn->rnr_retry_count = message->rnr_retry_count;
	return uevent;
}

static void report(struct cm_connection *connection, enum cm_event event,
		   const struct cm_message *message)
{
	struct cm_id *id = connection->owner;

	switch (event) {
	case CM_EVENT_REPLIED:
		take_qp_params(id, message);
		if (!connection->is_datagram)
			post_message(id, UCMA_CONNECT_RESPONSE, message);
		else
			post_message(id, message->status ? UCMA_UNREACHABLE : UCMA_ESTABLISHED,
				     message);
		break;
	case CM_EVENT_REJECTED:
		post_message(id, UCMA_REJECTED, message);
		break;
	case CM_EVENT_ESTABLISHED:
		cm_post(id, UCMA_ESTABLISHED, 0);
		break;
	case CM_EVENT_DISCONNECTED:
		cm_post(id, UCMA_DISCONNECTED, 0);
		break;
	case CM_EVENT_UNREACHABLE:
		cm_post(id, UCMA_UNREACHABLE, -ETIMEDOUT);
		break;
	case CM_EVENT_ABANDONED:
		cm_post(id, UCMA_DISCONNECTED, -ETIMEDOUT);
		break;
	case CM_EVENT_TIME_WAIT_OVER:
		cm_post(id, UCMA_TIMEWAIT_EXIT, 0);
		break;
	}
}

static struct cm_path reversed(const struct cm_path *path)
{
	struct cm_path back = *path;

	memcpy(back.local_gid, path->remote_gid, sizeof(back.local_gid));
	memcpy(back.remote_gid, path->local_gid, sizeof(back.remote_gid));
	back.local_lid = path->remote_lid;
	back.remote_lid = path->local_lid;
	return back;
}

static enum ibv_qp_type qp_type_of(const struct cm_message *request)
{
	if (request->kind == CM_SIDR_REQ)
		return IBV_QPT_UD;
	if (request->transport == CM_TRANSPORT_RC)
		return IBV_QPT_RC;
	return request->transport == CM_TRANSPORT_UC ? IBV_QPT_UC : IBV_QPT_XRC_SEND;
}

static struct cm_id *find_listener(const struct cm_device *device, const struct cm_message *request,
				   const struct cm_ip_header *header)
{
	const struct claim wanted = claim_of_service(request->service_id, &header->destination);
	struct binding *binding = binding_find_listener(device, &wanted);
	struct cm_id *listener = binding ? container_of(binding, struct cm_id, binding) : NULL;

	if (request->service_id != cm_service_id(wanted.port_space, wanted.port))
		return NULL;
	return listener && listener->qp_type == qp_type_of(request) ? listener : NULL;
}

static enum cm_admission admit(struct cm_connection *connection, const struct cm_message *request)
{
	struct cm_device *device = device_of(connection);
	struct cm_id *listener = NULL;
	struct cm_ip_header header;
	struct ucma_event *uevent;
	struct cm_id *id;

	if (cm_decode_ip_header(request, &header))
		listener = find_listener(device, request, &header);
	if (!listener)
		return CM_NO_LISTENER;
	id = listener->backlog_room ? cm_id_create(listener->port_space, listener->qp_type) : NULL;
	if (!id)
		return CM_BUSY;
	uevent = post_message(listener, UCMA_CONNECT_REQUEST, request);
	if (!uevent) {
		cm_id_destroy(id);
		return CM_BUSY;
	}
	uevent->new_id = id;
	uevent->event.id = id->handle;
	listener->backlog_room--;

	id->state = ID_CONNECTION;
	id->connection = connection;
	connection->owner = id;
	id->device = device;
	id->source = cm_address_from(&header.destination, listener->source.port);
	id->destination = cm_address_from(&header.source, header.source_port);
	id->path = connection->is_datagram
			   ? cm_device_path(device, &header.destination, &header.source)
			   : reversed(&request->path);
	id->path.mtu = MIN_OF(id->path.mtu, device->mtu);
	id->qp_params.rq_psn = entropy_draw() & PSN_MASK;
	id->qp_params.retry_count = request->retry_count;
	take_qp_params(id, request);
	return CM_ADMITTED;
}

/* The slot that listens at the id's destination, or -errno as from claims_find_listener(). */
static int find_listening_slot(const struct cm_id *id, const struct fabric_address *adapter)
{
	const struct claim wanted = { id->port_space, id->destination.port,
				      .address = id->destination.ip };

	return claims_find_listener(id->device->config->fabric, adapter, &wanted);
}

static bool seek(struct cm_connection *connection)
{
	struct ib_route *old = route_of(connection->path);
	int slot = find_listening_slot(connection->owner, &old->address);
	struct ib_route *route = slot < 0 ? NULL : ib_route_get(old->port, &old->address, slot);

	if (!route)
		return false;
	cm_redirect(connection, &route->path);
	ib_route_put(route);
	return true;
}

const struct cm_agent_ops cm_id_agent_ops = {
	.admit = admit,
	.report = report,
	.seek = seek,
	.hold_path = hold_path,
	.drop_path = drop_path,
};

/*
 * Whether the destination host exists, and so would reject a request that has no listener. Every
 * loopback address counts as a host, even if no process uses it.
 */
static bool host_would_answer(const struct cm_id *id, const struct fabric_address *adapter)
{
	return ip_is_loopback(&id->destination.ip) ||
	       port_adapter_exists(id->device->config->fabric, adapter);
}

static int send_request(struct cm_id *id, struct cm_message *request)
{
	struct fabric_address adapter = cm_device_locate(id->device, &id->destination.ip);
	/* Over UDP the request goes to the remote host, which finds the listener itself. */
	int slot = port_is_remote(&id->device->port->port, &adapter)
			   ? IB_HOST_SLOT
			   : find_listening_slot(id, &adapter);
	struct ib_route *route;

	if (slot < 0 && slot != -ECONNREFUSED)
		return slot;
	route = ib_route_get(id->device->port, &adapter, slot < 0 ? NO_SUCH_SLOT : slot);
	if (!route)
		return -ENOMEM;
	id->connection = cm_connect(&id->device->agent, &route->path, request, id);
	ib_route_put(route);
	if (!id->connection)
		return -ENOMEM;
	id->state = ID_CONNECTION;
	if (slot < 0 && host_would_answer(id, &adapter))
		cm_await_listener(id->connection);
	return 0;
}

int ucma_connect(struct ucma_call *call)
{
	const struct rdma_ucm_connect *command = &call->in.connect;
	struct cm_id *id = call->id;
	const struct cm_ip_header header = { id->source.ip, id->destination.ip, id->source.port };
	bool is_datagram = id->qp_type == IBV_QPT_UD;
	struct cm_message request;
	int err;

	if (id->state != ID_ROUTE_RESOLVED || !command->conn_param.valid)
		return refuse_state(id, "connect");
	id->qp_params.rq_psn = entropy_draw() & PSN_MASK;
	err = compose(id, is_datagram ? CM_SIDR_REQ : CM_REQ, &command->conn_param, &command->ece,
		      &request);
	if (!err && is_datagram)
		err = ucma_require_datagrams(id->device);
	if (err)
		return err;
	id->qp_params.retry_count = request.retry_count;
	request.service_id = cm_service_id(id->port_space, id->destination.port);
	request.transport = id->qp_type == IBV_QPT_UC ? CM_TRANSPORT_UC : CM_TRANSPORT_RC;
	request.path = id->path;
	cm_encode_ip_header(&header, &request);
	return send_request(id, &request);
}

static int send_reply(struct cm_id *id, const struct rdma_ucm_accept *command)
{
	bool is_datagram = id->qp_type == IBV_QPT_UD;
	struct cm_message reply;
	int err;

	if (id->connection->state != CM_REQ_RECEIVED)
		return refuse_state(id, "accept");
	err = compose(id, is_datagram ? CM_SIDR_REP : CM_REP, &command->conn_param, &command->ece,
		      &reply);
	if (err) {
		/* As on Linux, a failed accept rejects the request, so the peer does not wait. */
		cm_reject(id->connection, &(struct cm_message){ .status = CM_REJECT_CONSUMER });
		return err;
	}
	if (is_datagram) {
		reply.qkey = cm_id_qkey(id);
		reply.service_id = cm_service_id(id->port_space, id->source.port);
	}
	id->user_handle = command->uid;
	return cm_accept(id->connection, &reply);
}

/*
 * The active side sends ACCEPT too, without parameters, once its QP is ready. That sends the RTU.
 */
int ucma_accept(struct ucma_call *call)
{
	struct cm_id *id = call->id;

	if (id->connection && call->in.accept.conn_param.valid)
		return send_reply(id, &call->in.accept);
	return id->connection && !cm_confirm(id->connection) ? 0 : refuse_state(id, "accept");
}

int ucma_reject(struct ucma_call *call)
{
	const struct rdma_ucm_reject *command = &call->in.reject;
	struct cm_id *id = call->id;
	struct cm_message rejection = {
		.kind = id->qp_type == IBV_QPT_UD ? CM_SIDR_REP : CM_REJ,
		.status = command->reason ? command->reason : CM_REJECT_CONSUMER,
	};
	int err = put_private_data(&rejection, command->private_data, command->private_data_len);

	if (err)
		return err;
	if (rejection.status != CM_REJECT_CONSUMER && rejection.status != CM_REJECT_VENDOR_OPTION)
		return refuse(EINVAL, "a program cannot reject for reason %u", rejection.status);
	return id->connection && !cm_reject(id->connection, &rejection)
		       ? 0
		       : refuse_state(id, "reject");
}

int ucma_disconnect(struct ucma_call *call)
{
	if (!call->id->connection)
		return refuse_state(call->id, "disconnect");
	cm_disconnect(call->id->connection);
	return 0;
}

int ucma_notify(struct ucma_call *call)
{
	if (call->in.notify.event != IBV_EVENT_COMM_EST)
		return refuse(EINVAL, "rdma_cm has no use for event %u", call->in.notify.event);
	if (!call->id->connection)
		return refuse_state(call->id, "be established");
	return cm_establish(call->id->connection);
}
