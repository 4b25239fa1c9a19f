/* UC: messages arrive in order or not at all, and the sender never knows which. */
#include <endian.h>

#include "adapters/hfi1/support/requests.h"

static void sends_of_any_length_arrive(NO_STATE)
{
	static const uint32_t lengths[] = { 0, 1, 4096, 4097, 65536, 70001, MIB + 3 };
	struct pair pair = pair_connected(IBV_QPT_UC);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		assert_message_arrives(pair.near, pair.far, lengths[i]);
}

static void a_write_lands_before_the_immediate_behind_it(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_UC);
	struct ibv_wc wc;

	pattern_fill(pair.near->memory, MIB + 5000, 1);
	RECEIVE(pair.far, .id = 7);
	POST(pair.near, IBV_WR_RDMA_WRITE, .length = MIB);
	POST(pair.near, IBV_WR_RDMA_WRITE_WITH_IMM, .offset = MIB, .length = 5000,
	     .remote_offset = MIB, .immediate = 9);
	wc = expect_completion(pair.far->recv_cq, 7, IBV_WC_SUCCESS);
	assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(wc.byte_len, 5000);
	assert_int_equal(be32toh(wc.imm_data), 9);
	assert_pattern(pair.far->memory, MIB + 5000, 1);
}

static void an_mtu_of_10240_is_cut_to_8192(NO_STATE)
{
	struct pair pair = pair_create(IBV_QPT_UC);

	pair.near->attr.path_mtu = 7;
	pair.far->attr.path_mtu = 6;
	endpoints_connect(pair.near, pair.far);
	assert_message_arrives(pair.near, pair.far, 3 * 8192);
	assert_int_equal(qp_query(pair.far->qp, IBV_QP_RQ_PSN).rq_psn, 3);
}

static void any_psn_may_start_a_message(NO_STATE)
{
	struct pair pair = pair_create(IBV_QPT_UC);

	pair.near->attr.sq_psn = 0xffffff;
	endpoints_connect(pair.near, pair.far);
	assert_message_arrives(pair.near, pair.far, 9000);
	assert_int_equal(qp_query(pair.far->qp, IBV_QP_RQ_PSN).rq_psn, 0x01000002);
}

static void a_message_without_a_receive_is_dropped(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_UC);

	POST(pair.near, IBV_WR_SEND, .length = 9000);
	cq_next_success(pair.near->send_cq);
	wait_until(qp_query(pair.far->qp, IBV_QP_RQ_PSN).rq_psn == 3);
	assert_message_arrives(pair.near, pair.far, 100);
}

static void too_long_a_message_leaves_its_receive_for_the_next(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_UC);

	RECEIVE(pair.far, .id = 7, .length = 100000);
	POST(pair.near, IBV_WR_SEND, .length = 100001);
	POST(pair.near, IBV_WR_SEND, .length = 10);
	assert_int_equal(expect_completion(pair.far->recv_cq, 7, IBV_WC_SUCCESS).byte_len, 10);
}

static void a_forbidden_write_is_dropped_and_harms_nothing(NO_STATE)
{
	for (int is_allowed = 0; is_allowed <= 1; is_allowed++) {
		struct pair pair = pair_create(IBV_QPT_UC);

		pair.far->attr.qp_access_flags = is_allowed ? ALL_ACCESS : 0;
		endpoints_connect(pair.near, pair.far);
		pattern_fill(pair.near->memory, 9000, 1);
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = 9000, .rkey = is_allowed);
		cq_next_success(pair.near->send_cq);
		assert_message_arrives(pair.near, pair.far, 100);
		assert_zeroed(pair.far->memory, 9000);
	}
}

static void a_receive_with_a_bad_key_fails_its_qp(NO_STATE)
{
	for (enum ibv_qp_type type = IBV_QPT_UC; type <= IBV_QPT_UD; type++) {
		struct pair pair = pair_connected(type);

		RECEIVE(pair.far, .id = 1, .length = 100, .lkey = 1);
		RECEIVE(pair.far, .id = 2, .length = 100);
		POST(pair.near, IBV_WR_SEND, .length = 8);
		cq_next_success(pair.near->send_cq);
		expect_completion(pair.far->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
		expect_completion(pair.far->recv_cq, 2, IBV_WC_WR_FLUSH_ERR);
		assert_int_equal(endpoint_state(pair.far), IBV_QPS_ERR);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(sends_of_any_length_arrive),
		TEST(a_write_lands_before_the_immediate_behind_it),
		TEST(an_mtu_of_10240_is_cut_to_8192),
		TEST(any_psn_may_start_a_message),
		TEST(a_message_without_a_receive_is_dropped),
		TEST(too_long_a_message_leaves_its_receive_for_the_next),
		TEST(a_forbidden_write_is_dropped_and_harms_nothing),
		TEST(a_receive_with_a_bad_key_fails_its_qp),
	};

	return RUN_SUITE(tests);
}
