#include "support/hang_ups.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "support/suite.h"
#include "support/waiting.h"

static _Atomic pid_t hiding_process;
static atomic_bool has_hidden_one;

/* A hang-up is reported for as long as it lasts, so none is lost by being left out. */
int epoll_wait(int epoll_fd, struct epoll_event *events, int limit, int timeout_ms)
{
	int count = epoll_pwait(epoll_fd, events, limit, timeout_ms, NULL);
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
