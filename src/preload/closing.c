/* Calls that close descriptors. They skip verbsim's private descriptors, but report success. */
#include "preload/closing.h"

#include "engine/work.h"
#include "util/caller_state.h"

#ifndef CLOSE_RANGE_UNSHARE
#define CLOSE_RANGE_UNSHARE 2
#endif

bool prepare_to_close(int fd)
{
	if (unlikely(descriptor_ops(fd)))
		descriptor_closing(fd);
	return !must_stay_open(fd);
}

int close(int fd)
{
	return prepare_to_close(fd) ? NEXT(close)(fd) : 0;
}

/*
 * Closes, one at a time, the part of the range that may hold verbsim's descriptors. Returns the
 * first descriptor of the remaining part.
 */
static unsigned close_among_ours(unsigned first, unsigned last)
{
	struct caller_state caller;

	if (!process_owns_files())
		return first;
	caller = caller_state_save();
	for (; first <= last && (first < descriptor_bound || first < private_fd_bound); first++)
		close((int)first);
	caller_state_restore(caller);
	return first;
}

int close_range(unsigned first, unsigned last, int flags)
{
	/*
	 * If the engine's thread is the only other one, do not unshare: the program does not need
	 * it, and that thread must keep using the same descriptor table.
	 */
	if (flags == CLOSE_RANGE_UNSHARE && process_owns_files() && !engine_program_has_threads())
		flags = 0;
	if (!flags && first <= last) {
		first = close_among_ours(first, last);
		if (first > last)
			return 0;
	}
	return (int)NEXT(syscall)(SYS_close_range, first, last, flags);
}

void closefrom(int first)
{
	int rest = (int)close_among_ours(MAX_OF(first, 0), INT_MAX);

	if (NEXT(closefrom)) {
		NEXT(closefrom)(rest);
		return;
	}
	for (long end = sysconf(_SC_OPEN_MAX); rest < end; rest++)
		close(rest);
}
