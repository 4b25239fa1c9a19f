/*
 * libc's functions that can run out of something, each with the errno that it would then give.
 * Calls that only give back, such as close(), cannot.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "stress/lifecycle/points.h"
#include "util/bits.h"

#define FAILS(error) point_fails(__func__, __builtin_return_address(0), error)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define NEXT(name)                                                                                 \
	__extension__({                                                                            \
		static void *_Atomic next;                                                         \
		if (!next)                                                                         \
			next = dlsym(RTLD_NEXT, #name);                                            \
		(__typeof__(&name))next;                                                           \
	})

#define INTERPOSE(type, name, failure, error, parameters, ...)                                     \
	type name parameters                                                                       \
	{                                                                                          \
		return FAILS(error) ? failure : NEXT(name)(__VA_ARGS__);                           \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* Memory. dlsym() allocates, so these go by libc's other names for them. */

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static atomic_long live_blocks;
static atomic_long mapped_pages;

long points_live_blocks(void)
{
	return live_blocks;
}

long points_mapped_pages(void)
{
	return mapped_pages;
}

static void *counted(void *block)
{
	live_blocks += block != NULL;
	return block;
}

void *malloc(size_t size)
{
	return FAILS(ENOMEM) ? NULL : counted(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
	return FAILS(ENOMEM) ? NULL : counted(__libc_calloc(count, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return FAILS(ENOMEM) ? NULL : counted(__libc_memalign(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
	if (FAILS(ENOMEM))
		return ENOMEM;
	*block = counted(__libc_memalign(alignment, size));
	return *block ? 0 : ENOMEM;
}

void *realloc(void *block, size_t size)
{
	if (FAILS(ENOMEM))
		return NULL;
	return block ? __libc_realloc(block, size) : counted(__libc_malloc(size));
}

void free(void *block)
{
	live_blocks -= block != NULL;
	__libc_free(block);
}

static long pages_in(size_t size)
{
	return (long)(align_up(size, getpagesize()) / getpagesize());
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (FAILS(ENOMEM))
		return MAP_FAILED;
	address = NEXT(mmap)(address, size, protection, flags, fd, offset);
	mapped_pages += address == MAP_FAILED ? 0 : pages_in(size);
	return address;
}

int munmap(void *address, size_t size)
{
	mapped_pages -= pages_in(size);
	return NEXT(munmap)(address, size);
}

/* Those with optional arguments, all of which fit in a long. */

#define TAKE_OPTIONAL(values, last)                                                                \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, last);                                                         \
		for (size_t i = 0; i < ARRAY_SIZE(values); i++)                                    \
			(values)[i] = va_arg(arguments, long);                                     \
		va_end(arguments);                                                                 \
	} while (0)

int open(const char *path, int flags, ...)
{
	long mode[1];

	TAKE_OPTIONAL(mode, flags);
	return FAILS(EMFILE) ? -1 : NEXT(open)(path, flags, *mode);
}

int openat(int directory, const char *path, int flags, ...)
{
	long mode[1];

	TAKE_OPTIONAL(mode, flags);
	return FAILS(EMFILE) ? -1 : NEXT(openat)(directory, path, flags, *mode);
}

int fcntl(int fd, int command, ...)
{
	long value[1];

	TAKE_OPTIONAL(value, command);
	return FAILS(command == F_DUPFD_CLOEXEC ? EMFILE : ENOMEM)
		       ? -1
		       : NEXT(fcntl)(fd, command, *value);
}

/* The other direct calls give back, probe, or write a few bytes that wake somebody. */
long syscall(long number, ...)
{
	long values[6];

	TAKE_OPTIONAL(values, number);
	if ((number == SYS_fcntl || number == SYS_socket || number == SYS_epoll_create1) &&
	    FAILS(EMFILE))
		return -1;
	if (number == SYS_epoll_ctl && (int)values[1] == EPOLL_CTL_ADD && FAILS(ENOSPC))
		return -1;
	if (number == SYS_membarrier && FAILS(ENOMEM))
		return -1;
	return NEXT(syscall)(number, values[0], values[1], values[2], values[3], values[4],
			     values[5]);
}

static atomic_long skipped_s;

void points_skip_a_second(void)
{
	skipped_s++;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
	int result = NEXT(clock_gettime)(clock, time);

	if (clock == CLOCK_MONOTONIC && is_in_verbsim(__builtin_return_address(0)))
		time->tv_sec += skipped_s;
	return result;
}

/* A real failure, so that dlerror() has something to say. */
void *dlopen(const char *path, int flags)
{
	return NEXT(dlopen)(FAILS(ELIBACC) ? "/dev/null" : path, flags);
}

typedef int entry_filter(const struct dirent *);
typedef int entry_order(const struct dirent **, const struct dirent **);

/* clang-format off */
INTERPOSE(int, madvise, -1, ENOMEM, (void *at, size_t size, int advice), at, size, advice)
INTERPOSE(int, memfd_create, -1, EMFILE, (const char *name, unsigned flags), name, flags)
INTERPOSE(int, eventfd, -1, EMFILE, (unsigned count, int flags), count, flags)
INTERPOSE(int, pthread_create, EAGAIN, EAGAIN,
	  (pthread_t *id, const pthread_attr_t *attr, void *(*body)(void *), void *argument),
	  id, attr, body, argument)
INTERPOSE(ssize_t, getrandom, -1, EAGAIN, (void *to, size_t size, unsigned flags), to, size, flags)
INTERPOSE(ssize_t, process_vm_readv, -1, ENOMEM,
	  (pid_t pid, const struct iovec *to, unsigned long to_count, const struct iovec *from,
	   unsigned long from_count, unsigned long flags),
	  pid, to, to_count, from, from_count, flags)

INTERPOSE(FILE *, fopen, NULL, EMFILE, (const char *path, const char *mode), path, mode)
INTERPOSE(DIR *, fdopendir, NULL, ENOMEM, (int fd), fd)
INTERPOSE(int, scandir, -1, ENOMEM,
	  (const char *path, struct dirent ***entries, entry_filter *filter, entry_order *order),
	  path, entries, filter, order)
INTERPOSE(ssize_t, readlink, -1, ENOMEM, (const char *path, char *to, size_t size), path, to, size)
INTERPOSE(int, access, -1, ENOMEM, (const char *path, int mode), path, mode)
INTERPOSE(int, faccessat, -1, ENOMEM, (int at, const char *path, int mode, int flags),
	  at, path, mode, flags)
INTERPOSE(int, stat, -1, ENOMEM, (const char *path, struct stat *status), path, status)
INTERPOSE(int, fstat, -1, ENOMEM, (int fd, struct stat *status), fd, status)
INTERPOSE(int, mkdir, -1, ENOSPC, (const char *path, mode_t mode), path, mode)
INTERPOSE(int, mkfifo, -1, ENOSPC, (const char *path, mode_t mode), path, mode)
INTERPOSE(int, flock, -1, ENOLCK, (int fd, int operation), fd, operation)
INTERPOSE(int, ftruncate, -1, ENOSPC, (int fd, off_t size), fd, size)
INTERPOSE(int, fallocate, -1, ENOSPC, (int fd, int mode, off_t at, off_t size), fd, mode, at, size)
INTERPOSE(int, posix_fallocate, ENOSPC, ENOSPC, (int fd, off_t at, off_t size), fd, at, size)
INTERPOSE(ssize_t, read, -1, ENOMEM, (int fd, void *to, size_t size), fd, to, size)
INTERPOSE(ssize_t, pread, -1, ENOMEM, (int fd, void *to, size_t size, off_t at), fd, to, size, at)
INTERPOSE(ssize_t, write, -1, ENOSPC, (int fd, const void *from, size_t size), fd, from, size)
INTERPOSE(ssize_t, pwrite, -1, ENOSPC, (int fd, const void *from, size_t size, off_t at),
	  fd, from, size, at)

INTERPOSE(int, socket, -1, EMFILE, (int domain, int type, int protocol), domain, type, protocol)
INTERPOSE(int, socketpair, -1, EMFILE, (int domain, int type, int protocol, int ends[2]),
	  domain, type, protocol, ends)
INTERPOSE(int, bind, -1, ENOMEM, (int fd, __CONST_SOCKADDR_ARG name, socklen_t size), fd, name, size)
INTERPOSE(int, listen, -1, ENOMEM, (int fd, int backlog), fd, backlog)
INTERPOSE(int, connect, -1, ENOMEM, (int fd, __CONST_SOCKADDR_ARG name, socklen_t size),
	  fd, name, size)
INTERPOSE(int, accept4, -1, EMFILE, (int fd, __SOCKADDR_ARG name, socklen_t *size, int flags),
	  fd, name, size, flags)
INTERPOSE(int, getsockname, -1, ENOBUFS, (int fd, __SOCKADDR_ARG name, socklen_t *size),
	  fd, name, size)
INTERPOSE(int, setsockopt, -1, ENOMEM,
	  (int fd, int level, int option, const void *value, socklen_t size),
	  fd, level, option, value, size)
INTERPOSE(int, getsockopt, -1, ENOMEM,
	  (int fd, int level, int option, void *value, socklen_t *size),
	  fd, level, option, value, size)
INTERPOSE(ssize_t, sendmsg, -1, ENOBUFS, (int fd, const struct msghdr *message, int flags),
	  fd, message, flags)
INTERPOSE(ssize_t, recvmsg, -1, ENOMEM, (int fd, struct msghdr *message, int flags),
	  fd, message, flags)
INTERPOSE(ssize_t, recv, -1, ENOMEM, (int fd, void *to, size_t size, int flags), fd, to, size, flags)
INTERPOSE(int, getifaddrs, -1, ENOMEM, (struct ifaddrs **entries), entries)
INTERPOSE(unsigned, if_nametoindex, 0, EMFILE, (const char *name), name)
/* clang-format on */
