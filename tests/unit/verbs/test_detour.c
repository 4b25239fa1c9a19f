#include "support/cmocka_all.h"
#include "util/bits.h"
#include "util/trampoline.h"

typedef int (*step)(int value);

#define DEFINE_ADDER(amount, unused)                                                               \
	static int add_##amount(int value)                                                         \
	{                                                                                          \
		return value + (amount);                                                           \
	}
#define ADDER_NAME(amount, unused) add_##amount,

FOR_EACH_ENTRY(DEFINE_ADDER, 0)
DEFINE_ADDER(100, 0)

static const step adders[TRAMPOLINE_ENTRIES] = { FOR_EACH_ENTRY(ADDER_NAME, 0) };

static int negate(step original, int value)
{
	return -original(value);
}
DEFINE_TRAMPOLINE(negate, int, (int value), value);

static void divert_all(step fields[TRAMPOLINE_ENTRIES])
{
	for (int i = 0; i < TRAMPOLINE_ENTRIES; i++) {
		fields[i] = adders[i];
		WRAP(fields[i], negate);
	}
}

static void each_pointer_keeps_its_own_original(void **state)
{
	step fields[TRAMPOLINE_ENTRIES];

	(void)state;
	divert_all(fields);
	for (int i = 0; i < TRAMPOLINE_ENTRIES; i++) {
		assert_true(IS_WRAPPED(fields[i], negate));
		assert_int_equal(-fields[i](10), 10 + i);
	}
}

static void objects_with_one_original_share_a_tid_socket(void **state)
{
	step first[TRAMPOLINE_ENTRIES];
	step second[TRAMPOLINE_ENTRIES];

	(void)state;
	divert_all(first);
	divert_all(second);
	assert_memory_equal(first, second, sizeof(first));
}

static void a_pointer_is_not_diverted_twice(void **state)
{
	step field = add_1;

	(void)state;
	WRAP(field, negate);
	WRAP(field, negate);
	assert_int_equal(-field(10), 11);
}

static void an_absent_function_stays_absent(void **state)
{
	step field = NULL;

	(void)state;
	WRAP(field, negate);
	assert_true(field == NULL);
}

static void with_no_tid_socket_left_the_original_stays(void **state)
{
	step fields[TRAMPOLINE_ENTRIES];
	step extra = add_100;

	(void)state;
	divert_all(fields);
	WRAP(extra, negate);
	assert_false(IS_WRAPPED(extra, negate));
	assert_int_equal(extra(10), 110);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_absent_function_stays_absent),
		cmocka_unit_test(a_pointer_is_not_diverted_twice),
		cmocka_unit_test(each_pointer_keeps_its_own_original),
		cmocka_unit_test(objects_with_one_original_share_a_tid_socket),
		cmocka_unit_test(with_no_tid_socket_left_the_original_stays),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
