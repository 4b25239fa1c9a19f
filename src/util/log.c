#include "util/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

log_refusal_fn *log_on_refusal;

enum {
	MESSAGE_SIZE = 1024
};

/* One write for each line, so that the lines of several processes do not mix. */
static void write_line(const char *format, va_list arguments)
{
	char message[MESSAGE_SIZE];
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

const char *log_advice(int error)
{
	if (error == EMFILE)
		return "; raise `ulimit -n`";
	if (error == ENOSPC || error == EDQUOT)
		return "; make room there, or name another directory with --fabric DIR";
	return "";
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

void log_refusal(int error, const char *format, ...)
{
	char reason[MESSAGE_SIZE];
	int saved_errno = errno;
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	log_debug("%s", reason);
	if (log_on_refusal)
		log_on_refusal(error, format, reason);
	errno = saved_errno;
}
