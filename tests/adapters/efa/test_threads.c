/* Threads that post, poll, create and fork at the same time. */
#include <endian.h>
#include <pthread.h>
#include <stdatomic.h>

#include "adapters/efa/support/requests.h"

enum {
	THREADS = 4,
	MESSAGES = 8000,
	ROUNDS = 200,
};

static pthread_t start(void *(*body)(void *argument), void *argument)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, body, argument), 0);
	return thread;
}

static void join_all(const pthread_t *threads, size_t count)
{
	for (size_t i = 0; i < count; i++)
		assert_int_equal(pthread_join(threads[i], NULL), 0);
}

struct tally {
	atomic_uint total;
	atomic_bool seen[MESSAGES];
};

struct shared_pair {
	struct end_pair pair;
	atomic_uint next_id;
	struct tally sent;
	struct tally received;
};

static void count_once(struct tally *tally, uint64_t id)
{
	assert_in_range(id, 0, MESSAGES - 1);
	assert_false(atomic_exchange(&tally->seen[id], true));
	tally->total++;
}

static bool poll_both_until_done(struct shared_pair *shared)
{
	struct ibv_wc wc;

	if (ibv_poll_cq(shared->pair.near->send_cq, 1, &wc)) {
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		count_once(&shared->sent, wc.wr_id);
	}
	if (ibv_poll_cq(shared->pair.far->recv_cq, 1, &wc)) {
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		count_once(&shared->received, be32toh(wc.imm_data));
		RECEIVE(shared->pair.far, .length = 8);
	}
	return shared->sent.total == MESSAGES && shared->received.total == MESSAGES;
}

static bool try_to_send(struct shared_pair *shared, uint32_t id)
{
	int err = request_post(shared->pair.near, REQUEST(IBV_WR_SEND_WITH_IMM, .id = id,
							  .length = 8, .immediate = id));

	assert_true(err == 0 || err == ENOMEM);
	poll_both_until_done(shared);
	return err == 0;
}

static void *post_and_poll(void *argument)
{
	struct shared_pair *shared = argument;

	for (uint32_t id = shared->next_id++; id < MESSAGES; id = shared->next_id++)
		wait_until(try_to_send(shared, id));
	wait_until(poll_both_until_done(shared));
	return NULL;
}

TEST_CASE(threads_sharing_a_qp_and_its_cqs_complete_each_request_once)
{
	struct shared_pair *shared = suite_alloc(sizeof(*shared));
	pthread_t threads[THREADS];

	shared->pair = EFA_PAIR(.recv_depth = 64);
	for (int i = 0; i < 64; i++)
		RECEIVE(shared->pair.far, .length = 8);
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(post_and_poll, shared);
	join_all(threads, THREADS);
	assert_cq_stays_empty(shared->pair.far->recv_cq);
}

static void *transfer(void *argument)
{
	struct end_pair *pair = argument;

	for (uint32_t round = 0; round < ROUNDS; round++) {
		assert_send_works(pair->near, pair->far);
		assert_transfer(pair->far, pair->near,
				REQUEST(round % 2 ? last_one_sided_opcode() : IBV_WR_RDMA_READ,
					.length = round * 500));
	}
	return NULL;
}

TEST_CASE(threads_with_a_context_each_move_the_right_bytes)
{
	struct end_pair pairs[THREADS];
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pairs[i] = EFA_PAIR();
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(transfer, &pairs[i]);
	join_all(threads, THREADS);
}

static void *churn(void *argument)
{
	struct end *end = argument;

	for (int round = 0; round < ROUNDS; round++) {
		struct qp_description description = qp_describe(end, OPTIONS(.ud = true));
		struct ibv_qp *qp = ibv_create_qp_ex(end->context, &description.core);
		struct ibv_mr *mr = ibv_reg_mr(end->pd, end->memory, MIB, 0);
		struct ibv_ah *ah = ah_create(end->pd, &end->peer.gid);

		assert_non_null(qp);
		assert_non_null(mr);
		assert_int_equal(ibv_destroy_ah(ah), 0);
		assert_int_equal(ibv_dereg_mr(mr), 0);
		assert_int_equal(ibv_destroy_qp(qp), 0);
	}
	return NULL;
}

TEST_CASE(objects_come_and_go_beside_traffic)
{
	struct end_pair pair = EFA_PAIR();
	pthread_t threads[] = { start(transfer, &pair), start(churn, pair.near),
				start(churn, pair.near), start(churn, pair.far) };

	join_all(threads, ARRAY_SIZE(threads));
}

TEST_CASE(a_child_forked_beside_a_busy_thread_can_use_the_adapter)
{
	struct end *end = EFA_END();
	struct end_pair pair = EFA_PAIR();

	for (int round = 0; round < 3; round++) {
		pthread_t thread = start(transfer, &pair);

		for (int i = 0; i < 3; i++)
			assert_peer_talks(peer_meet(peer_fork(), end), end);
		join_all(&thread, 1);
	}
}

int main(void)
{
	suite_abort_on_failure();
	return run_test_cases(NULL, provider_confirm);
}
