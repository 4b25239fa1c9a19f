/* The program can write anything into its rings. It harms only the queue that it has spoiled. */
#include "adapters/hfi1/support/requests.h"
#include "nic/hfi1/abi.h"

/* The ring is that of `far`'s receives. */
static struct pair pair_with_ring(enum ibv_qp_type type, struct hfi1_ring **ring)
{
	struct pair pair = pair_create(type);

	*ring = newest_ring(pair.far->context);
	pair.near->attr.rnr_retry = 0;
	endpoints_connect(pair.near, pair.far);
	return pair;
}

static void assert_adapter_still_works(struct pair spoiled)
{
	struct endpoint *near = ENDPOINT(.beside = spoiled.near);
	struct endpoint *far = ENDPOINT(.beside = spoiled.far);

	endpoints_connect(near, far);
	assert_message_arrives(near, far, 100);
}

static void a_head_out_of_range_means_no_receives(NO_STATE)
{
	struct hfi1_ring *ring;
	struct pair pair = pair_with_ring(IBV_QPT_RC, &ring);

	ring->head = DEPTH + 1;
	POST(pair.near, IBV_WR_SEND, .length = 8);
	expect_completion(pair.near->send_cq, 0, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_ERR), 0);
	assert_cq_stays_empty(pair.far->recv_cq);
	assert_adapter_still_works(pair);
}

static void the_device_keeps_its_own_tail(NO_STATE)
{
	struct hfi1_ring *ring;
	struct pair pair = pair_with_ring(IBV_QPT_RC, &ring);

	ring->tail = UINT32_MAX;
	assert_message_arrives(pair.near, pair.far, 8);
	assert_int_equal(ring->tail, 1);
}

static void too_many_sges_make_a_receive_fail(NO_STATE)
{
	struct hfi1_ring *ring;
	struct pair pair = pair_with_ring(IBV_QPT_RC, &ring);

	RECEIVE(pair.far, .id = 1, .length = 8);
	((struct hfi1_receive *)ring->entries)->sge_count = UINT8_MAX;
	POST(pair.near, IBV_WR_SEND, .length = 8);
	expect_completion(pair.far->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_completion(pair.near->send_cq, 0, IBV_WC_REM_OP_ERR);
}

static void random_receives_write_nothing(NO_STATE)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct hfi1_ring *ring;
		struct pair pair = pair_with_ring(type, &ring);
		struct hfi1_ring_view view = hfi1_receive_ring(DEPTH, SGES);

		view.shared = ring;
		pattern_fill(ring->entries, (size_t)DEPTH * view.entry_size, type);
		for (uint32_t i = 0; i < DEPTH; i++)
			((struct hfi1_receive *)hfi1_ring_entry(&view, i))->sge_count = SGES;
		ring->head = DEPTH;
		pattern_fill(pair.near->memory, 100, 1);
		POST(pair.near, IBV_WR_SEND, .length = 100);
		for (int i = 0; i < DEPTH; i++)
			assert_int_equal(cq_next(pair.far->recv_cq).status,
					 i ? IBV_WC_WR_FLUSH_ERR : IBV_WC_LOC_PROT_ERR);
		assert_zeroed(pair.far->memory, MEMORY_SIZE);
		assert_adapter_still_works(pair);
	}
}

static void a_cq_with_wild_indices_stays_within_its_ring(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT(.type = IBV_QPT_UD);
	struct hfi1_ring *ring;

	endpoint_aim(endpoint, endpoint->own, IBV_QPS_RTS);
	assert_int_equal(ibv_resize_cq(endpoint->send_cq, 4), 0);
	ring = newest_ring(endpoint->context);
	for (int i = 0; i < 100; i++) {
		ring->head = UINT32_MAX - i;
		ring->tail = UINT32_MAX / 2;
		POST(endpoint, IBV_WR_SEND, .id = UINT64_MAX);
		assert_in_range(ring->head, 0, 4);
	}
	assert_zeroed(&ring->entries[5 * sizeof(struct ibv_wc)], 1000);
	assert_int_equal(ibv_resize_cq(endpoint->send_cq, 8), 0);
	POST(endpoint, IBV_WR_SEND, .id = 1);
	expect_completion(endpoint->send_cq, 1, IBV_WC_SUCCESS);
}

static void an_srq_with_a_wild_head_is_not_resized(NO_STATE)
{
	struct ibv_srq *srq = ibv_create_srq(ibv_alloc_pd(adapter_open(0)),
					     &(struct ibv_srq_init_attr){ .attr = { 4, 1, 0 } });

	newest_ring(srq->context)->head = 5;
	assert_int_equal(
		ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = 100 }, IBV_SRQ_MAX_WR),
		EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_head_out_of_range_means_no_receives),
		TEST(the_device_keeps_its_own_tail),
		TEST(too_many_sges_make_a_receive_fail),
		TEST(random_receives_write_nothing),
		TEST(a_cq_with_wild_indices_stays_within_its_ring),
		TEST(an_srq_with_a_wild_head_is_not_resized),
	};

	return RUN_SUITE(tests);
}
