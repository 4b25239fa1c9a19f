/*
 * Usage: greeter PORT [CLIENTS]
 *
 * A TCP server that tells each client its host's name, and by default ends after the first. It
 * binds only its own host's address, so tests that run at once can use the same port. It writes the
 * port to the file "port" before it listens, which matters if PORT is 0.
 */
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "pair/must.h"

static int bind_own_address(const char *name, const char *port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	struct addrinfo *own;

	if (getaddrinfo(name, port, &hints, &own))
		errx(EXIT_FAILURE, "cannot resolve %s", name);
	if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(listener, own->ai_addr, own->ai_addrlen))
		err(EXIT_FAILURE, "cannot bind");
	freeaddrinfo(own);
	return listener;
}

static void write_port(int listener)
{
	FILE *file = must_exist(fopen("port", "we"), "fopen");
	struct sockaddr_in own = { 0 };

	getsockname(listener, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) });
	fprintf(file, "%u\n", ntohs(own.sin_port));
	fclose(file);
}

int main(int argc, char **argv)
{
	char name[HOST_NAME_MAX];
	int listener;

	if (argc < 2 || gethostname(name, sizeof(name)))
		errx(EXIT_FAILURE, "usage: greeter PORT [CLIENTS]");
	listener = bind_own_address(name, argv[1]);
	write_port(listener);
	if (listen(listener, 1))
		err(EXIT_FAILURE, "listen");
	for (long left = argc > 2 ? strtol(argv[2], NULL, 10) : 1; left > 0; left--) {
		int client = accept(listener, NULL, NULL);

		if (client < 0 || dprintf(client, "hello from %s\n", name) < 0)
			err(EXIT_FAILURE, "cannot greet a client");
		close(client);
	}
	return EXIT_SUCCESS;
}
