/* Checks of what crossed the network, and of what it left in memory. */
#pragma once

#include "sim/network.h"

/*
 * What `side` has sent since this was last called for it, such as "SEND 0, (SEND 1), SEND 1".
 * Lost packets are in brackets.
 */
#define sim_assert_trace(network, side, expected)                                                  \
	assert_string_equal(sim_take_trace(network, side), expected)

const char *sim_take_trace(struct sim_network *network, unsigned side);

/* The packet that `side` sent after `index` others. */
const struct sim_record *sim_sent(const struct sim_network *network, unsigned side, unsigned index);

/* For a transfer that may have stopped anywhere: each byte is either the right one, or still 0. */
bool sim_is_partial_copy(const uint8_t *bytes, const uint8_t *original, size_t length);
