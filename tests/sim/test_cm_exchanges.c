/* Two connection managers on the simulated network. */
#include <errno.h>
#include <stdio.h>

#include "sim/schedule.h"
#include "sim/trace.h"
#include "support/suite.h"
#include "transport/cm/cm.h"

enum {
	CLIENT,
	SERVER,
	CALL_LIMIT = 48,
};

#define MOMENT_NS NS_PER_MS
#define RESPONSE_NS ib_timeout_ns(CM_RESPONSE_TIMEOUT)

/* What one side's owner knows of a connection. */
struct party {
	struct cm_connection *connection;
	char events[16]; /* a letter of EVENT_LETTERS for each */
	uint16_t status;
};

#define EVENT_LETTERS "rjedux." /* replied, rejected, established, ..., in the enum's order */

struct rig {
	struct sim_network network;
	struct cm_agent agents[2];
	struct party parties[2][CALL_LIMIT]; /* a request's private data is its index */
	enum cm_admission admission;
	bool has_listener;
	int path_users;
};

static struct rig *rig;

static enum cm_admission admit(struct cm_connection *connection, const struct cm_message *request)
{
	struct party *party = &rig->parties[SERVER][request->private_data[0] % CALL_LIMIT];

	if (rig->admission != CM_ADMITTED || party->connection)
		return rig->admission == CM_BUSY ? CM_BUSY : CM_NO_LISTENER;
	party->connection = connection;
	connection->owner = party;
	return CM_ADMITTED;
}

static void report(struct cm_connection *connection, enum cm_event event,
		   const struct cm_message *message)
{
	struct party *party = connection->owner;
	size_t length = strlen(party->events);

	assert_true(length + 1 < sizeof(party->events));
	party->events[length] = EVENT_LETTERS[event];
	if (message)
		party->status = message->status;
}

static bool seek(struct cm_connection *connection)
{
	(void)connection;
	return rig->has_listener;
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

	assert_true(ib_parse(&end->path, rx_packet, &packet));
	assert_int_equal(packet.headers.opcode, IB_OP_UD_SEND);
	assert_int_equal(packet.headers.dest_qpn, 1);
	assert_int_equal(packet.headers.src_qpn, 1);
	assert_int_equal(packet.headers.qkey, 0x80010000);
	cm_receive(&rig->agents[end->side], &end->path, &packet);
}

static void resume(struct sim_end *end)
{
	path_resume_waiters(&end->path);
}

static void describe(struct sim_end *sender, const struct sim_record *record, char *text,
		     size_t size)
{
	(void)sender;
	(void)record;
	(void)snprintf(text, size, "MAD");
}

static void release(struct party *party)
{
	if (party->connection)
		cm_release(party->connection);
	party->connection = NULL;
}

/* Whatever state a connection is left in, it goes in the end. */
static void finish(void)
{
	rig->admission = CM_NO_LISTENER;
	for (unsigned i = 0; i < 2 * CALL_LIMIT; i++)
		release(&rig->parties[i % 2][i / 2]);
	sim_run_until_idle(&rig->network);
	assert_int_equal(rig->path_users, 0);
}

static void start(void)
{
	static const struct sim_ops sim_ops = { receive, resume, describe };
	static const struct cm_agent_ops ops = { admit, report, seek, hold_path, drop_path };

	rig = suite_alloc(sizeof(*rig));
	sim_init(&rig->network, &sim_ops);
	for (unsigned side = CLIENT; side <= SERVER; side++)
		cm_agent_init(&rig->agents[side], &ops, side + 1, side * 5, 0);
}

static struct path *path_of(unsigned side)
{
	return &rig->network.ends[side].path;
}

static struct party *call(enum cm_kind kind, uint8_t index)
{
	struct cm_message request = { .kind = kind, .qpn = 100 + index, .private_data = { index } };
	struct party *party = &rig->parties[CLIENT][index];

	party->connection = cm_connect(&rig->agents[CLIENT], path_of(CLIENT), &request, party);
	assert_non_null(party->connection);
	return party;
}

static void pass(uint64_t duration_ns)
{
	sim_run_for(&rig->network, duration_ns);
}

static bool is_in(const struct party *party, enum cm_state state)
{
	return party->connection && party->connection->state == state;
}

/* The two programs: accept, confirm, hang up at once, and answer the hang-up. */
static void play(unsigned index)
{
	struct party *client = &rig->parties[CLIENT][index];
	struct party *server = &rig->parties[SERVER][index];

	if (is_in(server, CM_REQ_RECEIVED))
		cm_accept(server->connection, &(struct cm_message){ .qpn = 200 + index });
	if (is_in(client, CM_REP_RECEIVED))
		cm_confirm(client->connection);
	else if (is_in(client, CM_ESTABLISHED))
		cm_disconnect(client->connection);
	if (is_in(server, CM_DREQ_RECEIVED))
		cm_disconnect(server->connection);
}

static void play_out(unsigned count)
{
	for (unsigned step = 0; step < 100; step++) {
		pass(RESPONSE_NS / 4);
		for (unsigned i = 0; i < count; i++)
			play(i);
	}
}

static void assert_clean_calls(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		assert_string_equal(rig->parties[CLIENT][i].events, "rd.");
		assert_string_equal(rig->parties[SERVER][i].events, "ed.");
	}
}

/* Leaves call 0 with the server in that state. */
static struct party *advance_server_to(enum cm_state state)
{
	struct party *server = &rig->parties[SERVER][0];

	call(CM_REQ, 0);
	for (pass(MOMENT_NS); !is_in(server, state); pass(MOMENT_NS))
		play(0);
	return server;
}

static void a_call_takes_five_messages(NO_STATE)
{
	start();
	assert_int_equal(advance_server_to(CM_ESTABLISHED)->connection->local_id >> CM_SERIAL_BITS,
			 rig->agents[SERVER].slot);
	play_out(1);
	assert_clean_calls(1);
	sim_assert_trace(&rig->network, CLIENT, "MAD, MAD, MAD");
	sim_assert_trace(&rig->network, SERVER, "MAD, MAD");
	finish();
}

static void any_of_them_may_be_lost(NO_STATE)
{
	for (unsigned losses = 0; losses <= 0xff; losses++) {
		start();
		rig->network.ends[CLIENT].drop_mask = losses & 0xf;
		rig->network.ends[SERVER].drop_mask = losses >> 4;
		call(CM_REQ, 0);
		play_out(1);
		assert_clean_calls(1);
		finish();
	}
}

static void calls_wait_their_turn_on_a_full_path(NO_STATE)
{
	start();
	rig->network.shape.room = 2;
	for (unsigned i = 0; i < CALL_LIMIT; i++)
		call(CM_REQ, i);
	pass(RESPONSE_NS / 2);
	for (unsigned i = 0; i < CALL_LIMIT; i++)
		assert_true(is_in(&rig->parties[SERVER][i], CM_REQ_RECEIVED));
	play_out(CALL_LIMIT);
	assert_clean_calls(CALL_LIMIT);
	finish();
}

static void run_faulty_calls(uint64_t seed)
{
	start();
	rig->network.random.state = seed;
	rig->network.faults = (struct sim_faults){ 0.1, 0.3, 0.5, 0.02 };
	for (unsigned i = 0; i < 8; i++)
		call(CM_REQ, i);
	play_out(8);
	assert_clean_calls(8);
	finish();
}

static void each_event_comes_once_under_faults(NO_STATE)
{
	sim_for_each_seed(100, run_faulty_calls);
}

/* Real ids and states, so that the noise gets past the lookups. */
static void send_noise(struct sim_network *network)
{
	unsigned side = sim_below(network, 2);
	const struct cm_connection *own = rig->parties[side][sim_below(network, 4)].connection;
	const struct ib_headers headers = {
		.opcode = IB_OP_UD_SEND, .dest_qpn = 1, .src_qpn = 1, .qkey = CM_QKEY
	};
	struct cm_message message;
	uint8_t mad[CM_MAD_SIZE];

	for (size_t i = 0; i < sizeof(message); i++)
		((uint8_t *)&message)[i] = sim_below(network, 256);
	message.kind = CM_REQ + sim_below(network, CM_SIDR_REP - CM_REQ + 1);
	message.sender_timeout %= CM_RESPONSE_TIMEOUT + 2;
	if (own) {
		message.sender_id = own->local_id;
		message.recipient_id = own->remote_id;
		message.qpn = own->remote_qpn;
	}
	cm_encode(&message, mad);
	ib_send(path_of(side), &headers,
		&(struct packet){ .payload = &(struct iovec){ mad, sizeof(mad) },
				  .payload_parts = 1,
				  .payload_length = sizeof(mad) });
}

static void run_noisy_calls(uint64_t seed)
{
	struct sim_network *network;

	start();
	network = &rig->network;
	network->random.state = seed;
	for (unsigned i = 0; i < 4; i++)
		call(i ? CM_REQ : CM_SIDR_REQ, i);
	for (unsigned step = 0; step < 60; step++) {
		send_noise(network);
		pass(sim_one_in(network, 4) ? RESPONSE_NS : MOMENT_NS);
		play(sim_below(network, 4));
		if (sim_one_in(network, 20))
			release(&rig->parties[sim_below(network, 2)][sim_below(network, 4)]);
		if (sim_one_in(network, 100))
			cm_path_lost(&rig->agents[step % 2], path_of(step % 2));
	}
	finish();
}

static void messages_out_of_turn_leave_nothing_behind(NO_STATE)
{
	sim_for_each_seed(200, run_noisy_calls);
}

static void a_silent_peer_is_unreachable_after_fifteen_retries(NO_STATE)
{
	struct party *client;

	start();
	rig->network.ends[CLIENT].cut_until_ns = NEVER_NS;
	client = call(CM_REQ, 0);
	pass(16 * RESPONSE_NS - MOMENT_NS);
	assert_int_equal(rig->network.log_length, 16);
	assert_string_equal(client->events, "");
	pass(2 * MOMENT_NS);
	assert_string_equal(client->events, "u");
	finish();
}

static void an_unanswered_dreq_is_abandoned(NO_STATE)
{
	struct party *server;

	start();
	server = advance_server_to(CM_ESTABLISHED);
	rig->network.ends[SERVER].cut_until_ns = NEVER_NS;
	pass(100 * RESPONSE_NS);
	assert_string_equal(server->events, "e");
	cm_disconnect(server->connection);
	pass(17 * RESPONSE_NS);
	assert_string_equal(server->events, "ex");
	finish();
}

static void assert_call_outlasts_its_retries(void)
{
	struct party *client = call(CM_REQ, 0);

	pass(100 * RESPONSE_NS);
	assert_string_equal(client->events, "");
	rig->admission = CM_ADMITTED;
	play_out(1);
	assert_clean_calls(1);
	finish();
}

static void a_slow_busy_or_unscheduled_server_is_waited_for(NO_STATE)
{
	start();
	assert_call_outlasts_its_retries();
	start();
	rig->admission = CM_BUSY;
	assert_call_outlasts_its_retries();
	start();
	rig->network.ends[SERVER].asleep_until_ns = 100 * RESPONSE_NS;
	assert_call_outlasts_its_retries();
}

static void a_lost_rejection_is_repeated(NO_STATE)
{
	struct party *server;

	start();
	server = advance_server_to(CM_REQ_RECEIVED);
	rig->network.ends[SERVER].drop_mask = 3;
	release(server);
	pass(3 * RESPONSE_NS);
	assert_null(server->connection);
	assert_string_equal(rig->parties[CLIENT][0].events, "j");
	assert_int_equal(rig->parties[CLIENT][0].status, CM_REJECT_CONSUMER);
	finish();
}

static void a_withdrawn_request_rejects_the_server(NO_STATE)
{
	struct party *server;

	start();
	server = advance_server_to(CM_REQ_RECEIVED);
	release(&rig->parties[CLIENT][0]);
	pass(MOMENT_NS);
	assert_string_equal(server->events, "j");
	assert_int_equal(server->status, CM_REJECT_TIMEOUT);
	assert_int_equal(cm_accept(server->connection, &(struct cm_message){ 0 }), -EINVAL);
	finish();
}

static void crossed_dreqs_disconnect_each_side_once(NO_STATE)
{
	start();
	cm_disconnect(advance_server_to(CM_ESTABLISHED)->connection);
	cm_disconnect(rig->parties[CLIENT][0].connection);
	sim_run_until_idle(&rig->network);
	assert_clean_calls(1);
	finish();
}

static void a_peers_death_ends_a_connection_in_any_state(NO_STATE)
{
	static const struct {
		enum cm_state state;
		const char *client_events;
		const char *server_events;
	} cases[] = {
		{ CM_REQ_RECEIVED, "j", "j" },
		{ CM_REP_SENT, "rj", "j" },
		{ CM_ESTABLISHED, "rd", "ed" },
		{ CM_DREQ_RECEIVED, "rd", "ed" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start();
		advance_server_to(cases[i].state);
		for (unsigned side = CLIENT; side <= SERVER; side++)
			cm_path_lost(&rig->agents[side], path_of(side));
		pass(RESPONSE_NS);
		assert_string_equal(rig->parties[CLIENT][0].events, cases[i].client_events);
		assert_string_equal(rig->parties[SERVER][0].events, cases[i].server_events);
		finish();
	}
}

static void a_listener_that_is_a_moment_late_gets_the_request(NO_STATE)
{
	start();
	rig->network.ends[CLIENT].drop_mask = 1;
	cm_await_listener(call(CM_REQ, 0)->connection);
	pass(RESPONSE_NS / 4);
	rig->has_listener = true;
	play_out(1);
	assert_clean_calls(1);
	finish();
}

static void so_does_one_on_another_machine_and_only_for_a_moment(NO_STATE)
{
	const struct party *early;
	const struct party *hopeless;

	start();
	path_of(CLIENT)->is_remote = true;
	rig->admission = CM_NO_LISTENER;
	early = call(CM_REQ, 0);
	pass(RESPONSE_NS / 4);
	rig->admission = CM_ADMITTED;
	pass(RESPONSE_NS / 2);
	assert_string_equal(early->events, "");
	assert_true(is_in(&rig->parties[SERVER][0], CM_REQ_RECEIVED));

	rig->admission = CM_NO_LISTENER;
	hopeless = call(CM_REQ, 1);
	pass(RESPONSE_NS + MOMENT_NS);
	assert_string_equal(hopeless->events, "j");
	assert_int_equal(hopeless->status, CM_REJECT_NO_LISTENER);
	finish();
}

static void a_datagram_service_answers_once_or_refuses(NO_STATE)
{
	struct party *clients;

	start();
	clients = call(CM_SIDR_REQ, 0);
	call(CM_SIDR_REQ, 1);
	pass(MOMENT_NS);
	rig->admission = CM_NO_LISTENER;
	call(CM_SIDR_REQ, 2);
	rig->network.ends[SERVER].drop_mask = 7;
	release(&rig->parties[SERVER][1]);
	play_out(1);
	for (unsigned i = 0; i < 3; i++)
		assert_string_equal(clients[i].events, "r");
	assert_int_equal(clients[0].status, CM_SIDR_SUCCESS);
	assert_int_equal(clients[1].status, CM_SIDR_REJECTED);
	assert_int_equal(clients[2].status, CM_SIDR_NO_LISTENER);
	finish();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_call_takes_five_messages),
		TEST(any_of_them_may_be_lost),
		TEST(calls_wait_their_turn_on_a_full_path),
		TEST(each_event_comes_once_under_faults),
		TEST(messages_out_of_turn_leave_nothing_behind),
		TEST(a_silent_peer_is_unreachable_after_fifteen_retries),
		TEST(an_unanswered_dreq_is_abandoned),
		TEST(a_slow_busy_or_unscheduled_server_is_waited_for),
		TEST(a_lost_rejection_is_repeated),
		TEST(a_withdrawn_request_rejects_the_server),
		TEST(crossed_dreqs_disconnect_each_side_once),
		TEST(a_peers_death_ends_a_connection_in_any_state),
		TEST(a_listener_that_is_a_moment_late_gets_the_request),
		TEST(so_does_one_on_another_machine_and_only_for_a_moment),
		TEST(a_datagram_service_answers_once_or_refuses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
