/* Addresses that come and go, through a fault or on the machine itself. */
#include <stdio.h>

#include "conformance/cm/ids.h"
#include "hosts.h"
#include "support/live_fault.h"

#define V2 IBV_GID_TYPE_ROCE_V2

static void expect_gid_change(const struct end *end)
{
	expect_async_event(end->context, IBV_EVENT_GID_CHANGE);
}

static void assert_command_succeeds(const char *command)
{
	assert_int_equal(child_wait(child_run(command)), 0);
}

TEST_CASE(an_added_address_takes_the_first_unused_entry)
{
	const struct end *end = end_at(PLAIN, 1);
	const struct end *bystander = end_at(OTHER_PLAIN, 1);

	live_fault_give("--addr 127.0.0.2 add_addr=10.9.0.1");
	expect_gid_change(end);
	live_fault_give("--addr 127.0.0.2 add_addr=fd09::2");
	expect_gid_change(end);
	assert_gid(end->context, 2, "10.9.0.1", V2, "vsim0");
	assert_gid(end->context, 3, "fd09::2", V2, "vsim0");

	live_fault_give("--addr 127.0.0.2 del_addr=10.9.0.1");
	expect_gid_change(end);
	assert_gid_unused(end->context, 2);
	assert_gid(end->context, 3, "fd09::2", V2, "vsim0");

	live_fault_give("--addr 127.0.0.2 add_addr=10.9.0.3");
	expect_gid_change(end);
	assert_gid(end->context, 2, "10.9.0.3", V2, "vsim0");
	assert_no_async_event(end->context);
	assert_no_async_event(bystander->context);
	assert_gid_unused(bystander->context, 2);

	live_fault_give("clear");
	expect_gid_change(end);
	assert_gid_unused(end->context, 2);
	assert_gid_unused(end->context, 3);
}

TEST_CASE(a_doubled_table_gains_two_entries)
{
	const struct end *end = end_at(DOUBLED, 3);

	live_fault_give("--addr 127.0.0.4 add_addr=10.9.0.1");
	expect_gid_change(end);
	assert_gid(end->context, 4, "10.9.0.1", IBV_GID_TYPE_ROCE_V1, "vsim2");
	assert_gid(end->context, 5, "10.9.0.1", V2, "vsim2");
}

TEST_CASE(another_process_of_the_run_sees_an_added_address_in_sysfs)
{
	char command[128];

	live_fault_give("--addr 127.0.0.2 add_addr=10.9.0.1");
	(void)snprintf(command, sizeof(command),
		       "grep -q ffff:0a09:0001 /sys/class/infiniband/%s_0/ports/1/gids/2",
		       traits()->model);
	assert_command_succeeds(command);
}

TEST_CASE(an_added_address_carries_traffic_on_the_local_link)
{
	struct end *peer = end_at(OTHER_PLAIN, 1);

	live_fault_give("--addr 127.0.0.2 add_addr=10.9.0.1");
	if (is_over_udp())
		assert_int_equal(try_path(end_at(PLAIN, 2), peer->own), ENETUNREACH);
	else
		assert_ends_talk(end_at(PLAIN, 2), peer);
	assert_ends_talk(end_at(PLAIN, 2), end_at(PLAIN, 1));
}

TEST_CASE(a_qp_whose_address_has_gone_stops_hearing)
{
	struct end *end = end_at(PLAIN, 1);
	struct end *peer = end_at(OTHER_PLAIN, 1);
	struct end *link_local = end_at(PLAIN, 0);

	assert_ends_talk(end, peer);
	live_fault_give("--addr 127.0.0.2 del_addr=127.0.0.2");
	expect_gid_change(end);
	assert_gid_unused(end->context, 1);
	assert_nothing_arrives(peer, end, 8);
	assert_int_equal(try_path(end_at(PLAIN, 1), peer->own), ENODATA);
	assert_ends_talk(link_local, end_at(OTHER_PLAIN, 0));
}

TEST_CASE(a_qp_does_not_take_the_next_address_in_its_entry)
{
	struct end *end = end_at(PLAIN, 1);
	struct end *peer = end_at(OTHER_PLAIN, 1);

	assert_ends_talk(end, peer);
	live_fault_give("--addr 127.0.0.2 del_addr=127.0.0.2");
	live_fault_give("--addr 127.0.0.2 add_addr=10.9.0.1");
	assert_gid(end->context, 1, "10.9.0.1", V2, "vsim0");
	assert_nothing_arrives(peer, end, 8);
}

TEST_CASE(a_qp_works_again_when_its_address_returns)
{
	struct end *end = end_at(PLAIN, 1);
	struct end *peer = end_at(OTHER_PLAIN, 1);

	assert_ends_talk(end, peer);
	live_fault_give("--addr 127.0.0.2 del_addr=127.0.0.2");
	live_fault_give("clear");
	assert_message_arrives(peer, end, 100);
}

TEST_CASE(an_id_learns_that_its_address_has_gone)
{
	struct rdma_cm_id *bound = id_listening("127.0.0.2", PORT, 1);
	struct rdma_cm_id *elsewhere = id_listening("127.0.0.3", PORT, 1);

	live_fault_give("--addr 127.0.0.2 del_addr=127.0.0.2");
	assert_event(bound, RDMA_CM_EVENT_ADDR_CHANGE, 0);
	assert_no_event(elsewhere->channel);
	assert_fails(rdma_bind_addr(id_new(), address_of("127.0.0.2", 0)), EADDRNOTAVAIL);
}

TEST_CASE_IF(!is_over_udp(), rdma_cm_connects_to_an_added_address)
{
	struct rdma_cm_id *client = id_new();
	struct rdma_cm_id *listener;
	struct call call;

	adapter_open(PLAIN);
	live_fault_give("--addr 127.0.0.2 add_addr=10.9.0.1");
	listener = id_listening("10.9.0.1", PORT, 1);
	assert_ok(rdma_bind_addr(client, address_of("127.0.0.3", 0)));
	id_resolve(client, "10.9.0.1", PORT);
	call = call_establish(listener, client);
	assert_int_equal(id_send(call.client), IBV_WC_SUCCESS);
	assert_received(call.server);
}

TEST_CASE(the_table_follows_the_interface)
{
	const struct end *end = end_at(ON_ETH0, 1);
	const struct end *bystander = end_at(IPV6, 1);

	assert_command_succeeds("ip address add 10.8.0.1/24 dev eth0");
	expect_gid_change(end);
	assert_gid(end->context, 3, "10.8.0.1", V2, "eth0");
	assert_command_succeeds("ip address delete 10.8.0.1/24 dev eth0");
	expect_gid_change(end);
	assert_gid_unused(end->context, 3);
	assert_no_async_event(end->context);
	assert_no_async_event(bystander->context);
}

TEST_CASE(a_host_loses_its_address_with_the_interface)
{
	const struct end *end = end_at(OTHER_ON_ETH0, 1);
	struct rdma_cm_id *id = id_listening("fd07::2", PORT, 1);

	assert_command_succeeds("ip address delete 10.7.0.3/24 dev eth0");
	expect_gid_change(end);
	assert_gid_unused(end->context, 1);
	assert_command_succeeds("ip address add 10.7.0.3/24 dev eth0");
	expect_gid_change(end);
	assert_gid(end->context, 1, "10.7.0.3", V2, "eth0");

	assert_no_event(id->channel);
	assert_command_succeeds("ip address delete fd07::2/64 dev eth1");
	assert_event(id, RDMA_CM_EVENT_ADDR_CHANGE, 0);
	assert_command_succeeds("ip address add fd07::2/64 dev eth1 nodad");
	assert_event(id, RDMA_CM_EVENT_ADDR_CHANGE, 0);
}
