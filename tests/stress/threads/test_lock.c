/* The lock excludes others while it is biased to one thread, and they keep revoking the bias. */
#include <pthread.h>

#include "support/waiting.h"
#include "util/lock.h"

enum {
	GUESTS = 2,
	WITHDRAWALS = 40,
};

static struct lock lock;
static atomic_uint guests_done;
static uint64_t total; /* guarded by the lock */

static void count(void)
{
	uint64_t before = total;

	atomic_signal_fence(memory_order_seq_cst);
	total = before + 1;
}

static void *intrude(void *unused)
{
	static const struct timespec nap = { .tv_nsec = 50000 };

	for (int i = 0; i < WITHDRAWALS; i++) {
		while (!atomic_load_explicit(&lock.active_owner, memory_order_relaxed))
			nanosleep(&nap, NULL);
		lock_acquire_as_non_owner(&lock);
		count();
		lock_release(&lock);
	}
	atomic_fetch_add_explicit(&guests_done, 1, memory_order_relaxed);
	return unused;
}

static void no_count_is_lost_as_the_bias_comes_and_goes(void **state)
{
	uint64_t deadline_ns = deadline_in_ms(WAIT_LIMIT_MS);
	pthread_t guests[GUESTS];
	uint64_t turns = 0;

	(void)state;
	lock_allow_bias();
	for (int i = 0; i < GUESTS; i++)
		assert_int_equal(pthread_create(&guests[i], NULL, intrude, NULL), 0);
	for (; atomic_load_explicit(&guests_done, memory_order_relaxed) < GUESTS; turns++) {
		lock_acquire(&lock);
		count();
		lock_release(&lock);
		if (turns % 4096 == 0)
			assert_true(clock_now_ns() < deadline_ns);
	}
	for (int i = 0; i < GUESTS; i++)
		assert_int_equal(pthread_join(guests[i], NULL), 0);
	assert_int_equal(total, turns + (uint64_t)GUESTS * WITHDRAWALS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_count_is_lost_as_the_bias_comes_and_goes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
