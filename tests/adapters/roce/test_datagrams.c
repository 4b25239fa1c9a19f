/* UD and UC. Adapters 0 and 1 are IPv4 hosts, and 2 and 3 are IPv6 hosts. */
#include <netinet/ip.h>

#include "operations.h"

enum {
	HOST_GID = 1,
	MULTICAST_QPN = 0xffffff,
	UD_OVERHEAD = 8 + 12 + 8 + 4, /* UDP, BTH, DETH and ICRC */
};

static struct end_pair datagram_pair(unsigned first_adapter, uint8_t gid_index)
{
	return pair_connect((struct end_pair){
		END(.type = IBV_QPT_UD, .adapter = first_adapter, .gid_index = gid_index),
		END(.type = IBV_QPT_UD, .adapter = first_adapter + 1, .gid_index = gid_index) });
}

/* Returns the 40 bytes before a payload of 100, once an AH made from them has carried a reply. */
static const uint8_t *exchange(struct end_pair pair)
{
	uint8_t *header = pair.far->memory + MEMORY_SIZE / 2;
	struct ibv_wc wc = assert_message_arrives(pair.near, pair.far, 100);

	assert_int_equal(wc.wc_flags, IBV_WC_GRH);
	pair.far->ah = ibv_create_ah_from_wc(pair.far->pd, &wc, (struct ibv_grh *)header, 1);
	assert_non_null(pair.far->ah);
	assert_message_arrives(pair.far, pair.near, 100);
	return header;
}

/* 12. */
TEST_CASE(an_ipv4_datagram_starts_with_zeros_and_its_ip_header)
{
	struct end_pair pair = datagram_pair(0, HOST_GID);
	const uint8_t *bytes = exchange(pair);
	struct iphdr header;
	uint32_t sum = 0;

	assert_zeroed(bytes, 20);
	memcpy(&header, bytes + 20, sizeof(header));
	assert_int_equal(bytes[20], 0x45);
	assert_int_equal(header.protocol, IPPROTO_UDP);
	assert_int_equal(ntohs(header.tot_len), 20 + UD_OVERHEAD + 100);
	assert_int_equal(ntohl(header.saddr), 0x7f000001);
	assert_int_equal(ntohl(header.daddr), 0x7f000002);
	for (int i = 20; i < GRH_SIZE; i += 2)
		sum += bytes[i] << 8 | bytes[i + 1];
	assert_int_equal(sum % 0xffff, 0);
}

static void assert_ipv6_header(struct end_pair pair)
{
	const struct ibv_grh *header = (const void *)exchange(pair);

	assert_int_equal(ntohl(header->version_tclass_flow) >> 28, 6);
	assert_int_equal(ntohs(header->paylen), UD_OVERHEAD + 100);
	assert_int_equal(header->next_hdr, IPPROTO_UDP);
	assert_memory_equal(&header->sgid, &pair.near->own.gid, sizeof(header->sgid));
	assert_memory_equal(&header->dgid, &pair.far->own.gid, sizeof(header->dgid));
}

/* 12. */
TEST_CASE(an_ipv6_or_link_local_datagram_starts_with_its_ip_header)
{
	assert_ipv6_header(datagram_pair(2, HOST_GID));
	assert_ipv6_header(datagram_pair(2, 0));
	assert_ipv6_header(datagram_pair(0, 0));
}

/* 13. Departures: on Soft-RoCE this send succeeds, and no QP ever enters SQE. */
TEST_CASE(an_oversized_datagram_fails_and_leads_to_sqe)
{
	struct end_pair pair = datagram_pair(0, HOST_GID);

	assert_message_arrives(pair.near, pair.far, 4096);
	POST(pair.near, IBV_WR_SEND, .id = 1, .length = 4097);
	POST(pair.near, IBV_WR_SEND, .id = 2, .length = 8);
	expect_completion(pair.near->send_cq, 1, IBV_WC_LOC_LEN_ERR);
	expect_completion(pair.near->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(end_state(pair.near), IBV_QPS_SQE);
	assert_message_arrives(pair.far, pair.near, 100);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
	assert_message_arrives(pair.near, pair.far, 100);
}

static uint32_t qkey_violations(const struct end *end)
{
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_port(end->context, 1, &port), 0);
	return port.qkey_viol_cntr;
}

/* 13. Departure: Soft-RoCE sends a Q_Key as given, whatever its top bit. */
TEST_CASE(a_wrong_qkey_is_counted_and_the_top_bit_selects_the_qps_own)
{
	struct end_pair pair = datagram_pair(0, HOST_GID);
	uint32_t before = qkey_violations(pair.far);

	RECEIVE(pair.far, .length = 100);
	POST(pair.near, IBV_WR_SEND, .length = 1, .qkey = QKEY + 1);
	POST(pair.near, IBV_WR_SEND, .length = 2, .qkey = 0x80000000);
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, GRH_SIZE + 2);
	assert_int_equal(qkey_violations(pair.far), before + 1);
}

static void assert_multicast_works(unsigned first_adapter, const char *group_hex)
{
	struct end_pair pair = datagram_pair(first_adapter, HOST_GID);
	struct end *members[] = { pair.far, END(.type = IBV_QPT_UD, .beside = pair.far,
						.gid_index = HOST_GID) };
	struct address group = { .qpn = MULTICAST_QPN, .qkey = QKEY };

	bytes_from_hex(group.gid.raw, group_hex);
	end_connect(members[1], pair.near->own);
	assert_int_equal(ibv_attach_mcast(pair.far->qp, &pair.far->own.gid, 0), EINVAL);
	assert_int_equal(ibv_detach_mcast(pair.far->qp, &group.gid, 0), EINVAL);
	for (size_t i = 0; i < 4; i++) {
		assert_int_equal(ibv_attach_mcast(members[i % 2]->qp, &group.gid, 0), 0);
		RECEIVE(members[i % 2], .offset = i * 200, .length = 200);
	}
	end_aim(pair.near, group);
	pattern_fill(pair.near->memory, 100, 1);
	POST(pair.near, IBV_WR_SEND, .length = 100);
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(cq_next_success(members[i]->recv_cq).src_qp, pair.near->own.qpn);
		assert_pattern(members[i]->memory + i * 200 + GRH_SIZE, 100, 1);
		assert_cq_stays_empty(members[i]->recv_cq);
	}
	assert_int_equal(ibv_destroy_qp(pair.far->qp), EBUSY);
	assert_int_equal(ibv_detach_mcast(pair.far->qp, &group.gid, 0), 0);
	assert_int_equal(ibv_destroy_qp(pair.far->qp), 0);
}

/* 14. */
TEST_CASE(each_member_gets_one_copy_of_a_multicast)
{
	assert_multicast_works(0, "00000000 00000000 0000ffff ef010203");
	assert_multicast_works(2, "ff0e0000 00000000 00000000 00000001");
}

/* 28. Departure: Soft-RoCE drops the datagram, and keeps the receive. */
TEST_CASE(a_short_receive_fails_on_ud_and_uc)
{
	const struct end_pair pairs[] = { PAIR(.type = IBV_QPT_UD), PAIR(.type = IBV_QPT_UC) };

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		RECEIVE(pairs[i].far, .id = 1, .length = i ? 99 : GRH_SIZE + 99);
		POST(pairs[i].near, IBV_WR_SEND, .length = 100);
		cq_next_success(pairs[i].near->send_cq);
		expect_completion(pairs[i].far->recv_cq, 1, IBV_WC_LOC_LEN_ERR);
	}
}

/* 28. */
TEST_CASE(uc_drops_a_write_with_a_bad_rkey_and_a_send_with_no_receive)
{
	struct end_pair pair = PAIR(.type = IBV_QPT_UC);

	memset(pair.near->memory, 1, 8);
	POST(pair.near, IBV_WR_RDMA_WRITE, .length = 8, .rkey = BAD_KEY);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	POST(pair.near, IBV_WR_RDMA_WRITE, .remote_offset = 8, .length = 1);
	for (int i = 0; i < 3; i++)
		cq_next_success(pair.near->send_cq);
	wait_until(((volatile uint8_t *)pair.far->memory)[8]);
	assert_zeroed(pair.far->memory, 8);
	assert_int_equal(end_state(pair.far), IBV_QPS_RTS);
	assert_message_arrives(pair.near, pair.far, 10000);
}

/* 28. Departure: SQE in place of ERR. */
TEST_CASE(an_opcode_that_uc_lacks_fails_and_leads_to_sqe)
{
	static const enum ibv_wr_opcode lacking[] = { IBV_WR_RDMA_READ, IBV_WR_SEND_WITH_INV,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	struct end_pair pair = PAIR(.type = IBV_QPT_UC);

	for (size_t i = 0; i < ARRAY_SIZE(lacking); i++) {
		POST(pair.near, lacking[i], .id = i, .length = 8);
		expect_completion(pair.near->send_cq, i, IBV_WC_LOC_QP_OP_ERR);
		assert_int_equal(end_state(pair.near), IBV_QPS_SQE);
		assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
	}
	assert_message_arrives(pair.near, pair.far, 100);
}

/* 28. */
TEST_CASE(an_ah_of_another_pd_fails_the_send)
{
	struct end_pair pair = PAIR(.type = IBV_QPT_UD);

	pair.near->ah = ibv_create_ah(ibv_alloc_pd(pair.near->context), &pair.near->attr.ah_attr);
	assert_non_null(pair.near->ah);
	POST(pair.near, IBV_WR_SEND, .id = 1, .length = 8);
	expect_completion(pair.near->send_cq, 1, IBV_WC_LOC_QP_OP_ERR);
}
