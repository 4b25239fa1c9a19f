/* Numbers are unique, stay below their limit, and are reused late. */
#include "support/suite.h"
#include "util/id_table.h"
#include "util/random.h"

enum {
	LIMIT = 300
};

static char objects[LIMIT];

static void free_table(void *table)
{
	id_table_free(table);
}

static struct id_table *new_table(void)
{
	struct id_table *table = suite_alloc(sizeof(*table));

	suite_defer(free_table, table);
	return table;
}

static uint32_t add(struct id_table *table, void *object)
{
	uint32_t id = LIMIT;

	assert_int_equal(id_table_add(table, object, LIMIT, &id), 0);
	assert_in_range(id, 0, LIMIT - 1);
	return id;
}

static void a_full_table_refuses_and_then_reuses_in_order_of_removal(NO_STATE)
{
	static const uint32_t removed[] = { 7, LIMIT - 1, 0 };
	struct id_table *table = new_table();
	uint32_t id;

	for (uint32_t i = 0; i < LIMIT; i++)
		assert_int_equal(add(table, &objects[i]), i);
	assert_int_equal(id_table_add(table, objects, LIMIT, &id), -ENOMEM);
	for (size_t i = 0; i < ARRAY_SIZE(removed); i++)
		id_table_remove(table, removed[i]);
	for (size_t i = 0; i < ARRAY_SIZE(removed); i++)
		assert_int_equal(add(table, objects), removed[i]);
}

static void stale_and_unknown_numbers_find_nothing(NO_STATE)
{
	struct id_table *table = new_table();
	uint32_t stale;

	assert_null(id_table_find(table, 0));
	stale = add(table, objects);
	id_table_remove(table, stale);
	assert_int_not_equal(add(table, objects), stale);
	assert_null(id_table_find(table, stale));
	assert_null(id_table_find(table, UINT32_MAX));
}

static void each_object_keeps_its_number_while_others_come_and_go(NO_STATE)
{
	struct id_table *table = new_table();
	struct random random = { 1 };
	uint32_t ids[LIMIT] = { 0 };
	bool is_present[LIMIT] = { false };

	for (unsigned step = 0; step < 50000; step++) {
		size_t i = random_below(&random, LIMIT);

		if (is_present[i]) {
			assert_ptr_equal(id_table_find(table, ids[i]), &objects[i]);
			id_table_remove(table, ids[i]);
		} else {
			ids[i] = add(table, &objects[i]);
		}
		is_present[i] = !is_present[i];
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_full_table_refuses_and_then_reuses_in_order_of_removal),
		TEST(stale_and_unknown_numbers_find_nothing),
		TEST(each_object_keeps_its_number_while_others_come_and_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
