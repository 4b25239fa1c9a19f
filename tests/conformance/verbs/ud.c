/* UD: who gets a datagram, and what its completion and its GRH tell of the sender. */
#include <endian.h>

#include "conformance/verbs/cases.h"

/* The flag that a datagram has when its sender does not ask for a GRH. */
static unsigned default_grh_flag(void)
{
	return adapter_has(HAS_LIDS) || adapter_does(OMITS_GRH) ? 0 : IBV_WC_GRH;
}

CASE(datagrams_of_any_length_arrive_behind_the_place_of_a_grh, ON_UD)
{
	struct end_pair pair = PAIR();
	const uint32_t lengths[] = { 0, 1, 100, mtu_bytes(pair.near->port.active_mtu) };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct ibv_wc wc = assert_message_arrives(pair.near, pair.far, lengths[i]);

		assert_int_equal(wc.wc_flags, default_grh_flag());
		assert_int_equal(wc.sl, 0);
		if (!wc.wc_flags)
			assert_zeroed(pair.far->memory + MEMORY_SIZE / 2, GRH_SIZE);
	}
}

CASE(the_service_level_and_an_immediate_arrive, ON_UD)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	struct ibv_wc wc;

	pair.near->attr.ah_attr.sl = adapter_has(HAS_LIDS) ? 5 : 0;
	pair_connect(pair);
	RECEIVE(pair.far, .length = GRH_SIZE);
	POST(pair.near, IBV_WR_SEND_WITH_IMM, .immediate = 0x01020304);
	wc = cq_next_success(pair.far->recv_cq);
	assert_int_equal(wc.sl, pair.near->attr.ah_attr.sl);
	assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM | default_grh_flag());
	assert_int_equal(be32toh(wc.imm_data), 0x01020304);
}

static void assert_grh_leads_back(uint8_t gid_index)
{
	struct end_pair pair = UNCONNECTED_PAIR(.gid_index = gid_index);
	uint8_t *bytes = pair.far->memory + MEMORY_SIZE / 2;
	struct ibv_grh *grh = (struct ibv_grh *)bytes;
	struct ibv_wc wc;

	pair.near->attr.ah_attr.is_global = 1;
	pair.near->attr.ah_attr.grh = (struct ibv_global_route){ .flow_label = 0x12345,
								 .sgid_index = gid_index,
								 .hop_limit = 3,
								 .traffic_class = 0xab };
	pair_connect(pair);
	wc = assert_message_arrives(pair.near, pair.far, 5);
	assert_int_equal(wc.wc_flags, IBV_WC_GRH);
	assert_grh_is_for(bytes, &pair.far->own.gid);
	if (!adapter_has(HAS_IP_GIDS)) {
		/* The length covers the BTH, the DETH, the padded payload and the ICRC. */
		assert_hex(bytes, "6ab12345 0020 1b 03");
		assert_memory_equal(&grh->sgid, &pair.near->own.gid, sizeof(grh->sgid));
	}

	pair.far->ah = ibv_create_ah_from_wc(pair.far->pd, &wc, grh, 1);
	assert_non_null(pair.far->ah);
	assert_int_equal(assert_message_arrives(pair.far, pair.near, 5).wc_flags, IBV_WC_GRH);
}

/* On RoCE, GID 0 is IPv6 and the host's is IPv4. */
CASE_IF(!adapter_does(OMITS_GRH), a_grh_arrives_and_leads_back_to_the_sender, ON_UD)
{
	for (uint8_t index = 0; index <= host_gid_index(); index++)
		assert_grh_leads_back(index);
}

CASE(only_the_right_qkey_gets_through, ON_UD)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .length = 100);
	POST(pair.near, IBV_WR_SEND, .length = 1, .qkey = QKEY + 1);
	POST(pair.near, IBV_WR_SEND, .length = 2);
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, GRH_SIZE + 2);
}

CASE_IF(!adapter_does(SENDS_EVERY_QKEY_AS_GIVEN),
	a_qkey_with_its_high_bit_set_stands_for_the_qps_own, ON_UD)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .length = 100);
	POST(pair.near, IBV_WR_SEND, .length = 2, .qkey = UINT32_C(0x80000000));
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, GRH_SIZE + 2);
}

CASE_IF(adapter_does(DROPS_LONG_MESSAGES), too_long_a_datagram_leaves_its_receive_for_the_next,
	ON_UD)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .id = 1, .length = GRH_SIZE + 10);
	RECEIVE(pair.far, .id = 2, .length = GRH_SIZE + 10);
	POST(pair.near, IBV_WR_SEND, .length = 11);
	POST(pair.near, IBV_WR_SEND, .length = 10);
	POST(pair.near, IBV_WR_SEND, .length = 11);
	assert_int_equal(expect_completion(pair.far->recv_cq, 1, IBV_WC_SUCCESS).byte_len,
			 GRH_SIZE + 10);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_ERR), 0);
	expect_completion(pair.far->recv_cq, 2, IBV_WC_WR_FLUSH_ERR);
}

CASE(a_datagram_for_nobody_completes, ON_UD)
{
	struct end_pair pair = PAIR();
	struct end *of_another_type = END(.beside = pair.far, .type = reliable_qp_type(traits()));
	const uint32_t qpns[] = { 0, 0x050002, 0xffffff, of_another_type->own.qpn };
	struct end sender = *pair.near;

	for (size_t i = 0; i < ARRAY_SIZE(qpns); i++) {
		sender.peer.qpn = qpns[i];
		POST(&sender, IBV_WR_SEND, .length = 8);
		cq_next_success(sender.send_cq);
	}
	end_aim(&sender, on_absent_host(pair.far->own));
	POST(&sender, IBV_WR_SEND, .length = 8);
	cq_next_success(sender.send_cq);
	assert_message_arrives(pair.near, pair.far, 100);
}

CASE_IF(adapter_has(HAS_SQD), a_queued_datagram_outlives_its_ah, ON_UD)
{
	struct end_pair pair = PAIR();

	RECEIVE(pair.far, .length = 100);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_SQD), 0);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_int_equal(ibv_destroy_ah(pair.near->ah), 0);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
	cq_next_success(pair.far->recv_cq);
}

CASE(a_burst_larger_than_the_link_waits_and_loses_nothing, ON_UD)
{
	enum {
		BURST = 3000
	};
	struct end *near = END(.depth = BURST);
	struct end *far = END(.depth = BURST, .adapter = 1);
	uint32_t mtu = mtu_bytes(near->port.active_mtu);

	end_join(near, far);
	for (int i = 0; i < BURST; i++)
		RECEIVE(far, .id = i, .length = GRH_SIZE + mtu);
	for (int i = 0; i < BURST; i++)
		POST(near, IBV_WR_SEND_WITH_IMM, .id = i, .length = mtu, .immediate = i);
	for (int i = 0; i < BURST; i++) {
		assert_int_equal(
			be32toh(expect_completion(far->recv_cq, i, IBV_WC_SUCCESS).imm_data), i);
		expect_completion(near->send_cq, i, IBV_WC_SUCCESS);
	}
}
