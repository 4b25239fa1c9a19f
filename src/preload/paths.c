/* Calls that take a path. */
#include <stdarg.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "preload/wrapper.h"

/* Returns a descriptor, -1 with errno, or VFS_ORDINARY. */
static int open_ours(int directory, const char *path, int flags)
{
	int fd = vfs_open_device(directory, path, flags);

	if (fd == VFS_ORDINARY)
		fd = vfs_open_live_file(directory, path, flags);
	return fd == VFS_ORDINARY ? fd : (int)libc_result(fd);
}

static mode_t take_mode(int flags, va_list arguments)
{
	return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t)
								     : 0;
}

int open(const char *path, int flags, ...)
{
	const char *real_path = REDIRECTED(path);
	int fd = open_ours(AT_FDCWD, real_path, flags);
	va_list arguments;
	mode_t mode;

	va_start(arguments, flags);
	mode = take_mode(flags, arguments);
	va_end(arguments);
	return fd == VFS_ORDINARY ? NEXT(open)(real_path, flags, mode) : fd;
}
ALIAS(open64, open);

int openat(int directory, const char *path, int flags, ...)
{
	const char *real_path = REDIRECTED_AT(directory, path);
	int fd = open_ours(directory, real_path, flags);
	va_list arguments;
	mode_t mode;

	va_start(arguments, flags);
	mode = take_mode(flags, arguments);
	va_end(arguments);
	return fd == VFS_ORDINARY ? NEXT(openat)(directory, real_path, flags, mode) : fd;
}
ALIAS(openat64, openat);

int __open_2(const char *path, int flags)
{
	const char *real_path = REDIRECTED(path);
	int fd = open_ours(AT_FDCWD, real_path, flags);

	return fd == VFS_ORDINARY ? NEXT(__open_2)(real_path, flags) : fd;
}
ALIAS(__open64_2, __open_2);

int __openat_2(int directory, const char *path, int flags)
{
	const char *real_path = REDIRECTED_AT(directory, path);
	int fd = open_ours(directory, real_path, flags);

	return fd == VFS_ORDINARY ? NEXT(__openat_2)(directory, real_path, flags) : fd;
}
ALIAS(__openat64_2, __openat_2);

static int access_mode_of(const char *mode)
{
	return mode[0] == 'r' && !strchr(mode, '+') ? O_RDONLY : O_RDWR;
}

/* Device nodes are not emulated here: a stream's writes and its close bypass the wrappers. */
FILE *fopen(const char *path, const char *mode)
{
	const char *real_path = REDIRECTED(path);
	int fd = vfs_open_live_file(AT_FDCWD, real_path, access_mode_of(mode) | O_CLOEXEC);
	FILE *stream;

	if (fd == VFS_ORDINARY)
		return NEXT(fopen)(real_path, mode);
	if (libc_result(fd) < 0)
		return NULL;
	stream = fdopen(fd, mode);
	if (!stream)
		close(fd);
	return stream;
}
ALIAS(fopen64, fopen);

FILE *freopen(const char *path, const char *mode, FILE *stream)
{
	const char *real_path = REDIRECTED(path);
	int fd = vfs_open_live_file(AT_FDCWD, real_path, access_mode_of(mode) | O_CLOEXEC);
	char snapshot[sizeof("/proc/thread-self/fd/2147483647")];

	if (fd < 0)
		return NEXT(freopen)(real_path, mode, stream);
	(void)snprintf(snapshot, sizeof(snapshot), "/proc/thread-self/fd/%d", fd);
	stream = NEXT(freopen)(snapshot, mode, stream);
	close(fd);
	return stream;
}
ALIAS(freopen64, freopen);

char *getcwd(char *path, size_t size)
{
	path = NEXT(getcwd)(path, size);
	if (path)
		mount_hide_tree(path);
	return path;
}

int statfs(const char *path, struct statfs *status)
{
	return NEXT(statfs)(REDIRECTED(path), status);
}
ALIAS(statfs64, statfs);

int statvfs(const char *path, struct statvfs *status)
{
	return NEXT(statvfs)(REDIRECTED(path), status);
}
ALIAS(statvfs64, statvfs);

int chdir(const char *path)
{
	return NEXT(chdir)(REDIRECTED(path));
}

int access(const char *path, int mode)
{
	return NEXT(access)(REDIRECTED(path), mode);
}

int euidaccess(const char *path, int mode)
{
	return NEXT(euidaccess)(REDIRECTED(path), mode);
}
ALIAS(eaccess, euidaccess);

int faccessat(int directory, const char *path, int mode, int flags)
{
	return NEXT(faccessat)(directory, REDIRECTED_AT(directory, path), mode, flags);
}

ssize_t readlink(const char *path, char *target, size_t size)
{
	return NEXT(readlink)(REDIRECTED(path), target, size);
}

ssize_t readlinkat(int directory, const char *path, char *target, size_t size)
{
	return NEXT(readlinkat)(directory, REDIRECTED_AT(directory, path), target, size);
}

ssize_t __readlink_chk(const char *path, char *target, size_t size, size_t room)
{
	return NEXT(__readlink_chk)(REDIRECTED(path), target, size, room);
}

ssize_t __readlinkat_chk(int directory, const char *path, char *target, size_t size, size_t room)
{
	return NEXT(__readlinkat_chk)(directory, REDIRECTED_AT(directory, path), target, size,
				      room);
}

char *__realpath_chk(const char *path, char *resolved, size_t room)
{
	const char *real_path = REDIRECTED(path);

	resolved = NEXT(__realpath_chk)(real_path, resolved, room);
	if (resolved && real_path != path)
		mount_hide_tree(resolved);
	return resolved;
}

/* libc has two versions of realpath(), and dlsym() may pick the one that cannot allocate. */
char *realpath(const char *path, char *resolved)
{
	return __realpath_chk(path, resolved, PATH_MAX);
}

char *canonicalize_file_name(const char *path)
{
	return realpath(path, NULL);
}

/* `ls -l` complains about every file without these four. */
ssize_t getxattr(const char *path, const char *name, void *value, size_t size)
{
	return NEXT(getxattr)(REDIRECTED(path), name, value, size);
}

ssize_t lgetxattr(const char *path, const char *name, void *value, size_t size)
{
	return NEXT(lgetxattr)(REDIRECTED(path), name, value, size);
}

ssize_t listxattr(const char *path, char *names, size_t size)
{
	return NEXT(listxattr)(REDIRECTED(path), names, size);
}

ssize_t llistxattr(const char *path, char *names, size_t size)
{
	return NEXT(llistxattr)(REDIRECTED(path), names, size);
}
