/* How MANA's UC QPs complete and fail. The conformance suite has what all adapters' do. */
#include <pthread.h>

#include "support/fixture.h"

enum {
	UNKNOWN_KEY = 0x7fffff01,
	THREADS = 3,
	ROUNDS = 100,
};

TEST_CASE(a_read_is_refused_as_it_is_posted)
{
	struct end_pair pair = PAIR(.type = IBV_QPT_UC);

	assert_int_equal(TRY_POST(pair.near, IBV_WR_RDMA_READ, .length = 8), EINVAL);
	assert_message_arrives(pair.near, pair.far, 10001);
}

TEST_CASE(unsignaled_requests_keep_their_places_until_a_signaled_one_completes)
{
	struct end_pair pair = PAIR(.type = IBV_QPT_UC, .depth = 4);

	for (uint64_t round = 0; round < 50; round++) {
		for (int i = 0; i < 3; i++)
			POST(pair.near, IBV_WR_RDMA_WRITE, .length = 8, .is_unsignaled = true);
		POST(pair.near, IBV_WR_RDMA_WRITE, .id = round, .length = 8);
		assert_int_equal(TRY_POST(pair.near, IBV_WR_RDMA_WRITE, .length = 8), ENOMEM);
		expect_completion(pair.near->send_cq, round, IBV_WC_SUCCESS);
	}
	for (int i = 0; i < 4; i++)
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = 8, .is_unsignaled = true);
	assert_cq_stays_empty(pair.near->send_cq);
	assert_int_equal(TRY_POST(pair.near, IBV_WR_RDMA_WRITE, .length = 8), ENOMEM);
}

TEST_CASE(each_signaled_send_takes_an_entry_of_the_cq)
{
	struct end_pair pair = PAIR(.type = IBV_QPT_UC, .depth = 128, .cq_depth = 64);
	struct ibv_wc wc;

	for (int i = 0; i < 65; i++)
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = 8);
	RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	cq_next_success(pair.far->recv_cq);
	assert_int_equal(ibv_poll_cq(pair.near->send_cq, 1, &wc), -1);
}

TEST_CASE(a_send_error_goes_to_the_oldest_request_left_and_fails_both_queues)
{
	struct end *end = PAIR(.type = IBV_QPT_UC).near;
	struct ibv_send_wr *chain = BUILD_WR(end, IBV_WR_RDMA_WRITE, .id = 1, .length = 8);

	chain->next = BUILD_WR(end, IBV_WR_RDMA_WRITE, .id = 2, .length = 8, .is_unsignaled = true);
	chain->next->next = BUILD_WR(end, IBV_WR_SEND, .id = 3, .length = 8, .lkey = UNKNOWN_KEY);
	RECEIVE(end, .id = 4, .length = 8);
	assert_int_equal(wr_post(end, chain), 0);
	expect_completion(end->send_cq, 1, IBV_WC_SUCCESS);
	expect_failure(end->send_cq, 2, IBV_WC_LOC_PROT_ERR, 0x208);
	expect_failure(end->send_cq, 3, IBV_WC_WR_FLUSH_ERR, 0xfff);
	expect_failure(end->recv_cq, 4, IBV_WC_WR_FLUSH_ERR, 0x1c7);
	assert_int_equal(TRY_POST(end, IBV_WR_SEND, .length = 8), EINVAL);
}

TEST_CASE(too_short_a_receive_fails_only_its_own_end_and_a_reset_recovers)
{
	struct end_pair pair = PAIR(.type = IBV_QPT_UC);

	assert_message_arrives(pair.far, pair.near, 10001);
	RECEIVE(pair.far, .id = 1, .length = 8999);
	POST(pair.near, IBV_WR_SEND, .length = 9000);
	cq_next_success(pair.near->send_cq);
	expect_failure(pair.far->recv_cq, 1, IBV_WC_LOC_LEN_ERR, 0x102);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_RESET), 0);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RESET), 0);
	pair_connect(pair);
	assert_message_arrives(pair.near, pair.far, 10001);
	assert_message_arrives(pair.far, pair.near, 10001);
}

TEST_CASE(a_message_without_a_receive_is_dropped)
{
	struct end_pair pair = PAIR(.type = IBV_QPT_UC);

	pair.near->memory[0] = 1;
	POST(pair.near, IBV_WR_SEND, .length = 9000);
	POST(pair.near, IBV_WR_RDMA_WRITE, .length = 1);
	cq_next_success(pair.near->send_cq);
	cq_next_success(pair.near->send_cq);
	wait_until(*(volatile uint8_t *)pair.far->memory);
	assert_message_arrives(pair.near, pair.far, 100);
}

TEST_CASE(rc_and_uc_qps_do_not_hear_each_other)
{
	struct end *uc = END(.type = IBV_QPT_UC);
	struct end *rc = end_join(uc, END());

	RECEIVE(uc, .length = 8);
	RECEIVE(rc, .length = 8);
	POST(uc, IBV_WR_SEND, .length = 8);
	cq_next_success(uc->send_cq);
	assert_cq_stays_empty(rc->recv_cq);
	POST(rc, IBV_WR_SEND, .length = 8);
	expect_failure(rc->send_cq, 0, IBV_WC_RETRY_EXC_ERR, 0x1c6);
	assert_cq_stays_empty(uc->recv_cq);
}

/* More bytes than the link holds. */
TEST_CASE(requests_that_wait_for_room_all_leave_in_order)
{
	struct end_pair pair = PAIR(.type = IBV_QPT_UC);

	pattern_fill(pair.near->memory, MIB, 1);
	for (uint32_t i = 0; i < DEPTH; i++) {
		RECEIVE(pair.far, .id = i, .length = MIB);
		POST(pair.near, IBV_WR_SEND, .id = i, .length = MIB - DEPTH + 1 + i);
	}
	for (uint32_t i = 0; i < DEPTH; i++) {
		expect_completion(pair.near->send_cq, i, IBV_WC_SUCCESS);
		assert_int_equal(expect_completion(pair.far->recv_cq, i, IBV_WC_SUCCESS).byte_len,
				 MIB - DEPTH + 1 + i);
	}
	assert_pattern(pair.far->memory, MIB, 1);
}

static void *send_in_turn(void *argument)
{
	const struct end_pair *pair = argument;

	for (uint32_t i = 1; i <= ROUNDS; i++) {
		RECEIVE(pair->far, .length = ROUNDS);
		POST(pair->near, IBV_WR_SEND, .id = i, .length = i);
		expect_completion(pair->near->send_cq, i, IBV_WC_SUCCESS);
		assert_int_equal(cq_next_success(pair->far->recv_cq).byte_len, i);
	}
	return NULL;
}

TEST_CASE(threads_that_overwrite_each_others_doorbells_lose_no_send)
{
	struct end_pair pairs[THREADS] = { PAIR(.type = IBV_QPT_UC) };
	pthread_t threads[THREADS];

	for (int i = 1; i < THREADS; i++) {
		pairs[i].near = END(.type = IBV_QPT_UC, .beside = pairs[0].near);
		pairs[i].far =
			end_join(pairs[i].near, END(.type = IBV_QPT_UC, .beside = pairs[0].far));
	}
	suite_abort_on_failure();
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, send_in_turn, &pairs[i]), 0);
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_join(threads[i], NULL), 0);
}
