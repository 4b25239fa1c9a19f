/*
 * Memory passed to another process over a Unix socket. It is a sealed memfd: it takes no room in
 * /dev/shm, leaves nothing behind, and cannot shrink under its reader. A forked child lacks it.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Maps new, zeroed memory. Returns its descriptor, or -errno. */
int shared_memory_create(size_t size, void **memory);

/* Sends the descriptor with a message, without waiting. Returns 0 or -errno. */
int shared_memory_send(int socket, const void *message, size_t message_size, int fd);

/*
 * Maps what the next message brings. Returns 0; -EAGAIN if it has yet to come; -ECONNRESET if it
 * never will; -EPROTO if either size is wrong; or another -errno.
 */
int shared_memory_receive(int socket, void *message, size_t message_size, size_t size,
			  void **memory);

/* The same for up to that many bytes, whose count it returns. `*memory` is NULL if none came. */
ssize_t shared_memory_receive_any(int socket, void *message, size_t message_size, size_t size,
				  void **memory);
