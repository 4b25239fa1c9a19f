#include "util/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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
