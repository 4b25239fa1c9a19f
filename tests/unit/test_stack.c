/* Call sites, which are unwound once and then known by their return addresses. */
#include "check/stack.h"
#include "support/suite.h"

enum {
	SITES = 2,
	TURNS = 3
};

static const struct stack *volatile seen;

__attribute__((noinline)) static void post(void)
{
	seen = stack_here();
}

__attribute__((noinline)) static void post_from_each_site(const struct stack *stacks[SITES])
{
	post();
	stacks[0] = seen;
	post();
	stacks[1] = seen;
}

static void sites_at_one_depth_are_told_apart_and_known_again(NO_STATE)
{
	const struct stack *stacks[TURNS][SITES];

	stack_load_unwinder();
	/* Unrolled, the loop would have a site for each turn. */
	for (volatile int turn = 0; turn < TURNS; turn++)
		post_from_each_site(stacks[turn]);
	assert_non_null(stacks[0][0]);
	assert_ptr_not_equal(stacks[0][0], stacks[0][1]);
	for (int turn = 1; turn < TURNS; turn++)
		assert_memory_equal(stacks[turn], stacks[0], sizeof(stacks[0]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sites_at_one_depth_are_told_apart_and_known_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
