/*
 * What the libc wrappers share. A wrapper decides whether a call is ours, and then either hands it
 * to the kernel layer or passes it on untouched. libverbsim's own calls come through here too.
 */
#pragma once

#include <alloca.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "kernel/descriptor.h"
#include "kernel/process.h"
#include "kernel/vfs.h"
#include "util/private_fd.h"

/* What programs built with _FORTIFY_SOURCE call. libc declares them only for such builds. */
int __open_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);
ssize_t __read_chk(int fd, void *bytes, size_t size, size_t room);
ssize_t __readlink_chk(const char *path, char *target, size_t size, size_t room);
char *__realpath_chk(const char *path, char *resolved, size_t room);

/* New in glibc 2.34. */
int close_range(unsigned first, unsigned last, int flags);
void closefrom(int first);

/* clang-format off */
#define FOR_EACH_NEXT(apply) \
	apply(open) apply(openat) apply(__open_2) apply(__openat_2) apply(fopen) \
	apply(opendir) apply(scandir) apply(chdir) apply(access) apply(euidaccess) apply(faccessat) \
	apply(readlink) apply(readlinkat) apply(__readlink_chk) apply(__realpath_chk) \
	apply(getxattr) apply(lgetxattr) apply(listxattr) apply(llistxattr) \
	apply(stat) apply(lstat) apply(fstat) apply(fstatat) apply(statx) \
	apply(read) apply(__read_chk) apply(write) apply(ioctl) apply(close) \
	apply(closefrom) apply(syscall) apply(dup) apply(dup2) apply(dup3) apply(fcntl) \
	apply(socket) apply(bind) apply(getsockname) \
	apply(send) apply(sendto) apply(sendmsg) apply(recvfrom) apply(recvmsg) \
	apply(mmap) apply(munmap) apply(mremap) apply(madvise) apply(mprotect) apply(pkey_mprotect) \
	apply(brk) apply(sbrk) apply(shmat) apply(shmdt) apply(free) apply(realloc) apply(malloc_trim)
/* clang-format on */

#define DECLARE_NEXT(name) extern _Atomic(void *) next_##name;
FOR_EACH_NEXT(DECLARE_NEXT)

void *next_resolve(_Atomic(void *) *slot, const char *name);

static inline void *next_function(_Atomic(void *) *slot, const char *name)
{
	void *function = atomic_load_explicit(slot, memory_order_relaxed);

	return likely(function) ? function : next_resolve(slot, name);
}

/* The definition that a wrapper hides: libc's, or that of a library preloaded after this one. */
#define NEXT(name) ((__typeof__(&(name)))next_function(&next_##name, #name))

/* Only a path that needs the buffer pays for it, since the caller's stack may be small. */
#define REDIRECTED(path)                                                                           \
	(unlikely(vfs_covers(path)) ? vfs_redirect(path, alloca(PATH_MAX)) : (path))

/* A second name for a wrapper in the same file. In assembly, since libc gives it other types. */
#define ALIAS(name, wrapper) __asm__(".globl " #name "\n.set " #name ", " #wrapper)

static_assert(sizeof(off_t) == sizeof(void *) && sizeof(void *) == 8,
	      "each function and its large-file twin are taken to be the same");

/* A child of vfork() has only copies of them, and may do as it likes with those. */
static inline bool must_spare(int fd)
{
	return fd_is_private(fd) && process_owns_files();
}

/* From the kernel layer's convention to libc's. */
static inline ssize_t libc_result(ssize_t result)
{
	if (result >= 0)
		return result;
	errno = (int)-result;
	return -1;
}
