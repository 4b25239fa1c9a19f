#include "sim/schedule.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/suite.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

#define PICK(network, choices) ((choices)[sim_below(network, ARRAY_SIZE(choices))])

static uint64_t running_seed; /* 0 between schedules */

static void report_seed(void)
{
	if (running_seed)
		fprintf(stderr, "replay this schedule with VERBSIM_SIM_SEED=%" PRIu64 "\n",
			running_seed);
	running_seed = 0;
}

static void report_seed_when_tidying(void *unused)
{
	(void)unused;
	report_seed();
}

static uint64_t number_from(const char *variable, uint64_t otherwise)
{
	const char *text = getenv(variable);
	char *rest;
	uint64_t number;

	if (!text)
		return otherwise;
	number = strtoull(text, &rest, 0);
	if (!number || *rest)
		fail_msg("%s is '%s', but must be a number above 0", variable, text);
	return number;
}

void sim_for_each_seed(unsigned count, void (*schedule)(uint64_t seed))
{
	uint64_t first = number_from("VERBSIM_SIM_SEED", 1);
	uint64_t total =
		number_from("VERBSIM_SIM_SCHEDULES", getenv("VERBSIM_SIM_SEED") ? 1 : count);

#ifdef __SANITIZE_ADDRESS__
	__sanitizer_set_death_callback(report_seed);
#endif
	for (uint64_t i = 0; i < total; i++) {
		running_seed = first + i;
		suite_defer(report_seed_when_tidying, NULL);
		schedule(running_seed);
		running_seed = 0;
		suite_tidy(NULL);
	}
}

void sim_shuffle(struct sim_network *network, uint64_t seed)
{
	static const double rates[] = { 0, 0, 0.01, 0.05, 0.2 };
	static const uint32_t rooms[] = { 1, 3, 16, 208, 4096 };
	static const uint32_t bursts[] = { 0, 0, 10000, 64 * 1024, PACKET_PAYLOAD_LIMIT };
	static const uint32_t windows[] = { 0, 16 * 1024, 256 * 1024, 4 * 1024 * 1024 };
	static const uint32_t batches[] = { 1, 5, SIM_BATCH_LIMIT };
	struct sim_shape *shape = &network->shape;
	struct sim_faults *faults = &network->faults;

	network->random.state = seed;
	shape->delay_ns = 1 + sim_below(network, 4 * SIM_DELAY_NS);
	shape->room = PICK(network, rooms);
	shape->burst_limit = PICK(network, bursts);
	shape->window = PICK(network, windows);
	shape->batch_limit = PICK(network, batches);
	shape->by_reference = sim_one_in(network, 2);
	shape->is_lossless = sim_one_in(network, 4);
	faults->misplacement = PICK(network, rates) / 2;
	if (shape->is_lossless)
		return;
	faults->loss = PICK(network, rates);
	faults->duplication = PICK(network, rates);
	faults->reordering = PICK(network, rates);
	if (sim_one_in(network, 2))
		sim_allow_probes(network);
}

void sim_wander(struct sim_network *network)
{
	struct sim_end *end = &network->ends[sim_below(network, 2)];
	uint64_t until_ns = network->now_ns + sim_below(network, 4 * NS_PER_MS);

	if (sim_one_in(network, 30)) {
		end->asleep_until_ns = until_ns;
		/* Its late answers look lost to a path that cannot see them coming. */
		network->mishaps += !network->shape.is_lossless;
	}
	if (sim_one_in(network, 30) && !network->shape.is_lossless)
		end->cut_until_ns = until_ns;
	/* A link's bursts change as it learns what its peer can do. */
	if (sim_one_in(network, 30))
		network->shape.burst_limit = sim_below(network, 64 * 1024);
	if (sim_one_in(network, 2))
		sim_run_for(network, sim_below(network, NS_PER_US << sim_below(network, 13)));
}

void sim_heal(struct sim_network *network)
{
	network->faults = (struct sim_faults){ 0 };
	for (unsigned side = 0; side < ARRAY_SIZE(network->ends); side++)
		network->ends[side].cut_until_ns = 0;
}

void sim_forge_garbage(struct sim_network *network)
{
	struct sim_record record = { .side = (uint8_t)sim_below(network, 2) };

	if (network->log_length && !sim_one_in(network, 8)) {
		record = network->log[network->log_length - 1 -
				      sim_below(network, MIN_OF(network->log_length, 8))];
		for (unsigned flips = sim_below(network, 4); flips; flips--) {
			uint32_t bit = sim_below(network, 8 * record.header_length);

			record.header[bit / 8] ^= 1U << bit % 8;
		}
	} else {
		record.header_length = (uint8_t)sim_below(network, PACKET_HEADER_LIMIT + 1);
		for (unsigned i = 0; i < record.header_length; i++)
			record.header[i] = (uint8_t)sim_below(network, i ? 256 : 24);
	}
	if (sim_one_in(network, 4))
		record.payload_length = sim_awkward_length(network, 256, 80);
	sim_forge(network, &record);
}

uint32_t sim_awkward_length(struct sim_network *network, uint32_t mtu, uint32_t packets)
{
	uint32_t boundary = mtu * (1 + sim_below(network, MIN_OF(packets, 3)));

	switch (sim_below(network, 8)) {
	case 0:
		return 0;
	case 1:
		return sim_below(network, mtu * packets);
	case 2:
	case 3:
	case 4:
		return boundary - 1 + sim_below(network, 3);
	default:
		return 1 + sim_below(network, 200);
	}
}
