/* What a connection does when its owner asks, and when its timer expires. */
#include <errno.h>

#include "transport/cm/internal.h"

enum {
	DISCONNECT_REPEATS = 3,
	/* Long enough for several repeats of a message whose response was lost. */
	TIME_WAIT_TIMEOUT = CM_RESPONSE_TIMEOUT + 3,
	/* Each wait is twice the last, so together they take about one response timeout. */
	SEARCH_LIMIT = 8,
	FIRST_SEARCH_TIMEOUT = CM_RESPONSE_TIMEOUT - SEARCH_LIMIT,
};

static void start_timer(struct cm_connection *connection, unsigned timeout)
{
	path_start_timer(connection->path, &connection->timer, ib_timeout_ns(timeout));
}

/* Changes state and sets the timer. For a *_SENT state, send the message first. */
void cm_enter(struct cm_connection *connection, enum cm_state state)
{
	struct path *path = connection->path;

	connection->state = state;
	connection->was_established |= state == CM_ESTABLISHED;
	path_stop_timer(path, &connection->timer);
	if (state == CM_TIME_WAIT) {
		start_timer(connection, TIME_WAIT_TIMEOUT);
	} else if (state == CM_REQ_SENT || state == CM_REP_SENT || state == CM_DREQ_SENT) {
		connection->retries_left = connection->retries;
		connection->timeouts = 0;
		connection->granted_timeout = connection->response_timeout;
		silence_begin(path, &connection->silence);
		start_timer(connection, connection->response_timeout);
	}
}

void cm_report(struct cm_connection *connection, enum cm_event event,
	       const struct cm_message *message)
{
	if (connection->owner)
		connection->agent->ops->report(connection, event, message);
}

static void send_rej(struct cm_connection *connection, struct cm_message *rejection,
		     enum cm_subject subject)
{
	rejection->kind = CM_REJ;
	rejection->subject = subject;
	/* A peer that has not told us its id finds the connection by ours and the GUID. */
	if (rejection->status == CM_REJECT_TIMEOUT) {
		rejection->guid = connection->agent->guid;
		rejection->guid_length = sizeof(rejection->guid);
	}
	cm_send(connection, rejection);
	cm_enter(connection, CM_TIME_WAIT);
}

static void withdraw(struct cm_connection *connection)
{
	if (connection->is_datagram)
		cm_enter(connection, CM_TIME_WAIT);
	else
		send_rej(connection, &(struct cm_message){ .status = CM_REJECT_TIMEOUT },
			 CM_ABOUT_OTHER);
}

static void end_time_wait(struct cm_connection *connection)
{
	if (!connection->owner) {
		cm_destroy(connection);
		return;
	}
	connection->state = CM_CLOSED;
	if (connection->was_established)
		cm_report(connection, CM_EVENT_TIME_WAIT_OVER, NULL);
}

static void give_up(struct cm_connection *connection)
{
	if (connection->state == CM_DREQ_SENT) {
		cm_enter(connection, CM_TIME_WAIT);
		cm_report(connection, CM_EVENT_ABANDONED, NULL);
	} else {
		withdraw(connection);
		cm_report(connection, CM_EVENT_UNREACHABLE, NULL);
	}
}

void cm_await_listener(struct cm_connection *connection)
{
	connection->is_peer_gone = true;
	if (connection->searches == SEARCH_LIMIT)
		cm_reject_no_listener(connection);
	else
		start_timer(connection, FIRST_SEARCH_TIMEOUT + connection->searches++);
}

static void search(struct cm_connection *connection)
{
	if (!cm_must_ask_for_listener(connection) && !connection->agent->ops->seek(connection)) {
		cm_await_listener(connection);
		return;
	}
	connection->is_peer_gone = false;
	cm_resend(connection);
	cm_enter(connection, CM_REQ_SENT);
}

/* A message that has yet to leave costs no retry. */
static bool waits_for_turn(const struct cm_connection *connection)
{
	return connection->path->is_remote && list_is_linked(&connection->waiter.in_path);
}

void cm_expire(struct timer *timer, uint64_t now_ns)
{
	struct cm_connection *connection = container_of(timer, struct cm_connection, timer);
	struct path *path = connection->path;

	(void)now_ns;
	if (connection->state == CM_TIME_WAIT) {
		end_time_wait(connection);
		return;
	}
	if (connection->state == CM_REQ_SENT && connection->is_peer_gone) {
		search(connection);
		return;
	}
	if (silence_is_loss(path, &connection->silence) && !waits_for_turn(connection)) {
		uint64_t silence_ns =
			++connection->timeouts * ib_timeout_ns(connection->response_timeout);

		if (!connection->retries_left && silence_ns >= silence_min_timeout_ns(path)) {
			give_up(connection);
			return;
		}
		connection->retries_left -= connection->retries_left > 0;
		cm_resend(connection);
	}
	start_timer(connection, connection->response_timeout);
}

struct cm_connection *cm_connect(struct cm_agent *agent, struct path *path,
				 struct cm_message *request, void *owner)
{
	struct cm_connection *connection = cm_create(agent, path);

	if (!connection)
		return NULL;
	connection->owner = owner;
	connection->is_datagram = request->kind == CM_SIDR_REQ;
	connection->local_qpn = request->qpn & IB_QPN_MASK;
	connection->transaction = agent->next_transaction++;
	request->guid = agent->guid;
	request->sender_timeout = CM_RESPONSE_TIMEOUT;
	request->recipient_timeout = CM_RESPONSE_TIMEOUT;
	request->cm_retries = CM_RETRIES;
	cm_send(connection, request);
	cm_enter(connection, CM_REQ_SENT);
	return connection;
}

static void send_sidr_rep(struct cm_connection *connection, struct cm_message *reply,
			  enum cm_sidr_status status)
{
	reply->kind = CM_SIDR_REP;
	reply->status = status;
	cm_send(connection, reply);
	cm_enter(connection, CM_TIME_WAIT);
}

int cm_accept(struct cm_connection *connection, struct cm_message *reply)
{
	if (connection->state != CM_REQ_RECEIVED)
		return -EINVAL;
	if (connection->is_datagram) {
		send_sidr_rep(connection, reply, CM_SIDR_SUCCESS);
		return 0;
	}
	connection->local_qpn = reply->qpn & IB_QPN_MASK;
	reply->kind = CM_REP;
	reply->guid = connection->agent->guid;
	cm_send(connection, reply);
	cm_enter(connection, CM_REP_SENT);
	return 0;
}

static enum cm_subject subject_of_rejection(const struct cm_connection *connection)
{
	if (connection->state == CM_REQ_RECEIVED)
		return CM_ABOUT_REQ;
	return connection->state == CM_REP_RECEIVED ? CM_ABOUT_REP : CM_ABOUT_OTHER;
}

int cm_reject(struct cm_connection *connection, struct cm_message *rejection)
{
	switch (connection->state) {
	case CM_REQ_RECEIVED:
		if (!connection->is_datagram)
			break;
		send_sidr_rep(connection, rejection, CM_SIDR_REJECTED);
		return 0;
	case CM_REP_RECEIVED:
	case CM_REQ_SENT:
	case CM_REP_SENT:
		if (connection->is_datagram)
			return -EINVAL;
		break;
	default:
		return -EINVAL;
	}
	send_rej(connection, rejection, subject_of_rejection(connection));
	return 0;
}

int cm_confirm(struct cm_connection *connection)
{
	if (connection->state != CM_REP_RECEIVED)
		return -EINVAL;
	cm_send(connection, &(struct cm_message){ .kind = CM_RTU });
	cm_enter(connection, CM_ESTABLISHED);
	return 0;
}

int cm_establish(struct cm_connection *connection)
{
	if (connection->state != CM_REP_SENT)
		return connection->state == CM_ESTABLISHED ? -EISCONN : -EINVAL;
	cm_enter(connection, CM_ESTABLISHED);
	cm_report(connection, CM_EVENT_ESTABLISHED, NULL);
	return 0;
}

void cm_send_drep(struct cm_connection *connection)
{
	cm_send(connection, &(struct cm_message){ .kind = CM_DREP });
	cm_enter(connection, CM_TIME_WAIT);
}

static void send_dreq(struct cm_connection *connection)
{
	connection->transaction = connection->agent->next_transaction++;
	cm_send(connection, &(struct cm_message){ .kind = CM_DREQ, .qpn = connection->remote_qpn });
}

void cm_disconnect(struct cm_connection *connection)
{
	if (connection->state == CM_DREQ_RECEIVED) {
		cm_send_drep(connection);
	} else if (connection->state == CM_ESTABLISHED) {
		send_dreq(connection);
		cm_enter(connection, CM_DREQ_SENT);
	}
}

/*
 * Sends the DREQ several times. Linux would retransmit a lost one, but this process may exit now,
 * and a peer across a network cannot see that.
 */
static void repeat_disconnect(struct cm_connection *connection)
{
	if (connection->state != CM_DREQ_SENT || !connection->path->is_remote)
		return;
	for (unsigned i = 0; i < DISCONNECT_REPEATS && !waits_for_turn(connection); i++)
		cm_resend(connection);
}

void cm_release(struct cm_connection *connection)
{
	connection->owner = NULL;
	switch (connection->state) {
	case CM_REQ_SENT:
		withdraw(connection);
		break;
	case CM_REQ_RECEIVED:
	case CM_REP_SENT:
	case CM_REP_RECEIVED:
		cm_reject(connection, &(struct cm_message){ .status = CM_REJECT_CONSUMER });
		break;
	case CM_CLOSED:
		cm_destroy(connection);
		break;
	default:
		cm_disconnect(connection);
		repeat_disconnect(connection);
	}
}

/* Sends the message that cm_release() would, without changing state. */
static void send_at_exit(struct cm_connection *connection)
{
	struct cm_message rejection = { .kind = CM_REJ, .status = CM_REJECT_CONSUMER };

	switch (connection->state) {
	case CM_ESTABLISHED:
		send_dreq(connection);
		break;
	case CM_DREQ_SENT:
		cm_resend(connection);
		break;
	case CM_REQ_RECEIVED:
	case CM_REP_SENT:
	case CM_REP_RECEIVED:
		rejection.subject = subject_of_rejection(connection);
		cm_send(connection, &rejection);
		break;
	default:
		break;
	}
}

static void send_bucket_at_exit(struct list *bucket)
{
	list_for_each(node, bucket) {
		struct cm_connection *connection =
			container_of(node, struct cm_connection, by_local_id);

		if (connection->path->is_remote && !connection->is_datagram)
			send_at_exit(connection);
	}
}

/* Sends in rounds, so that a socket that overflows loses repeats rather than first copies. */
void cm_disconnect_at_exit(struct cm_agent *agent)
{
	agent->is_leaving = true;
	for (unsigned round = 0; round <= DISCONNECT_REPEATS; round++)
		for (size_t i = 0; i < CM_BUCKETS; i++)
			send_bucket_at_exit(&agent->by_local_id[i]);
}
