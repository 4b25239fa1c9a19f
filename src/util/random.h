/* A seeded generator (SplitMix64): the same seed gives the same run on every machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct random {
	uint64_t state;
};

static inline uint64_t random_next(struct random *random)
{
	uint64_t mixed = random->state += UINT64_C(0x9e3779b97f4a7c15);

	mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
	return mixed ^ (mixed >> 31);
}

/* A deterministic hash of the two values, which looks unrelated to that of any other pair. */
static inline uint64_t random_mix(uint64_t seed, uint64_t value)
{
	struct random random = { seed };

	random.state = random_next(&random) + value;
	return random_next(&random);
}

/* `bound` is not 0. */
static inline uint64_t random_below(struct random *random, uint64_t bound)
{
	return random_next(random) % bound;
}

/* True with a probability from 0 to 1. */
static inline bool random_chance(struct random *random, double probability)
{
	return (double)(random_next(random) >> 11) * 0x1p-53 < probability;
}
