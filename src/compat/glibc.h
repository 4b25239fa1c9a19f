/* The symbols that glibc.c defines. No source calls them by these names: glibc's headers do. */
#pragma once

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>

long __isoc23_strtol(const char *text, char **end, int base);
unsigned long __isoc23_strtoul(const char *text, char **end, int base);
long long __isoc23_strtoll(const char *text, char **end, int base);
unsigned long long __isoc23_strtoull(const char *text, char **end, int base);
intmax_t __isoc23_strtoimax(const char *text, char **end, int base);
uintmax_t __isoc23_strtoumax(const char *text, char **end, int base);
int __isoc23_vsscanf(const char *text, const char *format, va_list arguments);
int __isoc23_vfscanf(FILE *file, const char *format, va_list arguments);
int __isoc23_sscanf(const char *text, const char *format, ...);
int __isoc23_fscanf(FILE *file, const char *format, ...);

/* `room` is the size of the destination, as the compiler knows it. */
const char *__inet_ntop_chk(int family, const void *address, char *text, socklen_t size,
			    size_t room);
int __inet_pton_chk(int family, const char *text, void *address, size_t room);
