/*
 * Seeded schedules: one seed picks the network, its faults and the workload.
 *
 * A failure prints its seed. VERBSIM_SIM_SEED=N replays that one and prints its packets.
 * VERBSIM_SIM_SCHEDULES=N runs N schedules in place of the usual number.
 */
#pragma once

#include "sim/network.h"

/* Runs `schedule` for each seed, and tidies up after it as after a test. */
void sim_for_each_seed(unsigned count, void (*schedule)(uint64_t seed));

/* Picks the network's shape and its fault rates. */
void sim_shuffle(struct sim_network *network, uint64_t seed);

/* Lets some time pass, or none. A partition may begin, or an end may fall asleep. */
void sim_wander(struct sim_network *network);

/* Ends every fault. */
void sim_heal(struct sim_network *network);

/* Forges a damaged copy of a logged packet, or else a packet of noise. */
void sim_forge_garbage(struct sim_network *network);

static inline uint32_t sim_below(struct sim_network *network, uint32_t bound)
{
	return (uint32_t)random_below(&network->random, bound);
}

static inline bool sim_one_in(struct sim_network *network, uint32_t count)
{
	return !sim_below(network, count);
}

/* Up to about `packets` MTUs, and mostly tiny or next to a multiple of the MTU. */
uint32_t sim_awkward_length(struct sim_network *network, uint32_t mtu, uint32_t packets);
