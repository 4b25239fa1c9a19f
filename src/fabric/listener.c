#include "fabric/listener.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "fabric/local/link.h"
#include "util/log.h"

#define ACCEPT_RETRY_NS NS_PER_S

enum {
	SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK,
	ACCEPT_ATTEMPTS = 3,
};

static struct sockaddr_un socket_name(const struct port *port, const struct fabric_address *address,
				      unsigned slot)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	char adapter[FABRIC_ADDRESS_NAME_SIZE];
	int length;

	fabric_address_name(address, adapter);
	length = snprintf(name.sun_path, sizeof(name.sun_path), "%s/ports/%s.%u",
			  port->fabric->directory, adapter, slot);
	/* A socket's name is far shorter than a path may be. */
	if (length >= (int)sizeof(name.sun_path))
		(void)snprintf(name.sun_path, sizeof(name.sun_path),
			       "/proc/thread-self/fd/%d/%s.%u", port->directory_fd, adapter, slot);
	return name;
}

/* The caller keeps waiting in the backlog, and the listener must not keep the thread busy. */
static void pause_listener(struct port *port, int err)
{
	if (!port->failed_accepts++)
		log_warn("cannot accept a peer on fabric %s: %s%s", port->fabric->directory,
			 strerror(err), log_advice(err));
	reactor_pause(port->reactor, &port->listener, true);
	timer_set(&port->reactor->timers, &port->accept_retry, clock_now_ns() + ACCEPT_RETRY_NS);
}

static void on_listener_ready(struct reactor_source *source)
{
	struct port *port = container_of(source, struct port, listener);
	int fd;

	while ((fd = accept4(source->fd, NULL, NULL, SOCKET_FLAGS)) >= 0)
		local_link_accept(port, fd);
	if (errno == EAGAIN)
		port->failed_accepts = 0;
	else if (errno != ECONNABORTED)
		pause_listener(port, errno);
}

static int listen_on_slot(struct port *port)
{
	struct sockaddr_un name = socket_name(port, &port->address, port->slot);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);

	if (fd < 0)
		return -errno;
	/* The slot is ours, so a socket with its name is a dead process's. */
	unlink(name.sun_path);
	if (bind(fd, (struct sockaddr *)&name, sizeof(name)) || listen(fd, SOMAXCONN)) {
		int err = -errno;

		close(fd);
		return err;
	}
	return reactor_add(port->reactor, &port->listener, fd);
}

/* Callers would wait for ever. A new listener hangs up on them, so that their requests fail. */
static void resume_listener(struct timer *timer, uint64_t now_ns)
{
	struct port *port = container_of(timer, struct port, accept_retry);

	if (port->listener.fd >= 0 && port->failed_accepts % ACCEPT_ATTEMPTS) {
		reactor_pause(port->reactor, &port->listener, false);
		return;
	}
	reactor_remove(port->reactor, &port->listener);
	if (listen_on_slot(port))
		timer_set(&port->reactor->timers, timer, now_ns + ACCEPT_RETRY_NS);
}

int port_listen(struct port *port)
{
	port->listener = (struct reactor_source){ .fd = -1, .on_ready = on_listener_ready };
	port->failed_accepts = 0;
	timer_init(&port->accept_retry, resume_listener);
	return listen_on_slot(port);
}

void port_stop_listening(struct port *port)
{
	struct sockaddr_un name = socket_name(port, &port->address, port->slot);

	unlink(name.sun_path);
	timer_cancel(&port->reactor->timers, &port->accept_retry);
	reactor_remove(port->reactor, &port->listener);
}

/* A peer gets to write our memory, so the path alone is not trusted to lead to our own kind. */
static bool is_own_user(int socket)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.uid == geteuid();
}

int port_dial(struct port *port, const struct fabric_address *address, unsigned slot)
{
	struct sockaddr_un name = socket_name(port, address, slot);
	char adapter[FABRIC_ADDRESS_NAME_SIZE];
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
	int err;

	if (fd < 0)
		return -errno;
	if (connect(fd, (struct sockaddr *)&name, sizeof(name)))
		err = -errno;
	else if (is_own_user(fd))
		return fd;
	else
		err = -EACCES;
	close(fd);
	if (err != -ENOENT)
		return err;
	fabric_address_name(address, adapter);
	return faccessat(port->directory_fd, adapter, F_OK, 0) ? -EHOSTUNREACH : -ECONNREFUSED;
}
