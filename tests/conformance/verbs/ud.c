/* UD: who gets a datagram, and what its completion and its GRH tell of the sender. */
#include <endian.h>

#include "adapters/hfi1/support/requests.h"

static void a_datagram_without_a_grh_leaves_its_place_alone(NO_STATE)
{
	static const uint32_t lengths[] = { 0, 1, 100, 4096 };
	struct pair pair = pair_connected(IBV_QPT_UD);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct ibv_wc wc = assert_message_arrives(pair.near, pair.far, lengths[i]);

		assert_int_equal(wc.wc_flags, 0);
		assert_int_equal(wc.sl, 0);
		assert_zeroed(pair.far->memory + MEMORY_SIZE / 2, GRH_SIZE);
	}
}

static void the_service_level_and_an_immediate_arrive(NO_STATE)
{
	struct pair pair = pair_create(IBV_QPT_UD);
	struct ibv_wc wc;

	pair.near->attr.ah_attr.sl = 5;
	endpoints_connect(pair.near, pair.far);
	RECEIVE(pair.far, .length = GRH_SIZE);
	POST(pair.near, IBV_WR_SEND_WITH_IMM, .immediate = 0x01020304);
	wc = cq_next_success(pair.far->recv_cq);
	assert_int_equal(wc.sl, 5);
	assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM);
	assert_int_equal(be32toh(wc.imm_data), 0x01020304);
}

static void a_grh_arrives_and_leads_back_to_the_sender(NO_STATE)
{
	struct pair pair = pair_create(IBV_QPT_UD);
	struct ibv_grh *grh = (struct ibv_grh *)(pair.far->memory + MEMORY_SIZE / 2);
	struct ibv_ah_attr *way = &pair.near->attr.ah_attr;
	union ibv_gid source;
	struct ibv_wc wc;

	way->is_global = 1;
	way->grh = (struct ibv_global_route){ .flow_label = 0x12345,
					      .hop_limit = 3,
					      .traffic_class = 0xab };
	assert_int_equal(ibv_query_gid(pair.far->context, 1, 0, &way->grh.dgid), 0);
	assert_int_equal(ibv_query_gid(pair.near->context, 1, 0, &source), 0);
	endpoints_connect(pair.near, pair.far);
	wc = assert_message_arrives(pair.near, pair.far, 5);
	assert_int_equal(wc.wc_flags, IBV_WC_GRH);
	/* The length covers the BTH, the DETH, the padded payload and the ICRC. */
	assert_hex((const uint8_t *)grh, "6ab12345 0020 1b 03");
	assert_memory_equal(&grh->sgid, &source, sizeof(source));
	assert_memory_equal(&grh->dgid, &way->grh.dgid, sizeof(source));

	pair.far->ah = ibv_create_ah_from_wc(pair.far->pd, &wc, grh, 1);
	assert_non_null(pair.far->ah);
	assert_int_equal(assert_message_arrives(pair.far, pair.near, 5).wc_flags, IBV_WC_GRH);
}

static void only_the_right_qkey_gets_through(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_UD);

	RECEIVE(pair.far, .length = 100);
	POST(pair.near, IBV_WR_SEND, .length = 1, .qkey = QKEY + 1);
	POST(pair.near, IBV_WR_SEND, .length = 2, .qkey = UINT32_C(0x80000000)); /* the QP's own */
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, GRH_SIZE + 2);
}

static void too_long_a_datagram_leaves_its_receive_for_the_next(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_UD);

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

static void a_datagram_for_nobody_completes(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_UD);
	const struct address nobody[] = {
		{ .lid = 9, .qpn = 2 },
		{ .lid = 2, .qpn = 0 },
		{ .lid = 2, .qpn = 0x050002 },
		{ .lid = 2, .qpn = 0xffffff },
		ENDPOINT(.beside = pair.far)->own,
	};

	for (size_t i = 0; i < ARRAY_SIZE(nobody); i++) {
		struct endpoint stray = *pair.near;

		stray.attr.ah_attr.dlid = nobody[i].lid;
		stray.ah = ibv_create_ah(stray.pd, &stray.attr.ah_attr);
		stray.peer = nobody[i];
		POST(&stray, IBV_WR_SEND, .length = 8);
		cq_next_success(stray.send_cq);
	}
	assert_message_arrives(pair.near, pair.far, 100);
}

static void a_queued_datagram_outlives_its_ah(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_UD);

	RECEIVE(pair.far, .length = 100);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_SQD), 0);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_int_equal(ibv_destroy_ah(pair.near->ah), 0);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RTS), 0);
	cq_next_success(pair.far->recv_cq);
}

static void a_burst_larger_than_the_link_waits_and_loses_nothing(NO_STATE)
{
	enum {
		BURST = 3000
	};
	struct endpoint *near = ENDPOINT(.type = IBV_QPT_UD, .depth = BURST);
	struct endpoint *far = ENDPOINT(.type = IBV_QPT_UD, .depth = BURST, .adapter = 1);

	endpoints_connect(near, far);
	for (int i = 0; i < BURST; i++)
		RECEIVE(far, .id = i, .length = GRH_SIZE + 4096);
	for (int i = 0; i < BURST; i++)
		POST(near, IBV_WR_SEND_WITH_IMM, .id = i, .length = 4096, .immediate = i);
	for (int i = 0; i < BURST; i++) {
		assert_int_equal(
			be32toh(expect_completion(far->recv_cq, i, IBV_WC_SUCCESS).imm_data), i);
		expect_completion(near->send_cq, i, IBV_WC_SUCCESS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_datagram_without_a_grh_leaves_its_place_alone),
		TEST(the_service_level_and_an_immediate_arrive),
		TEST(a_grh_arrives_and_leads_back_to_the_sender),
		TEST(only_the_right_qkey_gets_through),
		TEST(too_long_a_datagram_leaves_its_receive_for_the_next),
		TEST(a_datagram_for_nobody_completes),
		TEST(a_queued_datagram_outlives_its_ah),
		TEST(a_burst_larger_than_the_link_waits_and_loses_nothing),
	};

	return RUN_SUITE(tests);
}
