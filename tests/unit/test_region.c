/* A key opens one region, to one PD, within its bounds and its rights. */
#include "nic/core/model.h"
#include "nic/core/mr.h"
#include "support/suite.h"

enum {
	START = 0x10000,
	IOVA = 0x7000,
	LENGTH = 0x100,
	LIMIT = 4,
	TAG_BITS = 4,
	RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ,
};

static const struct nic_mr_attr attr = { START, LENGTH, IOVA, RIGHTS };
static struct numbering numbering;
static const struct nic_model model; /* with no limits of its own */
static const struct nic_config config = { .model = &model };
static struct nic nic = { .config = &config, .numbering = &numbering };
static struct nic_context context = { .nic = &nic };
static struct nic_pd pd = { &context };

static void free_table(void *object)
{
	struct mr_table *table = object;

	for (uint32_t id = 0; id < table->limit; id++) {
		struct nic_mr *mr = id_table_find(&table->mrs, id);

		if (mr)
			mr_table_remove(table, mr);
	}
	mr_table_free(table);
}

static struct mr_table *new_table(void)
{
	struct mr_table *table = suite_alloc(sizeof(*table));

	mr_table_init(table, LIMIT, TAG_BITS);
	suite_defer(free_table, table);
	return table;
}

static struct nic_mr *add(struct mr_table *table)
{
	struct nic_mr *mr;

	assert_int_equal(mr_table_add(table, &pd, &attr, &mr), 0);
	assert_int_not_equal(mr->lkey, 0);
	assert_int_equal(mr->rkey, mr->lkey);
	return mr;
}

static void a_span_resolves_only_if_all_of_it_is_inside(NO_STATE)
{
	static const struct {
		uint64_t address;
		uint64_t length;
		uintptr_t expected;
	} cases[] = {
		{ IOVA, LENGTH, START },
		{ IOVA + LENGTH - 1, 1, START + LENGTH - 1 },
		{ IOVA + LENGTH, 0, START + LENGTH },
		{ IOVA, LENGTH + 1, 0 },
		{ IOVA - 1, 2, 0 },
		{ IOVA + LENGTH, 1, 0 },
		{ IOVA + 1, UINT64_MAX, 0 },
		{ UINT64_MAX, IOVA + 2, 0 },
		{ START, 1, 0 },
	};
	struct mr_table *table = new_table();
	uint32_t key = add(table)->lkey;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct mr_span span = { key, cases[i].address, cases[i].length };

		assert_int_equal((uintptr_t)mr_resolve(table, &pd, span, 0), cases[i].expected);
	}
}

static void access_needs_the_key_the_pd_and_every_right(NO_STATE)
{
	struct mr_table *table = new_table();
	const struct mr_span span = { add(table)->lkey, IOVA, 1 };
	struct nic_pd other_pd = { 0 };

	assert_non_null(mr_resolve(table, &pd, span, RIGHTS));
	assert_null(mr_resolve(table, &pd, span, RIGHTS | IBV_ACCESS_REMOTE_WRITE));
	assert_null(mr_resolve(table, &other_pd, span, 0));
	for (unsigned bit = 0; bit < 32; bit++)
		assert_null(mr_find(table, &pd, span.key ^ 1U << bit));
}

static void a_stale_key_does_not_open_its_successors(NO_STATE)
{
	struct mr_table *table = new_table();
	struct nic_mr *mr = add(table);
	uint32_t stale = mr->lkey;

	for (unsigned i = 1; i < LIMIT * ((1U << TAG_BITS) - 1); i++) {
		mr_table_remove(table, mr);
		mr = add(table);
		assert_null(mr_find(table, &pd, stale));
	}
}

static void the_limit_counts_live_regions(NO_STATE)
{
	struct mr_table *table = new_table();
	struct nic_mr *first = add(table);
	struct nic_mr *refused;

	for (unsigned i = 1; i < LIMIT; i++)
		add(table);
	assert_int_equal(mr_table_add(table, &pd, &attr, &refused), -ENOMEM);
	mr_table_remove(table, first);
	add(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_span_resolves_only_if_all_of_it_is_inside),
		TEST(access_needs_the_key_the_pd_and_every_right),
		TEST(a_stale_key_does_not_open_its_successors),
		TEST(the_limit_counts_live_regions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
