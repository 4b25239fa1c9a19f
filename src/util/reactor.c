/* The calls on epoll bypass libc's names, which a library such as librspreload may replace. */
#include "util/reactor.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/bits.h"
#include "util/private_fd.h"

static long control(const struct reactor *reactor, int operation, int fd, struct epoll_event *event)
{
	return syscall(SYS_epoll_ctl, reactor->epoll_fd, operation, fd, event);
}

int reactor_open(struct reactor *reactor)
{
	int fd = (int)syscall(SYS_epoll_create1, EPOLL_CLOEXEC);

	*reactor = (struct reactor){ .epoll_fd = private_fd_adopt(fd), .timers = reactor->timers };
	return reactor->epoll_fd < 0 ? -errno : 0;
}

void reactor_close(struct reactor *reactor)
{
	private_fd_close(reactor->epoll_fd);
	*reactor = (struct reactor){ .epoll_fd = -1, .timers = reactor->timers };
}

static int add(struct reactor *reactor, struct reactor_source *source, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = source };

	fd = private_fd_adopt(fd);
	if (control(reactor, EPOLL_CTL_ADD, fd, &event)) {
		int err = -errno;

		private_fd_close(fd);
		return err;
	}
	source->fd = fd;
	return 0;
}

int reactor_add(struct reactor *reactor, struct reactor_source *source, int fd)
{
	return add(reactor, source, fd, EPOLLIN);
}

int reactor_add_for_edges(struct reactor *reactor, struct reactor_source *source, int fd)
{
	return add(reactor, source, fd, EPOLLIN | EPOLLET);
}

void reactor_pause(struct reactor *reactor, struct reactor_source *source, bool paused)
{
	struct epoll_event event = { .events = paused ? 0 : EPOLLIN, .data.ptr = source };

	control(reactor, EPOLL_CTL_MOD, source->fd, &event);
}

void reactor_remove(struct reactor *reactor, struct reactor_source *source)
{
	if (source->fd < 0)
		return;
	/*
	 * Closing would not remove it from epoll while a child that is about to exec holds a copy.
	 */
	control(reactor, EPOLL_CTL_DEL, source->fd, NULL);
	private_fd_close(source->fd);
	source->fd = -1;
}

void reactor_dispatch(struct reactor *reactor)
{
	struct epoll_event events[64];
	int count = (int)syscall(SYS_epoll_pwait, reactor->epoll_fd, events, ARRAY_SIZE(events), 0,
				 NULL, 0);

	for (int i = 0; i < count; i++) {
		struct reactor_source *source = events[i].data.ptr;

		if (source->fd >= 0)
			source->on_ready(source);
	}
}
