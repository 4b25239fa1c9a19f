/*
 * What a datagram's receiver learns from the routing headers: the LRH's SL and destination, and the
 * GRH. A link has no routing headers, so these follow the transport's. A datagram without them is a
 * unicast one on SL 0.
 */
#pragma once

#include <infiniband/verbs.h>

#include "transport/ib/wire.h"

enum {
	UD_GRH_SIZE = 40,
	UD_FIRST_MULTICAST_LID = 0xc000,
};

struct ud_av {
	__be16 dest_lid; /* 0 for unicast */
	uint8_t service_level;
	uint8_t has_grh;
	uint8_t grh[UD_GRH_SIZE]; /* only if it has one */
};

/* Builds the address vector for a destination. It has a GRH if `dest` is global. */
struct ud_av ud_av_for(const struct ib_uverbs_qp_dest *dest, const union ibv_gid *source);

/* Writes `av` to `bytes`, for a packet of that header and payload length. Returns its length. */
uint8_t ud_av_put(uint8_t *bytes, const struct ud_av *av, unsigned header_length,
		  uint32_t payload_length);

/* Reads the address vector that follows the packet's headers. False if it is malformed. */
bool ud_av_take(const struct ib_packet *packet, struct ud_av *av);

/* From the GRH, or from the IPv4 header that RoCE v2 puts in its second half. */
union ibv_gid ud_av_dest_gid(const struct ud_av *av);
