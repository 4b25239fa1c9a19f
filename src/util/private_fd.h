/*
 * The descriptors that verbsim keeps for itself inside a program. A real adapter has none, so they
 * stay clear of the low numbers that programs count on, and the wrappers keep them from being
 * closed.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "util/bits.h"

/* Greater than every descriptor that has ever been private. */
extern atomic_uint private_fd_bound;
extern atomic_uint private_fd_count;

/*
 * Makes a close-on-exec descriptor private, and returns its new number. A negative `fd` is returned
 * unchanged.
 */
int private_fd_adopt(int fd);

/* The only way to close a private descriptor. Closes any other too, and ignores a negative one. */
void private_fd_close(int fd);

bool private_fd_look_up(int fd);

/* Like all functions here, it takes no lock, keeps errno and is not a cancellation point. */
static inline bool fd_is_private(int fd)
{
	return unlikely((unsigned)fd <
			atomic_load_explicit(&private_fd_bound, memory_order_relaxed)) &&
	       private_fd_look_up(fd);
}
