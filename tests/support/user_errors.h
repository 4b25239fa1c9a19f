/* Checks on what a user is told. */
#pragma once

#include <string.h>

#include "support/cmocka_all.h"
#include "util/user_error.h"

static inline void assert_refuses_input(int result, const struct user_error *user_error,
					const char *advice)
{
	if (result >= 0)
		fail_msg("accepted what should have brought \"%s\"", advice);
	if (!strstr(user_error->text, advice))
		fail_msg("\"%s\" lacks \"%s\"", user_error->text, advice);
}
