/*
 * How a local link starts and ends. The caller makes the shared memory, sends it with a greeting,
 * and uses it at once: it never waits for the peer, which may not be running just now.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fabric/link_internal.h"
#include "fabric/port.h"
#include "fabric/shared_memory.h"
#include "util/bits.h"
#include "util/caller_state.h"
#include "util/log.h"

struct greeting {
	uint32_t version;
	uint32_t slot;
	struct fabric_address address;
	uint8_t reserved[3];
};

/* Each end tries once to read the other, as soon as it knows where the other keeps the cookie. */
static void probe_peer_memory(struct link *link)
{
	static const struct ring_reference nothing;
	struct ucred peer;
	socklen_t size = sizeof(peer);
	int err;

	if (link->peer_pid || !link->port->fabric->single_copy ||
	    !(link_peer_traits(link) & LINK_TRAIT_KNOWN) ||
	    getsockopt(link->socket.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return;
	/* A peer in another PID namespace shows as 0. */
	link->peer_pid = peer.pid ? peer.pid : -1;
	err = link_read_peer(link, &nothing, NULL, 0);
	if (err)
		log_debug("cannot read the peer's memory (%s): payloads are copied",
			  strerror(-err));
	else
		atomic_fetch_or(&link->own_notice->traits, LINK_TRAIT_READS_PEER);
}

static void attach_memory(struct link *link, struct link_memory *memory, enum link_side side)
{
	link->memory = memory;
	link->cookie = memory->cookie;
	link->own_notice = &memory->notices[side];
	link->peer_notice = &memory->notices[!side];
	link->outbound.memory = &memory->rings[side];
	link->inbound.memory = &memory->rings[!side];
	link->own_notice->cookie_address = (uintptr_t)&memory->cookie;
	/* The first packet wakes our thread, whatever it was doing when the link came to be. */
	link->own_notice->wake_for = LINK_WAKE_ALWAYS;
	link->own_notice->traits = LINK_TRAIT_KNOWN | (link->is_faulty ? LINK_TRAIT_FAULTY : 0);
}

static int receive_greeting(struct link *link)
{
	struct greeting greeting;
	void *memory;
	int err = shared_memory_receive(link->socket.fd, &greeting, sizeof(greeting),
					sizeof(struct link_memory), &memory);

	if (err)
		return err;
	link->peer_address = greeting.address;
	link->peer_slot = greeting.slot;
	attach_memory(link, memory, LINK_SIDE_CALLED);
	if (greeting.version != LINK_PROTOCOL_VERSION || greeting.slot >= link->port->slot_count)
		return -EPROTO;
	probe_peer_memory(link);
	/* The caller can now probe us in turn. */
	link_wake_peer(link);
	return link->port->ops->adopt(link);
}

static void complain_once(struct link *link, int err)
{
	if (link->has_complained)
		return;
	link->has_complained = true;
	if (err == -EPROTO)
		log_warn("a peer on fabric %s runs an incompatible verbsim; use one version on a "
			 "fabric",
			 link->port->fabric->directory);
	else
		log_warn("cannot link to a peer on fabric %s: %s%s", link->port->fabric->directory,
			 strerror(-err), err == -EMFILE ? "; raise `ulimit -n`" : "");
}

static void on_socket_ready(struct reactor_source *source)
{
	struct link *link = container_of(source, struct link, socket);
	char wake_ups[64];
	ssize_t size;

	if (!link->memory) {
		int err = receive_greeting(link);

		if (err && err != -EAGAIN) {
			if (err != -ECONNRESET)
				complain_once(link, err);
			link_close_soon(link);
		}
		return;
	}
	size = recv(source->fd, wake_ups, sizeof(wake_ups), MSG_DONTWAIT);
	if (size > 0)
		probe_peer_memory(link);
	else if (size == 0 || errno != EAGAIN)
		link_close_soon(link);
}

static void on_closer_expired(struct timer *timer, uint64_t now_ns)
{
	struct link *link = container_of(timer, struct link, closer);

	(void)now_ns;
	/* Bounded, in case the peer is not dead but misbehaving. */
	for (unsigned batch = 0; link->memory && link->device_state && batch < RING_SLOTS; batch++)
		if (!link_receive(link))
			break;
	link_destroy(link);
}

static struct link *allocate_link(struct port *port)
{
	struct link *link = calloc(1, sizeof(*link));

	if (!link)
		return NULL;
	path_init(&link->path, &link_path_ops, port->counters);
	link->port = port;
	link->is_faulty = fault_config_is_active(&port->fabric->faults);
	link->socket = (struct reactor_source){ .fd = -1, .on_ready = on_socket_ready };
	timer_init(&link->closer, on_closer_expired);
	faults_init(link);
	list_append(&port->links, &link->in_port);
	return link;
}

int link_create(struct port *port, const struct fabric_address *address, unsigned slot,
		struct link **created)
{
	struct link *link = allocate_link(port);
	int err;

	if (!link)
		return -ENOMEM;
	link->peer_address = *address;
	link->peer_slot = slot;
	err = port->ops->adopt(link);
	if (err)
		link_destroy(link);
	else
		*created = link;
	return err;
}

void link_accept(struct port *port, int fd)
{
	struct link *link = allocate_link(port);

	if (!link)
		close(fd);
	else if (reactor_add(port->reactor, &link->socket, fd))
		link_destroy(link);
	else
		on_socket_ready(&link->socket);
}

static int send_greeting(struct link *link)
{
	struct greeting greeting = {
		.version = LINK_PROTOCOL_VERSION,
		.slot = link->port->slot,
		.address = link->port->address,
	};
	struct link_memory *memory;
	int fd = shared_memory_create(sizeof(*memory), (void **)&memory);
	int err;

	if (fd < 0)
		return fd;
	if (getrandom(&memory->cookie, sizeof(memory->cookie), GRND_NONBLOCK) < 0)
		memory->cookie = clock_now_ns();
	attach_memory(link, memory, LINK_SIDE_CALLER);
	err = shared_memory_send(link->socket.fd, &greeting, sizeof(greeting), fd);
	close(fd);
	if (err) {
		munmap(memory, sizeof(*memory));
		link->memory = NULL;
	}
	return err;
}

void link_connect(struct link *link)
{
	struct port *port = link->port;
	struct caller_state caller;
	int err;

	if (link->is_closing)
		return;
	caller = caller_state_save();
	err = port_dial(port, &link->peer_address, link->peer_slot);
	if (err >= 0)
		err = reactor_add(port->reactor, &link->socket, err);
	if (!err)
		err = send_greeting(link);
	if (err == -ECONNREFUSED || err == -EPIPE || err == -ECONNRESET) {
		link_close_soon(link);
	} else if (err) {
		/* The peer seems silent, and the next packet tries again. */
		reactor_remove(port->reactor, &link->socket);
		if (err != -EHOSTUNREACH && err != -EAGAIN)
			complain_once(link, err);
	}
	caller_state_restore(caller);
}

void link_close_soon(struct link *link)
{
	link->is_closing = true;
	reactor_remove(link->port->reactor, &link->socket);
	timer_set(&link->port->reactor->timers, &link->closer, 0);
}

void link_say_farewell(struct link *link)
{
	if (!link->is_faulty || !link->device_state)
		return;
	faults_release_all(link);
	link->is_faulty = false;
	link->port->ops->repeat_replies(link);
	link->is_faulty = true;
}

void link_destroy(struct link *link)
{
	struct port *port = link->port;

	link->is_closing = true;
	if (link->device_state)
		port->ops->forget(link);
	faults_discard(link);
	timer_cancel(&port->reactor->timers, &link->closer);
	if (link->memory) {
		atomic_fetch_or(&link->own_notice->traits, LINK_TRAIT_CLOSED);
		munmap(link->memory, sizeof(*link->memory));
	}
	reactor_remove(port->reactor, &link->socket);
	list_remove(&link->in_port);
	free(link);
}
