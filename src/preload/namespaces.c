/*
 * Calls that Linux allows only in a single-threaded process. The engine's thread is stopped for
 * them.
 */
#include <sched.h>

#include "engine/engine.h"
#include "preload/wrapper.h"

#ifndef CLONE_NEWTIME
#define CLONE_NEWTIME 0x80
#endif

enum {
	/*
	 * Linux refuses these if there are other threads, except for CLONE_FILES, which would leave
	 * the engine's thread with a different descriptor table.
	 */
	FOR_ONE_THREAD = CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM | CLONE_FILES,
	/*
	 * After these a process can start no threads, so they wait until the engine's has
	 * restarted.
	 */
	FOR_CHILDREN = CLONE_NEWPID | CLONE_NEWTIME,
};

int unshare(int flags)
{
	int result;

	if (!(flags & FOR_ONE_THREAD) || !process_owns_files() || !engine_suspend_thread())
		return NEXT(unshare)(flags);
	result = NEXT(unshare)(flags & ~FOR_CHILDREN);
	engine_resume_thread();
	return result || !(flags & FOR_CHILDREN) ? result : NEXT(unshare)(flags & FOR_CHILDREN);
}

int setns(int fd, int type)
{
	int result = NEXT(setns)(fd, type);

	if (!result || (errno != EINVAL && errno != EUSERS) || !process_owns_files() ||
	    !engine_suspend_thread())
		return result;
	result = NEXT(setns)(fd, type);
	engine_resume_thread();
	return result;
}
