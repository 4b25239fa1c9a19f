/* An event loop's descriptors (epoll) and timers. The owner serialises every call. */
#pragma once

#include "util/timer.h"

struct reactor {
	int epoll_fd; /* readable when reactor_dispatch() has work */
	struct timer_queue timers;
	bool wants_turn;         /* there is work to poll for that no descriptor will signal */
	bool interrupts_program; /* the polling thread has taken a core from a busy program */
};

struct reactor_source {
	int fd; /* -1 while closed */
	void (*on_ready)(struct reactor_source *source);
};

/* A reactor starts as all zero. Its timers stay set while it is closed. */
int reactor_open(struct reactor *reactor);
void reactor_close(struct reactor *reactor);

/*
 * Takes over `fd`, even on failure, and watches it for input and hang-up. It becomes source->fd, a
 * private descriptor with another number. Returns 0 or -errno.
 */
int reactor_add(struct reactor *reactor, struct reactor_source *source, int fd);

/* The same, but edge-triggered: ready only when more input arrives, so input may be left unread. */
int reactor_add_for_edges(struct reactor *reactor, struct reactor_source *source, int fd);

void reactor_pause(struct reactor *reactor, struct reactor_source *source, bool paused);

/* Closes the descriptor. Harmless on a closed source. */
void reactor_remove(struct reactor *reactor, struct reactor_source *source);

/* Calls each ready source, without waiting. A source must not free another from its callback. */
void reactor_dispatch(struct reactor *reactor);
