/*
 * The life of lanes. A busy one is read at every poll. An idle one costs nothing until a datagram
 * wakes the reactor, and is kept for its user's next data unless another needs its place.
 */
#include "link/udp/lane.h"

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

static struct udp_lane *lane_from(struct list *node)
{
	return container_of(node, struct udp_lane, in_port);
}

/* A busy lane wakes the thread when the port's own socket does, and an idle one always. */
static void set_busy(struct udp_lane *lane, bool is_busy)
{
	struct udp_port *udp = lane->link->udp;

	if (lane->is_busy == is_busy)
		return;
	lane->is_busy = is_busy;
	list_remove(&lane->in_port);
	list_append(is_busy ? &udp->busy_lanes : &udp->idle_lanes, &lane->in_port);
	if (lane->user && udp->wake == LINK_WAKE_NEVER)
		reactor_pause(udp->port->reactor, &lane->source, is_busy);
}

static void on_socket_ready(struct reactor_source *source)
{
	set_busy(container_of(source, struct udp_lane, source), true);
}

static void close_lane(struct lane *user)
{
	struct udp_lane *lane = user->link_state;
	struct udp_port *udp = lane->link->udp;
	struct caller_state caller = caller_state_save();

	reactor_remove(udp->port->reactor, &lane->source);
	caller_state_restore(caller);
	udp->lane_count--;
	user->number = 0;
	lane->user = NULL;
	set_busy(lane, true);
}

static void free_lane(struct udp_lane *lane)
{
	list_remove(&lane->in_port);
	udp_assembly_reset(&lane->assembly);
	free(lane);
}

/* Lanes only save work, so they leave the upper half of the descriptors to the program. */
static bool can_spare(int fd)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_NOFILE, &limit) &&
	       (rlim_t)fd + private_fd_count < limit.rlim_cur / 2;
}

static int open_socket(struct udp_lane *lane)
{
	struct udp_port *udp = lane->link->udp;
	const struct udp_endpoint any_port = { udp->socket.endpoint.host, 0 };
	int err = udp_socket_open(&lane->socket, &any_port, UDP_EXCLUSIVE);

	if (err)
		return err;
	err = can_spare(lane->socket.fd) ? udp_socket_connect(&lane->socket, &lane->link->peer)
					 : -EMFILE;
	if (err)
		close(lane->socket.fd);
	else
		err = reactor_add(udp->port->reactor, &lane->source, lane->socket.fd);
	lane->socket.fd = lane->source.fd;
	return err;
}

static int open_lane(struct udp_link *link, struct lane *user)
{
	struct udp_port *udp = link->udp;
	struct udp_lane *lane;
	int err;

	if (udp->lane_count == UDP_LANE_LIMIT && !list_is_empty(&udp->idle_lanes))
		close_lane(lane_from(udp->idle_lanes.next)->user);
	if (udp->lane_count == UDP_LANE_LIMIT)
		return -EMFILE;
	lane = calloc(1, sizeof(*lane));
	if (!lane)
		return -ENOMEM;
	lane->user = user;
	lane->link = link;
	lane->source.on_ready = on_socket_ready;
	err = open_socket(lane);
	if (err) {
		free(lane);
		return err;
	}
	list_append(&udp->idle_lanes, &lane->in_port);
	udp->lane_count++;
	user->number = lane->socket.endpoint.port;
	user->close = close_lane;
	user->link_state = lane;
	return 0;
}

void udp_link_await_lane(struct udp_link *link, struct lane *user)
{
	if (!user->number) {
		struct caller_state caller = caller_state_save();
		int err = open_lane(link, user);

		if (err)
			log_debug("TID data gets no socket of its own, and is copied: %s",
				  strerror(-err));
		caller_state_restore(caller);
	}
	if (user->number)
		set_busy(user->link_state, true);
}

static bool drain(struct udp_lane *lane)
{
	unsigned reads = 0;

	while (lane->user && reads < READS_PER_POLL && udp_lane_receive(lane))
		reads++;
	return reads;
}

bool udp_lanes_poll(struct udp_port *udp)
{
	bool has_worked = false;

	/* A delivery may add lanes to this list, but takes none off it. */
	list_for_each(node, &udp->busy_lanes) {
		struct udp_lane *lane = lane_from(node);

		has_worked |= drain(lane);
		if (!lane->user)
			free_lane(lane);
		else if (!lane->user->is_awaited(lane->user))
			set_busy(lane, false);
	}
	return has_worked;
}

void udp_lanes_pause(struct udp_port *udp, bool is_paused)
{
	list_for_each(node, &udp->busy_lanes)
		if (lane_from(node)->user)
			reactor_pause(udp->port->reactor, &lane_from(node)->source, is_paused);
}

void udp_lanes_close(struct udp_port *udp)
{
	list_for_each(node, &udp->idle_lanes)
		set_busy(lane_from(node), true);
	list_for_each(node, &udp->busy_lanes) {
		struct udp_lane *lane = lane_from(node);

		if (lane->user)
			close_lane(lane->user);
		free_lane(lane);
	}
}

void udp_lanes_abandon(struct udp_port *udp)
{
	list_prepend_all(&udp->busy_lanes, &udp->idle_lanes);
	list_for_each(node, &udp->busy_lanes)
		if (lane_from(node)->user)
			private_fd_close(lane_from(node)->socket.fd);
}
