#include "util/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util/log.h"

__attribute__((format(printf, 2, 0))) static int format_path(char path[PATH_MAX],
							     const char *format, va_list arguments)
{
	int length = vsnprintf(path, PATH_MAX, format, arguments);

	return length < 0 || length >= PATH_MAX ? -ENAMETOOLONG : 0;
}

int files_path(char path[PATH_MAX], const char *format, ...)
{
	va_list arguments;
	int err;

	va_start(arguments, format);
	err = format_path(path, format, arguments);
	va_end(arguments);
	return err;
}

int files_open(int flags, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int err;
	int fd;

	va_start(arguments, format);
	err = format_path(path, format, arguments);
	va_end(arguments);
	if (err)
		return err;
	fd = open(path, flags | O_CLOEXEC, 0600);
	return fd < 0 ? -errno : fd;
}

int files_open_in(const char *directory, const char *name, int flags)
{
	int parent = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd;

	if (parent < 0)
		return -errno;
	fd = openat(parent, name, flags | O_CLOEXEC, 0600);
	if (fd < 0)
		fd = -errno;
	close(parent);
	return fd;
}

int files_check_size(uint64_t size)
{
	static atomic_bool has_warned;
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur)
		return 0;
	if (!atomic_exchange(&has_warned, true))
		log_warn("an adapter's shared memory counts as a file, and needs %" PRIu64
			 " KiB, but `ulimit -f` allows %" PRIu64
			 " KiB; raise it, or make it unlimited",
			 (size + 1023) / 1024, (uint64_t)limit.rlim_cur / 1024);
	return -EFBIG;
}

int files_map(int fd, size_t size, void **memory)
{
	int err = files_check_size(size);
	void *mapping;

	/* With its blocks allocated, a full disk cannot turn a store into SIGBUS. */
	if (!err)
		err = -posix_fallocate(fd, 0, (off_t)size);
	if (err)
		return err;
	mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED)
		return -errno;
	*memory = mapping;
	return 0;
}

bool files_is_locked(int fd, off_t start, off_t length)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = start, .l_len = length };

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

ssize_t files_read(int directory, const char *name, void *bytes, size_t size)
{
	int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t length;

	if (fd < 0)
		return -errno;
	length = read(fd, bytes, size);
	if (length < 0)
		length = -errno;
	close(fd);
	return length;
}

int files_write(int directory, const char *name, const void *bytes, size_t size)
{
	int fd = openat(directory, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
			0600);
	ssize_t length;
	int err = 0;

	if (fd < 0)
		return -errno;
	length = write(fd, bytes, size);
	if (length != (ssize_t)size)
		err = length < 0 ? -errno : -ENOSPC;
	close(fd);
	return err;
}

int files_visit(int parent, const char *path, files_visitor *visit, void *context)
{
	int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	const struct dirent *entry;
	DIR *stream;
	int result = 0;

	if (fd < 0)
		return -errno;
	stream = fdopendir(fd);
	if (!stream) {
		result = -errno;
		close(fd);
		return result;
	}
	while (!result && (entry = readdir(stream)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			result = visit(fd, entry->d_name, context);
	closedir(stream);
	return result;
}

static int remove_entry(int directory, const char *name, void *context)
{
	(void)context;
	files_remove(directory, name);
	return 0;
}

void files_remove(int parent, const char *path)
{
	if (unlinkat(parent, path, 0) == 0 || errno != EISDIR)
		return;
	files_visit(parent, path, remove_entry, NULL);
	unlinkat(parent, path, AT_REMOVEDIR);
}
