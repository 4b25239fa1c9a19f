#include "util/private_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/caller_state.h"

enum {
	/* Linux's usual limit. A descriptor above it works, but the program can close it. */
	FD_LIMIT = 1 << 20,
	MARKS_PER_WORD = 64,
	/*
	 * Private descriptors start no higher than this: the kernel's table extends to the highest
	 * number in use, and each fork() copies it.
	 */
	HIGHEST_FLOOR = 768,
};

atomic_uint private_fd_bound;
atomic_uint private_fd_count;
static _Atomic uint64_t marks[FD_LIMIT / MARKS_PER_WORD];

static uint64_t mark_of(int fd)
{
	return UINT64_C(1) << fd % MARKS_PER_WORD;
}

bool private_fd_look_up(int fd)
{
	return marks[fd / MARKS_PER_WORD] & mark_of(fd);
}

static int mark(int fd)
{
	unsigned bound = private_fd_bound;

	if (fd >= FD_LIMIT)
		return fd;
	private_fd_count +=
		!(atomic_fetch_or(&marks[fd / MARKS_PER_WORD], mark_of(fd)) & mark_of(fd));
	while (bound <= (unsigned)fd &&
	       !atomic_compare_exchange_weak(&private_fd_bound, &bound, fd + 1))
		continue;
	return fd;
}

/* Returns a copy with a higher number, or -1 if there is no room for one. */
static int copy_higher(int fd)
{
	struct rlimit limit;
	int copy = -1;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return -1;
	for (int floor = (int)MIN_OF(limit.rlim_cur / 4 * 3, HIGHEST_FLOOR); copy < 0 && floor > fd;
	     floor /= 2)
		copy = (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, floor);
	return copy;
}

int private_fd_adopt(int fd)
{
	int saved_errno = errno;
	int copy;

	if (fd < 0)
		return fd;
	copy = copy_higher(mark(fd));
	errno = saved_errno;
	if (copy < 0)
		return fd;
	mark(copy);
	private_fd_close(fd);
	return copy;
}

void private_fd_close(int fd)
{
	struct caller_state caller = caller_state_save();

	if (fd_is_private(fd)) {
		atomic_fetch_and(&marks[fd / MARKS_PER_WORD], ~mark_of(fd));
		private_fd_count--;
	}
	/* Through libc, since ThreadSanitizer keeps track of descriptors there. */
	if (fd >= 0)
		close(fd);
	caller_state_restore(caller);
}
