#include "features/faults/rig.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/run_config.h"
#include "support/live_fault.h"
#include "text/values.h"

enum {
	MESSAGE_SIZE = 200
};

static const struct nic_config *config_of(enum side side)
{
	return &run_config_get()->devices[side];
}

const char *device_name(enum side side)
{
	return config_of(side)->name;
}

const char *host_name(enum side side)
{
	static char names[2][VALUE_TEXT_SIZE];

	return format_host(&config_of(side)->host, names[side]);
}

void inject(enum side side, const char *format, ...)
{
	char spec[128];
	int used = snprintf(spec, sizeof(spec), "device=%s,", device_name(side));
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(spec + used, sizeof(spec) - used, format, arguments);
	va_end(arguments);
	live_fault_give(spec);
}

static struct counters counters_of(enum side side)
{
	const struct nic_config *config = config_of(side);
	struct nic_identity identity;
	struct counters counters;

	config->model->identify(config, &identity);
	assert_int_equal(counters_sum_run(config->fabric, &identity.address, &counters), 0);
	return counters;
}

uint64_t rig_count(const struct rig *rig, enum side side, enum common_counter counter)
{
	return counters_of(side).value[counter] - rig->at_start[side].value[counter];
}

struct rig *rig_new(void)
{
	struct end_pair pair = PAIR(.has_one_cq = true, .memory_size = RIG_MEMORY);
	struct rig *rig = suite_alloc(sizeof(*rig));

	rig->near = pair.near;
	rig->far = pair.far;
	/*
	 * So that faults meet a link that is already in use. On hfi1 the first exchange starts a
	 * negotiation at each end. Their requests are sent by the end of the second exchange, and
	 * answered by the end of the third.
	 */
	for (int i = 0; i < 3; i++)
		rig_exchange(rig, 1);
	rig->at_start[NEAR] = counters_of(NEAR);
	rig->at_start[FAR] = counters_of(FAR);
	return rig;
}

static size_t offset_of(uint64_t id)
{
	return id % DEPTH * MESSAGE_SIZE;
}

void rig_send(struct rig *rig)
{
	uint32_t id = rig->sent++;

	memset(rig->near->memory + offset_of(id), (int)id, MESSAGE_SIZE);
	RECEIVE(rig->far, .id = id, .offset = offset_of(id), .length = MESSAGE_SIZE);
	POST(rig->near, IBV_WR_SEND_WITH_IMM, .id = id, .offset = offset_of(id),
	     .length = MESSAGE_SIZE, .immediate = id);
}

void rig_exchange(struct rig *rig, unsigned count)
{
	uint32_t first = rig->sent;
	uint64_t arrived = 0;

	for (unsigned i = 0; i < count; i++)
		rig_send(rig);
	for (unsigned i = 0; i < count; i++) {
		struct ibv_wc wc = cq_next_success(rig->far->recv_cq);
		uint32_t number = be32toh(wc.imm_data);

		assert_in_range(number, first, first + count - 1);
		assert_memory_equal(rig->far->memory + offset_of(wc.wr_id),
				    rig->near->memory + offset_of(number), MESSAGE_SIZE);
		arrived |= UINT64_C(1) << (number - first);
		cq_next_success(rig->near->send_cq);
	}
	assert_int_equal(__builtin_popcountll(arrived), count);
}
