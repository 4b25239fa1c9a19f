/* The registered cases, and what a test has deferred until its end. */
#include "support/suite.h"

#include <fnmatch.h>
#include <stdlib.h>

struct deferred {
	void (*release)(void *object);
	void *object;
	struct deferred *earlier;
};

static struct deferred *latest;
static struct test_case *first_case;

static bool precedes(const struct test_case *one, const struct test_case *other)
{
	int order = strcmp(one->file, other->file);

	return order ? order < 0 : one->line < other->line;
}

/* Constructors run in no set order. */
void test_case_register(struct test_case *test)
{
	struct test_case **link = &first_case;

	while (*link && precedes(*link, test))
		link = &(*link)->next;
	test->next = *link;
	*link = test;
}

const struct test_case *test_cases(void)
{
	return first_case;
}

int run_test_cases(const char *pattern, int (*group_setup)(void **state))
{
	/* cmocka passes over the entries that stay empty. */
	static struct CMUnitTest tests[TEST_LIMIT];
	size_t count = 0;

	for (const struct test_case *test = first_case; test; test = test->next) {
		if (!test->applies() || (pattern && fnmatch(pattern, test->name, 0)))
			continue;
		assert_in_range(count, 0, TEST_LIMIT - 1);
		tests[count++] =
			(struct CMUnitTest){ test->name, test->run, .teardown_func = suite_tidy };
	}
	if (!count)
		print_error("no such case applies\n");
	return !count || cmocka_run_group_tests(tests, group_setup, NULL) ? EXIT_FAILURE
									  : EXIT_SUCCESS;
}

void suite_defer(void (*release)(void *object), void *object)
{
	struct deferred *deferred = malloc(sizeof(*deferred));

	if (!deferred)
		abort();
	*deferred = (struct deferred){ release, object, latest };
	latest = deferred;
}

void *suite_alloc(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		abort();
	suite_defer(free, memory);
	return memory;
}

int suite_tidy(void **state)
{
	(void)state;
	while (latest) {
		struct deferred deferred = *latest;

		free(latest);
		latest = deferred.earlier;
		deferred.release(deferred.object);
	}
	return 0;
}

void suite_abort_on_failure(void)
{
	setenv("CMOCKA_TEST_ABORT", "1", 1);
}
