/* An open uverbs device node, which becomes a verbs context with its first command. */
#pragma once

#include "kernel/descriptor.h"
#include "nic/core/driver.h"

/* Guarded by the engine's lock. */
struct context {
	struct file file;
	const struct nic_config *config;
	const struct nic_driver *driver;
	struct nic_identity identity;
	struct nic_context device; /* its nic is NULL until context_start() */
	bool is_orphan;            /* it had QPs at a fork(), so it is the parent's */
	bool is_inherited;         /* inherited without QPs, and this child has created none yet */
	bool is_broken;            /* by a fatal fault */
	struct list in_injector;
	struct event_file *async_events;
	int unclaimed_async_fd; /* its descriptor, if the program is yet to ask for that; or -1 */
	struct list event_files;
	struct list objects; /* newest first, so each comes before those that it uses */
};

/* Without the lock. `flags` are open()'s. Returns the program's descriptor or -errno. */
int context_open(const struct nic_config *config, int flags);

/* Creates the memfd behind a command descriptor. Returns -1 with errno on failure. */
int context_make_memfd(const struct nic_config *config, int flags);

/* The rest need the lock, and return -errno on failure. */

int context_find(int fd, struct context **context);

/* Handles GET_CONTEXT. Returns the program's descriptor for asynchronous events. */
int context_start(struct context *context, struct udata *udata);

int context_check_port(const struct context *context, uint64_t port);
