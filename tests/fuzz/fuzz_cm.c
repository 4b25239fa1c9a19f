/* The connection manager. Whatever state a connection is talked into, it must go once released. */
#include <stdio.h>

#include "fuzz/packet_damage.h"
#include "support/suite.h"
#include "transport/cm/cm.h"

enum {
	CONNECTION_LIMIT = 2
};

enum call {
	/* Lower numbers stand for whatever a program would do next. */
	CALL_ACCEPT = 8,
	CALL_REJECT,
	CALL_CONFIRM,
	CALL_ESTABLISH,
	CALL_DISCONNECT,
	CALL_RELEASE,
	CALL_LOSE_PATH,
	CALL_COUNT,
};

struct host {
	struct cm_agent agent;
	struct cm_connection *connections[CONNECTION_LIMIT]; /* each is its connection's owner */
};

static struct rig {
	struct sim_network network;
	struct host hosts[2];
	bool is_closing;
	int path_users;
} * rig;

static enum cm_admission admit(struct cm_connection *connection, const struct cm_message *request)
{
	struct host *host = container_of(connection->agent, struct host, agent);
	struct cm_ip_header header;

	if (rig->is_closing || !cm_decode_ip_header(request, &header))
		return CM_NO_LISTENER;
	for (unsigned i = 0; i < CONNECTION_LIMIT; i++) {
		if (!host->connections[i]) {
			host->connections[i] = connection;
			connection->owner = &host->connections[i];
			return CM_ADMITTED;
		}
	}
	return CM_BUSY;
}

static void report(struct cm_connection *connection, enum cm_event event,
		   const struct cm_message *message)
{
	assert_ptr_equal(*(struct cm_connection **)connection->owner, connection);
	assert_int_equal(message != NULL, event == CM_EVENT_REPLIED || event == CM_EVENT_REJECTED);
}

static bool seek(struct cm_connection *connection)
{
	(void)connection;
	return fuzz_one_in(2);
}

static void hold_path(struct path *path)
{
	(void)path;
	rig->path_users++;
}

static void drop_path(struct path *path)
{
	(void)path;
	rig->path_users--;
}

static void receive(struct sim_end *end, const struct rx_packet *rx_packet)
{
	struct ib_packet packet;

	if (ib_parse(&end->path, rx_packet, &packet) && packet.headers.opcode == IB_OP_UD_SEND)
		cm_receive(&rig->hosts[end->side].agent, &end->path, &packet);
}

static void resume(struct sim_end *end)
{
	(void)end;
}

static void describe(struct sim_end *sender, const struct sim_record *record, char *text,
		     size_t size)
{
	(void)sender;
	(void)record;
	snprintf(text, size, "MAD");
}

static void release(struct cm_connection **owner)
{
	if (*owner)
		cm_release(*owner);
	*owner = NULL;
}

static void open_connection(unsigned side, struct cm_connection **owner)
{
	struct cm_message request = { .kind = fuzz_one_in(4) ? CM_SIDR_REQ : CM_REQ };

	cm_encode_ip_header(&(struct cm_ip_header){ .source_port = 1 }, &request);
	*owner =
		cm_connect(&rig->hosts[side].agent, &rig->network.ends[side].path, &request, owner);
	assert_non_null(*owner);
}

static enum call choose_call(const struct cm_connection *connection)
{
	enum call call = fuzz_below(CALL_COUNT);

	if (call >= CALL_ACCEPT)
		return call;
	if (connection->state == CM_REQ_RECEIVED)
		return CALL_ACCEPT;
	if (connection->state == CM_REP_RECEIVED)
		return CALL_CONFIRM;
	return connection->state >= CM_TIME_WAIT ? CALL_RELEASE : CALL_DISCONNECT;
}

static void act(unsigned side)
{
	struct cm_connection **owner = &rig->hosts[side].connections[fuzz_below(CONNECTION_LIMIT)];

	if (!*owner) {
		open_connection(side, owner);
		return;
	}
	switch (choose_call(*owner)) {
	case CALL_ACCEPT:
		cm_accept(*owner, &(struct cm_message){ 0 });
		break;
	case CALL_REJECT:
		cm_reject(*owner, &(struct cm_message){ .status = CM_REJECT_CONSUMER });
		break;
	case CALL_CONFIRM:
		cm_confirm(*owner);
		break;
	case CALL_ESTABLISH:
		cm_establish(*owner);
		break;
	case CALL_DISCONNECT:
		cm_disconnect(*owner);
		break;
	case CALL_RELEASE:
		release(owner);
		break;
	default:
		cm_path_lost(&rig->hosts[side].agent, &rig->network.ends[side].path);
	}
}

void fuzz_target(void)
{
	static const struct sim_ops sim_ops = { receive, resume, describe };
	static const struct cm_agent_ops ops = { admit, report, seek, hold_path, drop_path };

	rig = suite_alloc(sizeof(*rig));
	sim_init(&rig->network, &sim_ops);
	for (unsigned side = 0; side < ARRAY_SIZE(rig->hosts); side++)
		cm_agent_init(&rig->hosts[side].agent, &ops, side + 1, side, 0);
	damage_packets(&rig->network, act);
	rig->is_closing = true;
	for (unsigned side = 0; side < ARRAY_SIZE(rig->hosts); side++)
		for (unsigned i = 0; i < CONNECTION_LIMIT; i++)
			release(&rig->hosts[side].connections[i]);
	sim_run_until_idle(&rig->network);
	assert_int_equal(rig->path_users, 0);
}
