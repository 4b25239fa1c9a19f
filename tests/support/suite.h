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

/* An entry in a list of cmocka tests, as the unit and simulator tests have. */
#define TEST(function) cmocka_unit_test_teardown(function, suite_tidy)
enum {
	TEST_LIMIT = 512 /* in one program */
};

/* A case that TEST_CASE() has defined. */
struct test_case {
	const char *name;
	const char *file;
	int line;
	void (*run)(void **state);
	bool (*applies)(void);
	struct test_case *next;
};

/*
 * TEST_CASE(name) { ... } defines a case and registers it. With a condition, the case is left out
 * where it has no meaning. A case that the machine cannot run must skip instead.
 */
#define TEST_CASE(name) TEST_CASE_IF(true, name)
#define TEST_CASE_SINCE(release, name) TEST_CASE_IF(provider_since(release), name)
#define TEST_CASE_IF(condition, function)                                                          \
	static void function(void **state);                                                        \
	static bool function##_applies(void)                                                       \
	{                                                                                          \
		return condition;                                                                  \
	}                                                                                          \
	__attribute__((constructor)) static void function##_register(void)                         \
	{                                                                                          \
		static struct test_case test = { #function, __FILE__,           __LINE__,          \
						 function,  function##_applies, NULL };            \
		test_case_register(&test);                                                         \
	}                                                                                          \
	static void function(NO_STATE)

void test_case_register(struct test_case *test);

/* The first registered case, in order of file and line. */
const struct test_case *test_cases(void);

/*
 * Runs those that apply, and whose names match the pattern unless that is NULL. Returns an exit
 * status. A program without a main() gets that of support/main.c, which calls this.
 */
int run_test_cases(const char *pattern, int (*group_setup)(void **state));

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
