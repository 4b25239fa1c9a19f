/*
 * Newer glibc headers turn calls of old functions into calls of new symbols, which glibc 2.34
 * lacks. Every program and library of verbsim has hidden definitions of those symbols, made from
 * the old functions. They also serve the distribution's static libraries, which we cannot compile
 * again.
 *
 * glibc 2.38 renames strtol(), scanf() and their families, which in C23 also accept "0b101". These
 * definitions do not accept that. glibc 2.42 adds checks to inet_ntop() and inet_pton() under
 * _FORTIFY_SOURCE.
 */

/* Without these, the names below mean the old functions. */
#undef _GNU_SOURCE
#undef _FORTIFY_SOURCE

#include "compat/glibc.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>

/* NOLINTBEGIN(cert-err34-c): the callers check the conversions */

long __isoc23_strtol(const char *text, char **end, int base)
{
	return strtol(text, end, base);
}

unsigned long __isoc23_strtoul(const char *text, char **end, int base)
{
	return strtoul(text, end, base);
}

long long __isoc23_strtoll(const char *text, char **end, int base)
{
	return strtoll(text, end, base);
}

unsigned long long __isoc23_strtoull(const char *text, char **end, int base)
{
	return strtoull(text, end, base);
}

intmax_t __isoc23_strtoimax(const char *text, char **end, int base)
{
	return strtoimax(text, end, base);
}

uintmax_t __isoc23_strtoumax(const char *text, char **end, int base)
{
	return strtoumax(text, end, base);
}

int __isoc23_vsscanf(const char *text, const char *format, va_list arguments)
{
	return vsscanf(text, format, arguments);
}

int __isoc23_vfscanf(FILE *file, const char *format, va_list arguments)
{
	return vfscanf(file, format, arguments);
}

int __isoc23_sscanf(const char *text, const char *format, ...)
{
	va_list arguments;
	int count;

	va_start(arguments, format);
	count = vsscanf(text, format, arguments);
	va_end(arguments);
	return count;
}

int __isoc23_fscanf(FILE *file, const char *format, ...)
{
	va_list arguments;
	int count;

	va_start(arguments, format);
	count = vfscanf(file, format, arguments);
	va_end(arguments);
	return count;
}

/* NOLINTEND(cert-err34-c) */

const char *__inet_ntop_chk(int family, const void *address, char *text, socklen_t size,
			    size_t room)
{
	if (size > room)
		abort();
	return inet_ntop(family, address, text, size);
}

int __inet_pton_chk(int family, const char *text, void *address, size_t room)
{
	if ((family == AF_INET && room < sizeof(struct in_addr)) ||
	    (family == AF_INET6 && room < sizeof(struct in6_addr)))
		abort();
	return inet_pton(family, text, address);
}
