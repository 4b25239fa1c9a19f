/*
 * verbsim's own framing, for adapters whose real wire no socket can reach. A packet is cut into
 * pieces that fit the path, and each goes under this header. docs/udp.md describes its fields.
 */
#pragma once

#include <assert.h>

#include "link/udp/network.h"

enum {
	/* Changes with this header, and with those of the transports that travel under it. */
	UDP_NATIVE_VERSION = 1,
	/*
	 * A flag in the version byte. There is no CRC besides UDP's, so this stands for a bad one.
	 */
	UDP_NATIVE_CORRUPT = PACKET_CORRUPT,
};

/* Fields are big-endian. */
struct udp_native_header {
	uint8_t version;
	uint8_t header_length;
	uint16_t to_slot;
	uint16_t from_slot;
	uint16_t age_ms;
	uint32_t from_incarnation;
	uint32_t to_incarnation;
	uint16_t window_kib;
	uint16_t serial;
	uint16_t offset;
	uint16_t packet_length;
};

static_assert(sizeof(struct udp_native_header) == 24, "the header has no padding");
static_assert(UDP_PACKET_LIMIT <= UINT16_MAX, "a packet's length fits its field");

#define UDP_NATIVE_SLOT_FIELD                                                                      \
	{                                                                                          \
		.offset = 0, .mask = 0xffff                                                        \
	}

extern const struct udp_framing udp_native_framing;
