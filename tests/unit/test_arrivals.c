/* The count of the pollers on a core. */
#include <sched.h>

#include "rundir/arrivals.h"
#include "support/suite.h"

static struct arrivals arrivals;

static void stay_on_this_core(void)
{
	cpu_set_t cores;

	CPU_ZERO(&cores);
	CPU_SET(sched_getcpu(), &cores);
	assert_int_equal(sched_setaffinity(0, sizeof(cores), &cores), 0);
}

TEST_CASE(a_count_lasts_until_the_end_of_the_next_period)
{
	stay_on_this_core();
	for (uint32_t pollers = 1; pollers <= 5; pollers++)
		assert_int_equal(arrivals_count_poller(&arrivals, 10), pollers);
	assert_int_equal(arrivals_count_poller(&arrivals, 11), 5);
	assert_int_equal(arrivals_count_poller(&arrivals, 11), 5);
	assert_int_equal(arrivals_count_poller(&arrivals, 12), 2);
	assert_int_equal(arrivals_count_poller(&arrivals, 14), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_count_lasts_until_the_end_of_the_next_period),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
