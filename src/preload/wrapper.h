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
#include "kernel/event_file.h"
#include "kernel/fs/mount_points.h"
#include "kernel/fs/vfs.h"
#include "kernel/process.h"
#include "util/private_fd.h"

/* What programs built with _FORTIFY_SOURCE call. libc declares them only for such builds. */
int __open_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);
ssize_t __read_chk(int fd, void *bytes, size_t size, size_t room);
ssize_t __pread_chk(int fd, void *bytes, size_t size, off_t offset, size_t room);
ssize_t __readlink_chk(const char *path, char *target, size_t size, size_t room);
ssize_t __readlinkat_chk(int directory, const char *path, char *target, size_t size, size_t room);
char *__realpath_chk(const char *path, char *resolved, size_t room);
int __gethostname_chk(char *name, size_t size, size_t room);

/* Declared only without NDEBUG. */
_Noreturn void __assert_fail(const char *assertion, const char *file, unsigned line,
			     const char *function);

/* New in glibc 2.34. */
int execveat(int directory, const char *path, char *const arguments[], char *const environment[],
	     int flags);
int close_range(unsigned first, unsigned last, int flags);
void closefrom(int first);

/* clang-format off */
#define FOR_EACH_NEXT(apply) \
	apply(open) apply(openat) apply(__open_2) apply(__openat_2) apply(fopen) \
	apply(opendir) apply(readdir) apply(readdir_r) apply(rewinddir) apply(seekdir) apply(closedir) \
	apply(scandirat) apply(glob) apply(ftw) apply(nftw) apply(fts_open) apply(freopen) \
	apply(statfs) apply(statvfs) apply(__readlinkat_chk) \
	apply(chdir) apply(getcwd) apply(access) apply(euidaccess) apply(faccessat) \
	apply(readlink) apply(readlinkat) apply(__readlink_chk) apply(__realpath_chk) \
	apply(getxattr) apply(lgetxattr) apply(listxattr) apply(llistxattr) \
	apply(stat) apply(lstat) apply(fstat) apply(fstatat) apply(statx) \
	apply(read) apply(__read_chk) apply(write) apply(ioctl) apply(close) \
	apply(closefrom) apply(syscall) apply(dup) apply(dup2) apply(dup3) apply(fcntl) \
	apply(socket) apply(bind) apply(listen) apply(getsockname) \
	apply(getifaddrs) apply(if_nametoindex) apply(if_indextoname) apply(if_nameindex) \
	apply(uname) apply(gethostname) apply(__gethostname_chk) apply(gethostid) \
	apply(getaddrinfo) apply(getnameinfo) apply(gethostbyaddr) apply(gethostbyaddr_r) \
	apply(gethostbyname) apply(gethostbyname2) apply(gethostbyname_r) apply(gethostbyname2_r) \
	apply(send) apply(sendto) apply(sendmsg) apply(recv) apply(recvfrom) apply(recvmsg) \
	apply(mmap) apply(munmap) apply(mremap) apply(madvise) apply(mprotect) apply(pkey_mprotect) \
	apply(brk) apply(sbrk) apply(shmat) apply(shmdt) apply(free) apply(realloc) apply(malloc_trim) \
	apply(sigaction) apply(signal) apply(sysv_signal) apply(sigset) apply(unshare) apply(setns) \
	apply(_exit) apply(abort) apply(__assert_fail) \
	apply(execve) apply(execvpe) apply(fexecve) apply(execv) apply(execvp) \
	apply(readv) apply(preadv2) \
	apply(lseek) apply(pread) apply(__pread_chk) apply(preadv) apply(rewind) apply(fseek)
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

/*
 * The path to give libc. The buffer is allocated only if needed: the caller's stack may be small.
 */
#define REDIRECTED_AT(directory, path)                                                             \
	(unlikely(mount_room_for(path))                                                            \
		 ? mount_redirect(directory, path, alloca(mount_room(path)))                       \
		 : (path))
#define REDIRECTED(path) REDIRECTED_AT(AT_FDCWD, path)

#define IN_TREE(path) mount_path_in_tree(path, alloca(mount_room(path)))

/* A second name for a wrapper in the same file. In assembly, since libc gives it other types. */
#define ALIAS(name, wrapper) __asm__(".globl " #name "\n.set " #name ", " #wrapper)

static_assert(sizeof(off_t) == sizeof(void *) && sizeof(void *) == 8,
	      "each function and its large-file twin are taken to be the same");

/*
 * Whether `fd` is verbsim's private descriptor, which the program may not close or replace. A
 * vfork() child may do both, since it has only a copy.
 */
static inline bool must_stay_open(int fd)
{
	return fd_is_private(fd) && process_owns_files();
}

static inline ssize_t after_read(int fd, ssize_t result)
{
	if (unlikely(event_files_backlogged))
		event_file_refill(fd);
	return result;
}

/* Converts a result that may be -errno to libc's -1 with errno. */
static inline ssize_t libc_result(ssize_t result)
{
	if (result >= 0)
		return result;
	errno = (int)-result;
	return -1;
}
