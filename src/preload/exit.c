/*
 * The calls that end a program without running destructors. Its adapters may have ACKs left to
 * send.
 */
#include <stdarg.h>
#include <sys/syscall.h>

#include "preload/wrapper.h"

void _exit(int status)
{
	process_end_abruptly();
	NEXT(_exit)(status);
	__builtin_unreachable();
}
ALIAS(_Exit, _exit);

void abort(void)
{
	process_repeat_acks();
	NEXT(abort)();
	__builtin_unreachable();
}

void __assert_fail(const char *assertion, const char *file, unsigned line, const char *function)
{
	process_repeat_acks();
	NEXT(__assert_fail)(assertion, file, line, function);
	__builtin_unreachable();
}

int execve(const char *path, char *const arguments[], char *const environment[])
{
	process_repeat_acks();
	return NEXT(execve)(path, arguments, environment);
}

int execvpe(const char *name, char *const arguments[], char *const environment[])
{
	process_repeat_acks();
	return NEXT(execvpe)(name, arguments, environment);
}

int fexecve(int fd, char *const arguments[], char *const environment[])
{
	process_repeat_acks();
	return NEXT(fexecve)(fd, arguments, environment);
}

int execveat(int directory, const char *path, char *const arguments[], char *const environment[],
	     int flags)
{
	return (int)syscall(SYS_execveat, directory, path, arguments, environment, flags);
}

int execv(const char *path, char *const arguments[])
{
	process_repeat_acks();
	return NEXT(execv)(path, arguments);
}

int execvp(const char *name, char *const arguments[])
{
	process_repeat_acks();
	return NEXT(execvp)(name, arguments);
}

/* `rest` ends with NULL, and then has the environment if `has_environment`. */
static int exec_list(int (*exec)(const char *, char *const[], char *const[]), const char *name,
		     const char *first, va_list rest, bool has_environment)
{
	size_t count = 1;
	va_list counting;
	char **arguments;

	va_copy(counting, rest);
	for (const char *argument = first; argument; argument = va_arg(counting, const char *))
		count++;
	va_end(counting);
	arguments = alloca(count * sizeof(*arguments));
	arguments[0] = (char *)first;
	for (size_t i = 1; i < count; i++)
		arguments[i] = va_arg(rest, char *);
	return exec(name, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_EXEC_LIST(function, exec, has_environment)                                          \
	int function(const char *name, const char *first, ...)                                     \
	{                                                                                          \
		va_list rest;                                                                      \
		int result;                                                                        \
                                                                                                   \
		va_start(rest, first);                                                             \
		result = exec_list(exec, name, first, rest, has_environment);                      \
		va_end(rest);                                                                      \
		return result;                                                                     \
	}

DEFINE_EXEC_LIST(execl, execve, false)
DEFINE_EXEC_LIST(execle, execve, true)
DEFINE_EXEC_LIST(execlp, execvpe, false)
