/*
 * Opening, polling and closing TID sockets. A busy one is read at every poll. An idle one costs
 * nothing until a datagram wakes the reactor, and stays open unless another QP needs its place.
 */
#include "link/udp/tid_socket.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util/caller_state.h"
#include "util/log.h"
#include "util/private_fd.h"

enum {
	/* Enough for all the bursts that can be granted at once. */
	READS_PER_POLL = 32
};

static struct udp_tid_socket *tid_socket_from(struct list *node)
{
	return container_of(node, struct udp_tid_socket, in_port);
}

/* A busy TID socket wakes the thread when the port's own socket does, and an idle one always. */
static void set_busy(struct udp_tid_socket *tid_socket, bool is_busy)
{
	struct udp_port *udp = tid_socket->link->udp;

	if (tid_socket->is_busy == is_busy)
		return;
	tid_socket->is_busy = is_busy;
	list_remove(&tid_socket->in_port);
	list_append(is_busy ? &udp->busy_tid_sockets : &udp->idle_tid_sockets,
		    &tid_socket->in_port);
	if (tid_socket->user && udp->wake == LINK_WAKE_NEVER)
		reactor_pause(udp->port->reactor, &tid_socket->source, is_busy);
}

static void on_socket_ready(struct reactor_source *source)
{
	set_busy(container_of(source, struct udp_tid_socket, source), true);
}

static void close_tid_socket(struct tid_socket *user)
{
	struct udp_tid_socket *tid_socket = user->link_state;
	struct udp_port *udp = tid_socket->link->udp;
	struct caller_state caller = caller_state_save();

	reactor_remove(udp->port->reactor, &tid_socket->source);
	caller_state_restore(caller);
	udp->tid_socket_count--;
	user->number = 0;
	tid_socket->user = NULL;
	set_busy(tid_socket, true);
}

static void free_tid_socket(struct udp_tid_socket *tid_socket)
{
	list_remove(&tid_socket->in_port);
	udp_assembly_reset(&tid_socket->assembly);
	free(tid_socket);
}

/* TID sockets only save work, so they leave the upper half of the descriptors to the program. */
static bool can_spare(int fd)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_NOFILE, &limit) &&
	       (rlim_t)fd + private_fd_count < limit.rlim_cur / 2;
}

static int open_socket(struct udp_tid_socket *tid_socket)
{
	struct udp_port *udp = tid_socket->link->udp;
	const struct udp_endpoint any_port = { udp->socket.endpoint.host, 0 };
	int err = udp_socket_open(&tid_socket->socket, &any_port, UDP_EXCLUSIVE);

	if (err)
		return err;
	err = can_spare(tid_socket->socket.fd)
		      ? udp_socket_connect(&tid_socket->socket, &tid_socket->link->peer)
		      : -EMFILE;
	if (err)
		close(tid_socket->socket.fd);
	else
		err = reactor_add(udp->port->reactor, &tid_socket->source, tid_socket->socket.fd);
	tid_socket->socket.fd = tid_socket->source.fd;
	return err;
}

static int open_tid_socket(struct udp_link *link, struct tid_socket *user)
{
	struct udp_port *udp = link->udp;
	struct udp_tid_socket *tid_socket;
	int err;

	if (udp->tid_socket_count == UDP_TID_SOCKET_LIMIT && !list_is_empty(&udp->idle_tid_sockets))
		close_tid_socket(tid_socket_from(udp->idle_tid_sockets.next)->user);
	if (udp->tid_socket_count == UDP_TID_SOCKET_LIMIT)
		return -EMFILE;
	tid_socket = calloc(1, sizeof(*tid_socket));
	if (!tid_socket)
		return -ENOMEM;
	tid_socket->user = user;
	tid_socket->link = link;
	tid_socket->source.on_ready = on_socket_ready;
	err = open_socket(tid_socket);
	if (err) {
		free(tid_socket);
		return err;
	}
	list_append(&udp->idle_tid_sockets, &tid_socket->in_port);
	udp->tid_socket_count++;
	user->number = tid_socket->socket.endpoint.port;
	user->close = close_tid_socket;
	user->link_state = tid_socket;
	return 0;
}

/* NULL unless the path leads over a UDP link. */
static struct udp_link *udp_link_under(struct path *path)
{
	struct link *link = path->is_remote ? path->ops->link(path) : NULL;

	return link ? container_of(link, struct udp_link, base) : NULL;
}

/* The kernel gives a TID socket as large a buffer as it gave the port's own socket. */
uint32_t tid_socket_capacity(struct path *path)
{
	const struct udp_link *link = udp_link_under(path);

	return link ? link->udp->socket.capacity : 0;
}

void tid_socket_await(struct path *path, struct tid_socket *user)
{
	struct udp_link *link = udp_link_under(path);

	if (link && !user->number) {
		struct caller_state caller = caller_state_save();
		int err = open_tid_socket(link, user);

		if (err)
			log_debug("TID data gets no socket of its own, and is copied: %s",
				  strerror(-err));
		caller_state_restore(caller);
	}
	if (user->number)
		set_busy(user->link_state, true);
}

static bool drain(struct udp_tid_socket *tid_socket)
{
	unsigned reads = 0;

	while (tid_socket->user && reads < READS_PER_POLL && udp_tid_socket_receive(tid_socket))
		reads++;
	return reads;
}

bool udp_tid_sockets_poll(struct udp_port *udp)
{
	bool has_worked = false;

	/* A delivery may add TID sockets to this list, but takes none off it. */
	list_for_each(node, &udp->busy_tid_sockets) {
		struct udp_tid_socket *tid_socket = tid_socket_from(node);

		has_worked |= drain(tid_socket);
		if (!tid_socket->user)
			free_tid_socket(tid_socket);
		else if (!tid_socket->user->is_awaited(tid_socket->user))
			set_busy(tid_socket, false);
	}
	return has_worked;
}

void udp_tid_sockets_pause(struct udp_port *udp, bool is_paused)
{
	list_for_each(node, &udp->busy_tid_sockets)
		if (tid_socket_from(node)->user)
			reactor_pause(udp->port->reactor, &tid_socket_from(node)->source,
				      is_paused);
}

void udp_tid_sockets_close(struct udp_port *udp)
{
	list_for_each(node, &udp->idle_tid_sockets)
		set_busy(tid_socket_from(node), true);
	list_for_each(node, &udp->busy_tid_sockets) {
		struct udp_tid_socket *tid_socket = tid_socket_from(node);

		if (tid_socket->user)
			close_tid_socket(tid_socket->user);
		free_tid_socket(tid_socket);
	}
}

void udp_tid_sockets_abandon(struct udp_port *udp)
{
	list_prepend_all(&udp->busy_tid_sockets, &udp->idle_tid_sockets);
	list_for_each(node, &udp->busy_tid_sockets)
		if (tid_socket_from(node)->user)
			private_fd_close(tid_socket_from(node)->socket.fd);
}
