/*
 * Tells `verbsim pair` when its server listens on a TCP port that it chose. Libraries such as UCX
 * listen on ports that the system chooses, long before the program is ready for its client.
 */
#pragma once

#include <sys/socket.h>

/* Call each once the system call has succeeded. They keep errno. */
void listeners_after_bind(const struct sockaddr *address);
void listeners_after_listen(int fd);
