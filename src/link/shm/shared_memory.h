/*
 * Memory passed to another process over a Unix socket. It is a sealed memfd: it takes no room in
 * /dev/shm, leaves no file behind, and cannot shrink under its reader. Forked children do not
 * inherit the mapping.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Maps new, zeroed memory. Returns its descriptor, or -errno. */
int shared_memory_create(size_t size, void **memory);

/* Sends the descriptor with a message, without waiting. Returns 0 or -errno. */
int shared_memory_send(int socket, const void *message, size_t message_size, int fd);

/*
 * Receives a message, and maps the memory that comes with it. Returns 0; -EAGAIN if the message has
 * yet to come; -ECONNRESET if it never will; -EPROTO if either size is wrong; or another -errno.
 */
int shared_memory_receive(int socket, void *message, size_t message_size, size_t size,
			  void **memory);

/*
 * The same, for a message of up to `message_size` bytes. Returns the message's length or -errno.
 * `*memory` is NULL if no memory came with it.
 */
ssize_t shared_memory_receive_any(int socket, void *message, size_t message_size, size_t size,
				  void **memory);
