#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include "pair/must.h"
#include "stress/lifecycle/scenarios.h"

enum {
	DEPTH = 4,
	MESSAGE_BYTES = 2000,
	RESOLVE_TIMEOUT_MS = 2000,
	EVENT_WAIT_LIMIT_MS = 30000,
};

#define GROUP "239.1.2.3"

/* As on Linux, an id may be unusable after one of these has failed. */
#define STEP(call)                                                                                 \
	do {                                                                                       \
		errno = 0;                                                                         \
		if (call) {                                                                        \
			scope_check_refusal(#call, errno);                                         \
			scope_abandon(#call, "refused");                                           \
		}                                                                                  \
	} while (0)

static struct sockaddr *address_of(const char *ip, __be16 port)
{
	struct sockaddr_in *address = scope_alloc(sizeof(*address));

	*address = (struct sockaddr_in){ AF_INET, port, { inet_addr(ip) }, { 0 } };
	return (struct sockaddr *)address;
}

static int destroy_channel(struct rdma_event_channel *channel)
{
	rdma_destroy_event_channel(channel);
	return 0;
}

static int destroy_qp(struct rdma_cm_id *id)
{
	rdma_destroy_qp(id);
	return 0;
}

static struct rdma_cm_id *create_id(struct rdma_event_channel *channel, enum rdma_port_space space)
{
	struct rdma_cm_id *id = NULL;

	DO_ERRNO(rdma_create_id(channel, &id, NULL, space));
	DEFER(rdma_destroy_id, id);
	return id;
}

/* Returns the id that the event is about. */
static struct rdma_cm_id *await(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct pollfd readable = { .fd = channel->fd, .events = POLLIN };
	struct rdma_cm_event *event = NULL;
	struct rdma_cm_event copy;

	if (poll(&readable, 1, EVENT_WAIT_LIMIT_MS) != 1)
		errx(EXIT_FAILURE, "%s never came", rdma_event_str(type));
	DO_ERRNO(rdma_get_cm_event(channel, &event));
	copy = *event;
	rdma_ack_cm_event(event);
	if (copy.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		DEFER(rdma_destroy_id, copy.id);
	if (copy.event != type)
		scope_abandon(rdma_event_str(type), rdma_event_str(copy.event));
	return copy.id;
}

static void equip(struct endpoint *end, struct rdma_cm_id *id, const char *model)
{
	struct ibv_qp_init_attr attr;

	end_open(end, id->verbs, model, DEPTH, MESSAGE_BYTES);
	attr = end_qp_attr(end, id->qp_type, NULL);
	DO_ERRNO(rdma_create_qp(id, end->pd, &attr));
	DEFER(destroy_qp, id);
	end->qp = id->qp;
}

static int leave(struct rdma_cm_id *id)
{
	return rdma_leave_multicast(id, id->context);
}

static void join_and_leave(struct rdma_event_channel *channel, const char *model)
{
	struct sockaddr *group = address_of(GROUP, 0);
	struct rdma_cm_id *id = create_id(channel, RDMA_PS_UDP);
	struct endpoint end;

	STEP(rdma_bind_addr(id, address_of(FIRST_HOST, 0)));
	equip(&end, id, model);
	STEP(rdma_join_multicast(id, group, NULL));
	id->context = group;
	DEFER(leave, id);
	await(channel, RDMA_CM_EVENT_MULTICAST_JOIN);
}

/* The ids share a channel, so that the failure of either ends the wait for the other. */
void rdma_cm_scenario(void *argument)
{
	struct scenario *scenario = argument;
	struct rdma_event_channel *channel = MAKE(rdma_create_event_channel(), destroy_channel);
	struct rdma_cm_id *listener = create_id(channel, RDMA_PS_TCP);
	struct rdma_cm_id *client = create_id(channel, RDMA_PS_TCP);
	struct rdma_cm_id *server;
	struct endpoint ends[2];

	STEP(rdma_bind_addr(listener, address_of(SECOND_HOST, 0)));
	STEP(rdma_listen(listener, 1));
	STEP(rdma_resolve_addr(client, address_of(FIRST_HOST, 0),
			       address_of(SECOND_HOST, rdma_get_src_port(listener)),
			       RESOLVE_TIMEOUT_MS));
	await(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	STEP(rdma_resolve_route(client, RESOLVE_TIMEOUT_MS));
	await(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	equip(&ends[0], client, scenario->traits->model);
	STEP(rdma_connect(client, NULL));
	server = await(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	equip(&ends[1], server, scenario->traits->model);
	STEP(rdma_accept(server, NULL));
	await(channel, RDMA_CM_EVENT_ESTABLISHED);
	await(channel, RDMA_CM_EVENT_ESTABLISHED);
	for (unsigned round = 0; round < scenario->rounds; round++) {
		send_verified(&ends[0], &ends[1], MESSAGE_BYTES, scenario->sleeps);
		send_verified(&ends[1], &ends[0], MESSAGE_BYTES, scenario->sleeps);
	}
	STEP(rdma_disconnect(client));
	await(channel, RDMA_CM_EVENT_DISCONNECTED);
	STEP(rdma_disconnect(server));
	await(channel, RDMA_CM_EVENT_DISCONNECTED);
	if (scenario->traits->features & HAS_MULTICAST)
		join_and_leave(channel, scenario->traits->model);
	scenario->contexts[0] = client->verbs;
	scenario->contexts[1] = server->verbs;
}
