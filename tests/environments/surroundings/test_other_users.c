/*
 * Files and processes that belong to another user. An ordinary user cannot make any, so the test
 * replaces geteuid() instead.
 */
#include <errno.h>
#include <sys/stat.h>

#include "rundir/directory.h"
#include "rundir/location.h"
#include "rundir/state.h"
#include "support/scratch.h"
#include "support/user_errors.h"

uid_t __real_geteuid(void);
uid_t __wrap_geteuid(void);

static bool is_stranger;
static struct user_error user_error;

uid_t __wrap_geteuid(void)
{
	return __real_geteuid() + is_stranger;
}

static void assert_refused_to_a_stranger(const char *name, const char *reason)
{
	struct fabric_config fabric = { 0 };
	char path[PATH_MAX];

	is_stranger = false;
	assert_int_equal(location_find_fabric(name, path, &user_error), 0);
	is_stranger = true;
	assert_refuses_input(fabric_directory_join(&fabric, name, &user_error), &user_error,
			     reason);
	assert_refuses_input(location_find_fabric(name, path, &user_error), &user_error, reason);
	is_stranger = false;
}

static void their_directory_is_refused_and_left_alone(void **state)
{
	(void)state;
	assert_int_equal(mkdir("fabric", 0700), 0);
	assert_refused_to_a_stranger("./fabric", "but a fabric must be your own");
	assert_int_equal(rmdir("fabric"), 0);
}

static void their_link_is_not_followed(void **state)
{
	(void)state;
	assert_int_not_equal(getuid(), 0); /* root's links are trusted */
	assert_int_equal(
		mkdir("real", 0700) || mkdir("real/fabric", 0700) || symlink("real", "link"), 0);
	assert_refused_to_a_stranger("./link", "is a symbolic link that belongs to user");
	assert_refused_to_a_stranger("./link/fabric", "is a symbolic link that belongs to user");
}

static void their_fabric_is_not_entered(void **state)
{
	struct fabric_config fabric = { 0 };
	int hold = fabric_directory_join(&fabric, "./fabric", &user_error);

	(void)state;
	is_stranger = true;
	assert_refuses_input(state_hold(&fabric, &user_error), &user_error, "must be your own");
	is_stranger = false;
	assert_int_equal(state_hold(&fabric, &user_error), 0);
	state_release(&fabric);
	fabric_directory_leave(&fabric, hold);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(their_directory_is_refused_and_left_alone),
		scratch_test(their_link_is_not_followed),
		scratch_test(their_fabric_is_not_entered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
