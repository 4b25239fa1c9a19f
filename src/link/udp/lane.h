/*
 * A lane on the UDP link is a socket of its own, on a port that the kernel picks, connected to the
 * peer's adapter. The port is the lane's number. The peer sends to it from its ordinary socket.
 */
#pragma once

#include "link/lane.h"
#include "link/udp/link.h"

enum {
	/* For each port. Twice as many as TID RDMA has flows, so there is always an idle one. */
	UDP_LANE_LIMIT = 64
};

/* Owned by its port, which frees it at the first poll after it is closed. */
struct udp_lane {
	struct lane *user; /* NULL once it is closed */
	struct udp_link *link;
	struct list in_port; /* among the busy lanes, or the idle ones */
	bool is_busy;
	struct udp_socket socket;
	struct reactor_source source; /* the socket again */
	struct udp_assembly assembly;
};

/* lane.c */
void udp_link_await_lane(struct udp_link *link, struct lane *user);
/* Returns whether anything had arrived. */
bool udp_lanes_poll(struct udp_port *udp);
void udp_lanes_pause(struct udp_port *udp, bool is_paused);
void udp_lanes_close(struct udp_port *udp);
void udp_lanes_abandon(struct udp_port *udp);

/* landing.c: reads and delivers a little. Returns whether anything had arrived. */
bool udp_lane_receive(struct udp_lane *lane);
