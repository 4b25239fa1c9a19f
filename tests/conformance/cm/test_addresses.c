/* Binding and resolving. */
#include <arpa/inet.h>

#include "conformance/cm/ids.h"
#include "support/traits.h"

static int bind_new(const char *ip, uint16_t port)
{
	return rdma_bind_addr(id_new(), address_of(ip, port));
}

static struct rdma_cm_id *id_with(int option)
{
	struct rdma_cm_id *id = id_new();

	assert_ok(id_set_flag(id, option));
	return id;
}

TEST_CASE(only_a_specific_address_gives_a_device)
{
	struct rdma_cm_id *specific = id_new();
	struct rdma_cm_id *wildcard = id_new();
	union ibv_gid gid;

	assert_ok(rdma_bind_addr(specific, address_of(HOST, PORT)));
	assert_non_null(specific->verbs);
	assert_int_equal(specific->port_num, 1);
	assert_address(rdma_get_local_addr(specific), HOST, PORT);
	assert_ok(ibv_query_gid(specific->verbs, 1, host_gid_index(), &gid));
	assert_memory_equal(&specific->route.addr.addr.ibaddr.sgid, &gid, sizeof(gid));

	assert_ok(rdma_bind_addr(wildcard, address_of("0.0.0.0", PORT + 1)));
	assert_null(wildcard->verbs);
	assert_fails(rdma_bind_addr(wildcard, address_of(HOST, PORT + 2)), EINVAL);
	assert_fails(bind_new(OTHER_HOST, PORT), EADDRNOTAVAIL);
}

TEST_CASE(port_0_takes_a_free_ephemeral_port)
{
	struct rdma_event_channel *channel = channel_open();
	bool *is_taken = suite_alloc(UINT16_MAX + 1);

	for (int i = 0; i < 1000; i++) {
		struct rdma_cm_id *id = id_open(channel, RDMA_PS_TCP);
		uint16_t port;

		assert_ok(i % 2 ? rdma_listen(id, 1) : rdma_bind_addr(id, address_of(HOST, 0)));
		port = ntohs(rdma_get_src_port(id));
		assert_in_range(port, 32768, 60999);
		assert_false(is_taken[port]);
		is_taken[port] = true;
	}
}

/*
 * Linux merges the locks of adjacent ports. That must change neither the errno nor when each port
 * is free again.
 */
static void bind_beside_free_ports(void *ports)
{
	const uint16_t *port = ports;

	assert_fails(rdma_bind_addr(id_new(), address_of(HOST, port[0])), EADDRINUSE);
	assert_fails(rdma_bind_addr(id_new(), address_of("0.0.0.0", port[0])), EADDRNOTAVAIL);
	assert_ok(rdma_bind_addr(id_new(), address_of(HOST, port[1])));
	assert_fails(rdma_bind_addr(id_new(), address_of(HOST, port[2])), EADDRNOTAVAIL);
}

TEST_CASE(other_processes_see_which_ephemeral_ports_are_taken)
{
	struct rdma_cm_id *ids[] = { id_new(), id_new(), id_new() };
	uint16_t ports[ARRAY_SIZE(ids)];

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		assert_ok(rdma_bind_addr(ids[i], address_of(i < 2 ? HOST : "0.0.0.0", 0)));
		ports[i] = ntohs(rdma_get_src_port(ids[i]));
	}
	id_close(ids[1]);
	assert_int_equal(child_wait(child_fork(bind_beside_free_ports, ports)), 0);
}

TEST_CASE(a_port_is_taken_until_its_id_is_destroyed)
{
	struct rdma_cm_id *holder = id_listening(HOST, PORT, 0);

	assert_fails(bind_new(HOST, PORT), EADDRINUSE);
	assert_fails(bind_new("0.0.0.0", PORT), EADDRNOTAVAIL);
	assert_ok(rdma_bind_addr(id_open(channel_open(), RDMA_PS_UDP), address_of(HOST, PORT)));
	id_close(holder);
	assert_ok(bind_new("0.0.0.0", PORT));
	assert_fails(bind_new(HOST, PORT), EADDRNOTAVAIL);
}

TEST_CASE(a_hosts_processes_share_its_ports)
{
	struct peer neighbour;

	id_close(id_listening(HOST, PORT, 0));
	neighbour = peer_start("");
	peer_start("--addr " OTHER_HOST);
	assert_fails(bind_new(HOST, PORT), EADDRNOTAVAIL);
	assert_fails(rdma_bind_addr(id_with(RDMA_OPTION_ID_REUSEADDR), address_of("::", PORT)),
		     EADDRNOTAVAIL);
	assert_ok(bind_new(HOST, PORT + 1));
	peer_kill(neighbour);
	assert_ok(bind_new(HOST, PORT));
}

TEST_CASE(reuseaddr_shares_a_port_until_one_listens)
{
	struct rdma_cm_id *first = id_with(RDMA_OPTION_ID_REUSEADDR);
	struct rdma_cm_id *second = id_with(RDMA_OPTION_ID_REUSEADDR);

	assert_ok(rdma_bind_addr(first, address_of(HOST, PORT)));
	assert_ok(rdma_bind_addr(second, address_of(HOST, PORT)));
	assert_fails(bind_new(HOST, PORT), EADDRINUSE);
	assert_fails(rdma_listen(first, 0), EADDRINUSE);
	id_close(second);
	assert_ok(rdma_listen(first, 0));
	assert_fails(rdma_bind_addr(id_with(RDMA_OPTION_ID_REUSEADDR), address_of(HOST, PORT)),
		     EADDRINUSE);
	assert_fails(id_set_flag(first, RDMA_OPTION_ID_REUSEADDR), EINVAL);
}

TEST_CASE(the_ipv6_wildcard_serves_ipv4_unless_afonly)
{
	struct rdma_cm_id *both = id_listening("::", PORT, 0);
	struct rdma_cm_id *before = id_with(RDMA_OPTION_ID_AFONLY);
	struct rdma_cm_id *after = id_new();
	struct rdma_cm_id *client = id_routed(HOST, PORT + 1);

	assert_fails(bind_new("0.0.0.0", PORT), EADDRNOTAVAIL);
	assert_address(rdma_get_local_addr(call_establish(both, id_routed(HOST, PORT)).server),
		       HOST, PORT);

	assert_ok(rdma_bind_addr(before, address_of("::", PORT + 1)));
	assert_ok(rdma_listen(before, 0));
	id_connect(client);
	assert_event(client, RDMA_CM_EVENT_REJECTED, REJECT_NO_LISTENER);
	assert_ok(bind_new("0.0.0.0", PORT + 1));

	assert_ok(rdma_bind_addr(after, address_of("::", PORT + 2)));
	assert_ok(id_set_flag(after, RDMA_OPTION_ID_AFONLY));
	assert_ok(bind_new("0.0.0.0", PORT + 2));
}

TEST_CASE(each_address_of_a_port_has_its_own_listener)
{
	struct rdma_cm_id *v4;
	struct rdma_cm_id *v6;
	struct call call;

	require_ipv6();
	v4 = id_listening(HOST, PORT, 0);
	v6 = id_listening("::1", PORT, 0);
	call_establish(v4, id_routed(HOST, PORT));
	call = call_establish(v6, id_routed("::1", PORT));
	assert_address(rdma_get_peer_addr(call.server), "::1",
		       ntohs(rdma_get_src_port(call.client)));
	assert_int_equal(id_send(call.client), IBV_WC_SUCCESS);
	assert_received(call.server);
}

TEST_CASE(resolving_gives_a_source_and_a_path)
{
	struct rdma_cm_id *id = id_routed(OTHER_HOST, PORT);
	struct ibv_port_attr port;

	assert_address(rdma_get_peer_addr(id), OTHER_HOST, PORT);
	assert_int_not_equal(rdma_get_src_port(id), 0);
	assert_address(rdma_get_local_addr(id), HOST, ntohs(rdma_get_src_port(id)));
	assert_int_equal(id->route.num_paths, 1);
	assert_ok(ibv_query_port(id->verbs, 1, &port));
	assert_int_equal(id->route.path_rec->mtu, port.active_mtu);
	assert_memory_not_equal(&id->route.path_rec->sgid, &id->route.path_rec->dgid,
				sizeof(union ibv_gid));
	assert_address(rdma_get_peer_addr(id_routed("0.0.0.0", PORT)), HOST, PORT);
}

TEST_CASE(steps_out_of_order_are_refused)
{
	struct rdma_cm_id *bound = id_new();
	struct rdma_cm_id *routed = id_routed(HOST, PORT);
	struct rdma_conn_param param = { .qp_num = 5 };

	assert_ok(rdma_bind_addr(bound, address_of(HOST, 0)));
	assert_fails(rdma_resolve_route(bound, 1), EINVAL);
	assert_fails(rdma_connect(bound, &param), EINVAL);
	assert_fails(rdma_resolve_addr(bound, NULL, address_of("::1", PORT), 1), EINVAL);
	assert_fails(rdma_listen(routed, 0), EINVAL);
	assert_fails(rdma_resolve_addr(routed, NULL, address_of(HOST, PORT), 1), EINVAL);
	assert_fails(rdma_accept(routed, &param), EINVAL);
	assert_fails(rdma_reject(routed, NULL, 0), EINVAL);
	assert_fails(rdma_disconnect(routed), EINVAL);
	assert_fails(rdma_notify(routed, IBV_EVENT_COMM_EST), EINVAL);
}
