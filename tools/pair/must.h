/* The pair's programs have no use for a half-working adapter, so any failure ends the process. */
#pragma once

#include <err.h>
#include <stdlib.h>
#include <string.h>

/* For verbs that return 0 or an errno. */
static inline void must_succeed(int error, const char *call)
{
	if (error)
		errx(EXIT_FAILURE, "%s: %s", call, strerror(error));
}

/* For calls that return an object, or NULL with errno set. */
static inline void *must_exist(void *object, const char *call)
{
	if (!object)
		err(EXIT_FAILURE, "%s", call);
	return object;
}
