/*
 * A UDP socket that moves many datagrams in a call: with segmentation (GSO), coalescing (GRO) and
 * the mmsg calls where the kernel has them. It never waits and never fragments. Sending and
 * receiving leave errno alone, and cannot be cancelled.
 */
#pragma once

#include <sys/socket.h>

#include "link/udp/batch.h"

enum {
	UDP_INBOX_BUFFERS = 8,
	UDP_BUFFER_SIZE = 64 * 1024,
};

struct udp_socket {
	int fd;
	struct udp_endpoint endpoint;
	uint32_t capacity; /* roughly how much payload can wait to be read */
	bool has_peek_offset;
	bool has_gso;
	bool has_mmsg;
};

enum udp_sharing {
	UDP_EXCLUSIVE,
	UDP_SHARED, /* with this user's other processes */
};

/* Returns an unbound socket of the host's address family, or -errno. */
int udp_socket_create(const struct in6_addr *host);

/*
 * Binds `fd`, the result of udp_socket_create(), and owns it even on failure. For port 0 the kernel
 * picks a port, which sock->endpoint then has. Returns 0 or -errno.
 */
int udp_socket_bind(struct udp_socket *sock, int fd, const struct udp_endpoint *endpoint,
		    enum udp_sharing sharing);

static inline int udp_socket_open(struct udp_socket *sock, const struct udp_endpoint *endpoint,
				  enum udp_sharing sharing)
{
	return udp_socket_bind(sock, udp_socket_create(&endpoint->host), endpoint, sharing);
}

/* From now on the kernel passes it only that sender's datagrams. Returns 0 or -errno. */
int udp_socket_connect(struct udp_socket *sock, const struct udp_endpoint *sender);

/*
 * Returns 0 if any datagram was sent (the rest may be lost); -EAGAIN if there is no room; or
 * another -errno.
 */
int udp_socket_send(struct udp_socket *sock, const struct udp_endpoint *to,
		    const struct udp_framing *framing, struct udp_batch *batch);

union udp_control {
	char bytes[CMSG_SPACE(sizeof(int))];
	size_t alignment;
};

struct udp_inbox {
	struct mmsghdr messages[UDP_INBOX_BUFFERS];
	struct iovec parts[UDP_INBOX_BUFFERS];
	union udp_sockaddr senders[UDP_INBOX_BUFFERS];
	union udp_control controls[UDP_INBOX_BUFFERS];
	uint8_t buffers[UDP_INBOX_BUFFERS][UDP_BUFFER_SIZE];
};

/*
 * Datagrams from one sender, end to end, as GRO delivers them and GSO takes them. All but the last
 * are `stride` bytes long.
 */
struct udp_aggregate {
	struct udp_endpoint from;
	const uint8_t *bytes;
	size_t length;
	size_t stride;
};

void udp_inbox_init(struct udp_inbox *inbox);

/*
 * Receives up to `limit` aggregates, and returns how many. They lie in the inbox until the next
 * call. The caller may point an inbox message at other iovecs, which then apply to this call only.
 */
unsigned udp_socket_receive(struct udp_socket *sock, struct udp_inbox *inbox, unsigned limit,
			    struct udp_aggregate *aggregates);

/* Peeks at the first `length` bytes of the next aggregate. False if there is none. */
bool udp_socket_peek(struct udp_socket *sock, struct udp_inbox *inbox, size_t length,
		     struct udp_aggregate *aggregate);

/* After udp_socket_peek(): peeks at bytes further on in the same aggregate. */
bool udp_socket_peek_at(struct udp_socket *sock, size_t offset, void *bytes, size_t length);
