/* What a port's GID table holds, and its MTU. */
#include <endian.h>

#include "hosts.h"

#define V1 IBV_GID_TYPE_ROCE_V1
#define V2 IBV_GID_TYPE_ROCE_V2

static ssize_t entries_in_use(struct ibv_context *context)
{
	struct ibv_gid_entry entries[16];

	return ibv_query_gid_table(context, entries, ARRAY_SIZE(entries), 0);
}

/* The link-local address has the host's IPv4 address in it, and the adapter's index. */
TEST_CASE(entry_0_is_link_local_and_the_host_follows)
{
	const struct end *end = end_at(OTHER_PLAIN, 0);
	struct ibv_gid_entry entry;

	assert_gid(end->context, 0, "fe80::1:7fff:fe00:3", V2, "vsim1");
	assert_gid(end->context, 1, "127.0.0.3", V2, "vsim1");
	assert_int_equal(entries_in_use(end->context), 2);
	assert_int_equal(end->limits.node_guid, end->own.gid.global.interface_id);
	assert_gid_unused(end->context, 2);
	assert_gid_unused(end->context, end->port.gid_tbl_len - 1);
	assert_int_equal(ibv_query_gid_ex(end->context, 1, end->port.gid_tbl_len, &entry, 0),
			 EINVAL);
}

TEST_CASE(a_doubled_table_has_each_address_for_v1_and_then_v2)
{
	struct ibv_context *context = adapter_open(DOUBLED);

	assert_gid(context, 0, "fe80::2:7fff:fe00:4", V1, "vsim2");
	assert_gid(context, 1, "fe80::2:7fff:fe00:4", V2, "vsim2");
	assert_gid(context, 2, "127.0.0.4", V1, "vsim2");
	assert_gid(context, 3, "127.0.0.4", V2, "vsim2");
	assert_gid_unused(context, 4);
	assert_int_equal(entries_in_use(context), 4);
}

TEST_CASE(the_other_addresses_of_the_interface_follow_the_hosts)
{
	struct ibv_context *context = adapter_open(OTHER_ON_ETH0);

	assert_gid(context, 1, "10.7.0.3", V2, "eth0");
	assert_gid(context, 2, "10.7.0.2", V2, "eth0");
	assert_gid_unused(context, 3);
}

TEST_CASE(an_ipv6_host_has_a_link_local_entry_too)
{
	const struct end *end = end_at(IPV6, 0);

	assert_int_equal(be64toh(end->own.gid.global.subnet_prefix), UINT64_C(0xfe80) << 48);
	assert_int_equal(end->limits.node_guid, end->own.gid.global.interface_id);
	assert_gid(end->context, 1, "fd07::2", V2, "eth1");
}

TEST_CASE(the_default_host_has_the_machines_addresses_on_the_local_link)
{
	struct ibv_context *context = adapter_open(DEFAULT_HOST);

	assert_gid(context, 1, "127.0.0.1", V2, "lo");
	if (is_over_udp())
		assert_gid_unused(context, 2);
	else
		assert_gid(context, 2, "10.7.0.2", V2, "eth0");
}

TEST_CASE(the_active_mtu_is_the_keys_or_over_udp_the_interfaces)
{
	const struct end *small = end_at(SMALL_MTU, 1);

	assert_int_equal(small->port.active_mtu, IBV_MTU_1024);
	assert_int_equal(small->port.max_mtu, IBV_MTU_4096);
	assert_int_equal(end_at(IPV6, 1)->port.active_mtu, IBV_MTU_4096);
	assert_int_equal(end_at(ON_ETH0, 1)->port.active_mtu,
			 is_over_udp() ? IBV_MTU_1024 : IBV_MTU_4096);
}
