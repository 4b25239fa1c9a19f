#include "util/user_error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int refuse_input(struct user_error *user_error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(user_error->text, sizeof(user_error->text), format, arguments);
	va_end(arguments);
	return -EINVAL;
}

void user_error_append(struct user_error *user_error, const char *format, ...)
{
	size_t used = strlen(user_error->text);
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(user_error->text + used, sizeof(user_error->text) - used, format,
			arguments);
	va_end(arguments);
}
