/*
 * The UDP link: a path to a process on another host, or to a whole host where the framing names no
 * slots. There is no handshake, and nothing reveals a death, so a link lasts as long as its port.
 * This header is what the files of the UDP link share.
 */
#pragma once

#include "link/udp/assembly.h"
#include "link/udp/group.h"
#include "link/udp/port.h"
#include "link/udp/window.h"

enum {
	UDP_LINK_BUCKETS = 256
};

struct udp_link {
	struct link base;
	struct udp_port *udp;
	struct list in_bucket;
	unsigned number; /* among its port's */
	struct udp_endpoint peer;
	bool is_reachable;
	bool has_warned;
	bool has_heard_peer;
	bool has_unanswered_request; /* one has gone since the peer was last heard */
	uint32_t room; /* for one datagram's bytes; 0 until the kernel has been asked */
	uint16_t serial;

	uint32_t peer_incarnation;
	uint32_t former_incarnation;
	uint64_t replied_at_ns;
	bool answers_promptly; /* a request of ours followed our last ACK closely */

	struct udp_window window;
	struct udp_assembly assembly;
};

/* An ACK that waits, for microseconds, to share a system call with the program's own answer. */
struct udp_held_ack {
	struct udp_link *link; /* NULL if there is none */
	struct packet packet;
	uint8_t header[PACKET_HEADER_LIMIT];
};

/* The arrivals that a device has been given since it was last resumed. */
struct udp_delivery {
	struct udp_link *link; /* NULL if there are none */
	unsigned packets;
	uint32_t bytes;
};

struct udp_port {
	struct port *port;
	const struct udp_framing *framing;
	struct udp_socket socket;
	struct reactor_source source; /* the socket again */
	struct udp_group group;
	struct timer place_check;
	uint32_t incarnation;
	uint64_t opened_at_ns;
	uint64_t read_at_ns;
	enum link_wake wake;
	bool has_backlog; /* the last read may have left datagrams behind */
	bool has_blocked_links;
	bool is_answering_tid_socket; /* so an ACK may wait for the grant that follows it */
	bool has_met_other_version;

	struct udp_held_ack held;
	struct udp_delivery delivery;
	struct udp_census senders;
	unsigned link_count;
	struct list links;
	struct list buckets[UDP_LINK_BUCKETS];
	unsigned tid_socket_count;    /* the open ones */
	struct list busy_tid_sockets; /* and closed ones, until they are freed */
	struct list idle_tid_sockets; /* the longest idle first */
	struct link **hand_overs;     /* by slot: local links to the adapter's other processes */
	struct udp_batch batch;
	struct udp_inbox inbox;
};

static inline struct udp_link *udp_link_from(struct list *node)
{
	return container_of(node, struct udp_link, base.in_port);
}

/* What each peer may leave waiting in our socket. */
static inline uint32_t udp_port_share(const struct udp_port *udp)
{
	return udp_census_share(&udp->senders, udp->socket.capacity);
}

/* link.c */
/* The link that a datagram belongs to, which may be new. NULL if its sender can be no peer. */
struct udp_link *udp_link_for_sender(struct udp_port *udp, const struct udp_endpoint *from,
				     unsigned slot);
void udp_link_destroy(struct udp_link *link);

/* send.c */
link_transmit_fn udp_link_transmit;
/* Sends only our label, from which the peer learns who has this slot now. */
void udp_link_introduce(struct udp_link *link);
void udp_port_flush_if_due(struct udp_port *udp);

/* receive.c */
/* Returns whether anything had arrived. */
bool udp_port_receive(struct udp_port *udp);
/* A datagram that another process has read for us. Follow some with udp_port_finish_delivery(). */
void udp_port_take_handed_over(struct udp_port *udp, const struct udp_endpoints *endpoints,
			       const uint8_t *bytes, size_t length);
/* Likewise, a piece that is known to be from this link. Returns whether it has ended a packet. */
bool udp_link_take_piece(struct udp_link *link, struct udp_assembly *assembly,
			 const struct udp_piece *piece);
void udp_port_finish_delivery(struct udp_port *udp);

/* hand_over.c */
extern const struct port_ops udp_hand_over_ops;
void udp_port_hand_over(struct udp_port *udp, unsigned slot, const struct udp_endpoints *endpoints,
			struct iovec datagram);
