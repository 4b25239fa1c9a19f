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

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct rdma_event_channel *events = rdma_create_event_channel();
	struct sockaddr_in server = { .sin_family = AF_INET,
				      .sin_port = htons(7471),
				      .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct rdma_conn_param parameters = { .qp_num = 1 };
	struct rdma_cm_event *rejection;
	struct rdma_cm_id *id;

	CHECK(events && rdma_create_id(events, &id, NULL, RDMA_PS_TCP) == 0);
	CHECK(rdma_resolve_addr(id, NULL, (struct sockaddr *)&server, 2000) == 0);
	rdma_ack_cm_event(await_event(events, RDMA_CM_EVENT_ADDR_RESOLVED));
	CHECK(rdma_resolve_route(id, 2000) == 0);
	rdma_ack_cm_event(await_event(events, RDMA_CM_EVENT_ROUTE_RESOLVED));

	/* Nothing listens there, so this takes the path that cleans up after a failure. */
	CHECK(rdma_connect(id, &parameters) == 0);
	rejection = await_event(events, RDMA_CM_EVENT_REJECTED);
	if (fixed)
		rdma_ack_cm_event(rejection);
	CHECK(rdma_destroy_id(id) == 0);
	if (!fixed)
		rdma_ack_cm_event(rejection);
	rdma_destroy_event_channel(events);
	return EXIT_SUCCESS;
}
