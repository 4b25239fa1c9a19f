/*
 * Both processes' memory has the same layout: one pattern, then a place for each QP's write, then
 * one for its send. Each message starts at another place in the pattern, so none passes for
 * another.
 */
#include "fleet.h"

#include <inttypes.h>

#include "figures.h"
#include "pair/must.h"
#include "pair/pattern.h"
#include "util/bits.h"

enum step {
	STEP_RECEIVE,
	STEP_SEND,
	STEP_WRITE,
	STEP_COUNT,
};

enum {
	SEND_BYTES = 200,
	PAGE_BYTES = 4096,
	POLL_BATCH = 32,
	STRIDE = sizeof(uint64_t),
};

static size_t source_offset(uint32_t index, enum step step, bool from_leader)
{
	return (((size_t)index * STEP_COUNT + step) * 2 + from_leader) * STRIDE;
}

static size_t write_offset(const struct fleet *fleet, uint32_t index)
{
	size_t pattern_bytes = source_offset(fleet->workload->count, 0, false) + fleet->write_bytes;

	return align_up(pattern_bytes, PAGE_BYTES) + (size_t)index * fleet->write_bytes;
}

static size_t receive_offset(const struct fleet *fleet, uint32_t index)
{
	return write_offset(fleet, fleet->workload->count) + (size_t)index * SEND_BYTES;
}

static void open_base(struct fleet *fleet, struct ibv_context *context)
{
	const struct workload *workload = fleet->workload;
	size_t bytes = receive_offset(fleet, workload->count);
	struct endpoint *base = &fleet->base;

	if (context)
		endpoint_open_on(base, context, workload->kind, FLEET_DEPTH, bytes);
	else
		endpoint_open(base, workload->kind, FLEET_DEPTH, bytes);
	pattern_fill(base->memory, write_offset(fleet, 0), 1);
	endpoint_connect(base, workload->pair);
	/* So that the members can be as many as the adapter allows. */
	must_succeed(ibv_destroy_qp(base->qp), "ibv_destroy_qp");
}

void fleet_open(struct fleet *fleet, struct ibv_context *context)
{
	struct ibv_cq *cq = NULL;

	open_base(fleet, context);
	context = fleet->base.context;
	if (fleet->qps_per_cq == 1)
		fleet->channel =
			must_exist(ibv_create_comp_channel(context), "ibv_create_comp_channel");
	fleet->members = must_exist(calloc(fleet->workload->count, sizeof(fleet->base)), "calloc");
	for (uint32_t i = 0; i < fleet->workload->count; i++) {
		if (i % fleet->qps_per_cq == 0)
			cq = must_exist(ibv_create_cq(context, (int)fleet->qps_per_cq * STEP_COUNT,
						      NULL, fleet->channel, 0),
					"ibv_create_cq");
		fleet->members[i] = fleet->base;
		fleet->members[i].cq = cq;
	}
}

static void post_receives(struct fleet *fleet)
{
	for (uint32_t i = 0; i < fleet->workload->count; i++) {
		struct endpoint *member = &fleet->members[i];
		struct ibv_sge sge = endpoint_sge(member, receive_offset(fleet, i), SEND_BYTES);

		endpoint_post_receive(member, i * STEP_COUNT + STEP_RECEIVE, &sge, 1);
		if (fleet->channel)
			must_succeed(ibv_req_notify_cq(member->cq, 0), "ibv_req_notify_cq");
	}
}

static void post_requests(struct fleet *fleet)
{
	bool leads = fleet->workload->pair->leads;

	for (uint32_t i = 0; i < fleet->workload->count; i++) {
		struct endpoint *member = &fleet->members[i];

		workload_post(member, IBV_WR_RDMA_WRITE, i * STEP_COUNT + STEP_WRITE,
			      endpoint_sge(member, source_offset(i, STEP_WRITE, leads),
					   fleet->write_bytes),
			      write_offset(fleet, i));
		workload_post(member, IBV_WR_SEND, i * STEP_COUNT + STEP_SEND,
			      endpoint_sge(member, source_offset(i, STEP_SEND, leads), SEND_BYTES),
			      0);
	}
}

/* Of the CQ whose first member is `first`. `is_done` goes by wr_id. */
static void take_completions(struct fleet *fleet, uint32_t first, bool *is_done)
{
	uint32_t count = fleet->workload->count;
	uint32_t due = MIN_OF(fleet->qps_per_cq, count - first) * STEP_COUNT;

	while (due) {
		struct ibv_wc wcs[POLL_BATCH];
		int taken = endpoint_wait(&fleet->members[first], wcs, POLL_BATCH);

		for (const struct ibv_wc *wc = wcs; wc < wcs + taken; wc++, due--) {
			uint64_t index = wc->wr_id / STEP_COUNT;

			if (index >= count || index - first >= fleet->qps_per_cq ||
			    is_done[wc->wr_id] || wc->qp_num != fleet->members[index].qp->qp_num)
				errx(EXIT_FAILURE, "QP %u was not due to complete %" PRIu64,
				     wc->qp_num, wc->wr_id);
			is_done[wc->wr_id] = true;
		}
	}
}

/* Destroying the other CQs must withdraw their events. */
static void take_half_the_events(struct fleet *fleet)
{
	for (uint32_t i = 0; i < fleet->workload->count / 2; i++) {
		struct ibv_cq *cq;
		void *cq_context;

		if (ibv_get_cq_event(fleet->channel, &cq, &cq_context))
			err(EXIT_FAILURE, "ibv_get_cq_event");
		ibv_ack_cq_events(cq, 1);
	}
}

static void compare_bytes(const struct fleet *fleet)
{
	bool peer_leads = !fleet->workload->pair->leads;
	const uint8_t *memory = fleet->base.memory;

	for (uint32_t i = 0; i < fleet->workload->count; i++)
		if (memcmp(memory + write_offset(fleet, i),
			   memory + source_offset(i, STEP_WRITE, peer_leads),
			   fleet->write_bytes) != 0 ||
		    memcmp(memory + receive_offset(fleet, i),
			   memory + source_offset(i, STEP_SEND, peer_leads), SEND_BYTES) != 0)
			errx(EXIT_FAILURE, "QP number %u of the fleet got wrong bytes", i);
}

void fleet_exchange(struct fleet *fleet)
{
	const struct workload *workload = fleet->workload;
	bool *is_done = must_exist(calloc(workload->count, STEP_COUNT), "calloc");

	post_receives(fleet);
	pair_sync(workload->pair);
	post_requests(fleet);
	for (uint32_t first = 0; first < workload->count; first += fleet->qps_per_cq)
		take_completions(fleet, first, is_done);
	if (fleet->channel)
		take_half_the_events(fleet);
	pair_sync(workload->pair);
	compare_bytes(fleet);
	free(is_done);
	figures_end_step("traffic");
	figures_time_empty_poll(&fleet->base);
	pair_sync(workload->pair);
}

void fleet_close(struct fleet *fleet)
{
	for (uint32_t i = 0; i < fleet->workload->count; i += fleet->qps_per_cq)
		must_succeed(ibv_destroy_cq(fleet->members[i].cq), "ibv_destroy_cq");
	if (fleet->channel)
		must_succeed(ibv_destroy_comp_channel(fleet->channel), "ibv_destroy_comp_channel");
	free(fleet->members);
	/* For endpoint_close() to destroy. */
	fleet->base.kind->create(&fleet->base);
	endpoint_close(&fleet->base);
	figures_end_step("destroy");
}
