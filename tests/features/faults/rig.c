#include "features/faults/rig.h"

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

bool model_is(const char *name)
{
	return strcmp(config_of(NEAR)->model->name, name) == 0;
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

static void connect_to(struct endpoint *endpoint, const struct endpoint *peer)
{
	endpoint->peer = endpoint_address_of(peer);
	endpoint->kind->connect(endpoint);
}

struct rig *rig_new(void)
{
	const struct qp_kind *kind =
		qp_kind_find(model_is("efa") ? "srd" : config_of(NEAR)->model->name);
	struct rig *rig = suite_alloc(sizeof(*rig));

	endpoint_open_on(&rig->near, device_open(device_name(NEAR)), kind, RIG_DEPTH, RIG_MEMORY);
	endpoint_open_on(&rig->far, device_open(device_name(FAR)), kind, RIG_DEPTH, RIG_MEMORY);
	connect_to(&rig->near, &rig->far);
	connect_to(&rig->far, &rig->near);
	/* So that faults meet a link that is already in use, and past any negotiation. */
	rig_exchange(rig, 1);
	rig->at_start[NEAR] = counters_of(NEAR);
	rig->at_start[FAR] = counters_of(FAR);
	return rig;
}

static size_t offset_of(uint64_t id)
{
	return id % RIG_DEPTH * MESSAGE_SIZE;
}

void rig_send(struct rig *rig)
{
	uint32_t id = rig->sent++;
	struct ibv_sge from = endpoint_sge(&rig->near, offset_of(id), MESSAGE_SIZE);
	struct ibv_sge to = endpoint_sge(&rig->far, offset_of(id), MESSAGE_SIZE);

	memset(rig->near.memory + offset_of(id), (int)id, MESSAGE_SIZE);
	endpoint_post_receive(&rig->far, id, &to, 1);
	endpoint_post(&rig->near, &(struct ibv_send_wr){ .wr_id = id,
							 .opcode = IBV_WR_SEND_WITH_IMM,
							 .imm_data = id,
							 .sg_list = &from,
							 .num_sge = 1 });
}

void rig_exchange(struct rig *rig, unsigned count)
{
	uint32_t first = rig->sent;
	uint64_t arrived = 0;

	for (unsigned i = 0; i < count; i++)
		rig_send(rig);
	for (unsigned i = 0; i < count; i++) {
		struct ibv_wc wc = cq_next_success(rig->far.cq);

		assert_in_range(wc.imm_data, first, first + count - 1);
		assert_memory_equal(rig->far.memory + offset_of(wc.wr_id),
				    rig->near.memory + offset_of(wc.imm_data), MESSAGE_SIZE);
		arrived |= UINT64_C(1) << (wc.imm_data - first);
		cq_next_success(rig->near.cq);
	}
	assert_int_equal(__builtin_popcountll(arrived), count);
}

struct ibv_async_event next_event(struct ibv_context *context)
{
	struct ibv_async_event event;

	assert_true(becomes_readable(context->async_fd, WAIT_LIMIT_MS));
	assert_int_equal(ibv_get_async_event(context, &event), 0);
	ibv_ack_async_event(&event);
	return event;
}

void assert_no_event(struct ibv_context *context)
{
	assert_false(becomes_readable(context->async_fd, 0));
}
