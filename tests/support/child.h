/*
 * Other processes in a test. When the test ends, their sockets are shut down, and any that does not
 * then exit is killed.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct child {
	pid_t pid;  /* 0 once it has been waited for */
	int socket; /* to the child's standard input, in both directions */
};

/* A copy of this process, which runs `body` and exits with 0. A failed assertion aborts it. */
struct child *child_fork(void (*body)(void *argument), void *argument);

/* The shell, running a command. */
struct child *child_run(const char *command);

/* Its exit status, or 128 plus the signal that ended it. */
int child_wait(struct child *child);

/* Whole messages, for either end of the socket. */
void message_send(int socket, const void *message, size_t size);
void message_receive(int socket, void *message, size_t size);
