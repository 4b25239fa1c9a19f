#include "support/hang_ups.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/suite.h"
#include "support/waiting.h"
#include "util/bits.h"

static _Atomic pid_t hiding_process;
static atomic_bool has_hidden_one;

/* A hang-up is reported for as long as it lasts, so none is lost by being left out. */
static long leave_out_hang_ups(struct epoll_event *events, long count)
{
	int kept = 0;

	if (count <= 0 || hiding_process != getpid())
		return count;
	for (int i = 0; i < count; i++) {
		if (events[i].events & (EPOLLHUP | EPOLLERR))
			has_hidden_one = true;
		else
			events[kept++] = events[i];
	}
	return kept;
}

/* verbsim reaches epoll through this. Like libc, it reads six arguments, however many there are. */
__attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
	static _Atomic(__typeof__(&syscall)) next;
	va_list list;
	long args[6];
	long result;

	va_start(list, number);
	for (size_t i = 0; i < ARRAY_SIZE(args); i++)
		args[i] = va_arg(list, long);
	va_end(list);
	if (!next)
		next = dlsym(RTLD_NEXT, "syscall");
	result = next(number, args[0], args[1], args[2], args[3], args[4], args[5]);
	return number == SYS_epoll_pwait ? leave_out_hang_ups(pointer_from(args[1]), result)
					 : result;
}

void hang_ups_reveal(void)
{
	hiding_process = 0;
}

static void reveal(void *unused)
{
	(void)unused;
	hang_ups_reveal();
}

void hang_ups_hide(void)
{
	has_hidden_one = false;
	hiding_process = getpid();
	suite_defer(reveal, NULL);
}

void hang_ups_await_hidden(void)
{
	wait_until(has_hidden_one);
}
