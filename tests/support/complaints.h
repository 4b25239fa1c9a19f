/* Checks on what a user is told. */
#pragma once

#include <string.h>

#include "support/cmocka_all.h"
#include "util/complaint.h"

static inline void assert_complains(int result, const struct complaint *complaint,
				    const char *advice)
{
	if (result >= 0)
		fail_msg("accepted what should have brought \"%s\"", advice);
	if (!strstr(complaint->text, advice))
		fail_msg("\"%s\" lacks \"%s\"", complaint->text, advice);
}
