/*
 * The uverbs commands. Whether it arrives by write() or by ioctl(), a command becomes four buffers:
 * a request and a reply for the core, and the same for the driver. A handler sees only private
 * copies of them.
 */
#pragma once

#include "kernel/uverbs/context.h"

/* In the program's memory, and not yet checked. */
struct user_buffer {
	uint64_t address;
	size_t size;
};

struct command_buffers {
	struct user_buffer request;
	struct user_buffer reply;
	struct user_buffer driver_request;
	struct user_buffer driver_reply;
	bool is_from_method; /* `request` and `reply` are then our own memory, and need no check */
};

struct command {
	struct context *context;
	const void *request; /* the whole structure: fields that the program left out are zero */
	void *reply;         /* the whole structure, zeroed */
	uint32_t reply_size; /* how much of it the program will get */
	struct udata udata;
	int pin_error;
};

struct command_spec {
	const char *name;
	/* With the lock. Returns 0 or -errno. NULL if the command is not modelled. */
	int (*run)(struct command *command);
	/* Slow work that comes first, without the lock or a context. May be NULL. */
	void (*prepare)(struct command *command);
	size_t request_size;
	size_t reply_size;
	/* Extended commands grew over time, so older programs may omit this many trailing bytes. */
	size_t optional_request_size;
	size_t optional_reply_size;
	bool starts_context;
	/*
	 * A list of work requests or completions follows the request or the reply, in place of the
	 * driver's part. Such a command writes its reply even if it fails.
	 */
	bool has_list;
};

/* `number` may have IB_USER_VERBS_CMD_FLAG_EXTENDED. Returns 0 or -errno. */
int command_find(uint64_t number, const struct command_spec **spec);

/* Without the lock. `driver_id` is NULL if the program named none. Returns 0 or -errno. */
int command_execute(int fd, const uint32_t *driver_id, const struct command_spec *spec,
		    const struct command_buffers *given);

/* With the lock: the checks that come before every command and method. Returns 0 or -errno. */
int command_find_context(int fd, const uint32_t *driver_id, bool must_be_started,
			 struct context **context);

/* Calls an optional function of a struct nic_driver. Gives -EOPNOTSUPP if it is NULL. */
#define DRIVER_CALL(driver, entry, ...)                                                            \
	((driver)->entry ? (driver)->entry(__VA_ARGS__)                                            \
			 : refuse(EOPNOTSUPP, "this adapter has no " #entry))
