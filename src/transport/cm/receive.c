/* Handles incoming messages and the death of a peer. A message in the wrong state is ignored. */
#include "transport/cm/internal.h"

enum {
	/* The MRA timeout that Linux asks for while its program decides whether to accept. */
	DECISION_TIMEOUT = 24,
	/* Linux's own response timeout, which is how long its peers wait out a full backlog. */
	BACKLOG_TIMEOUT = 20,
	/* A floor on the peer's requested timeout: retransmitting faster would only flood it. */
	SHORTEST_TIMEOUT = 12,
};

static struct cm_message no_listener(bool is_datagram)
{
	if (is_datagram)
		return (struct cm_message){ .kind = CM_SIDR_REP, .status = CM_SIDR_NO_LISTENER };
	return (struct cm_message){ .kind = CM_REJ, .status = CM_REJECT_NO_LISTENER };
}

static struct cm_message more_time(const struct cm_message *request, uint32_t id, uint8_t timeout)
{
	return (struct cm_message){
		.kind = CM_MRA,
		.sender_id = id,
		.subject = request->kind == CM_REQ ? CM_ABOUT_REQ : CM_ABOUT_REP,
		.sender_timeout = timeout,
	};
}

static void on_new_request(struct cm_agent *agent, struct path *from,
			   const struct cm_message *request)
{
	struct cm_connection *connection = cm_create(agent, from);
	bool is_datagram = request->kind == CM_SIDR_REQ;
	enum cm_admission admission;
	struct cm_message response;

	if (!connection)
		return;
	connection->state = CM_REQ_RECEIVED;
	connection->is_datagram = is_datagram;
	connection->remote_id = request->sender_id;
	connection->remote_qpn = request->qpn;
	connection->transaction = request->transaction;
	connection->response_timeout = MAX_OF(request->sender_timeout, SHORTEST_TIMEOUT);
	connection->retries = request->cm_retries;
	admission = agent->ops->admit(connection, request);
	if (admission == CM_ADMITTED) {
		cm_index_by_remote_id(connection);
		return;
	}
	response = admission == CM_BUSY ? more_time(request, 0, BACKLOG_TIMEOUT)
					: no_listener(is_datagram);
	if (admission != CM_BUSY || !is_datagram)
		cm_respond(agent, from, request, &response);
	cm_destroy(connection);
}

/* The peer has repeated its REQ or REP, so our response is late or lost. */
static void on_repeat(struct cm_connection *connection, const struct cm_message *request)
{
	enum cm_kind last = connection->last_kind;

	if (connection->state == CM_REQ_RECEIVED || connection->state == CM_REP_RECEIVED) {
		struct cm_message response =
			more_time(request, connection->local_id, DECISION_TIMEOUT);

		if (!connection->is_datagram)
			cm_respond(connection->agent, connection->path, request, &response);
	} else if (last == CM_REJ || last == CM_RTU || last == CM_SIDR_REP ||
		   connection->state == CM_REP_SENT) {
		cm_resend(connection);
	}
}

/*
 * An MRA adds retries rather than lengthening the timeout, as the final response can be lost too.
 */
static void on_mra(struct cm_connection *connection, const struct cm_message *mra)
{
	enum cm_state waiting = mra->subject == CM_ABOUT_REQ ? CM_REQ_SENT : CM_REP_SENT;

	if (connection->state != waiting || mra->sender_timeout <= connection->granted_timeout)
		return;
	connection->granted_timeout = mra->sender_timeout;
	connection->retries_left = (uint64_t)(connection->retries + 1)
				   << (mra->sender_timeout - connection->response_timeout);
}

static void on_rej(struct cm_connection *connection, const struct cm_message *rejection)
{
	if (connection->state > CM_ESTABLISHED)
		return;
	cm_enter(connection, CM_TIME_WAIT);
	cm_report(connection, CM_EVENT_REJECTED, rejection);
}

static void on_reply(struct cm_connection *connection, const struct cm_message *reply)
{
	if (connection->state != CM_REQ_SENT) {
		if (!connection->is_datagram && reply->transaction == connection->transaction)
			on_repeat(connection, reply);
		return;
	}
	connection->remote_id = reply->sender_id;
	connection->remote_qpn = reply->qpn;
	cm_enter(connection, connection->is_datagram ? CM_TIME_WAIT : CM_REP_RECEIVED);
	cm_report(connection, CM_EVENT_REPLIED, reply);
}

static void on_dreq(struct cm_connection *connection, const struct cm_message *request)
{
	/* A DREQ implies that the peer has sent its RTU, even if that was lost. */
	cm_establish(connection);
	if (connection->state != CM_ESTABLISHED && connection->state != CM_DREQ_SENT)
		return;
	connection->transaction = request->transaction;
	if (connection->state == CM_DREQ_SENT)
		cm_send_drep(connection);
	else
		cm_enter(connection, CM_DREQ_RECEIVED);
	cm_report(connection, CM_EVENT_DISCONNECTED, NULL);
}

static void on_drep(struct cm_connection *connection)
{
	if (connection->state != CM_DREQ_SENT)
		return;
	cm_enter(connection, CM_TIME_WAIT);
	cm_report(connection, CM_EVENT_DISCONNECTED, NULL);
}

static void deliver(struct cm_connection *connection, const struct cm_message *message)
{
	switch (message->kind) {
	case CM_REQ:
	case CM_SIDR_REQ:
		on_repeat(connection, message);
		break;
	case CM_MRA:
		on_mra(connection, message);
		break;
	case CM_REJ:
		on_rej(connection, message);
		break;
	case CM_REP:
	case CM_SIDR_REP:
		on_reply(connection, message);
		break;
	case CM_RTU:
		cm_establish(connection);
		break;
	case CM_DREQ:
		if (message->qpn == connection->local_qpn)
			on_dreq(connection, message);
		break;
	case CM_DREP:
		on_drep(connection);
		break;
	}
}

static struct cm_connection *find_recipient(struct cm_agent *agent, const struct path *from,
					    const struct cm_message *message)
{
	bool is_datagram = message->kind == CM_SIDR_REQ || message->kind == CM_SIDR_REP;
	struct cm_connection *connection =
		message->recipient_id ? cm_find_local(agent, from, message->recipient_id)
				      : cm_find_remote(agent, from, message->sender_id);

	if (!connection || connection->is_datagram != is_datagram ||
	    (connection->remote_id && connection->remote_id != message->sender_id))
		return NULL;
	return connection;
}

static bool may_find_listener_yet(const struct cm_connection *connection,
				  const struct cm_message *message)
{
	struct cm_message refusal = no_listener(connection->is_datagram);

	return connection->state == CM_REQ_SENT && cm_must_ask_for_listener(connection) &&
	       message->kind == refusal.kind && message->status == refusal.status;
}

bool cm_read_message(const struct ib_packet *packet, struct cm_message *message)
{
	uint8_t mad[CM_MAD_SIZE];

	return packet->headers.qkey == CM_QKEY && packet->payload_length == sizeof(mad) &&
	       ib_place(packet, &(struct iovec){ mad, sizeof(mad) }, 1) && cm_decode(mad, message);
}

void cm_receive(struct cm_agent *agent, struct path *from, const struct ib_packet *packet)
{
	struct cm_connection *connection;
	struct cm_message message;

	if (!cm_read_message(packet, &message)) {
		count_drop(from->counters, COUNTER_DROP_MALFORMED);
		return;
	}
	connection = find_recipient(agent, from, &message);
	if (message.kind == CM_DREQ && (!connection || connection->state >= CM_TIME_WAIT))
		cm_respond(
			agent, from, &message,
			&(struct cm_message){ .kind = CM_DREP, .sender_id = message.recipient_id });
	else if (connection && may_find_listener_yet(connection, &message))
		cm_await_listener(connection);
	else if (connection)
		deliver(connection, &message);
	else if (message.kind == CM_REQ || message.kind == CM_SIDR_REQ)
		on_new_request(agent, from, &message);
	else
		count_drop(from->counters, COUNTER_DROP_UNDELIVERABLE);
}

void cm_reject_no_listener(struct cm_connection *connection)
{
	struct cm_message refusal = no_listener(connection->is_datagram);

	deliver(connection, &refusal);
}

static void on_peer_gone(struct cm_connection *connection)
{
	if (connection->state == CM_REQ_SENT) {
		cm_await_listener(connection);
		return;
	}
	connection->is_peer_gone = true;
	if (connection->state >= CM_ESTABLISHED)
		on_dreq(connection, &(struct cm_message){ .kind = CM_DREQ });
	else if (!connection->is_datagram)
		on_rej(connection,
		       &(struct cm_message){ .kind = CM_REJ, .status = CM_REJECT_CONSUMER });
}

void cm_path_lost(struct cm_agent *agent, struct path *path)
{
	for (size_t i = 0; i < CM_BUCKETS; i++)
		list_for_each(node, &agent->by_local_id[i]) {
			struct cm_connection *connection =
				container_of(node, struct cm_connection, by_local_id);

			if (connection->path == path && !connection->is_peer_gone)
				on_peer_gone(connection);
		}
}
