/* What is refused when it is posted, and so gives no completion. */
#include "adapters/hfi1/support/requests.h"

static void each_type_of_qp_has_its_own_opcodes(NO_STATE)
{
	enum {
		SENDS = 1 << IBV_WR_SEND | 1 << IBV_WR_SEND_WITH_IMM,
		WRITES = 1 << IBV_WR_RDMA_WRITE | 1 << IBV_WR_RDMA_WRITE_WITH_IMM,
		THE_REST = 1 << IBV_WR_SEND_WITH_INV | 1 << IBV_WR_RDMA_READ |
			   1 << IBV_WR_ATOMIC_CMP_AND_SWP | 1 << IBV_WR_ATOMIC_FETCH_AND_ADD,
	};
	static const unsigned offered[] = {
		[IBV_QPT_RC] = SENDS | WRITES | THE_REST,
		[IBV_QPT_UC] = SENDS | WRITES,
		[IBV_QPT_UD] = SENDS,
	};

	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct endpoint *near = pair_connected(type).near;

		for (unsigned opcode = 0; opcode < 16; opcode++) {
			struct ibv_send_wr *wr = BUILD(near, opcode, .length = 8);

			assert_int_equal(request_post(near, wr),
					 offered[type] & 1 << opcode ? 0 : EINVAL);
		}
	}
}

static void the_drivers_internal_opcodes_are_refused(NO_STATE)
{
	struct endpoint *near = pair_connected(IBV_QPT_RC).near;

	for (unsigned opcode = 0xf0; opcode <= 0xf2; opcode++)
		assert_int_equal(TRY(near, opcode, .length = MIB), EINVAL);
}

static void sends_are_refused_before_rts(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();

	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
		assert_int_equal(TRY(endpoint, IBV_WR_SEND, .length = 1), EINVAL);
		assert_int_equal(endpoint_step(endpoint, next), 0);
	}
	POST(endpoint, IBV_WR_SEND, .length = 1);
}

static void every_byte_needs_a_good_key_even_inline(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);
	struct endpoint *near = pair.near;
	struct ibv_mr *read_only = ibv_reg_mr(near->pd, near->memory, 64, 0);
	struct ibv_mr *foreign = ibv_reg_mr(ibv_alloc_pd(near->context), near->memory, 64, 0);

	assert_int_equal(TRY(near, IBV_WR_SEND, .length = 8, .lkey = 1), EINVAL);
	assert_int_equal(TRY(near, IBV_WR_SEND, .length = 8, .lkey = 1, .flags = IBV_SEND_INLINE),
			 EINVAL);
	assert_int_equal(TRY(near, IBV_WR_SEND, .length = 8, .lkey = foreign->lkey), EINVAL);
	assert_int_equal(TRY(near, IBV_WR_SEND, .offset = MEMORY_SIZE - 7, .length = 8), EINVAL);
	assert_int_equal(TRY(near, IBV_WR_RDMA_READ, .length = 8, .lkey = read_only->lkey), EINVAL);
	POST(near, IBV_WR_RDMA_WRITE, .id = 1, .length = 0, .lkey = 1);
	expect_completion(near->send_cq, 1, IBV_WC_SUCCESS);
	assert_message_arrives(near, pair.far, 8);
}

static void an_atomic_needs_eight_aligned_bytes(NO_STATE)
{
	struct endpoint *near = pair_connected(IBV_QPT_RC).near;
	struct ibv_send_wr *bare = BUILD(near, IBV_WR_ATOMIC_CMP_AND_SWP, .length = 8);

	bare->num_sge = 0;
	assert_int_equal(request_post(near, bare), EINVAL);
	assert_int_equal(TRY(near, IBV_WR_ATOMIC_FETCH_AND_ADD, .length = 7), EINVAL);
	assert_int_equal(TRY(near, IBV_WR_ATOMIC_FETCH_AND_ADD, .offset = 4, .length = 8), EINVAL);
}

static void reads_and_atomics_need_a_read_depth(NO_STATE)
{
	struct pair pair = pair_create(IBV_QPT_RC);

	pair.near->attr.max_rd_atomic = 0;
	endpoints_connect(pair.near, pair.far);
	assert_int_equal(TRY(pair.near, IBV_WR_RDMA_READ, .length = 8), EINVAL);
	assert_int_equal(TRY(pair.near, IBV_WR_ATOMIC_FETCH_AND_ADD, .length = 8), EINVAL);
}

static void a_datagram_holds_one_mtu_and_an_ah_of_its_pd(NO_STATE)
{
	struct endpoint *near = pair_connected(IBV_QPT_UD).near;

	assert_int_equal(TRY(near, IBV_WR_SEND, .length = 4097), EINVAL);
	near->ah = ibv_create_ah(ibv_alloc_pd(near->context), &near->attr.ah_attr);
	assert_int_equal(TRY(near, IBV_WR_SEND, .length = 1), EINVAL);
}

/* Stock hfi1verbs cuts a chain this long into several commands. */
static void a_chain_stops_at_its_first_bad_request(NO_STATE)
{
	enum {
		LENGTH = 30,
		BAD = 20
	};
	struct endpoint *near = pair_connected(IBV_QPT_RC).near;
	struct ibv_send_wr *chain[LENGTH + 1] = { 0 };
	struct ibv_send_wr *bad = NULL;

	for (int i = LENGTH; i-- > 0;) {
		chain[i] = BUILD(near, IBV_WR_RDMA_WRITE, .id = i, .length = 8, .lkey = i == BAD);
		chain[i]->next = chain[i + 1];
	}
	assert_int_equal(ibv_post_send(near->qp, chain[0], &bad), EINVAL);
	assert_ptr_equal(bad, chain[BAD]);
	for (int i = 0; i < BAD; i++)
		expect_completion(near->send_cq, i, IBV_WC_SUCCESS);
	assert_cq_stays_empty(near->send_cq);
}

static void full_queues_refuse_more(NO_STATE)
{
	struct pair pair = pair_connected(IBV_QPT_RC);

	for (int i = 0; i < DEPTH; i++) {
		POST(pair.near, IBV_WR_SEND, .id = i, .length = 1);
		RECEIVE(pair.near, .length = 1);
	}
	assert_int_equal(TRY(pair.near, IBV_WR_SEND, .length = 1), ENOMEM);
	assert_int_equal(TRY_RECEIVE(pair.near, .length = 1), ENOMEM);
	RECEIVE(pair.far, .length = 1);
	expect_completion(pair.near->send_cq, 0, IBV_WC_SUCCESS);
	POST(pair.near, IBV_WR_SEND, .length = 1);
}

static void too_many_sges_are_refused(NO_STATE)
{
	struct endpoint *near = pair_connected(IBV_QPT_RC).near;
	struct ibv_sge sges[SGES + 1] = { 0 };
	struct ibv_send_wr send = { .sg_list = sges, .num_sge = SGES + 1, .opcode = IBV_WR_SEND };
	struct ibv_recv_wr receive = { .sg_list = sges, .num_sge = SGES + 1 };
	struct ibv_recv_wr *bad = NULL;

	assert_int_equal(request_post(near, &send), EINVAL);
	assert_int_equal(ibv_post_recv(near->qp, &receive, &bad), EINVAL);
	assert_ptr_equal(bad, &receive);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_type_of_qp_has_its_own_opcodes),
		TEST(the_drivers_internal_opcodes_are_refused),
		TEST(sends_are_refused_before_rts),
		TEST(every_byte_needs_a_good_key_even_inline),
		TEST(an_atomic_needs_eight_aligned_bytes),
		TEST(reads_and_atomics_need_a_read_depth),
		TEST(a_datagram_holds_one_mtu_and_an_ah_of_its_pd),
		TEST(a_chain_stops_at_its_first_bad_request),
		TEST(full_queues_refuse_more),
		TEST(too_many_sges_are_refused),
	};

	return RUN_SUITE(tests);
}
