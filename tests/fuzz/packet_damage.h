/*
 * Puts the fuzzer's input between two real transports on the simulated network, where it loses,
 * alters, replays and invents their packets. So a parser meets bad input in every state that a
 * connection can be in, with keys and sequence numbers that are right but for the damage.
 */
#pragma once

#include "fuzz/input.h"
#include "sim/network.h"

/*
 * Shapes the network, then damages packets until the input is used up, leaving it sound again. Now
 * and then it calls `act`, to do what the program at that side might.
 */
void damage_packets(struct sim_network *network, void (*act)(unsigned side));

/* Up to so many packets, and often next to a multiple of the MTU. */
uint32_t fuzz_length(uint32_t mtu, uint32_t packets);
