/* Counts add up over processes and runs, however those end. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "observe/counters.h"
#include "rundir/directory.h"
#include "support/cmocka_all.h"
#include "support/scratch.h"
#include "util/entropy.h"

enum {
	RUN_COUNT = 100,
	LAST_COUNTER = COUNTER_LIMIT - 1,
};

static const struct fabric_address adapter = { FABRIC_NETWORK_EFA, { 1 } };
static const struct fabric_address other_adapter = { FABRIC_NETWORK_EFA, { 2 } };

static const struct fabric_config *run_number(unsigned number)
{
	static _Thread_local struct fabric_config fabric = { .directory = "." };

	mkdir("private", 0700);
	mkdir(FABRIC_STATE, 0700);
	mkdir(FABRIC_STATE "/counters", 0700);
	snprintf(fabric.run_name, sizeof(fabric.run_name), "run-%u", number);
	return &fabric;
}

static void count(unsigned run, const struct fabric_address *address, uint64_t amount)
{
	struct counters *counters;

	assert_int_equal(counters_attach(run_number(run), address, entropy_draw(), &counters), 0);
	counters[amount % COUNTER_SETS].value[LAST_COUNTER] += amount;
	munmap(counters, COUNTER_SETS * sizeof(*counters));
}

static uint64_t run_total(unsigned run)
{
	struct counters totals;

	assert_int_equal(counters_sum_run(run_number(run), &adapter, &totals), 0);
	return totals.value[LAST_COUNTER];
}

static uint64_t adapter_total(const struct fabric_address *address)
{
	struct counters totals;

	assert_int_equal(counters_sum_adapter(run_number(0), address, &totals), 0);
	return totals.value[LAST_COUNTER];
}

static int count_entry(int directory, const char *name, void *entries)
{
	(void)directory;
	(void)name;
	++*(unsigned *)entries;
	return 0;
}

static void totals_keep_runs_and_adapters_apart(void **state)
{
	(void)state;
	count(1, &adapter, 1);
	count(1, &adapter, 20);
	count(10, &adapter, 300);
	count(1, &other_adapter, 4000);
	assert_int_equal(run_total(1), 21);
	assert_int_equal(run_total(10), 300);
	assert_int_equal(run_total(2), 0);
	assert_int_equal(adapter_total(&adapter), 321);
	assert_int_equal(adapter_total(&other_adapter), 4000);
}

static void counts_outlive_a_killed_process(void **state)
{
	pid_t child = fork();
	int status;

	(void)state;
	if (child == 0) {
		struct counters *counters;

		if (counters_attach(run_number(1), &adapter, entropy_draw(), &counters) == 0)
			counters->value[LAST_COUNTER] = 7;
		raise(SIGKILL);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(run_total(1), 7);
}

static void *fold_every_run(void *is_done)
{
	for (unsigned run = 0; run < RUN_COUNT; run++)
		counters_fold_run(run_number(run));
	*(atomic_bool *)is_done = true;
	return NULL;
}

static void a_reader_sees_one_total_while_runs_are_folded(void **state)
{
	atomic_bool is_done = false;
	unsigned wrong_totals = 0;
	unsigned files = 0;
	pthread_t folder;

	(void)state;
	for (unsigned run = 0; run < RUN_COUNT; run++) {
		count(run, &adapter, 1);
		count(run, &adapter, 2);
	}
	assert_int_equal(pthread_create(&folder, NULL, fold_every_run, &is_done), 0);
	while (!is_done)
		wrong_totals += adapter_total(&adapter) != 3 * RUN_COUNT;
	pthread_join(folder, NULL);
	assert_int_equal(wrong_totals, 0);
	assert_int_equal(adapter_total(&adapter), 3 * RUN_COUNT);
	files_visit(AT_FDCWD, FABRIC_STATE "/counters", count_entry, &files);
	assert_int_equal(files, 1);
}

static void a_fold_killed_before_removing_files_counts_nothing_twice(void **state)
{
	(void)state;
	count(1, &adapter, 5);
	assert_int_equal(counters_fold_run(run_number(1)), 0);
	count(1, &adapter, 5); /* as if its file had stayed */
	assert_int_equal(adapter_total(&adapter), 5);
	count(2, &adapter, 60);
	assert_int_equal(counters_fold_run(run_number(2)), 0);
	assert_int_equal(adapter_total(&adapter), 65);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(totals_keep_runs_and_adapters_apart),
		scratch_test(counts_outlive_a_killed_process),
		scratch_test(a_reader_sees_one_total_while_runs_are_folded),
		scratch_test(a_fold_killed_before_removing_files_counts_nothing_twice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
