/*
 * A TID socket receives one QP's TID RDMA WRITE data and nothing else, so the kernel can place each
 * payload straight in the registered pages. Its packets are delivered like any others, but in no
 * order with those of the adapter's ordinary socket.
 *
 * The responder tells the requester the socket's number, which goes in each data packet.
 */
#pragma once

#include <stdbool.h>

#include "link/packet.h"
#include "link/path.h"

/* Embedded in the receiving QP. Initially zero, apart from the two callbacks. */
struct tid_socket {
	/*
	 * Returns where the payload of a peeked packet, or the start of it, may be placed directly.
	 * The result is empty unless this is exactly the packet that the QP would accept next. The
	 * call changes no state, and its result is valid only until the link returns to the engine.
	 */
	struct iovec (*aim)(const struct tid_socket *tid_socket, const struct rx_packet *rx_packet);
	/*
	 * Whether data is expected. If not, the link may close the socket to make room for another.
	 */
	bool (*is_awaited)(const struct tid_socket *tid_socket);

	/* Only the link writes the fields below. */
	uint16_t number;   /* 0 while it is closed */
	uint64_t arrivals; /* datagrams from the peer, whether or not they were in sequence */
	void (*close)(struct tid_socket *tid_socket);
	void *link_state;
};

/* How much payload can wait in a TID socket of this path; 0 if it can have none. */
uint32_t tid_socket_capacity(struct path *path);

/* Call when data is about to come. Opens the socket, if it is closed and can be opened. */
void tid_socket_await(struct path *path, struct tid_socket *user);

/* Harmless on a closed TID socket, and allowed while one of its packets is being received. */
static inline void tid_socket_close(struct tid_socket *tid_socket)
{
	if (tid_socket->number)
		tid_socket->close(tid_socket);
}
