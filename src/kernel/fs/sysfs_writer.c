#include "kernel/fs/sysfs_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void sysfs_check(struct sysfs_directory directory, long result)
{
	if (result < 0 && !*directory.error)
		*directory.error = -errno;
}

struct sysfs_directory sysfs_enter(struct sysfs_directory parent, const char *path)
{
	struct sysfs_directory directory = { .fd = -1, .error = parent.error };
	char prefix[SYSFS_TEXT_SIZE];

	if (*parent.error)
		return directory;
	for (size_t end = 1; end <= strlen(path); end++) {
		if (path[end] != '/' && path[end] != '\0')
			continue;
		(void)snprintf(prefix, sizeof(prefix), "%.*s", (int)end, path);
		if (mkdirat(parent.fd, prefix, 0755) && errno != EEXIST)
			sysfs_check(parent, -1);
	}
	directory.fd = openat(parent.fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	sysfs_check(parent, directory.fd);
	return directory;
}

void sysfs_leave(struct sysfs_directory directory)
{
	if (directory.fd >= 0)
		close(directory.fd);
}

static int create(struct sysfs_directory directory, const char *name)
{
	int fd = *directory.error ? -1
				  : openat(directory.fd, name,
					   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);

	sysfs_check(directory, fd);
	return fd;
}

void sysfs_put(struct sysfs_directory directory, const char *name, const char *format, ...)
{
	int fd = create(directory, name);
	va_list arguments;

	if (fd < 0)
		return;
	va_start(arguments, format);
	sysfs_check(directory, vdprintf(fd, format, arguments));
	va_end(arguments);
	close(fd);
}

void sysfs_put_placeholder(struct sysfs_directory directory, const char *name, mode_t mode)
{
	if (!*directory.error)
		sysfs_check(directory, mknodat(directory.fd, name, S_IFREG | mode, 0));
}

void sysfs_put_bytes(struct sysfs_directory directory, const char *name, const void *bytes,
		     size_t size)
{
	int fd = create(directory, name);

	if (fd < 0)
		return;
	sysfs_check(directory, write(fd, bytes, size));
	close(fd);
}

void sysfs_put_link(struct sysfs_directory directory, const char *name, const char *target_format,
		    ...)
{
	char target[4 * SYSFS_TEXT_SIZE];
	va_list arguments;

	if (*directory.error)
		return;
	va_start(arguments, target_format);
	(void)vsnprintf(target, sizeof(target), target_format, arguments);
	va_end(arguments);
	sysfs_check(directory, symlinkat(target, directory.fd, name));
}
