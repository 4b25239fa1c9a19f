/*
 * What every black-box test program does: it checks its provider, and releases each test's objects.
 */
#pragma once

#include <errno.h>
#include <string.h>

#include "support/cmocka_all.h"
#include "support/provider.h"
#include "util/bits.h"

/* The parameter list of a test. What it makes is tidied up for it, so it keeps no state. */
#define NO_STATE void **state __attribute__((unused)) /* NOLINT(bugprone-macro-parentheses) */

#define TEST(function) cmocka_unit_test_teardown(function, suite_tidy)
/*
 * For a case that has a meaning only on some of the adapters or providers that its suite runs on.
 * cmocka passes over an entry without a name. A case that the machine cannot run must skip instead.
 */
#define TEST_IF(has_meaning, function)                                                             \
	{                                                                                          \
		.name = (has_meaning) ? #function : NULL, .test_func = (function),                 \
		.teardown_func = suite_tidy                                                        \
	}
#define TEST_SINCE(function, release) TEST_IF(provider_since(release), function)
#define RUN_SUITE(tests) cmocka_run_group_tests(tests, provider_confirm, NULL)

/* For a constructor, which returns NULL and sets errno. */
#define assert_refused(call, expected_errno)                                                       \
	do {                                                                                       \
		errno = 0;                                                                         \
		const void *made = (call);                                                         \
		int refusal = errno;                                                               \
		assert_null(made);                                                                 \
		assert_int_equal(refusal, expected_errno);                                         \
	} while (0)

/* Fails with `expected_errno`. For a call that returns -1. */
#define assert_fails(call, expected_errno)                                                         \
	do {                                                                                       \
		errno = 0;                                                                         \
		long outcome = (call);                                                             \
		int failure = errno;                                                               \
		assert_int_equal(outcome, -1);                                                     \
		assert_int_equal(failure, expected_errno);                                         \
	} while (0)

/* Calls `release` when the test ends, however it ends. The last to be deferred runs first. */
void suite_defer(void (*release)(void *object), void *object);

/* Zeroed memory that lasts until the test ends. */
void *suite_alloc(size_t size);

int suite_tidy(void **state);

/* For a thread or process that cannot jump back into cmocka: a failed assertion aborts. */
void suite_abort_on_failure(void);
