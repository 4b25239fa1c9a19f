/* A setup and a teardown that give a test an empty current directory. */
#pragma once

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/files.h"

static inline int scratch_enter(void **state)
{
	char name[] = "scratch-XXXXXX";

	*state = mkdtemp(name) ? realpath(name, NULL) : NULL;
	return *state ? chdir(name) : -1;
}

static inline int scratch_leave(void **state)
{
	int result = chdir("..");

	files_remove(AT_FDCWD, *state);
	free(*state);
	return result;
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)
