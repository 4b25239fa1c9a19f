/*
 * A system call that passes through no wrapper, neither ours nor the patches that MPI libraries
 * make to libc. It leaves errno alone, and gives -errno on failure.
 */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>

enum {
	SYSTEM_CALL_ARGUMENTS = 6
};

long system_call_with(long number, const long in[SYSTEM_CALL_ARGUMENTS]);

#define system_call(number, ...)                                                                   \
	system_call_with(number, (const long[SYSTEM_CALL_ARGUMENTS]){ __VA_ARGS__ })

/* For a call whose result may be an address. */
static inline bool system_call_failed(long result)
{
	enum {
		ERRNO_LIMIT = 4095
	};

	return result < 0 && result >= -ERRNO_LIMIT;
}
