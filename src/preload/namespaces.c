/* Calls that Linux allows only to a process with one thread, which ours would make two. */
#include <sched.h>

#include "engine/engine.h"
#include "preload/wrapper.h"

#ifndef CLONE_NEWTIME
#define CLONE_NEWTIME 0x80
#endif

enum {
	/* Linux refuses most of these to one of several threads. The last would part them. */
	FOR_ONE_THREAD = CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM | CLONE_FILES,
	/* After these, a process can start no more threads. */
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
