/* Calls that can return to the start of a file, which refreshes a sysfs counter or port state. */
#include <sys/uio.h>

#include "kernel/fs/live_file.h"
#include "preload/wrapper.h"

off_t lseek(int fd, off_t offset, int whence)
{
	if (whence == SEEK_SET)
		before_positioning(fd, offset);
	return NEXT(lseek)(fd, offset, whence);
}
ALIAS(lseek64, lseek);

ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
	before_positioning(fd, offset);
	return NEXT(pread)(fd, bytes, size, offset);
}
ALIAS(pread64, pread);

ssize_t __pread_chk(int fd, void *bytes, size_t size, off_t offset, size_t room)
{
	before_positioning(fd, offset);
	return NEXT(__pread_chk)(fd, bytes, size, offset, room);
}
ALIAS(__pread64_chk, __pread_chk);

ssize_t preadv(int fd, const struct iovec *parts, int count, off_t offset)
{
	before_positioning(fd, offset);
	return NEXT(preadv)(fd, parts, count, offset);
}
ALIAS(preadv64, preadv);

/* fileno() sets errno for a stream that has no descriptor. */
static void before_positioning_stream(FILE *stream, off_t offset)
{
	int saved_errno = errno;

	before_positioning(fileno(stream), offset);
	errno = saved_errno;
}

void rewind(FILE *stream)
{
	before_positioning_stream(stream, 0);
	NEXT(rewind)(stream);
}

int fseek(FILE *stream, long offset, int whence)
{
	if (whence == SEEK_SET)
		before_positioning_stream(stream, offset);
	return NEXT(fseek)(stream, offset, whence);
}
ALIAS(fseeko, fseek);
ALIAS(fseeko64, fseek);
