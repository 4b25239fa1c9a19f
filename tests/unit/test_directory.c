/* Which directories may be fabrics, and what a sweep takes and spares. */
#include <sys/stat.h>

#include "observe/counters.h"
#include "rundir/address.h"
#include "rundir/directory.h"
#include "rundir/sweep.h"
#include "support/scratch.h"
#include "support/user_errors.h"
#include "util/bits.h"

struct run {
	struct fabric_config fabric;
	int hold;
	char own_directory[PATH_MAX];
};

static struct user_error user_error;

static void join(struct run *run)
{
	run->hold = fabric_directory_join(&run->fabric, "./fabric", &user_error);
	assert_true(run->hold >= 0);
	remove_dead_runs(&run->fabric, run->hold, counters_fold_run);
	files_path(run->own_directory, "fabric/private/state/runs/%s", run->fabric.run_name);
}

static void leave(struct run *run)
{
	fabric_directory_leave(&run->fabric, run->hold);
}

/* What becomes of a run's lock when it is killed. */
static void die(struct run *run)
{
	close(run->hold);
}

static void assert_refused(const char *name, const char *advice)
{
	struct fabric_config fabric = { 0 };

	assert_refuses_input(fabric_directory_join(&fabric, name, &user_error), &user_error,
			     advice);
}

static bool exists(const char *path)
{
	return access(path, F_OK) == 0;
}

static void make_file(const char *path)
{
	assert_int_equal(files_write(AT_FDCWD, path, "", 0), 0);
}

static void make_adapter_file(const char *part, char path[PATH_MAX])
{
	const struct fabric_address adapter = { .network = FABRIC_NETWORK_EFA };
	char name[FABRIC_ADDRESS_NAME_SIZE];

	fabric_address_name(&adapter, name);
	files_path(path, "fabric/private/state/%s/%s.1", part, name);
	make_file(path);
}

static void a_new_fabric_is_private_and_absolute(void **state)
{
	char expected[PATH_MAX];
	struct stat status;
	struct run run;

	join(&run);
	files_path(expected, "%s/fabric", (const char *)*state);
	assert_string_equal(run.fabric.directory, expected);
	assert_int_equal(stat("fabric", &status), 0);
	assert_int_equal(status.st_mode & ALLPERMS, 0700);
	leave(&run);
}

static void unfit_places_are_refused(void **state)
{
	(void)state;
	make_file("file");
	assert_refused("./file", "is a file, not a directory");
	assert_refused("./file/inside", "Not a directory");
	assert_int_equal(mkdir("shared", 0700) || chmod("shared", 0770), 0);
	assert_refused("./shared", "chmod go-w");
	assert_refused("..", "starts with a dot");
	assert_refused("", "is empty");
}

static void a_part_of_a_fabric_may_not_be_a_link(void **state)
{
	(void)state;
	assert_int_equal(mkdir("fabric", 0700) || mkdir("other", 0700), 0);
	assert_int_equal(symlink("../other", "fabric/private"), 0);
	assert_refused("./fabric", "is a symbolic link");
}

static void the_next_run_sweeps_what_a_killed_one_left(void **state)
{
	char counters[PATH_MAX];
	char port[PATH_MAX];
	struct run killed;
	struct run next;

	(void)state;
	join(&killed);
	make_adapter_file("ports", port);
	make_adapter_file("counters", counters);
	die(&killed);
	join(&next);
	assert_false(exists(killed.own_directory) || exists(port) || exists(counters));
	assert_true(exists(next.own_directory));
	leave(&next);
	assert_false(exists(next.own_directory));
}

static void nothing_is_swept_while_anyone_holds_the_fabric(void **state)
{
	char port[PATH_MAX];
	struct run first;
	struct run second;
	int process_hold;

	(void)state;
	join(&first);
	make_adapter_file("ports", port);
	process_hold = fabric_directory_hold(&first.fabric);
	assert_true(process_hold >= 0);
	die(&first);
	join(&second);
	leave(&second);
	assert_true(exists(first.own_directory) && exists(port));
	close(process_hold);
}

static void a_sweep_spares_the_files_of_the_user(void **state)
{
	static const char *const files[] = { "fabric/notes", "fabric/private/state/ports/80",
					     "fabric/private/state/runs/run-1",
					     "fabric/private/state/counters/cafe" };
	struct run run;

	(void)state;
	join(&run);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		make_file(files[i]);
	leave(&run);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		assert_true(exists(files[i]));
}

static void another_layout_is_refused_only_while_in_use(void **state)
{
	struct run other;
	struct run ours;

	(void)state;
	join(&other);
	assert_int_equal(unlink("fabric/verbsim-layout") || symlink("999", "fabric/verbsim-layout"),
			 0);
	assert_refused("./fabric", "its layout is version 999");
	die(&other);
	join(&ours);
	leave(&ours);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_new_fabric_is_private_and_absolute),
		scratch_test(unfit_places_are_refused),
		scratch_test(a_part_of_a_fabric_may_not_be_a_link),
		scratch_test(the_next_run_sweeps_what_a_killed_one_left),
		scratch_test(nothing_is_swept_while_anyone_holds_the_fabric),
		scratch_test(a_sweep_spares_the_files_of_the_user),
		scratch_test(another_layout_is_refused_only_while_in_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
