/* rdma_cm's calls that are made to fail, and an adapter that breaks under its ids. */
#include "conformance/cm/ids.h"

/* The call fails once, and then does what it would have done. */
#define assert_fails_once(function, ...)                                                           \
	do {                                                                                       \
		host_inject(HOST, "errno=EADDRINUSE,fail=" #function);                             \
		assert_fails(function(__VA_ARGS__), EADDRINUSE);                                   \
		assert_ok(function(__VA_ARGS__));                                                  \
	} while (0)

TEST_CASE(each_step_of_a_connection_can_fail_and_be_repeated)
{
	struct rdma_cm_id *listener = id_new();
	struct rdma_cm_id *client = id_new();
	struct rdma_cm_id *server;
	struct rdma_cm_id *spare;

	assert_fails_once(rdma_create_id, client->channel, &spare, NULL, RDMA_PS_TCP);
	assert_fails_once(rdma_migrate_id, spare, listener->channel);
	assert_fails_once(rdma_set_option, spare, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS,
			  &(uint8_t){ 8 }, 1);
	assert_ok(rdma_destroy_id(spare));
	assert_fails_once(rdma_bind_addr, listener, address_of(HOST, PORT));
	assert_fails_once(rdma_listen, listener, 0);
	assert_fails_once(rdma_resolve_addr, client, NULL, address_of(HOST, PORT), WAIT_LIMIT_MS);
	assert_event(client, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_fails_once(rdma_resolve_route, client, WAIT_LIMIT_MS);
	assert_event(client, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	id_create_qp(client);
	assert_fails_once(rdma_connect, client, NULL);
	server = id_next_request(listener);
	assert_ok(rdma_accept(server, NULL));
	assert_event(client, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_event(server, RDMA_CM_EVENT_ESTABLISHED, 0);
	assert_fails_once(rdma_disconnect, client);
	assert_event(server, RDMA_CM_EVENT_DISCONNECTED, 0);
}

TEST_CASE(a_request_that_cannot_be_accepted_can_be_rejected)
{
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 0);
	struct rdma_cm_id *client = id_routed(HOST, PORT);
	struct rdma_cm_id *server;

	id_connect(client);
	server = id_next_request(listener);
	host_inject(HOST, "fail=rdma_accept");
	assert_fails(rdma_accept(server, NULL), ENOMEM);
	assert_fails_once(rdma_reject, server, NULL, 0);
	assert_event(client, RDMA_CM_EVENT_REJECTED, REJECT_CONSUMER);
}

TEST_CASE(joining_can_fail)
{
	struct rdma_cm_id *id = id_open(channel_open(), RDMA_PS_UDP);

	assert_ok(rdma_bind_addr(id, address_of(HOST, 0)));
	host_inject(HOST, "fail=rdma_join_multicast");
	assert_fails(rdma_join_multicast(id, address_of("239.1.2.3", 0), NULL), ENOMEM);
	assert_no_event(id->channel);
}

/* The last test, as librdmacm keeps its broken context. */
TEST_CASE(a_fatal_error_removes_the_ids_of_its_adapter)
{
	struct rdma_cm_id *listener = id_listening(HOST, PORT, 0);
	struct rdma_cm_id *wildcard = id_listening("0.0.0.0", PORT + 1, 0);
	struct rdma_cm_id *idle = id_new();
	struct rdma_cm_id *client = peer_call(peer_start("--addr " OTHER_HOST), OTHER_HOST);

	host_inject(HOST, "fatal");
	assert_event(listener, RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
	assert_event(client, RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
	assert_fails(rdma_listen(listener, 0), ENXIO);
	assert_fails(rdma_bind_addr(idle, address_of(HOST, PORT)), ENODEV);
	assert_no_event(wildcard->channel);
	assert_no_event(client->channel);
	assert_ok(rdma_resolve_addr(idle, NULL, address_of(OTHER_HOST, PORT), WAIT_LIMIT_MS));
	assert_event(idle, RDMA_CM_EVENT_ADDR_ERROR, -ENODEV);
}
