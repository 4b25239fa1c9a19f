/* An agent's tables of connections, and the sending of their messages. */
#include <stdlib.h>

#include "transport/cm/internal.h"

enum {
	SERIAL_MASK = (1 << CM_SERIAL_BITS) - 1
};

void cm_agent_init(struct cm_agent *agent, const struct cm_agent_ops *ops, uint64_t guid,
		   unsigned slot, uint64_t seed)
{
	assert(slot <= UINT32_MAX >> CM_SERIAL_BITS);
	*agent = (struct cm_agent){
		.ops = ops,
		.guid = guid,
		.slot = slot,
		.next_serial = (uint32_t)(seed >> 32),
		.next_transaction = seed,
	};
	for (size_t i = 0; i < CM_BUCKETS; i++) {
		list_init(&agent->by_local_id[i]);
		list_init(&agent->by_remote_id[i]);
	}
}

static struct cm_connection *find_by_local_id(struct cm_agent *agent, uint32_t id)
{
	list_for_each(node, &agent->by_local_id[id % CM_BUCKETS]) {
		struct cm_connection *connection =
			container_of(node, struct cm_connection, by_local_id);

		if (connection->local_id == id)
			return connection;
	}
	return NULL;
}

struct cm_connection *cm_find_local(struct cm_agent *agent, const struct path *path, uint32_t id)
{
	struct cm_connection *connection = find_by_local_id(agent, id);

	return connection && connection->path == path && !connection->is_peer_gone ? connection
										   : NULL;
}

struct cm_connection *cm_find_remote(struct cm_agent *agent, const struct path *path, uint32_t id)
{
	list_for_each(node, &agent->by_remote_id[id % CM_BUCKETS]) {
		struct cm_connection *connection =
			container_of(node, struct cm_connection, by_remote_id);

		if (connection->remote_id == id && connection->path == path &&
		    !connection->is_peer_gone)
			return connection;
	}
	return NULL;
}

void cm_index_by_remote_id(struct cm_connection *connection)
{
	list_append(&connection->agent->by_remote_id[connection->remote_id % CM_BUCKETS],
		    &connection->by_remote_id);
}

/* Picks an unused communication id. Returns 0, which is never a valid id, if all are in use. */
static uint32_t choose_id(struct cm_agent *agent)
{
	for (unsigned tried = 0; tried <= SERIAL_MASK; tried++) {
		uint32_t id = agent->slot << CM_SERIAL_BITS | (agent->next_serial++ & SERIAL_MASK);

		if (id && !find_by_local_id(agent, id))
			return id;
	}
	return 0;
}

static void resume_sending(struct path_waiter *waiter)
{
	cm_resend(container_of(waiter, struct cm_connection, waiter));
}

struct cm_connection *cm_create(struct cm_agent *agent, struct path *path)
{
	uint32_t id = choose_id(agent);
	struct cm_connection *connection = id ? malloc(sizeof(*connection)) : NULL;

	if (!connection)
		return NULL;
	*connection = (struct cm_connection){
		.agent = agent,
		.path = path,
		.local_id = id,
		.response_timeout = CM_RESPONSE_TIMEOUT,
		.retries = CM_RETRIES,
		.waiter.resume = resume_sending,
	};
	timer_init(&connection->timer, cm_expire);
	list_init(&connection->waiter.in_path);
	list_init(&connection->by_remote_id);
	list_append(&agent->by_local_id[id % CM_BUCKETS], &connection->by_local_id);
	agent->ops->hold_path(path);
	return connection;
}

static void leave_path(struct cm_connection *connection)
{
	path_stop_timer(connection->path, &connection->timer);
	list_remove(&connection->waiter.in_path);
	connection->agent->ops->drop_path(connection->path);
}

void cm_destroy(struct cm_connection *connection)
{
	leave_path(connection);
	list_remove(&connection->by_local_id);
	list_remove(&connection->by_remote_id);
	free(connection);
}

void cm_redirect(struct cm_connection *connection, struct path *path)
{
	connection->agent->ops->hold_path(path);
	leave_path(connection);
	connection->path = path;
}

/* CM packets are marked one-sided, since programs wait for them without calling a verb. */
static bool transmit(struct cm_agent *agent, struct path *path, const uint8_t mad[CM_MAD_SIZE],
		     unsigned flags)
{
	const struct ib_headers headers = {
		.opcode = IB_OP_UD_SEND,
		.pkey = IB_DEFAULT_PKEY,
		.dest_qpn = IB_MANAGEMENT_QPN,
		.src_qpn = IB_MANAGEMENT_QPN,
		.qkey = CM_QKEY,
		.psn = agent->next_psn++ & IB_QPN_MASK,
	};
	const struct iovec payload = { (void *)mad, CM_MAD_SIZE };
	struct packet packet = {
		.payload = &payload,
		.payload_length = CM_MAD_SIZE,
		.payload_parts = 1,
		.flags = PACKET_ONE_SIDED | flags,
	};

	packet.flags |= PACKET_FOR_HOST;
	return ib_send(path, &headers, &packet);
}

void cm_respond(struct cm_agent *agent, struct path *path, const struct cm_message *request,
		struct cm_message *response)
{
	uint8_t mad[CM_MAD_SIZE];

	response->transaction = request->transaction;
	response->recipient_id = request->sender_id;
	response->service_id = request->service_id;
	cm_encode(response, mad);
	transmit(agent, path, mad, PACKET_REPLY);
}

/* Over a network, many connections must take turns, or they would overflow the peer's socket. */
static uint8_t pacing_flags(const struct cm_connection *connection)
{
	enum cm_kind kind = connection->last_kind;
	bool awaits_response =
		kind == CM_REQ || kind == CM_SIDR_REQ || kind == CM_REP || kind == CM_DREQ;
	bool can_wait = connection->path->is_remote && !connection->agent->is_leaving;

	return awaits_response && can_wait ? PACKET_OPENING : 0;
}

void cm_resend(struct cm_connection *connection)
{
	if (connection->is_peer_gone || transmit(connection->agent, connection->path,
						 connection->last_mad, pacing_flags(connection)))
		list_remove(&connection->waiter.in_path);
	else
		path_wait_for_room(connection->path, &connection->waiter);
}

void cm_send(struct cm_connection *connection, struct cm_message *message)
{
	message->transaction = connection->transaction;
	message->sender_id = connection->local_id;
	message->recipient_id = connection->remote_id;
	connection->last_kind = message->kind;
	cm_encode(message, connection->last_mad);
	cm_resend(connection);
}
