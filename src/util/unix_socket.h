/* bind() and connect() for a name in a directory, which Linux does not offer. -1 with errno. */
#pragma once

int unix_socket_bind_at(int socket, int directory, const char *name);
int unix_socket_connect_at(int socket, int directory, const char *name);
