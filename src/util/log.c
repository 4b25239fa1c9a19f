#include "util/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One write for each line, so that the lines of several processes do not mix. */
static void write_line(const char *format, va_list arguments)
{
	char message[1024];
	int saved_errno = errno;

	(void)vsnprintf(message, sizeof(message), format, arguments);
	(void)dprintf(STDERR_FILENO, "verbsim: %s\n", message);
	errno = saved_errno;
}

void log_warn(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(format, arguments);
	va_end(arguments);
}

void log_debug(const char *format, ...)
{
	const char *level = getenv("VERBSIM_LOG");
	va_list arguments;

	if (!level || strcmp(level, "debug") != 0)
		return;
	va_start(arguments, format);
	write_line(format, arguments);
	va_end(arguments);
}
