/*
 * Usage: conformance_verbs [PATTERN]
 *
 * What any adapter does with RC, UC and UD QPs. The run has two adapters of one model, which are
 * different hosts. The pattern picks cases by their names, which are FILE.FUNCTION.VARIANT.
 */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "conformance/verbs/cases.h"
#include "support/live_fault.h"

enum variant selected_variant;

static const struct variant_row {
	enum variant variant;
	const char *name;
	enum ibv_qp_type type;
	enum adapter_feature feature;
} variants[] = {
	{ ON_RC, "rc", IBV_QPT_RC, HAS_RC },
	{ ON_UD, "ud", IBV_QPT_UD, HAS_UD },
	{ ON_UC, "uc", IBV_QPT_UC, HAS_UC },
	{ ON_FAULTY_RC, "faulty_rc", IBV_QPT_RC, HAS_RC },
};

/* cmocka passes over the entries that stay empty. */
static struct CMUnitTest tests[TEST_LIMIT];
static size_t test_count;

static int enter_variant(void **state)
{
	const struct variant_row *row = *state;

	default_qp_type = row->type;
	if (row->variant == ON_FAULTY_RC)
		live_fault_give("loss=2% dup=2% reorder=5%");
	return 0;
}

static void add_tests(const struct variant_row *row, const char *pattern)
{
	static char names[TEST_LIMIT][128];

	selected_variant = row->variant;
	default_qp_type = row->type;
	for (const struct test_case *test = test_cases(); test; test = test->next) {
		const char *file = basename(test->file);
		char *name = names[test_count];

		assert_in_range(test_count, 0, TEST_LIMIT - 1);
		(void)snprintf(name, sizeof(names[0]), "%.*s.%s.%s", (int)strcspn(file, "."), file,
			       test->name, row->name);
		if (test->applies() && fnmatch(pattern, name, 0) == 0)
			tests[test_count++] = (struct CMUnitTest){ name, test->run, enter_variant,
								   suite_tidy, (void *)row };
	}
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(variants); i++)
		if (adapter_has(variants[i].feature))
			add_tests(&variants[i], argc > 1 ? argv[1] : "*");
	if (!test_count) {
		print_error("no such case applies to %s\n", traits()->model);
		return EXIT_FAILURE;
	}
	return cmocka_run_group_tests(tests, provider_confirm, NULL) ? EXIT_FAILURE : EXIT_SUCCESS;
}
