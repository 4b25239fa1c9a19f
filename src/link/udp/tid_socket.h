/*
 * On the UDP link, a TID socket is bound to a port that the kernel picks, and connected to the
 * peer's adapter. That port is the socket's number. The peer sends to it from its ordinary socket.
 */
#pragma once

#include "link/tid_socket.h"
#include "link/udp/link.h"

enum {
	/* For each port. Twice as many as TID RDMA has flows, so there is always an idle one. */
	UDP_TID_SOCKET_LIMIT = 64
};

/* Owned by its port, which frees it at the first poll after it is closed. */
struct udp_tid_socket {
	struct tid_socket *user; /* NULL once it is closed */
	struct udp_link *link;
	struct list in_port; /* among the busy TID sockets, or the idle ones */
	bool is_busy;
	struct udp_socket socket;
	struct reactor_source source; /* the same socket, for the reactor */
	struct udp_assembly assembly;
};

/* tid_socket.c */
/* Returns whether anything had arrived. */
bool udp_tid_sockets_poll(struct udp_port *udp);
void udp_tid_sockets_pause(struct udp_port *udp, bool is_paused);
void udp_tid_sockets_close(struct udp_port *udp);
void udp_tid_sockets_abandon(struct udp_port *udp);

/* direct_placement.c: reads and delivers one aggregate. Returns whether there was one. */
bool udp_tid_socket_receive(struct udp_tid_socket *tid_socket);
