/*
 * The UDP link: a path to a process on another host, or to a whole host where the framing names no
 * slots. This header is what its files share.
 *
 *   port.c, socket.c     the port's one socket, which all its links use
 *   link.c               finding and creating links, and their path_ops
 *   send.c, batch.c      cutting packets into datagrams, and delaying ACKs
 *   receive.c            the checks on each datagram; assembly.c rebuilds packets
 *   window.c             congestion control
 *   network.h, native.c  framings: how packets look as datagrams
 *   group.c, steering.c  sharing the UDP port among an adapter's processes
 *   hand_over.c          forwarding a datagram that reached the wrong process
 *   tid_socket.c         sockets for TID RDMA data, which direct_placement.c reads
 *
 * A link has no connection states. There is no handshake and nothing reveals a peer's death, so a
 * link lasts as long as its port. Where the framing has room, each datagram's label carries both
 * ends' incarnations: random numbers that tell apart the processes that have held a slot. A new
 * incarnation makes the device renew its state for the link.
 *
 * The link never retransmits; transports recover from loss. Its only timer is the port's
 * `place_check` (group.h). A port delays at most one ACK, which leaves with the link's next packet,
 * or at the first poll after PROMPT_NS.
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
	unsigned number; /* its index among the port's links */
	struct udp_endpoint peer;
	bool is_reachable;
	bool has_warned;
	bool has_heard_peer;
	bool has_unanswered_request; /* a request was sent since the peer was last heard */
	uint32_t room; /* the most bytes in one datagram; 0 until the path MTU is known */
	uint16_t serial;

	uint32_t peer_incarnation;
	uint32_t former_incarnation;
	uint64_t replied_at_ns;
	bool answers_promptly; /* a request of ours followed our last ACK closely */

	struct udp_window window;
	struct udp_assembly assembly;
};

/* An ACK that is delayed by microseconds, to share a system call with the program's next send. */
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
	struct reactor_source source; /* the same socket, for the reactor */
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
	struct udp_busy_set senders;
	unsigned link_count;
	struct list links;
	struct list buckets[UDP_LINK_BUCKETS];
	unsigned tid_socket_count;    /* open TID sockets */
	struct list busy_tid_sockets; /* also closed ones, until they are freed */
	struct list idle_tid_sockets; /* the longest idle first */
	struct link **hand_overs;     /* by slot: local links to the adapter's other processes */
	struct udp_batch batch;
	struct udp_inbox inbox;
};

static inline struct udp_link *udp_link_from(struct list *node)
{
	return container_of(node, struct udp_link, base.in_port);
}

/* Each busy peer's share of our socket's receive buffer, in bytes. */
static inline uint32_t udp_port_share(const struct udp_port *udp)
{
	return udp_busy_set_share(&udp->senders, udp->socket.capacity);
}

/* link.c */
/* The link that a datagram belongs to, which may be new. NULL if its sender can be no peer. */
struct udp_link *udp_link_for_sender(struct udp_port *udp, const struct udp_endpoint *from,
				     unsigned slot);
void udp_link_destroy(struct udp_link *link);

/* send.c */
link_transmit_fn udp_link_transmit;
/* Sends only our label, from which the peer learns who has this slot now. */
void udp_link_send_label(struct udp_link *link);
void udp_port_flush_if_due(struct udp_port *udp);

/* receive.c */
/* Returns whether anything had arrived. */
bool udp_port_receive(struct udp_port *udp);
/* Takes a datagram that another process read. End a batch with udp_port_finish_delivery(). */
void udp_port_take_handed_over(struct udp_port *udp, const struct udp_endpoints *endpoints,
			       const uint8_t *bytes, size_t length);
/* Likewise for a piece that is known to be from this link. True if it completed a packet. */
bool udp_link_take_piece(struct udp_link *link, struct udp_assembly *assembly,
			 const struct udp_piece *piece);
void udp_port_finish_delivery(struct udp_port *udp);

/* hand_over.c */
extern const struct port_ops udp_hand_over_ops;
void udp_port_hand_over(struct udp_port *udp, unsigned slot, const struct udp_endpoints *endpoints,
			struct iovec datagram);
