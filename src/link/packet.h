/* Packets as transports hand them to a link, and get them from one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include "observe/counters.h"

enum {
	PACKET_HEADER_LIMIT = 96,
	PACKET_PAYLOAD_LIMIT = 1024 * 1024, /* of a burst: several packets that travel as one */
	/*
	 * The limit for a burst that is copied into a ring and out again. It is smaller, so that
	 * the sender can copy one burst while the receiver copies another.
	 */
	PACKET_COPIED_BURST_LIMIT = 64 * 1024,
	PACKET_PART_LIMIT = 128,
};

enum packet_flag {
	/* A response. Links reserve room for responses, so that two full links cannot deadlock. */
	PACKET_REPLY = 1 << 0,
	/* The program at the far end may be waiting for this without calling any verb. */
	PACKET_ONE_SIDED = 1 << 1,
	/*
	 * The payload is unchanged until it is acknowledged or revoked, so it need not be copied.
	 */
	PACKET_STABLE = 1 << 2,
	/* A retransmission after a loss, which a link may take as a sign of congestion. */
	PACKET_RESENT = 1 << 3,
	/* Over a network, the far host picks the process that gets it. The packet must be small. */
	PACKET_FOR_HOST = 1 << 4,
	/* The sender's only outstanding request, so one more sender now awaits a response. */
	PACKET_OPENING = 1 << 5,
	/* An early write: its payload has been stored already. */
	PACKET_PLACED = 1 << 6,
	/* Set by a fault: the link must have its receiver find a bad CRC. */
	PACKET_CORRUPT = 1 << 7,
	/* Its sender has other destinations, and must not wait for this one. */
	PACKET_DATAGRAM = 1 << 8,
	/* Sent again only because no response has come, which is no sign of congestion. */
	PACKET_PROBE = 1 << 9,
};

struct packet {
	const void *header;
	const struct iovec *payload;
	uint32_t payload_length; /* the sum over the parts */
	uint8_t payload_parts;
	uint8_t header_length;
	uint8_t sender;      /* a hash that tells apart the QPs that share the path's window */
	uint16_t flags;      /* enum packet_flag */
	uint16_t tid_socket; /* the peer's TID socket to send to (link/tid_socket.h), or 0 */
};

/*
 * A received packet. Its lengths are checked, but its bytes may be in memory that the sender can
 * still write, so copy the header before using it.
 */
struct rx_packet {
	const void *header;
	const void *payload; /* NULL when only the path's place() can get at it */
	uint32_t payload_length;
	uint8_t header_length;
	bool is_placed; /* an early write, whose payload is already stored: see early_write.h */
};

/* Counts a packet that arrived and was thrown away; `reason` is a COUNTER_DROP_*. */
static inline void count_drop(struct counters *counters, enum common_counter reason)
{
	counters->value[COUNTER_RX_DROPS]++;
	counters->value[reason]++;
}
