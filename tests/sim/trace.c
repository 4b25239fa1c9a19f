#include "sim/trace.h"

#include <stdio.h>

#include "support/suite.h"

const char *sim_take_trace(struct sim_network *network, unsigned side)
{
	struct sim_end *end = &network->ends[side];
	char *trace = suite_alloc(network->log_length * (SIM_NAME_SIZE + sizeof(", ()")) + 1);
	char *rest = trace;

	assert_true(network->log_length < SIM_LOG_LIMIT);
	for (; end->traced < network->log_length; end->traced++) {
		const struct sim_record *record = &network->log[end->traced];
		char name[SIM_NAME_SIZE];

		if (record->side != side)
			continue;
		network->ops->describe(end, record, name, sizeof(name));
		rest += sprintf(rest, record->is_lost ? "%s(%s)" : "%s%s",
				rest == trace ? "" : ", ", name);
	}
	return trace;
}

const struct sim_record *sim_sent(const struct sim_network *network, unsigned side, unsigned index)
{
	unsigned count = 0;

	for (unsigned i = 0; i < network->log_length; i++)
		if (network->log[i].side == side && count++ == index)
			return &network->log[i];
	fail_msg("side %u has sent only %u packets", side, count);
	return network->log;
}

bool sim_is_partial_copy(const uint8_t *bytes, const uint8_t *original, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (bytes[i] && bytes[i] != original[i])
			return false;
	return true;
}
