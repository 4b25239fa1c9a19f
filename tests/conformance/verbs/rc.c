/* RC traffic that succeeds, also when packets are lost, repeated and reordered. */
#include <endian.h>

#include "adapters/hfi1/support/requests.h"

static const uint32_t lengths[] = { 0, 1, 255, 4096, 4097, 70001, MIB + 3 };

static void sends_of_any_length_arrive(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		assert_message_arrives(pair.near, pair.far, lengths[i]);
		assert_message_arrives(pair.far, pair.near, lengths[i]);
	}
}

static void qps_on_one_adapter_reach_each_other(NO_STATE)
{
	struct endpoint *one = ENDPOINT();
	struct endpoint *other = ENDPOINT(.beside = one);

	endpoints_connect(one, other);
	assert_message_arrives(one, other, 70001);
}

static void what_is_written_can_be_read_back(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct ibv_wc wc;

		pattern_fill(pair.near->memory, lengths[i], i);
		POST(pair.near, IBV_WR_RDMA_WRITE, .id = 1, .length = lengths[i],
		     .remote_offset = 5);
		POST(pair.near, IBV_WR_RDMA_READ, .id = 2, .offset = MEMORY_SIZE / 2,
		     .length = lengths[i], .remote_offset = 5);
		assert_int_equal(expect_completion(pair.near->send_cq, 1, IBV_WC_SUCCESS).opcode,
				 IBV_WC_RDMA_WRITE);
		wc = expect_completion(pair.near->send_cq, 2, IBV_WC_SUCCESS);
		assert_int_equal(wc.opcode, IBV_WC_RDMA_READ);
		assert_int_equal(wc.byte_len, lengths[i]);
		assert_pattern(pair.far->memory + 5, lengths[i], i);
		assert_pattern(pair.near->memory + MEMORY_SIZE / 2, lengths[i], i);
	}
	assert_cq_stays_empty(pair.far->recv_cq);
}

static void immediates_reach_the_receiver(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);

	for (uint32_t is_write = 0; is_write <= 1; is_write++) {
		struct ibv_wc wc;

		RECEIVE(pair.far, .id = 7, .length = is_write ? 0 : 5000);
		POST(pair.near, is_write ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND_WITH_IMM,
		     .length = 5000, .immediate = 0x01020304 + is_write);
		wc = expect_completion(pair.far->recv_cq, 7, IBV_WC_SUCCESS);
		assert_int_equal(wc.opcode, is_write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
		assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM);
		assert_int_equal(be32toh(wc.imm_data), 0x01020304 + is_write);
		assert_int_equal(wc.byte_len, 5000);
	}
}

static void messages_are_gathered_and_scattered(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);
	struct ibv_sge from[] = { sge_at(pair.near, 0, 3), sge_at(pair.near, 0, 0),
				  sge_at(pair.near, 3, 9000), sge_at(pair.near, 9003, 997) };
	struct ibv_sge to[] = { sge_at(pair.far, 20000, 4500), sge_at(pair.far, 0, 6000) };
	struct ibv_send_wr send = { .sg_list = from, .num_sge = 4, .opcode = IBV_WR_SEND };
	struct ibv_recv_wr receive = { .sg_list = to, .num_sge = 2 };
	struct ibv_recv_wr *bad;

	pattern_fill(pair.near->memory, 10000, 1);
	assert_int_equal(ibv_post_recv(pair.far->qp, &receive, &bad), 0);
	assert_int_equal(request_post(pair.near, &send), 0);
	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, 10000);
	assert_memory_equal(pair.far->memory + 20000, pair.near->memory, 4500);
	assert_memory_equal(pair.far->memory, pair.near->memory + 4500, 5500);
	assert_zeroed(pair.far->memory + 5500, 500);
	assert_cq_stays_empty(pair.near->send_cq);
}

static void each_atomic_happens_once_and_gives_the_old_value(NO_STATE)
{
	struct pair pair = pair_create(IBV_QPT_RC);
	const uint64_t *found = (const uint64_t *)pair.near->memory;
	const uint64_t *word = (const uint64_t *)pair.far->memory;

	pair.near->attr.max_rd_atomic = 255;
	pair.far->attr.max_dest_rd_atomic = 1;
	endpoints_connect(pair.near, pair.far);
	for (uint32_t i = 0; i < DEPTH; i++)
		POST(pair.near, IBV_WR_ATOMIC_FETCH_AND_ADD, .id = i, .offset = 8 * i, .length = 8,
		     .operand = 3);
	for (uint64_t i = 0; i < DEPTH; i++) {
		assert_int_equal(expect_completion(pair.near->send_cq, i, IBV_WC_SUCCESS).opcode,
				 IBV_WC_FETCH_ADD);
		assert_int_equal(found[i], 3 * i);
	}
	for (uint64_t expected = 3 * DEPTH - 1; expected <= UINT64_C(3) * DEPTH; expected++) {
		assert_int_equal(*word, 3 * DEPTH);
		POST(pair.near, IBV_WR_ATOMIC_CMP_AND_SWP, .length = 8, .operand = expected,
		     .swap = UINT64_MAX - 1);
		assert_int_equal(cq_next_success(pair.near->send_cq).opcode, IBV_WC_COMP_SWAP);
		assert_int_equal(found[0], 3 * DEPTH);
	}
	assert_int_equal(*word, UINT64_MAX - 1);
}

static void a_fenced_write_sends_what_a_read_has_fetched(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);

	pattern_fill(pair.far->memory, 9000, 1);
	POST(pair.near, IBV_WR_RDMA_READ, .length = 9000, .is_unsignaled = true);
	POST(pair.near, IBV_WR_RDMA_WRITE, .id = 1, .length = 9000, .remote_offset = MIB,
	     .flags = IBV_SEND_FENCE);
	expect_completion(pair.near->send_cq, 1, IBV_WC_SUCCESS);
	assert_pattern(pair.far->memory + MIB, 9000, 1);
}

/* A responder's rq_psn is the PSN that it has seen on the wire, plus one. */
static void psns_count_on_past_24_bits(NO_STATE)
{
	struct pair pair = pair_create(IBV_QPT_RC);

	pair.near->attr.path_mtu =
		IBV_MTU_2048; /* too small for TID RDMA, whose negotiation takes a PSN */
	pair.far->attr.path_mtu = IBV_MTU_2048;
	pair.near->attr.sq_psn = 0xffffff;
	pair.far->attr.rq_psn = 0xffffff;
	endpoints_connect(pair.near, pair.far);
	for (uint32_t next = 0x01000000; next <= 0x01000001; next++) {
		assert_message_arrives(pair.near, pair.far, 8);
		assert_int_equal(qp_query(pair.near->qp, IBV_QP_SQ_PSN).sq_psn, next);
		assert_int_equal(qp_query(pair.far->qp, IBV_QP_RQ_PSN).rq_psn, next);
	}
}

static void a_send_waits_for_a_receive(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);

	POST(pair.near, IBV_WR_SEND, .id = 1, .length = 8);
	assert_cq_stays_empty(pair.near->send_cq);
	RECEIVE(pair.far, .id = 2, .length = 8);
	expect_completion(pair.far->recv_cq, 2, IBV_WC_SUCCESS);
	expect_completion(pair.near->send_cq, 1, IBV_WC_SUCCESS);
}

static void a_send_completes_though_its_receiver_goes_at_once(NO_STATE)
{
	struct pair first = pair_create(IBV_QPT_RC);

	for (int round = 0; round < 50; round++) {
		struct endpoint *near = ENDPOINT(.beside = first.near);
		struct endpoint *far = ENDPOINT(.beside = first.far);

		endpoints_connect(near, far);
		RECEIVE(far, .length = 8);
		POST(near, IBV_WR_SEND, .length = 8);
		cq_next_success(far->recv_cq);
		assert_int_equal(ibv_destroy_qp(far->qp), 0);
		cq_next_success(near->send_cq);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(sends_of_any_length_arrive),
		TEST(qps_on_one_adapter_reach_each_other),
		TEST(what_is_written_can_be_read_back),
		TEST(immediates_reach_the_receiver),
		TEST(messages_are_gathered_and_scattered),
		TEST(each_atomic_happens_once_and_gives_the_old_value),
		TEST(a_fenced_write_sends_what_a_read_has_fetched),
		TEST(psns_count_on_past_24_bits),
		TEST(a_send_waits_for_a_receive),
		TEST(a_send_completes_though_its_receiver_goes_at_once),
	};

	return RUN_SUITE(tests);
}
