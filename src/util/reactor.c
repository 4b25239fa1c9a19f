#include "util/reactor.h"

#include <errno.h>
#include <sys/epoll.h>

#include "util/bits.h"
#include "util/private_fd.h"

int reactor_open(struct reactor *reactor)
{
	*reactor = (struct reactor){ .epoll_fd = private_fd_adopt(epoll_create1(EPOLL_CLOEXEC)) };
	return reactor->epoll_fd < 0 ? -errno : 0;
}

void reactor_close(struct reactor *reactor)
{
	private_fd_close(reactor->epoll_fd);
	*reactor = (struct reactor){ .epoll_fd = -1 };
}

static int add(struct reactor *reactor, struct reactor_source *source, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = source };

	fd = private_fd_adopt(fd);
	if (epoll_ctl(reactor->epoll_fd, EPOLL_CTL_ADD, fd, &event)) {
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

	epoll_ctl(reactor->epoll_fd, EPOLL_CTL_MOD, source->fd, &event);
}

void reactor_remove(struct reactor *reactor, struct reactor_source *source)
{
	if (source->fd < 0)
		return;
	/*
	 * Closing would not remove it from epoll while a child that is about to exec holds a copy.
	 */
	epoll_ctl(reactor->epoll_fd, EPOLL_CTL_DEL, source->fd, NULL);
	private_fd_close(source->fd);
	source->fd = -1;
}

void reactor_dispatch(struct reactor *reactor)
{
	struct epoll_event events[64];
	int count = epoll_wait(reactor->epoll_fd, events, ARRAY_SIZE(events), 0);

	for (int i = 0; i < count; i++) {
		struct reactor_source *source = events[i].data.ptr;

		if (source->fd >= 0)
			source->on_ready(source);
	}
}
