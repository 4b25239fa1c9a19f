/*
 * Takes packets through one of the UDP link's framings and back, harming datagrams on the way. Each
 * arrives in an allocation of its own, which lasts only as long as a socket's buffer would. Until
 * the first harm, what is put together must be what was sent.
 */
#pragma once

#include "fuzz/input.h"
#include "link/udp/network.h"

/* `make_header` writes a transport's header, and returns its length. */
void fuzz_framing(const struct udp_framing *framing, uint32_t payload_limit,
		  uint8_t (*make_header)(uint8_t *header, uint32_t payload_length));
