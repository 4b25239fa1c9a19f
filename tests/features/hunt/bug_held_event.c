/* BUG: it destroys an rdma_cm id before acknowledging its event, and that call waits for ever. */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>

#include "bug_example.h"

static struct rdma_cm_event *await_event(struct rdma_event_channel *events,
					 enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	CHECK(rdma_get_cm_event(events, &event) == 0 && event->event == type);
	return event;
}

static void reject_request(struct rdma_event_channel *events)
{
	struct rdma_cm_event *request = await_event(events, RDMA_CM_EVENT_CONNECT_REQUEST);
	struct rdma_cm_id *id = request->id;

	CHECK(rdma_reject(id, NULL, 0) == 0);
	rdma_ack_cm_event(request);
	CHECK(rdma_destroy_id(id) == 0);
}

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct rdma_event_channel *events = rdma_create_event_channel();
	struct sockaddr_in server = { .sin_family = AF_INET,
				      .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct rdma_conn_param parameters = { .qp_num = 1 };
	struct rdma_cm_event *rejection;
	struct rdma_cm_id *listener;
	struct rdma_cm_id *id;

	CHECK(events && rdma_create_id(events, &listener, NULL, RDMA_PS_TCP) == 0);
	CHECK(rdma_bind_addr(listener, (struct sockaddr *)&server) == 0);
	CHECK(rdma_listen(listener, 1) == 0);
	server.sin_port = rdma_get_src_port(listener);

	CHECK(rdma_create_id(events, &id, NULL, RDMA_PS_TCP) == 0);
	CHECK(rdma_resolve_addr(id, NULL, (struct sockaddr *)&server, 2000) == 0);
	rdma_ack_cm_event(await_event(events, RDMA_CM_EVENT_ADDR_RESOLVED));
	CHECK(rdma_resolve_route(id, 2000) == 0);
	rdma_ack_cm_event(await_event(events, RDMA_CM_EVENT_ROUTE_RESOLVED));

	CHECK(rdma_connect(id, &parameters) == 0);
	reject_request(events);
	rejection = await_event(events, RDMA_CM_EVENT_REJECTED);
	if (fixed)
		rdma_ack_cm_event(rejection);
	CHECK(rdma_destroy_id(id) == 0);
	if (!fixed)
		rdma_ack_cm_event(rejection);
	CHECK(rdma_destroy_id(listener) == 0);
	rdma_destroy_event_channel(events);
	return EXIT_SUCCESS;
}
