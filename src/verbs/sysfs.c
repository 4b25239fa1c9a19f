/* Reading sysfs, whose root a run names in SYSFS_PATH. */
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/files.h"
#include "util/log.h"
#include "verbs/core.h"

EXPORTED const char *ibv_get_sysfs_path(void)
{
	const char *root = secure_getenv("SYSFS_PATH");

	return root ? root : "/sys";
}

static int read_text(const char *path, char *text, size_t size)
{
	ssize_t length = files_read(AT_FDCWD, path, text, size);

	if (length == -EMFILE)
		log_warn("cannot read %s: %s%s", path, strerror(EMFILE), log_advice(EMFILE));
	if (length < 0)
		return (int)length;
	if (length > 0 && text[length - 1] == '\n')
		length--;
	if ((size_t)length == size)
		return -EOVERFLOW;
	text[length] = '\0';
	return (int)length;
}

EXPORTED int ibv_read_sysfs_file(const char *directory, const char *file, char *text, size_t size)
{
	size_t room = strlen(directory) + strlen(file) + 2;
	int length = -ENAMETOOLONG;

	/*
	 * Allocate only what the path needs, not PATH_MAX, since the caller's stack may be small.
	 */
	if (room <= PATH_MAX) {
		char *path = alloca(room);

		stpcpy(stpcpy(stpcpy(path, directory), "/"), file);
		length = read_text(path, text, size);
	}
	if (length >= 0)
		return length;
	errno = -length;
	return -1;
}

EXPORTED int ibv_read_ibdev_sysfs_file(char *text, size_t size, const struct ibv_device *device,
				       const char *file_format, ...)
{
	char file[IBV_SYSFS_PATH_MAX];
	va_list arguments;

	va_start(arguments, file_format);
	(void)vsnprintf(file, sizeof(file), file_format, arguments);
	va_end(arguments);
	return ibv_read_sysfs_file(device->ibdev_path, file, text, size);
}

bool parse_hex_groups(const char *text, void *bytes, size_t size)
{
	uint8_t *next = bytes;

	for (size_t left = size; left; left -= 2) {
		char *end;
		unsigned long group = strtoul(text, &end, 16);

		if (!isxdigit((unsigned char)*text) || end != text + 4 ||
		    *end != (left > 2 ? ':' : '\0'))
			return false;
		*next++ = group >> 8;
		*next++ = group & 0xff;
		text = end + 1;
	}
	return true;
}
