/* Atomics that succeed. rc_errors.c and posting.c have those that fail. */
#include <pthread.h>
#include <stdlib.h>

#include "conformance/verbs/cases.h"

CASE_IF(adapter_has(HAS_ATOMICS), each_atomic_happens_once_and_gives_the_old_value,
	ON_RC | ON_FAULTY_RC)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	const uint64_t *found = (const uint64_t *)pair.near->memory;
	const uint64_t *word = (const uint64_t *)pair.far->memory;

	pair.near->attr.max_rd_atomic = pair.far->attr.max_dest_rd_atomic = 4;
	if (adapter_does(IGNORES_DEST_READ_DEPTH)) {
		pair.near->attr.max_rd_atomic = pair.near->limits.max_qp_init_rd_atom;
		pair.far->attr.max_dest_rd_atomic = 1;
	}
	pair_connect(pair);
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

enum {
	ADDERS = 3,
	ADDITIONS = 3000,
};

/* So that a later case that fails does not end the program. */
static void stop_aborting(void *unused)
{
	(void)unused;
	unsetenv("CMOCKA_TEST_ABORT");
}

static void *add(void *argument)
{
	struct end *end = argument;

	for (int i = 0; i < ADDITIONS; i++) {
		POST(end, IBV_WR_ATOMIC_FETCH_AND_ADD, .length = 8, .operand = 1);
		cq_next_success(end->send_cq);
	}
	return NULL;
}

CASE_IF(adapter_has(HAS_ATOMICS | HAS_CQ_RESIZE), threads_share_a_qp_and_a_cq_that_is_being_resized,
	ON_RC)
{
	struct end_pair pair = PAIR();
	pthread_t threads[ADDERS];

	suite_abort_on_failure();
	suite_defer(stop_aborting, NULL);
	for (int i = 0; i < ADDERS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, add, pair.near), 0);
	for (int depth = ADDERS; depth < 100; depth++)
		assert_int_equal(ibv_resize_cq(pair.near->send_cq, depth), 0);
	for (int i = 0; i < ADDERS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(*(uint64_t *)pair.far->memory, ADDERS * ADDITIONS);
}
