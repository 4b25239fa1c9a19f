/*
 * A completion channel, or a context's queue of asynchronous events. Nothing here blocks.
 */
#pragma once

#include <infiniband/verbs.h>

#include "kernel/descriptor.h"
#include "util/timer.h"

struct context;

enum event_kind {
	EVENTS_COMPLETION,
	EVENTS_ASYNC,
};

struct event_file {
	struct file file;
	enum event_kind kind;
	struct context *context; /* NULL once hung up */
	struct list context_link;
	int sender;          /* the far end of the program's socket */
	int receiver;        /* a duplicate of the program's own end */
	struct list backlog; /* events that the socket has no room for yet */
	struct timer refill;
	uint64_t refill_delay_ns;
	unsigned drain_count; /* times the socket was drained since `refill` last expired */
	size_t backlog_length;
	bool is_backlogged;
	uint64_t posted;
};

/* One object's events on one file. A zeroed source discards its events. */
struct event_source {
	struct event_file *file;
	uint64_t user_handle;
	uint32_t posted;
	uint64_t newest; /* file->posted just after this source's last event */
};

/* How many files have a backlog. Nearly always 0, so the read() wrapper only loads this. */
extern atomic_uint event_files_backlogged;

/*
 * Refills the socket from its backlog, if `fd` is an event file. Called without the lock after
 * every read() while event_files_backlogged is nonzero. Keeps errno.
 */
void event_file_refill(int fd);

/* The rest need the engine's lock. */

/* Returns the program's descriptor, which holds the only reference, or -errno. */
int event_file_open(struct context *context, enum event_kind kind, struct event_file **file);

/* NULL unless `fd` is a completion channel of that context. */
struct event_file *event_file_find_channel(const struct context *context, int fd);

/* Called as the context closes. Readers then see end-of-file. */
void event_file_hang_up(struct event_file *file);

/* `file` may be NULL. */
void event_source_open(struct event_source *source, struct event_file *file, uint64_t user_handle);
void event_source_post_completion(struct event_source *source);
void event_source_post_async(struct event_source *source, enum ibv_event_type type);

/* For completion events. May miss an unread event, but is never true when there is none. */
bool event_source_has_unread(const struct event_source *source);

uint32_t event_source_count_read(const struct event_source *source);

/* Removes the source's unread events, and returns how many the program has read. */
uint32_t event_source_close(struct event_source *source);
