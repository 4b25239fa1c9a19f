/*
 * Puts one sender's packets together again. Pieces must come in order: a gap loses the packet,
 * which its transport then sends again. Pieces stay in the buffer that they arrived in for as long
 * as they can, so a packet that comes as one train is copied only to its destination.
 *
 * On a TID socket, the start of a payload may have landed at its destination already.
 */
#pragma once

#include "link/udp/network.h"
#include "util/bits.h"

enum {
	UDP_ASSEMBLY_PARTS = 64
};

/* All zero to begin with. */
struct udp_assembly {
	uint32_t packet_length; /* 0 between packets */
	uint32_t received;
	uint16_t serial;
	uint8_t header_length;
	uint8_t header[PACKET_HEADER_LIMIT];
	struct iovec landed; /* the start of the payload */
	unsigned part_count;
	struct iovec parts[UDP_ASSEMBLY_PARTS]; /* the rest; the first may be `kept` */
	uint8_t *kept;
};

/* Takes a sound piece. True if that ends a packet, which `rx_packet` then describes. */
bool udp_assembly_add(struct udp_assembly *assembly, const struct udp_piece *piece,
		      struct counters *counters, struct rx_packet *rx_packet);

/* Whether it is the next piece of the packet in the making. */
bool udp_assembly_continues_with(const struct udp_assembly *assembly,
				 const struct udp_piece *piece);

static inline const struct udp_assembly *udp_assembly_of(const struct rx_packet *rx_packet)
{
	return container_of(rx_packet->header, struct udp_assembly, header);
}

/* To be called before the bytes of a piece that was added go. */
void udp_assembly_keep(struct udp_assembly *assembly, struct counters *counters);

/*
 * Puts the payload of the packet that has just ended in `parts`, which hold exactly that much.
 * Returns how many bytes it had to copy.
 */
size_t udp_assembly_place(const struct udp_assembly *assembly, const struct iovec *parts,
			  unsigned count);

/* Counts the packet in the making as a drop. */
void udp_assembly_give_up(struct udp_assembly *assembly, struct counters *counters);

/* Gives up the packet in the making, if any, and frees all memory. */
void udp_assembly_reset(struct udp_assembly *assembly);
