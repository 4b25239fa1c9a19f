/* Which pairs of GIDs make a path, and what a wrong pair gives. */
#include "conformance/cm/ids.h"
#include "hosts.h"
#include "support/live_fault.h"

TEST_CASE(ipv4_hosts_talk_through_entry_0_or_entry_1)
{
	assert_ends_talk(end_at(PLAIN, 0), end_at(OTHER_PLAIN, 0));
	assert_ends_talk(end_at(PLAIN, 1), end_at(OTHER_PLAIN, 1));
	assert_ends_talk(end_at(PLAIN, 0), end_at(PLAIN, 0));
	assert_ends_talk(end_at(DEFAULT_HOST, 0), end_at(ON_ETH0, 0));
}

/* Each has the other's address in its own table too. */
TEST_CASE(hosts_at_two_addresses_of_one_interface_talk)
{
	assert_ends_talk(end_at(ON_ETH0, 1), end_at(OTHER_ON_ETH0, 1));
	assert_ends_talk(end_at(IPV6, 1), end_at(OTHER_IPV6, 1));
}

TEST_CASE(the_default_host_talks_to_a_host_at_an_address_of_the_machine)
{
	assert_ends_talk(end_at(DEFAULT_HOST, 1), end_at(ON_ETH0, 1));
}

TEST_CASE(ipv6_hosts_talk_through_entry_0_only_on_the_local_link)
{
	struct end *one = end_at(IPV6, 0);
	struct end *other = end_at(OTHER_IPV6, 0);

	if (is_over_udp())
		assert_int_equal(try_path(one, other->own), ENETUNREACH);
	else
		assert_ends_talk(one, other);
	assert_ends_talk(end_at(IPV6, 0), end_at(IPV6, 0));
}

TEST_CASE(the_two_gids_must_be_of_one_family)
{
	assert_int_equal(try_path(end_at(PLAIN, 0), end_at(OTHER_PLAIN, 1)->own), EINVAL);
	assert_int_equal(try_path(end_at(PLAIN, 1), end_at(OTHER_PLAIN, 0)->own), EINVAL);
	assert_int_equal(try_path(end_at(PLAIN, 1), end_at(IPV6, 1)->own), EINVAL);
	assert_int_equal(try_path(end_at(IPV6, 1), end_at(PLAIN, 1)->own), EINVAL);
}

TEST_CASE(a_path_needs_a_gid_that_is_in_use)
{
	struct end *end = end_at(PLAIN, 2);
	const struct address peer = end_at(OTHER_PLAIN, 1)->own;

	assert_int_equal(try_path(end, peer), ENODATA);
	end->attr.ah_attr.grh.sgid_index = 1;
	end->attr.ah_attr.is_global = false;
	assert_int_equal(try_path(end, peer), EINVAL);
	end->attr.ah_attr.is_global = true;
	assert_int_equal(try_path(end, peer), 0);
}

TEST_CASE(ends_of_one_roce_version_talk)
{
	for (uint8_t index = 0; index < 4; index++)
		assert_ends_talk(end_at(DOUBLED, index), end_at(OTHER_DOUBLED, index));
	assert_ends_talk(end_at(DOUBLED, 3), end_at(PLAIN, 1));
}

TEST_CASE(v1_and_v2_ends_do_not_hear_each_other)
{
	struct end *v1 = end_at(DOUBLED, 2);
	struct end *v2 = end_at(OTHER_DOUBLED, 3);

	assert_nothing_arrives(v1, end_join(v1, end_at(OTHER_DOUBLED, 3)), 8);
	assert_nothing_arrives(v2, end_join(v2, end_at(DOUBLED, 2)), 8);
}

TEST_CASE(a_host_that_has_not_started_is_still_a_neighbour)
{
	const struct address absent = { .gid = gid_of("127.0.0.99"), .qpn = 0x10000 };

	assert_int_equal(try_path(end_at(PLAIN, 1), absent), 0);
}

TEST_CASE(a_host_beyond_a_partition_is_no_neighbour)
{
	struct end *ends[] = { end_at(PLAIN, 0), end_at(PLAIN, 1) };
	struct end *peers[] = { end_at(OTHER_PLAIN, 0), end_at(OTHER_PLAIN, 1) };
	struct rdma_cm_id *id = id_new();

	live_fault_give("--addr 127.0.0.2 partition=127.0.0.3");
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		assert_int_equal(try_path(ends[i], peers[i]->own), ETIMEDOUT);
	assert_ok(rdma_resolve_addr(id, address_of("127.0.0.2", 0), address_of("127.0.0.3", PORT),
				    1000));
	assert_event(id, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
	assert_ends_talk(end_at(PLAIN, 1), end_at(DOUBLED, 3));

	live_fault_give("clear");
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		assert_ends_talk(ends[i], peers[i]);
}

TEST_CASE(a_port_drops_packets_over_its_mtu)
{
	assert_ends_talk(end_at(SMALL_MTU, 1), end_at(PLAIN, 1));
	for (int is_sending = 0; is_sending <= 1; is_sending++) {
		struct end *small = end_at(SMALL_MTU, 1);
		struct end *large = end_at(PLAIN, 1);

		small->attr.path_mtu = IBV_MTU_4096;
		end_join(small, large);
		assert_message_arrives(small, large, 1024);
		assert_message_arrives(large, small, 1024);
		assert_nothing_arrives(is_sending ? small : large, is_sending ? large : small,
				       50000);
	}
}

static struct end *datagram_end_at(enum host host, uint8_t gid_index)
{
	return END(.type = IBV_QPT_UD, .adapter = host, .gid_index = gid_index);
}

static void assert_datagram_is_answered(struct end *from, struct end *to)
{
	struct ibv_wc wc = assert_message_arrives(from, end_join(from, to), 100);

	to->ah = ibv_create_ah_from_wc(to->pd, &wc, (void *)(to->memory + MEMORY_SIZE / 2), 1);
	assert_non_null(to->ah);
	assert_message_arrives(to, from, 100);
}

TEST_CASE_IF(adapter_has(HAS_UD), the_header_of_a_datagram_leads_back_to_its_sender)
{
	for (uint8_t index = 0; index < 2; index++)
		assert_datagram_is_answered(datagram_end_at(PLAIN, index),
					    datagram_end_at(OTHER_PLAIN, index));
	for (uint8_t index = 0; index < 4; index++)
		assert_datagram_is_answered(datagram_end_at(DOUBLED, index),
					    datagram_end_at(OTHER_DOUBLED, index));
	assert_datagram_is_answered(datagram_end_at(IPV6, 1), datagram_end_at(OTHER_IPV6, 1));
}

TEST_CASE_IF(adapter_has(HAS_UC), uc_ends_of_different_versions_do_not_hear_each_other)
{
	struct end *v1 = END(.type = IBV_QPT_UC, .adapter = DOUBLED, .gid_index = 2);
	struct end *v2 = END(.type = IBV_QPT_UC, .adapter = OTHER_DOUBLED, .gid_index = 3);

	RECEIVE(end_join(v1, v2), .length = 8);
	POST(v1, IBV_WR_SEND, .length = 8);
	cq_next_success(v1->send_cq);
	assert_cq_stays_empty(v2->recv_cq);
}
