/*
 * How a local link starts and ends. The connecting end makes the shared memory, sends it with a
 * setup message, and uses it at once. It never waits for the peer, which may not be running.
 */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "link/listener.h"
#include "link/port.h"
#include "link/shard.h"
#include "link/shm/early_writes.h"
#include "link/shm/peer_memory.h"
#include "link/shm/shared_memory.h"
#include "util/bits.h"
#include "util/caller_state.h"
#include "util/log.h"

#define SETUP_RETRY_NS (10 * NS_PER_MS)

enum {
	LAST_READ_LIMIT = 4096
};

struct setup_message {
	uint32_t version;
	uint32_t slot;
	struct fabric_address address;
	uint8_t use; /* enum local_link_use */
	uint8_t channel;
	uint8_t reserved;
};

/* Each end tests once whether it may read the other's memory, by reading the link's cookie. */
static void probe_peer_memory(struct local_link *link)
{
	static const struct ring_reference nothing;
	struct ucred peer;
	socklen_t size = sizeof(peer);
	int err;

	if (link->peer_pid || !link->base.port->fabric->single_copy ||
	    !(local_link_peer_traits(link) & LINK_TRAIT_KNOWN) ||
	    getsockopt(link->socket.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return;
	/* A peer in another PID namespace shows as 0. */
	link->peer_pid = peer.pid ? peer.pid : -1;
	err = peer_memory_read(link, &nothing, NULL, 0);
	if (err)
		log_debug("cannot read the peer's memory (%s): payloads are copied",
			  strerror(-err));
	else
		atomic_fetch_or(&link->own_status->traits, LINK_TRAIT_READS_PEER);
}

static bool takes_channels(const struct port *port)
{
	return port->local_link_count < LINK_LIMIT_FOR_CHANNELS;
}

static void refuse_channels(const struct port *port)
{
	list_for_each(node, &port->local_links) {
		struct local_link *link = container_of(node, struct local_link, base.in_port);

		if (link->memory)
			atomic_fetch_and(&link->own_status->traits,
					 ~(uint32_t)LINK_TRAIT_TAKES_CHANNELS);
	}
}

static void attach_memory(struct local_link *link, struct link_memory *memory, enum link_side side)
{
	link->memory = memory;
	link->cookie = memory->cookie;
	link->own_status = &memory->statuses[side];
	link->peer_status = &memory->statuses[!side];
	link->own_access = &memory->accesses[side];
	link->peer_access = &memory->accesses[!side];
	link->base.has_peer_closed = &link->peer_status->is_closed;
	link->base.peer_capture_id = &link->peer_status->capture_id;
	link->own_status->capture_id = link->base.port->fabric->capture_id;
	link->outbound.memory = &memory->rings[side];
	link->inbound = ring_consumer_at(&memory->rings[!side], 0);
	link->own_status->cookie_address = (uintptr_t)&memory->cookie;
	/* The first packet wakes our thread, whatever its state was when the link was made. */
	link->own_status->wake_for = LINK_WAKE_ALWAYS;
	link->own_status->traits =
		LINK_TRAIT_KNOWN |
		(takes_channels(link->base.port) ? LINK_TRAIT_TAKES_CHANNELS : 0) |
		(link->base.is_faulty ? LINK_TRAIT_FAULTY : 0) |
		(link->base.is_captured ? LINK_TRAIT_CAPTURED : 0);
}

static void put_to_use(struct local_link *link, unsigned channel, enum local_link_use use)
{
	link->base.channel = (uint8_t)channel;
	link->base.port->has_channels |= channel != 0;
	link->use = use;
	if (use == LOCAL_LINK_FOR_DEVICE) {
		faults_review(&link->base);
		return;
	}
	/* Faults and capture apply to a handed-over packet on its UDP link, not on this one. */
	link->base.ops = link->base.port->hand_over_ops;
	link->base.is_captured = false;
}

void local_link_review_faults(struct local_link *link)
{
	if (link->use != LOCAL_LINK_FOR_DEVICE || !link->base.device_state)
		return;
	faults_review(&link->base);
	if (link->base.is_faulty && link->memory)
		atomic_fetch_or(&link->own_status->traits, LINK_TRAIT_FAULTY);
}

long local_link_poll_hang_up(const struct local_link *link)
{
	struct pollfd socket = { .fd = link->socket.fd, .events = POLLRDHUP };
	struct timespec at_once = { 0 };
	int saved_errno = errno;
	/* Not poll(), which is a cancellation point. */
	long result = socket.fd < 0 ? 1 : syscall(SYS_ppoll, &socket, 1, &at_once, NULL, 0);

	errno = saved_errno;
	return result;
}

NOINLINE bool link_peer_has_died(const struct link *link)
{
	return link->has_peer_closed && !link->is_closing &&
	       local_link_poll_hang_up(local_link_of(&link->path)) > 0;
}

NOINLINE void link_close_if_peer_died(struct link *link)
{
	if (link_peer_has_died(link))
		local_link_close_soon(local_link_of(&link->path));
}

/*
 * The slot's previous process may have died unnoticed. Close its link before the new one is used.
 */
static void look_for_predecessors(const struct local_link *link)
{
	list_for_each(node, &link->base.port->local_links) {
		struct link *other = container_of(node, struct link, in_port);

		if (other != &link->base && links_share_a_slot(&link->base, other))
			link_close_if_peer_died(other);
	}
}

struct local_link *local_link_find_crossed(const struct local_link *link)
{
	list_for_each(node, &link->base.port->local_links) {
		struct local_link *other = container_of(node, struct local_link, base.in_port);

		if (other != link && links_share_a_slot(&link->base, &other->base) &&
		    other->base.channel == link->base.channel && other->use == link->use &&
		    link_is_usable(&other->base))
			return other;
	}
	return NULL;
}

/*
 * Tells the peer that responses may come on the link that this end made. One that has never tried
 * to connect does not count: a fault may drop all of its packets, and the peer would wait for it.
 */
static void announce_crossing(struct local_link *accepted)
{
	if (accepted && accepted->memory)
		atomic_fetch_or(&accepted->own_status->traits, LINK_TRAIT_CROSSED);
}

static int receive_setup_message(struct local_link *link)
{
	struct setup_message setup_message;
	const struct local_link *crossed;
	void *memory;
	int err = shared_memory_receive(link->socket.fd, &setup_message, sizeof(setup_message),
					sizeof(struct link_memory), &memory);

	if (err)
		return err;
	link->base.peer_address = setup_message.address;
	link->base.peer_slot = setup_message.slot;
	put_to_use(link, setup_message.channel, setup_message.use);
	attach_memory(link, memory, LINK_SIDE_CALLED);
	if (setup_message.version != LINK_PROTOCOL_VERSION ||
	    setup_message.slot >= link->base.port->slot_count)
		return -EPROTO;
	/* A run without --link udp has no hand_over_ops, and refuses handed-over datagrams. */
	if (!link->base.ops)
		return -ECONNRESET;
	look_for_predecessors(link);
	crossed = local_link_find_crossed(link);
	if (crossed && (crossed->memory || crossed->is_setup_pending))
		announce_crossing(link);
	probe_peer_memory(link);
	/* Wake the connecting end, which can now test whether it may read our memory. */
	local_link_wake_peer(link);
	err = link->base.ops->adopt(&link->base);
	if (!err)
		shard_add_accepted_link(&link->base);
	return err;
}

static void warn_once(struct local_link *link, int err)
{
	static bool has_met_other_version; /* it reconnects on a new link each time */

	if (link->has_warned || (err == -EPROTO && has_met_other_version))
		return;
	link->has_warned = true;
	has_met_other_version |= err == -EPROTO;
	if (err == -EPROTO)
		log_warn("a peer on fabric %s runs an incompatible verbsim; use one version on a "
			 "fabric",
			 link->base.port->fabric->directory);
	else
		log_warn("cannot link to a peer on fabric %s: %s%s",
			 link->base.port->fabric->directory, strerror(-err), log_advice(-err));
}

static void on_socket_ready(struct reactor_source *source)
{
	struct local_link *link = container_of(source, struct local_link, socket);
	ssize_t size;

	if (!link->memory) {
		int err = receive_setup_message(link);

		if (err && err != -EAGAIN) {
			if (err != -ECONNRESET)
				warn_once(link, err);
			local_link_close_soon(link);
		}
		return;
	}
	size = extra_rings_receive(&link->extra_rings, source->fd);
	if (size > 0)
		probe_peer_memory(link);
	else if (size != -EAGAIN && size != -ENOMEM)
		local_link_close_soon(link);
}

/* Bounded, in case the peer is not dead but misbehaving. */
static void receive_the_rest(struct local_link *link)
{
	for (unsigned batch = 0; link->memory && link->base.device_state && batch < RING_SLOTS;
	     batch++)
		if (!local_link_receive(link))
			break;
}

static void on_closer_expired(struct timer *timer, uint64_t now_ns)
{
	struct local_link *link = container_of(timer, struct local_link, closer);

	(void)now_ns;
	receive_the_rest(link);
	for (unsigned i = 0; i < link->extra_rings.count; i++) {
		link->inbound = ring_consumer_at(link->extra_rings.rings[i], 0);
		receive_the_rest(link);
	}
	local_link_destroy(link);
}

static struct local_link *allocate_link(struct port *port)
{
	struct local_link *link = calloc(1, sizeof(*link));

	if (!link)
		return NULL;
	link_init(&link->base, port, &local_link_path_ops, local_link_transmit);
	link->socket = (struct reactor_source){ .fd = -1, .on_ready = on_socket_ready };
	list_init(&link->early_writes.in_port);
	timer_init(&link->closer, on_closer_expired);
	timer_init(&link->idle_check, local_link_check_idleness);
	list_init(&link->backlog.packets);
	list_init(&link->backlog.passed);
	list_append(&port->local_links, &link->base.in_port);
	list_append(&port->active_links, &link->in_poll);
	if (++port->local_link_count == LINK_LIMIT_FOR_CHANNELS)
		refuse_channels(port);
	return link;
}

int local_link_create(struct port *port, const struct fabric_address *address, unsigned slot,
		      unsigned channel, enum local_link_use use, struct link **created)
{
	struct local_link *link = allocate_link(port);
	int err;

	if (!link)
		return -ENOMEM;
	link->base.peer_address = *address;
	link->base.peer_slot = slot;
	put_to_use(link, channel, use);
	err = link->base.ops->adopt(&link->base);
	if (err)
		local_link_destroy(link);
	else
		*created = &link->base;
	return err;
}

void local_link_accept(struct port *port, int fd)
{
	struct local_link *link = allocate_link(port);

	if (!link)
		close(fd);
	else if (reactor_add(port->reactor, &link->socket, fd))
		local_link_destroy(link);
	else
		on_socket_ready(&link->socket);
}

static int send_setup_message(struct local_link *link)
{
	struct setup_message setup_message = {
		.version = LINK_PROTOCOL_VERSION,
		.slot = link->base.port->slot,
		.address = link->base.port->address,
		.use = (uint8_t)link->use,
		.channel = link->base.channel,
	};
	struct link_memory *memory;
	int fd = shared_memory_create(sizeof(*memory), (void **)&memory);
	int err;

	if (fd < 0)
		return fd;
	if (getrandom(&memory->cookie, sizeof(memory->cookie), GRND_NONBLOCK) < 0)
		memory->cookie = clock_now_ns();
	attach_memory(link, memory, LINK_SIDE_CALLER);
	err = shared_memory_send(link->socket.fd, &setup_message, sizeof(setup_message), fd);
	close(fd);
	if (err) {
		munmap(memory, sizeof(*memory));
		link->memory = NULL;
		link->base.has_peer_closed = NULL;
		link->base.peer_capture_id = NULL;
	}
	return err;
}

static int dial(struct local_link *link)
{
	struct port *port = link->base.port;
	int fd = port_dial(port, &link->base.peer_address, link->base.peer_slot);

	return fd < 0 ? fd : reactor_add(port->reactor, &link->socket, fd);
}

void local_link_connect(struct local_link *link)
{
	struct port *port = link->base.port;
	struct caller_state caller;
	int err;

	if (!link->is_setup_pending)
		announce_crossing(local_link_find_crossed(link));
	link->is_setup_pending = !link->base.is_closing && clock_now_ns() < port->next_setup_ns;
	if (link->base.is_closing || link->is_setup_pending)
		return;
	caller = caller_state_save();
	err = link->socket.fd < 0 ? dial(link) : 0;
	if (!err)
		err = send_setup_message(link);
	if (err == -ETOOMANYREFS) {
		/*
		 * A user may have only `ulimit -n` descriptors in flight, and slow peers hold ours.
		 */
		link->is_setup_pending = true;
		port->next_setup_ns = clock_now_ns() + SETUP_RETRY_NS;
	} else if (err == -ECONNREFUSED || err == -EPIPE || err == -ECONNRESET) {
		local_link_close_soon(link);
	} else if (err) {
		/* The peer seems silent, and the next packet tries again. */
		reactor_remove(port->reactor, &link->socket);
		if (err != -EHOSTUNREACH && err != -EAGAIN && err != -EFBIG && !link->base.channel)
			warn_once(link, err);
	}
	caller_state_restore(caller);
}

void local_link_close_soon(struct local_link *link)
{
	struct caller_state caller = caller_state_save();

	/* The socket may still hold extra rings. */
	for (unsigned reads = 0; link->memory && reads < LAST_READ_LIMIT; reads++)
		if (extra_rings_receive(&link->extra_rings, link->socket.fd) < 0)
			break;
	caller_state_restore(caller);
	early_writes_revoke(link);
	link->base.is_closing = true;
	reactor_remove(link->base.port->reactor, &link->socket);
	timer_set(&link->base.port->reactor->timers, &link->closer, 0);
}

void local_link_destroy(struct local_link *link)
{
	struct port *port = link->base.port;

	early_writes_revoke(link);
	shard_note_closed_link(&link->base);
	link_finish(&link->base);
	list_remove(&link->in_poll);
	port->local_link_count--;
	timer_cancel(&port->reactor->timers, &link->closer);
	timer_cancel(&port->reactor->timers, &link->idle_check);
	backlog_free(&link->backlog);
	extra_rings_free(&link->extra_rings);
	if (link->memory) {
		link->own_status->is_closed = true;
		munmap(link->memory, sizeof(*link->memory));
	}
	reactor_remove(port->reactor, &link->socket);
	free(link);
}
