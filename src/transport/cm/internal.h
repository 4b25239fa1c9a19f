/* What the connection manager's files share. */
#pragma once

#include "transport/cm/cm.h"

/* agent.c: the tables of connections, and sending. */

struct cm_connection *cm_create(struct cm_agent *agent, struct path *path);
void cm_destroy(struct cm_connection *connection);
void cm_index_by_remote_id(struct cm_connection *connection);
struct cm_connection *cm_find_local(struct cm_agent *agent, const struct path *path, uint32_t id);
struct cm_connection *cm_find_remote(struct cm_agent *agent, const struct path *path, uint32_t id);

/* Sends a response without keeping a copy. If it is lost, the peer repeats its request. */
void cm_respond(struct cm_agent *agent, struct path *path, const struct cm_message *request,
		struct cm_message *response);

/* Sends the connection's next message, and keeps it for cm_resend(). */
void cm_send(struct cm_connection *connection, struct cm_message *message);
void cm_resend(struct cm_connection *connection);

/* connection.c: states and timers. */

void cm_expire(struct timer *timer, uint64_t now_ns);
void cm_enter(struct cm_connection *connection, enum cm_state state);
void cm_report(struct cm_connection *connection, enum cm_event event,
	       const struct cm_message *message);
void cm_send_drep(struct cm_connection *connection);

/* receive.c */

void cm_reject_no_listener(struct cm_connection *connection);

/* Across a network, only repeating the request shows whether a listener has appeared. */
static inline bool cm_must_ask_for_listener(const struct cm_connection *connection)
{
	return connection->path->is_remote;
}
