/* Calls that take a descriptor. */
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <sys/uio.h>

#include "kernel/fs/live_file.h"
#include "kernel/memory/user_memory.h"
#include "preload/interfaces.h"
#include "preload/wrapper.h"
#include "util/log.h"

/* On success restores errno, which the kernel layer may have changed. */
static ssize_t finish(ssize_t result, int saved_errno)
{
	errno = saved_errno;
	return libc_result(result);
}

ssize_t write(int fd, const void *bytes, size_t size)
{
	/* The stock rxe provider rings its doorbell with a write to its own context. */
	bool is_from_post = user_is_in_live_frames((uintptr_t)bytes, (uintptr_t)bytes + size);
	const struct file_ops *ops =
		is_from_post ? descriptor_ops_unchecked(fd) : descriptor_ops(fd);
	int saved_errno;

	if (likely(!ops))
		return NEXT(write)(fd, bytes, size);
	saved_errno = errno;
	return finish(ops->write ? ops->write(fd, bytes, size) : -EINVAL, saved_errno);
}

static const struct file_ops *ops_for_verb(int fd)
{
	static atomic_bool has_warned;
	const struct file_ops *ops = descriptor_ops(fd);

	if (!(ops && ops->ioctl) && process_owns_files() && !atomic_exchange(&has_warned, true))
		log_warn("a verb fails, as it would on Linux, since descriptor %d is not an "
			 "adapter's; when closing descriptors, spare each context's cmd_fd",
			 fd);
	return ops;
}

int ioctl(int fd, unsigned long request, ...)
{
	const struct file_ops *ops =
		(uint32_t)request == RDMA_VERBS_IOCTL ? ops_for_verb(fd) : NULL;
	va_list arguments;
	void *argument;
	int saved_errno;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	if (unlikely(is_interface_request(request)))
		return interface_ioctl(fd, request, argument);
	if (likely(!ops || !ops->ioctl))
		return NEXT(ioctl)(fd, request, argument);
	saved_errno = errno;
	return (int)finish(ops->ioctl(fd, argument), saved_errno);
}

ssize_t read(int fd, void *bytes, size_t size)
{
	return after_read(fd, NEXT(read)(fd, bytes, size));
}

ssize_t __read_chk(int fd, void *bytes, size_t size, size_t room)
{
	return after_read(fd, NEXT(__read_chk)(fd, bytes, size, room));
}

ssize_t readv(int fd, const struct iovec *parts, int count)
{
	return after_read(fd, NEXT(readv)(fd, parts, count));
}

ssize_t preadv2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
	before_positioning(fd, offset);
	return after_read(fd, NEXT(preadv2)(fd, parts, count, offset, flags));
}
ALIAS(preadv64v2, preadv2);

static int after_duplicate(int original, int copy, bool replaced_ours)
{
	int err;

	if (copy < 0 || copy == original || likely(!replaced_ours && !descriptor_ops(original)))
		return copy;
	err = descriptor_duplicated(original, copy, replaced_ours);
	if (err)
		NEXT(close)(copy);
	return (int)libc_result(err ? err : copy);
}

int dup(int fd)
{
	return after_duplicate(fd, NEXT(dup)(fd), false);
}

/* Fails with EBADF, as for a number beyond the limit. Some programs retry for ever on EBUSY. */
static int refuse_to_replace(int fd)
{
	static atomic_bool has_warned;

	if (!atomic_exchange(&has_warned, true))
		log_warn(
			"dup2() may not replace descriptor %d, which is verbsim's while an adapter "
			"is open; choose a free number, or do it before opening the adapter",
			fd);
	return (int)libc_result(-EBADF);
}

int dup2(int fd, int copy)
{
	bool replaces_ours = descriptor_ops(copy);

	if (must_stay_open(copy))
		return refuse_to_replace(copy);
	return after_duplicate(fd, NEXT(dup2)(fd, copy), replaces_ours);
}

int dup3(int fd, int copy, int flags)
{
	bool replaces_ours = descriptor_ops(copy);

	if (must_stay_open(copy))
		return refuse_to_replace(copy);
	return after_duplicate(fd, NEXT(dup3)(fd, copy, flags), replaces_ours);
}

int fcntl(int fd, int command, ...)
{
	va_list arguments;
	int result;

	/* Every command takes at most one argument, which fits in a pointer. */
	va_start(arguments, command);
	result = NEXT(fcntl)(fd, command, va_arg(arguments, void *));
	va_end(arguments);
	if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
		return after_duplicate(fd, result, false);
	return result;
}
ALIAS(fcntl64, fcntl);
