#include "link/listener.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/shm/link.h"
#include "rundir/state.h"
#include "util/log.h"

#define ACCEPT_RETRY_NS NS_PER_S
#define SOCKET_FORMAT "ports/%s.%u"

enum {
	SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK,
	ACCEPT_ATTEMPTS = 3,
};

static void remove_socket(const struct port *port)
{
	char adapter[FABRIC_ADDRESS_NAME_SIZE];

	fabric_address_name(&port->address, adapter);
	state_unlink(port->fabric, SOCKET_FORMAT, adapter, port->slot);
}

/*
 * After accept() has failed, the connecting peer stays in the backlog. Pause the listener, which
 * would otherwise stay readable and keep the thread spinning.
 */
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
	char adapter[FABRIC_ADDRESS_NAME_SIZE];
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
	int err;

	if (fd < 0)
		return -errno;
	/* The slot is ours, so a socket with its name is a dead process's. */
	remove_socket(port);
	fabric_address_name(&port->address, adapter);
	err = state_bind(port->fabric, fd, SOCKET_FORMAT, adapter, port->slot);
	if (!err && listen(fd, SOMAXCONN))
		err = -errno;
	if (err) {
		close(fd);
		return err;
	}
	return reactor_add(port->reactor, &port->listener, fd);
}

/*
 * Tries accept() again. After ACCEPT_ATTEMPTS failures it replaces the listener. That hangs up on
 * the peers in the backlog, so their requests fail rather than wait for ever.
 */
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
	remove_socket(port);
	timer_cancel(&port->reactor->timers, &port->accept_retry);
	reactor_remove(port->reactor, &port->listener);
}

int port_dial(struct port *port, const struct fabric_address *address, unsigned slot)
{
	char adapter[FABRIC_ADDRESS_NAME_SIZE];
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
	int err;

	if (fd < 0)
		return -errno;
	fabric_address_name(address, adapter);
	err = state_connect(port->fabric, fd, SOCKET_FORMAT, adapter, slot);
	if (!err)
		return fd;
	close(fd);
	if (err != -ENOENT)
		return err;
	return port_adapter_exists(port->fabric, address) ? -ECONNREFUSED : -EHOSTUNREACH;
}
