/*
 * How one kind of adapter uses UDP: where its peers are, and how its packets look as datagrams.
 * Nothing here does I/O or keeps state about a peer.
 */
#pragma once

#include "link/packet.h"
#include "link/udp/endpoint.h"
#include "rundir/address.h"
#include "util/user_error.h"

struct udp_batch;

enum {
	/* The most payload in a burst: with all its headers, the kernel takes it in one piece. */
	UDP_BURST_LIMIT = 60 * 1024,
	UDP_PACKET_LIMIT = UDP_BURST_LIMIT + PACKET_HEADER_LIMIT,
	UDP_SMALLEST_MTU = 576,
	UDP_ANY_SLOT = 0xffff,
};

/* The IP and UDP headers around a datagram. */
struct udp_endpoints {
	struct udp_endpoint from;
	struct udp_endpoint to;
	uint16_t ip_id; /* guessed on arrival, since a socket does not report it */
};

/* The link's own header fields. A framing leaves zero those that its format lacks. */
struct udp_label {
	uint16_t from_slot;
	uint16_t to_slot;          /* or UDP_ANY_SLOT */
	uint32_t from_incarnation; /* tells apart the processes that have had a slot */
	uint32_t to_incarnation;   /* 0 until the sender has heard from the receiver */
	uint16_t age_ms;           /* of the sender's incarnation; stops at its largest value */
	uint16_t serial;           /* the same in all pieces of a packet */
	uint32_t window;           /* how many bytes the sender has room for */
};

/* A datagram's share of one packet, whose header and payload count as one run of bytes. */
struct udp_piece {
	struct udp_label label;
	const uint8_t *bytes;
	uint32_t offset;
	uint32_t length;
	uint32_t packet_length; /* 0 if the label is all that there is */
	uint8_t header_length;  /* the first piece has all of the header */
	struct iovec in_place;  /* the start of its payload, if placed directly */
};

enum udp_parse_result {
	UDP_VALID,
	UDP_MALFORMED,
	UDP_CORRUPT,
	UDP_OTHER_VERSION,
};

struct udp_framing {
	/* If false, a link leads to a whole host, and the packet's own header gives the slot. */
	bool names_slots;
	/* Adds a packet or a burst to the batch, in datagrams of at most `room` bytes if it can. */
	void (*cut)(struct udp_batch *batch, const struct udp_label *label,
		    const struct packet *packet, uint32_t room);
	/* Optional: writes a datagram's CRC once its endpoints are known. May be called twice. */
	void (*seal)(const struct udp_endpoints *endpoints, const struct iovec *parts,
		     unsigned count, uint32_t length);
	/* Safe on arbitrary bytes. The piece points into `bytes`. */
	enum udp_parse_result (*parse)(const struct udp_endpoints *endpoints, const uint8_t *bytes,
				       size_t length, struct udp_piece *piece);
};

/* Where a datagram names its receiver: some bits of a big-endian 32-bit word. */
struct udp_slot_field {
	uint32_t offset;
	uint32_t mask;
	uint32_t first; /* the value of those bits for slot 0 */
};

struct udp_network {
	const struct udp_framing *framing;
	struct udp_slot_field slot_field;
	/*
	 * Finds an adapter's endpoint, taking the IP address bits that `address` lacks from `own`.
	 * False if no adapter can have that address.
	 */
	bool (*locate)(const struct fabric_address *address, const struct in6_addr *own,
		       struct udp_endpoint *endpoint);
	/*
	 * Finds the address of the adapter that sends from `endpoint`. False if there can be none.
	 */
	bool (*identify)(const struct udp_endpoint *endpoint, struct fabric_address *address);
};
