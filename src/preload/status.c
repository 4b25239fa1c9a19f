/* The stat() family. libibverbs and UCX insist on a character device with the right number. */
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "preload/wrapper.h"

enum {
	NODE_MODE = S_IFCHR | 0666
};

/* What programs built against glibc 2.32 or older call, such as conda's. */
int __xstat(int version, const char *path, struct stat *status);
int __lxstat(int version, const char *path, struct stat *status);
int __fxstat(int version, int fd, struct stat *status);
int __fxstatat(int version, int directory, const char *path, struct stat *status, int flags);

/* Without a path, the file is `fd` itself. */
static dev_t node_number(int fd, const char *path)
{
	if (path && path[0])
		return vfs_node_number(fd, path);
	return descriptor_ops(fd) ? descriptor_node_number(fd) : 0;
}

/* A device node is really a placeholder file or a memfd, or for rdma_cm a socket. */
static bool may_be_node(mode_t mode)
{
	return S_ISREG(mode) || S_ISSOCK(mode);
}

static int amend(int result, int fd, const char *path, struct stat *status)
{
	dev_t number = result == 0 && may_be_node(status->st_mode) ? node_number(fd, path) : 0;

	if (number) {
		status->st_mode = NODE_MODE;
		status->st_rdev = number;
		status->st_size = 0;
		status->st_blocks = 0;
	}
	return result;
}

int stat(const char *path, struct stat *status)
{
	const char *real_path = REDIRECTED(path);

	return amend(NEXT(stat)(real_path, status), AT_FDCWD, real_path, status);
}
ALIAS(stat64, stat);

int lstat(const char *path, struct stat *status)
{
	const char *real_path = REDIRECTED(path);

	return amend(NEXT(lstat)(real_path, status), AT_FDCWD, real_path, status);
}
ALIAS(lstat64, lstat);

int fstat(int fd, struct stat *status)
{
	return amend(NEXT(fstat)(fd, status), fd, NULL, status);
}
ALIAS(fstat64, fstat);

int fstatat(int directory, const char *path, struct stat *status, int flags)
{
	const char *real_path = REDIRECTED_AT(directory, path);

	return amend(NEXT(fstatat)(directory, real_path, status, flags), directory, real_path,
		     status);
}
ALIAS(fstatat64, fstatat);

int statx(int directory, const char *path, int flags, unsigned mask, struct statx *status)
{
	const char *real_path = REDIRECTED_AT(directory, path);
	int result = NEXT(statx)(directory, real_path, flags, mask, status);
	dev_t number = result == 0 && may_be_node(status->stx_mode)
			       ? node_number(directory, real_path)
			       : 0;

	if (number) {
		status->stx_mode = NODE_MODE;
		status->stx_rdev_major = major(number);
		status->stx_rdev_minor = minor(number);
		status->stx_size = 0;
		status->stx_blocks = 0;
	}
	return result;
}

/* Newer libcs hide these from dlsym(). On a 64-bit machine they are the bare system call. */
int __fxstatat(int version, int directory, const char *path, struct stat *status, int flags)
{
	const char *real_path = REDIRECTED_AT(directory, path);

	(void)version;
	return amend((int)syscall(SYS_newfstatat, directory, real_path, status, flags), directory,
		     real_path, status);
}
ALIAS(__fxstatat64, __fxstatat);

int __xstat(int version, const char *path, struct stat *status)
{
	return __fxstatat(version, AT_FDCWD, path, status, 0);
}
ALIAS(__xstat64, __xstat);

int __lxstat(int version, const char *path, struct stat *status)
{
	return __fxstatat(version, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}
ALIAS(__lxstat64, __lxstat);

int __fxstat(int version, int fd, struct stat *status)
{
	(void)version;
	return amend((int)syscall(SYS_fstat, fd, status), fd, NULL, status);
}
ALIAS(__fxstat64, __fxstat);
