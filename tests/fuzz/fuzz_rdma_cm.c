/*
 * rdma_cm's commands, in any order, between ids that really connect. The link is the local one, so
 * an address only ever names a file in the fuzzer's own fabric.
 */
#include <arpa/inet.h>
#include <fcntl.h>

#include "fuzz/input.h"
#include "fuzz/live/arena.h"
#include "fuzz/live/machine.h"
#include "kernel/ucma/commands.h"
#include "kernel/ucma/ucma.h"
#include "support/suite.h"

enum {
	CHANNEL_COUNT = 2,
	ID_LIMIT = 16,
	FIRST_PORT = 7471,
	WAIT_LIMIT = 1000,
};

struct id {
	int fd;
	uint32_t handle;
};

static struct program {
	int channels[CHANNEL_COUNT];
	struct id ids[ID_LIMIT];
	unsigned id_count;
	uint32_t membership;
	struct {
		struct rdma_ucm_cmd_hdr header;
		uint8_t body[sizeof(struct ucma_call)];
	} * request;
	union {
		uint32_t handle;
		struct rdma_ucm_event_resp event;
		struct rdma_ucm_query_route_resp route;
	} * reply;
	uint32_t *option;
} program;

static bool submit(int fd, uint32_t number, const void *body, size_t body_size)
{
	size_t size = sizeof(program.request->header) + body_size;

	program.request->header =
		(struct rdma_ucm_cmd_hdr){ number, body_size, sizeof(*program.reply) };
	memcpy(program.request->body, body, body_size);
	while (fuzz_one_in(12))
		fuzz_damage_fields(program.request, size);
	if (fuzz_one_in(128))
		size = fuzz_below(size);
	return machine_write(fd, program.request, size) >= 0;
}

#define SUBMIT(id, name, request)                                                                  \
	submit((id).fd, RDMA_USER_CM_CMD_##name, &(request), sizeof(request))
#define RESPONSE .response = (uintptr_t)program.reply

static struct id remember(int fd, uint32_t handle)
{
	return program.ids[program.id_count++ % ID_LIMIT] = (struct id){ fd, handle };
}

static struct id pick_id(void)
{
	unsigned count = MIN_OF(program.id_count, ID_LIMIT);

	return program.ids[(program.id_count - 1 - fuzz_below(count)) % ID_LIMIT];
}

static struct sockaddr_in6 pick_address(void)
{
	static const char *const hosts[] = { "::ffff:127.0.0.2", "::ffff:127.0.0.3",
					     "::ffff:127.0.0.4", "::ffff:127.0.0.5",
					     "::ffff:0.0.0.0",   "::",
					     "::ffff:127.0.0.1", "::1",
					     "::ffff:192.0.2.1", "::ffff:224.0.0.9",
					     "ff12:a01b::1" };
	struct sockaddr_in6 result;
	struct cm_address address;
	struct in6_addr ip;

	inet_pton(AF_INET6, FUZZ_PICK(hosts), &ip);
	address = cm_address_from(&ip, fuzz_one_in(8) ? 0 : FIRST_PORT + fuzz_below(4));
	cm_address_write(&address, &result);
	return result;
}

static struct id create_id(unsigned style)
{
	static const struct rdma_ucm_create_id styles[] = {
		{ .ps = RDMA_PS_TCP },
		{ .ps = RDMA_PS_TCP },
		{ .ps = RDMA_PS_UDP },
		{ .ps = RDMA_PS_IPOIB },
		{ .ps = RDMA_PS_IB, .qp_type = IBV_QPT_UC },
	};
	struct rdma_ucm_create_id request = styles[style % ARRAY_SIZE(styles)];
	const struct id channel = { .fd = FUZZ_PICK(program.channels) };

	request.uid = 1;
	request.response = (uintptr_t)program.reply;
	SUBMIT(channel, CREATE_ID, request);
	return remember(channel.fd, program.reply->handle);
}

static void bind_to(struct id id, struct sockaddr_in6 address)
{
	const struct rdma_ucm_bind_ip request = { .addr = address, .id = id.handle };

	SUBMIT(id, BIND_IP, request);
}

static void resolve_to(struct id id, struct sockaddr_in6 address)
{
	struct rdma_ucm_resolve_ip request = { .dst_addr = address, .id = id.handle };

	if (fuzz_one_in(4))
		request.src_addr = pick_address();
	SUBMIT(id, RESOLVE_IP, request);
}

static void bind_id(struct id id)
{
	bind_to(id, pick_address());
}

static void resolve_address(struct id id)
{
	resolve_to(id, pick_address());
}

static void listen_on(struct id id)
{
	const struct rdma_ucm_listen request = { id.handle, fuzz_below(3) };

	SUBMIT(id, LISTEN, request);
}

static void resolve_route(struct id id)
{
	const struct rdma_ucm_resolve_route request = { .id = id.handle };

	SUBMIT(id, RESOLVE_ROUTE, request);
}

static struct rdma_ucm_conn_param pick_terms(void)
{
	struct rdma_ucm_conn_param terms = { .qp_num = 2, .valid = true };

	if (fuzz_one_in(4))
		fuzz_damage_fields(&terms.private_data_len,
				   sizeof(terms) -
					   offsetof(struct rdma_ucm_conn_param, private_data_len));
	return terms;
}

static void connect_id(struct id id)
{
	const struct rdma_ucm_connect request = { .conn_param = pick_terms(), .id = id.handle };

	SUBMIT(id, CONNECT, request);
}

static void accept_id(struct id id)
{
	const struct rdma_ucm_accept request = { .uid = 1,
						 .conn_param = pick_terms(),
						 .id = id.handle };

	SUBMIT(id, ACCEPT, request);
}

static void confirm(struct id id)
{
	const struct rdma_ucm_accept request = { .id = id.handle };

	SUBMIT(id, ACCEPT, request);
}

static void reject(struct id id)
{
	const struct rdma_ucm_reject request = { .id = id.handle,
						 .private_data_len = fuzz_below(160) };

	SUBMIT(id, REJECT, request);
}

static void disconnect(struct id id)
{
	const struct rdma_ucm_disconnect request = { id.handle };

	SUBMIT(id, DISCONNECT, request);
}

static void notify(struct id id)
{
	const struct rdma_ucm_notify request = { id.handle, IBV_EVENT_COMM_EST };

	SUBMIT(id, NOTIFY, request);
}

static void query(struct id id)
{
	const struct rdma_ucm_query route = { RESPONSE, .id = id.handle };
	const struct rdma_ucm_init_qp_attr qp = { RESPONSE, .id = id.handle,
						  .qp_state = fuzz_below(IBV_QPS_SQD + 1) };

	SUBMIT(id, QUERY_ROUTE, route);
	SUBMIT(id, INIT_QP_ATTR, qp);
}

static void set_option(struct id id)
{
	struct rdma_ucm_set_option request = { .optval = (uintptr_t)program.option,
					       .id = id.handle };

	request.optname = fuzz_below(RDMA_OPTION_ID_ACK_TIMEOUT + 1);
	request.optlen = request.optname % RDMA_OPTION_ID_ACK_TIMEOUT ? sizeof(int) : 1;
	*program.option = fuzz_below(2) ? fuzz_below(UINT8_MAX) : 0;
	SUBMIT(id, SET_OPTION, request);
}

static void join(struct id id)
{
	const struct rdma_ucm_join_ip_mcast request = { RESPONSE, .addr = pick_address(),
							.id = id.handle };

	if (SUBMIT(id, JOIN_IP_MCAST, request))
		program.membership = program.reply->handle;
}

static void leave(struct id id)
{
	const struct rdma_ucm_destroy_id request = { RESPONSE, .id = program.membership };

	SUBMIT(id, LEAVE_MCAST, request);
}

static void destroy(struct id id)
{
	const struct rdma_ucm_destroy_id request = { RESPONSE, .id = id.handle };

	SUBMIT(id, DESTROY_ID, request);
}

static void migrate(struct id id)
{
	const struct rdma_ucm_migrate_id request = { RESPONSE, .id = id.handle, .fd = id.fd };
	const struct id moved = { FUZZ_PICK(program.channels), id.handle };

	if (SUBMIT(moved, MIGRATE_ID, request))
		remember(moved.fd, moved.handle);
}

static void write_event(struct id id)
{
	const struct ucma_write_event request = { .id = id.handle, .event = UCMA_USER };

	submit(id.fd, UCMA_WRITE_EVENT, &request, sizeof(request));
}

static void take_events(struct id id)
{
	const struct rdma_ucm_get_event request = { RESPONSE };

	machine_settle();
	while (SUBMIT(id, GET_EVENT, request))
		if (program.reply->event.event == UCMA_CONNECT_REQUEST)
			remember(id.fd, program.reply->event.id);
}

static void pass_time(struct id id)
{
	(void)id;
	for (unsigned waits = 1 << fuzz_below(6); waits && machine_wait(); waits--)
		continue;
}

/* A whole handshake, unless it is damaged, or the input leaves steps out. */
static void shake_hands(void)
{
	unsigned style = fuzz_below(UINT8_MAX);
	struct sockaddr_in6 address = pick_address();
	struct id listener = create_id(style);
	struct id caller = create_id(style);

	bind_to(listener, address);
	listen_on(listener);
	resolve_to(caller, address);
	resolve_route(caller);
	connect_id(caller);
	if (fuzz_one_in(6))
		return;
	take_events(listener);
	if (fuzz_one_in(6))
		return;
	accept_id(program.ids[(program.id_count - 1) % ID_LIMIT]);
	machine_settle();
	if (!fuzz_one_in(4))
		confirm(caller);
}

/* Connections outlive their ids for a time, but not for ever. */
static void assert_connections_end(void)
{
	machine_close_all();
	for (unsigned waits = 0; machine_wait(); waits++)
		assert_in_range(waits, 0, WAIT_LIMIT);
	for (const struct cm_device *device = cm_devices; device; device = device->next)
		for (size_t i = 0; device->port && i < CM_BUCKETS; i++)
			assert_true(list_is_empty(&device->agent.by_local_id[i]));
	cm_ids_forget_all();
	cm_memberships_forget_all();
}

void fuzz_target(void)
{
	static void (*const steps[])(struct id) = {
		bind_id,   resolve_address, listen_on,   resolve_route, connect_id,
		accept_id, confirm,         reject,      disconnect,    notify,
		query,     set_option,      join,        leave,         destroy,
		migrate,   write_event,     take_events, pass_time,
	};

	machine_start(FABRIC_LINK_LOCAL);
	program = (struct program){ .request = arena_take(sizeof(*program.request), 0),
				    .reply = arena_take(sizeof(*program.reply), 0),
				    .option = arena_take(sizeof(*program.option), 0) };
	for (unsigned i = 0; i < CHANNEL_COUNT; i++)
		program.channels[i] = ucma_open(O_RDWR | O_NONBLOCK | O_CLOEXEC);
	create_id(0);
	while (fuzz_has_more()) {
		void (*step)(struct id) = FUZZ_PICK(steps);

		if (fuzz_one_in(8))
			shake_hands();
		else
			step(fuzz_one_in(8) ? create_id(fuzz_below(UINT8_MAX)) : pick_id());
	}
	assert_connections_end();
}
