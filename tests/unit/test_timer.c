/* Timers expire once, in the order of their deadlines, however they were moved. */
#include "support/suite.h"
#include "util/random.h"
#include "util/timer.h"

struct probe {
	struct timer timer;
	uint64_t due_ns; /* what the test believes */
	struct probe *victim;
};

static struct timer_queue queue;
static struct probe probes[64];

static uint64_t earliest_due_ns(void)
{
	uint64_t earliest_ns = NEVER_NS;

	for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
		earliest_ns = MIN_OF(earliest_ns, probes[i].due_ns);
	return earliest_ns;
}

static void set(struct probe *probe, uint64_t deadline_ns)
{
	timer_set(&queue, &probe->timer, deadline_ns);
	probe->due_ns = deadline_ns;
}

static void expire(struct timer *timer, uint64_t now_ns)
{
	struct probe *probe = container_of(timer, struct probe, timer);

	assert_true(probe->due_ns <= now_ns);
	assert_int_equal(probe->due_ns, earliest_due_ns());
	assert_int_equal(timer->deadline_ns, NEVER_NS);
	probe->due_ns = NEVER_NS;
	if (probe->victim)
		set(probe->victim, now_ns + 100);
}

static void start_afresh(void)
{
	queue = (struct timer_queue){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		probes[i] = (struct probe){ .due_ns = NEVER_NS };
		timer_init(&probes[i].timer, expire);
	}
}

static void any_mix_of_calls_keeps_the_order(NO_STATE)
{
	struct random random = { 1 };

	start_afresh();
	for (uint64_t now_ns = 0; now_ns < 50000; now_ns++) {
		struct probe *probe = &probes[random_below(&random, ARRAY_SIZE(probes))];
		uint64_t deadline_ns = now_ns + random_below(&random, 200);
		bool is_any_due;

		if (now_ns % 3) {
			set(probe, random_chance(&random, 0.2) ? NEVER_NS : deadline_ns);
		} else {
			timer_advance(&queue, &probe->timer, deadline_ns);
			probe->due_ns = MIN_OF(probe->due_ns, deadline_ns);
		}
		assert_int_equal(timer_queue_deadline_ns(&queue), earliest_due_ns());
		if (now_ns % 8)
			continue;
		is_any_due = earliest_due_ns() <= now_ns;
		assert_int_equal(timer_queue_run(&queue, now_ns), is_any_due);
		assert_true(earliest_due_ns() > now_ns);
	}
}

static void an_expiring_timer_may_move_itself_or_another_that_is_due(NO_STATE)
{
	start_afresh();
	probes[0].victim = &probes[0];
	probes[1].victim = &probes[2];
	for (unsigned i = 0; i < 3; i++)
		set(&probes[i], i);
	assert_true(timer_queue_run(&queue, 10));
	assert_int_equal(probes[0].timer.deadline_ns, 110);
	assert_int_equal(probes[1].timer.deadline_ns, NEVER_NS);
	assert_int_equal(probes[2].timer.deadline_ns, 110);
}

static void cancelling_twice_leaves_an_empty_queue(NO_STATE)
{
	start_afresh();
	set(&probes[0], 0);
	timer_cancel(&queue, &probes[0].timer);
	timer_cancel(&queue, &probes[0].timer);
	assert_int_equal(timer_queue_deadline_ns(&queue), NEVER_NS);
	assert_false(timer_queue_run(&queue, NEVER_NS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(any_mix_of_calls_keeps_the_order),
		TEST(an_expiring_timer_may_move_itself_or_another_that_is_due),
		TEST(cancelling_twice_leaves_an_empty_queue),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
