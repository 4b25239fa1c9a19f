#include "nic/efa/provider/request_ids.h"
#include "support/cmocka_all.h"
#include "util/random.h"

/* A depth that is no power of two, as a receive queue's can be, and generation 1 above 3 bits. */
enum {
	DEPTH = 5,
	FIRST_ID = 1 << 3,
};

static int make_ids(void **state)
{
	static struct efa_request_ids ids;

	*state = &ids;
	return efa_ids_init(&ids, DEPTH, 1, false);
}

static int destroy_ids(void **state)
{
	efa_ids_destroy(*state);
	return 0;
}

static void complete(struct efa_request_ids *ids, uint16_t id)
{
	efa_ids_give_back(ids, id);
	efa_ids_collect(ids);
}

/* Takes `count` ids, which must be all that are left, and all different. */
static void assert_ids_left(struct efa_request_ids *ids, unsigned count)
{
	uint16_t taken[DEPTH];

	for (unsigned i = 0; i < count; i++) {
		assert_false(efa_ids_exhausted(ids));
		taken[i] = efa_ids_take(ids, 1000 + i);
	}
	assert_true(efa_ids_exhausted(ids));
	for (unsigned i = 0; i < count; i++)
		assert_int_equal(efa_ids_wr_id(ids, taken[i]), 1000 + i);
}

static void ids_carry_the_generation(void **state)
{
	assert_int_equal(efa_ids_take(*state, 0), FIRST_ID);
	assert_int_equal(efa_ids_take(*state, 0), FIRST_ID + 1);
	assert_true(efa_ids_is_current(*state, FIRST_ID + 1));
	assert_false(efa_ids_is_current(*state, 2 * FIRST_ID + 1));
}

static void the_id_freed_last_is_used_first(void **state)
{
	assert_ids_left(*state, DEPTH);
	efa_ids_give_back(*state, FIRST_ID + 3);
	efa_ids_give_back(*state, FIRST_ID + 1);
	efa_ids_collect(*state);
	assert_int_equal(efa_ids_take(*state, 0), FIRST_ID + 1);
	assert_int_equal(efa_ids_take(*state, 0), FIRST_ID + 3);
}

static void an_abandoned_batch_gives_its_ids_back(void **state)
{
	efa_ids_take(*state, 0);
	efa_ids_take(*state, 0);
	efa_ids_untake(*state, 2);
	assert_int_equal(efa_ids_take(*state, 0), FIRST_ID);
	assert_ids_left(*state, DEPTH - 1);
}

static void a_completion_for_no_request_frees_nothing(void **state)
{
	uint16_t id = efa_ids_take(*state, 0);

	efa_ids_take(*state, 0);
	complete(*state, id);
	complete(*state, id);
	complete(*state, FIRST_ID + 7);
	assert_ids_left(*state, DEPTH - 1);
}

static void a_reset_frees_each_id_once(void **state)
{
	uint16_t id = efa_ids_take(*state, 0);

	efa_ids_take(*state, 0);
	complete(*state, id);
	efa_ids_free_all(*state);
	assert_ids_left(*state, DEPTH);
}

static void requests_complete_in_any_order(void **state)
{
	struct random random = { .state = 1 };
	struct {
		uint16_t id;
		uint64_t wr_id;
	} requests[DEPTH];

	for (size_t i = 0; i < DEPTH; i++) {
		requests[i].wr_id = random_next(&random);
		requests[i].id = efa_ids_take(*state, requests[i].wr_id);
	}
	for (int round = 0; round < 100000; round++) {
		size_t i = random_next(&random) % DEPTH;

		assert_int_equal(efa_ids_wr_id(*state, requests[i].id), requests[i].wr_id);
		complete(*state, requests[i].id);
		requests[i].wr_id = random_next(&random);
		requests[i].id = efa_ids_take(*state, requests[i].wr_id);
		assert_true(efa_ids_exhausted(*state));
	}
}

static void with_64_bit_ids_a_stale_completion_makes_no_extra_room(void **state)
{
	struct efa_wqe_header header = { 0 };
	struct efa_request_ids ids;

	(void)state;
	assert_int_equal(efa_ids_init(&ids, DEPTH, 1, true), 0);
	complete(&ids, 0x1234);
	for (unsigned i = 0; i < DEPTH; i++) {
		assert_false(efa_ids_exhausted(&ids));
		efa_ids_take_for_wqe(&ids, UINT64_MAX, &header);
	}
	assert_true(efa_ids_exhausted(&ids));
	complete(&ids, header.req_id);
	assert_false(efa_ids_exhausted(&ids));
	efa_ids_destroy(&ids);
}

#define ids_test(test) cmocka_unit_test_setup_teardown(test, make_ids, destroy_ids)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ids_test(ids_carry_the_generation),
		ids_test(the_id_freed_last_is_used_first),
		ids_test(an_abandoned_batch_gives_its_ids_back),
		ids_test(a_completion_for_no_request_frees_nothing),
		ids_test(a_reset_frees_each_id_once),
		ids_test(requests_complete_in_any_order),
		cmocka_unit_test(with_64_bit_ids_a_stale_completion_makes_no_extra_room),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
