#include "util/complaint.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int complain(struct complaint *complaint, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(complaint->text, sizeof(complaint->text), format, arguments);
	va_end(arguments);
	return -EINVAL;
}

void complaint_append(struct complaint *complaint, const char *format, ...)
{
	size_t used = strlen(complaint->text);
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(complaint->text + used, sizeof(complaint->text) - used, format, arguments);
	va_end(arguments);
}
