/*
 * Reassembles one sender's packets from their pieces, one in each datagram. Pieces must come in
 * order: a gap loses the packet, which its transport then retransmits. Pieces stay in the receive
 * buffer for as long as possible, so a packet that comes as one aggregate is copied only once, to
 * its destination.
 *
 * On a TID socket, the start of a payload may have been placed at its destination already.
 */
#pragma once

#include "link/udp/network.h"
#include "util/bits.h"

enum {
	UDP_ASSEMBLY_PARTS = 64
};

/* Initially zero. */
struct udp_assembly {
	uint32_t packet_length; /* 0 between packets */
	uint32_t received;
	uint16_t serial;
	uint8_t header_length;
	uint8_t header[PACKET_HEADER_LIMIT];
	struct iovec in_place; /* the start of the payload, if placed directly */
	unsigned part_count;
	struct iovec parts[UDP_ASSEMBLY_PARTS]; /* the rest; the first may be `kept` */
	uint8_t *kept;
};

/* Adds a valid piece. True if that completes a packet, which `rx_packet` then describes. */
bool udp_assembly_add(struct udp_assembly *assembly, const struct udp_piece *piece,
		      struct counters *counters, struct rx_packet *rx_packet);

/* Whether `piece` is the next one of the packet being reassembled. */
bool udp_assembly_continues_with(const struct udp_assembly *assembly,
				 const struct udp_piece *piece);

static inline const struct udp_assembly *udp_assembly_of(const struct rx_packet *rx_packet)
{
	return container_of(rx_packet->header, struct udp_assembly, header);
}

/* Copies an incomplete packet's pieces out of the receive buffer, before that is reused. */
void udp_assembly_keep(struct udp_assembly *assembly, struct counters *counters);

/*
 * Puts the payload of the packet that has just ended in `parts`, which hold exactly that much.
 * Returns how many bytes it had to copy.
 */
size_t udp_assembly_place(const struct udp_assembly *assembly, const struct iovec *parts,
			  unsigned count);

/* Drops the packet being reassembled, and counts the drop. */
void udp_assembly_give_up(struct udp_assembly *assembly, struct counters *counters);

/* Discards any incomplete packet, and frees all memory. */
void udp_assembly_reset(struct udp_assembly *assembly);
