#include "conformance/cm/ids.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <rdma/rdma_verbs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/live_fault.h"
#include "support/verbs.h"

enum {
	RESOLVE_TIMEOUT_MS = 2000,
	QUEUE_DEPTH = 4,
	PATTERN_SEED = 1,
};

/* An id's context. */
struct resources {
	struct rdma_cm_id *id; /* NULL once closed */
	struct ibv_mr *mr;
	uint8_t sent[MESSAGE_SIZE];
	uint8_t received[MESSAGE_SIZE];
};

struct sockaddr *address_of(const char *ip, uint16_t port)
{
	struct sockaddr_in6 *v6 = suite_alloc(sizeof(*v6));
	struct sockaddr_in *v4 = (struct sockaddr_in *)v6;

	v6->sin6_family = strchr(ip, ':') ? AF_INET6 : AF_INET;
	v6->sin6_port = htons(port);
	assert_int_equal(inet_pton(v6->sin6_family, ip,
				   strchr(ip, ':') ? (void *)&v6->sin6_addr : &v4->sin_addr),
			 1);
	return (struct sockaddr *)v6;
}

void assert_address(const struct sockaddr *address, const char *ip, uint16_t port)
{
	assert_memory_equal(address, address_of(ip, port),
			    strchr(ip, ':') ? sizeof(struct sockaddr_in6)
					    : sizeof(struct sockaddr_in));
}

void require_ipv6(void)
{
	struct ifaddrs *entries = NULL;
	bool is_found = false;

	assert_ok(getifaddrs(&entries));
	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
		const struct sockaddr_in6 *address = (const struct sockaddr_in6 *)entry->ifa_addr;

		is_found |= address && address->sin6_family == AF_INET6 &&
			    IN6_IS_ADDR_LOOPBACK(&address->sin6_addr);
	}
	freeifaddrs(entries);
	if (!is_found) {
		print_message("skipped: this machine has no ::1\n");
		skip();
	}
}

static void close_channel(void *channel)
{
	rdma_destroy_event_channel(channel);
}

struct rdma_event_channel *channel_open(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	assert_non_null(channel);
	suite_defer(close_channel, channel);
	return channel;
}

static void close_id(void *object)
{
	struct resources *resources = object;
	struct rdma_cm_id *id = resources->id;

	if (!id)
		return;
	resources->id = NULL;
	if (id->qp)
		rdma_destroy_qp(id);
	if (resources->mr)
		rdma_dereg_mr(resources->mr);
	assert_ok(rdma_destroy_id(id));
}

void id_close(struct rdma_cm_id *id)
{
	close_id(id->context);
}

static void adopt(struct rdma_cm_id *id)
{
	struct resources *resources = suite_alloc(sizeof(*resources));

	resources->id = id;
	id->context = resources;
	suite_defer(close_id, resources);
}

struct rdma_cm_id *id_open(struct rdma_event_channel *channel, enum rdma_port_space port_space)
{
	struct rdma_cm_id *id = NULL;

	assert_ok(rdma_create_id(channel, &id, NULL, port_space));
	adopt(id);
	return id;
}

int id_set_flag(struct rdma_cm_id *id, int option)
{
	return rdma_set_option(id, RDMA_OPTION_ID, option, &(int){ 1 }, sizeof(int));
}

struct rdma_cm_id *id_open_uc(const char *ip, uint16_t port, bool is_passive)
{
	struct rdma_addrinfo info = { .ai_flags = is_passive ? RAI_PASSIVE : 0,
				      .ai_family = AF_INET,
				      .ai_qp_type = IBV_QPT_UC,
				      .ai_port_space = RDMA_PS_IB };
	struct rdma_event_channel *channel = channel_open();
	struct rdma_cm_id *id = NULL;

	*(is_passive ? &info.ai_src_addr : &info.ai_dst_addr) = address_of(ip, port);
	*(is_passive ? &info.ai_src_len : &info.ai_dst_len) = sizeof(struct sockaddr_in);
	assert_ok(rdma_create_ep(&id, &info, NULL, NULL));
	adopt(id);
	assert_ok(rdma_migrate_id(id, channel));
	return id;
}

struct rdma_cm_id *id_new(void)
{
	return id_open(channel_open(), RDMA_PS_TCP);
}

struct rdma_cm_id *id_listening(const char *ip, uint16_t port, int backlog)
{
	struct rdma_cm_id *id = id_new();

	assert_ok(rdma_bind_addr(id, address_of(ip, port)));
	assert_ok(rdma_listen(id, backlog));
	return id;
}

void id_resolve(struct rdma_cm_id *id, const char *ip, uint16_t port)
{
	assert_ok(rdma_resolve_addr(id, NULL, address_of(ip, port), RESOLVE_TIMEOUT_MS));
	assert_event(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	assert_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

struct rdma_cm_id *id_routed(const char *ip, uint16_t port)
{
	struct rdma_cm_id *id = id_new();

	id_resolve(id, ip, port);
	return id;
}

struct rdma_cm_event *event_next(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *copy = suite_alloc(sizeof(*copy) + UINT8_MAX);
	struct rdma_conn_param *param = &copy->param.conn;
	struct rdma_cm_event *event = NULL;

	assert_true(becomes_readable(channel->fd, WAIT_LIMIT_MS));
	assert_ok(rdma_get_cm_event(channel, &event));
	*copy = *event;
	if (param->private_data_len)
		param->private_data =
			memcpy(copy + 1, param->private_data, param->private_data_len);
	assert_ok(rdma_ack_cm_event(event));
	if (copy->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		adopt(copy->id);
	assert_string_equal(rdma_event_str(copy->event), rdma_event_str(type));
	return copy;
}

void assert_event(struct rdma_cm_id *id, enum rdma_cm_event_type type, int status)
{
	const struct rdma_cm_event *event = event_next(id->channel, type);

	assert_ptr_equal(event->id, id);
	assert_int_equal(event->status, status);
}

void assert_no_event(struct rdma_event_channel *channel)
{
	assert_false(becomes_readable(channel->fd, QUIET_MS));
}

void id_create_qp(struct rdma_cm_id *id)
{
	struct resources *resources = id->context;
	struct ibv_qp_init_attr attr = {
		.qp_type = id->qp_type,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0 },
	};

	assert_ok(rdma_create_qp(id, NULL, &attr));
	resources->mr = rdma_reg_msgs(id, resources, sizeof(*resources));
	assert_non_null(resources->mr);
	assert_ok(rdma_post_recv(id, NULL, resources->received, MESSAGE_SIZE, resources->mr));
}

void id_connect(struct rdma_cm_id *id)
{
	id_create_qp(id);
	assert_ok(rdma_connect(id, NULL));
}

struct rdma_cm_id *id_next_request(struct rdma_cm_id *listener)
{
	const struct rdma_cm_event *event =
		event_next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);

	assert_ptr_equal(event->listen_id, listener);
	id_create_qp(event->id);
	return event->id;
}

struct call call_establish(struct rdma_cm_id *listener, struct rdma_cm_id *client)
{
	struct rdma_cm_id *server;

	id_connect(client);
	server = id_next_request(listener);
	assert_ok(rdma_accept(server, NULL));
	assert_event(client, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_event(server, RDMA_CM_EVENT_ESTABLISHED, 0);
	return (struct call){ client, server };
}

enum ibv_wc_status id_send(struct rdma_cm_id *id)
{
	struct resources *resources = id->context;

	pattern_fill(resources->sent, MESSAGE_SIZE, PATTERN_SEED);
	assert_ok(rdma_post_send(id, NULL, resources->sent, MESSAGE_SIZE, resources->mr,
				 IBV_SEND_SIGNALED));
	return cq_next(id->send_cq).status;
}

void assert_received(struct rdma_cm_id *id)
{
	const struct resources *resources = id->context;

	assert_int_equal(cq_next_success(id->recv_cq).byte_len, MESSAGE_SIZE);
	assert_pattern(resources->received, MESSAGE_SIZE, PATTERN_SEED);
}

void host_inject(const char *ip, const char *spec)
{
	char arguments[128];

	snprintf(arguments, sizeof(arguments), "--addr %s %s", ip, spec);
	live_fault_give(arguments);
}

struct peer peer_start(const char *run_options)
{
	struct peer peer;
	char *command = NULL;

	assert_true(asprintf(&command,
			     "exec '%s' \"$TEST_PROVIDER\" --device \"$TEST_MODEL\" %s -- '%s'",
			     WITH_PROVIDER_PATH, run_options, PEER_PATH) > 0);
	suite_defer(free, command);
	peer.child = child_run(command);
	message_receive(peer.child->socket, &peer.pid, sizeof(peer.pid));
	return peer;
}

void peer_order(struct peer peer, enum order order)
{
	message_send(peer.child->socket, &order, sizeof(order));
}

void peer_await(struct peer peer)
{
	enum order done;

	message_receive(peer.child->socket, &done, sizeof(done));
}

void peer_exit(struct peer peer)
{
	assert_ok(shutdown(peer.child->socket, SHUT_WR));
	assert_int_equal(child_wait(peer.child), 0);
}

void peer_kill(struct peer peer)
{
	assert_ok(kill(peer.pid, SIGKILL));
	assert_int_equal(child_wait(peer.child), 128 + SIGKILL);
}

struct rdma_cm_id *peer_call(struct peer peer, const char *ip)
{
	struct rdma_cm_id *id = id_routed(ip, PORT);

	peer_order(peer, ORDER_ACCEPT);
	id_connect(id);
	assert_event(id, RDMA_CM_EVENT_ESTABLISHED, 0);
	peer_await(peer);
	return id;
}
