#include "link/udp/port.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "link/udp/tid_socket.h"
#include "util/caller_state.h"
#include "util/entropy.h"
#include "util/log.h"
#include "util/private_fd.h"

/* After this time, a peer that missed our response has retransmitted or given up. */
#define RESPONSE_LIFE_NS (5 * NS_PER_S)
/* Well within the shortest silence that makes a peer give up. */
#define PLACE_CHECK_NS (100 * NS_PER_MS)
#define LINGER_ROUND_NS (2 * NS_PER_MS)

enum {
	LINGER_ROUNDS = 4
};

/* Nothing to do but wake the thread: every turn of the engine reads the socket. */
static void on_socket_ready(struct reactor_source *source)
{
	(void)source;
}

/* The checks end at place 0: sockets only move down, and one that joined alone starts there. */
static void check_place(struct timer *timer, uint64_t now_ns)
{
	struct udp_port *udp = container_of(timer, struct udp_port, place_check);

	udp_group_check_place(&udp->group, &udp->socket);
	if (udp->group.place || (udp->group.surveyed_at_ns && !udp->group.answered_survey))
		timer_set(&udp->port->reactor->timers, timer, now_ns + PLACE_CHECK_NS);
}

static void free_port(struct udp_port *udp)
{
	free(udp->hand_overs);
	free(udp);
}

static struct udp_port *allocate_port(struct port *port)
{
	struct udp_port *udp = calloc(1, sizeof(*udp));

	if (!udp)
		return NULL;
	udp->hand_overs = calloc(port->slot_count, sizeof(struct link *));
	if (!udp->hand_overs) {
		free(udp);
		return NULL;
	}
	udp->port = port;
	udp->framing = port->network->framing;
	udp->source.on_ready = on_socket_ready;
	udp->incarnation = (uint32_t)entropy_draw() | 1;
	udp->opened_at_ns = udp->read_at_ns = clock_now_ns();
	udp->wake = LINK_WAKE_ALWAYS;
	list_init(&udp->links);
	list_init(&udp->busy_tid_sockets);
	list_init(&udp->idle_tid_sockets);
	for (size_t i = 0; i < ARRAY_SIZE(udp->buckets); i++)
		list_init(&udp->buckets[i]);
	udp_inbox_init(&udp->inbox);
	return udp;
}

int udp_port_prepare(const struct in6_addr *host)
{
	return private_fd_adopt(udp_socket_create(host));
}

int udp_port_open(struct port *port)
{
	const struct udp_site site = { port->fabric, port->network, port->address, port->host,
				       port->spare_udp_socket };
	struct udp_port *udp = allocate_port(port);
	struct user_error user_error;
	int err;

	if (!udp)
		return -ENOMEM;
	err = udp_group_join(&udp->group, &site, port->slot, &udp->socket, &user_error);
	if (err) {
		log_warn("%s", user_error.text);
		goto free_port;
	}
	err = reactor_add(port->reactor, &udp->source, udp->socket.fd);
	if (err)
		goto leave_group;
	udp->socket.fd = udp->source.fd;
	timer_init(&udp->place_check, check_place);
	check_place(&udp->place_check, udp->opened_at_ns);
	port->udp = udp;
	port->hand_over_ops = &udp_hand_over_ops;
	return 0;

leave_group:
	private_fd_close(udp->group.file);
free_port:
	free_port(udp);
	return err;
}

void udp_port_close(struct udp_port *udp)
{
	udp_port_flush(udp);
	udp_tid_sockets_close(udp);
	list_for_each(node, &udp->links)
		udp_link_destroy(udp_link_from(node));
	timer_cancel(&udp->port->reactor->timers, &udp->place_check);
	reactor_remove(udp->port->reactor, &udp->source);
	private_fd_close(udp->group.file);
	udp->port->udp = NULL;
	free_port(udp);
}

void udp_port_abandon(struct udp_port *udp)
{
	udp_tid_sockets_abandon(udp);
	private_fd_close(udp->socket.fd);
	private_fd_close(udp->group.file);
}

static unsigned retry_blocked(struct udp_port *udp)
{
	udp->has_blocked_links = false;
	list_for_each(node, &udp->links) {
		struct link *link = &udp_link_from(node)->base;

		if (link->is_blocked) {
			link->is_blocked = false;
			link->ops->resume(link);
		}
	}
	return udp->has_blocked_links ? PORT_BLOCKED : 0;
}

NOINLINE unsigned udp_port_poll(struct udp_port *udp)
{
	unsigned activity = 0;

	udp_port_flush_if_due(udp);
	/* Read TID sockets first, so that a RESYNC does not overtake the data before it. */
	if (!list_is_empty(&udp->busy_tid_sockets) && udp_tid_sockets_poll(udp))
		activity = PORT_WORKED;
	if (udp_port_receive(udp))
		activity = PORT_WORKED;
	if (unlikely(udp->has_blocked_links))
		activity |= retry_blocked(udp);
	return activity;
}

/* The kernel cannot tell one-sided packets from others, so asking for those brings all. */
bool udp_port_wake_for(struct udp_port *udp, enum link_wake wake)
{
	if (wake == udp->wake)
		return false;
	if ((wake == LINK_WAKE_NEVER) != (udp->wake == LINK_WAKE_NEVER)) {
		reactor_pause(udp->port->reactor, &udp->source, wake == LINK_WAKE_NEVER);
		udp_tid_sockets_pause(udp, wake == LINK_WAKE_NEVER);
	}
	udp->wake = wake;
	udp_port_flush(udp);
	return true;
}

void udp_port_review_faults(struct udp_port *udp)
{
	list_for_each(node, &udp->links)
		faults_review(&udp_link_from(node)->base);
}

/* Repeats the last responses on links used since `since_ns`. Returns whether there were any. */
static bool repeat_replies(struct udp_port *udp, uint64_t since_ns)
{
	bool is_needed = false;

	list_for_each(node, &udp->links) {
		struct udp_link *link = udp_link_from(node);
		uint64_t replied_at_ns = link->replied_at_ns;

		/* Faults may have kept every response from the network. */
		if (replied_at_ns > since_ns || link->base.is_faulty)
			link_repeat_replies(&link->base);
		is_needed |= link->replied_at_ns != replied_at_ns;
	}
	udp_port_flush(udp);
	return is_needed;
}

static void wait_until(struct udp_port *udp, uint64_t end_ns, bool receives)
{
	for (uint64_t now_ns = clock_now_ns(); now_ns < end_ns; now_ns = clock_now_ns()) {
		struct pollfd input = { .fd = udp->socket.fd, .events = POLLIN };
		struct timespec timeout = timespec_from_ns(end_ns - now_ns);

		if (ppoll(&input, receives, &timeout, NULL) > 0)
			udp_port_poll(udp);
	}
}

/*
 * An RC requester may not retry for a minute, so responses are repeated unasked, in spaced rounds.
 */
void udp_port_linger(struct udp_port *udp, bool receives)
{
	struct caller_state caller = caller_state_save();
	uint64_t now_ns = clock_now_ns();
	uint64_t since_ns = now_ns - MIN_OF(now_ns, RESPONSE_LIFE_NS);

	for (unsigned round = 1; repeat_replies(udp, since_ns) && round < LINGER_ROUNDS; round++)
		wait_until(udp, clock_now_ns() + LINGER_ROUND_NS, receives);
	caller_state_restore(caller);
}
