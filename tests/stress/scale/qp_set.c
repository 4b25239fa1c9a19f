/*
 * Both processes' memory has the same layout: one pattern, then a place for each QP's write, then
 * one for its send. Each message starts at another place in the pattern, so none passes for
 * another.
 */
#include "qp_set.h"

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

static size_t write_offset(const struct qp_set *set, uint32_t index)
{
	size_t pattern_bytes = source_offset(set->workload->count, 0, false) + set->write_bytes;

	return align_up(pattern_bytes, PAGE_BYTES) + (size_t)index * set->write_bytes;
}

static size_t receive_offset(const struct qp_set *set, uint32_t index)
{
	return write_offset(set, set->workload->count) + (size_t)index * SEND_BYTES;
}

static void open_base(struct qp_set *set, struct ibv_context *context)
{
	const struct workload *workload = set->workload;
	size_t bytes = receive_offset(set, workload->count);
	struct endpoint *base = &set->base;

	if (context)
		endpoint_open_on(base, context, workload->kind, QP_SET_DEPTH, bytes);
	else
		endpoint_open(base, workload->kind, QP_SET_DEPTH, bytes);
	pattern_fill(base->memory, write_offset(set, 0), 1);
	endpoint_connect(base, workload->pair);
	/* So that the members can be as many as the adapter allows. */
	must_succeed(ibv_destroy_qp(base->qp), "ibv_destroy_qp");
}

void qp_set_open(struct qp_set *set, struct ibv_context *context)
{
	struct ibv_cq *cq = NULL;

	open_base(set, context);
	context = set->base.context;
	if (set->qps_per_cq == 1)
		set->channel =
			must_exist(ibv_create_comp_channel(context), "ibv_create_comp_channel");
	set->members = must_exist(calloc(set->workload->count, sizeof(set->base)), "calloc");
	for (uint32_t i = 0; i < set->workload->count; i++) {
		if (i % set->qps_per_cq == 0)
			cq = must_exist(ibv_create_cq(context, (int)set->qps_per_cq * STEP_COUNT,
						      NULL, set->channel, 0),
					"ibv_create_cq");
		set->members[i] = set->base;
		set->members[i].cq = cq;
	}
}

static void post_receives(struct qp_set *set)
{
	for (uint32_t i = 0; i < set->workload->count; i++) {
		struct endpoint *member = &set->members[i];
		struct ibv_sge sge = endpoint_sge(member, receive_offset(set, i), SEND_BYTES);

		endpoint_post_receive(member, i * STEP_COUNT + STEP_RECEIVE, &sge, 1);
		if (set->channel)
			must_succeed(ibv_req_notify_cq(member->cq, 0), "ibv_req_notify_cq");
	}
}

static void post_requests(struct qp_set *set)
{
	bool leads = set->workload->pair->leads;

	for (uint32_t i = 0; i < set->workload->count; i++) {
		struct endpoint *member = &set->members[i];

		workload_post(
			member, IBV_WR_RDMA_WRITE, i * STEP_COUNT + STEP_WRITE,
			endpoint_sge(member, source_offset(i, STEP_WRITE, leads), set->write_bytes),
			write_offset(set, i));
		workload_post(member, IBV_WR_SEND, i * STEP_COUNT + STEP_SEND,
			      endpoint_sge(member, source_offset(i, STEP_SEND, leads), SEND_BYTES),
			      0);
	}
}

/* Of the CQ whose first member is `first`. `is_done` goes by wr_id. */
static void take_completions(struct qp_set *set, uint32_t first, bool *is_done)
{
	uint32_t count = set->workload->count;
	uint32_t due = MIN_OF(set->qps_per_cq, count - first) * STEP_COUNT;

	while (due) {
		struct ibv_wc wcs[POLL_BATCH];
		int taken = endpoint_wait(&set->members[first], wcs, POLL_BATCH);

		for (const struct ibv_wc *wc = wcs; wc < wcs + taken; wc++, due--) {
			uint64_t index = wc->wr_id / STEP_COUNT;

			if (index >= count || index - first >= set->qps_per_cq ||
			    is_done[wc->wr_id] || wc->qp_num != set->members[index].qp->qp_num)
				errx(EXIT_FAILURE, "QP %u was not due to complete %" PRIu64,
				     wc->qp_num, wc->wr_id);
			is_done[wc->wr_id] = true;
		}
	}
}

/* Destroying the other CQs must withdraw their events. */
static void take_half_the_events(struct qp_set *set)
{
	for (uint32_t i = 0; i < set->workload->count / 2; i++) {
		struct ibv_cq *cq;
		void *cq_context;

		if (ibv_get_cq_event(set->channel, &cq, &cq_context))
			err(EXIT_FAILURE, "ibv_get_cq_event");
		ibv_ack_cq_events(cq, 1);
	}
}

static void compare_bytes(const struct qp_set *set)
{
	bool peer_leads = !set->workload->pair->leads;
	const uint8_t *memory = set->base.memory;

	for (uint32_t i = 0; i < set->workload->count; i++)
		if (memcmp(memory + write_offset(set, i),
			   memory + source_offset(i, STEP_WRITE, peer_leads),
			   set->write_bytes) != 0 ||
		    memcmp(memory + receive_offset(set, i),
			   memory + source_offset(i, STEP_SEND, peer_leads), SEND_BYTES) != 0)
			errx(EXIT_FAILURE, "QP number %u of the set got wrong bytes", i);
}

void qp_set_exchange(struct qp_set *set)
{
	const struct workload *workload = set->workload;
	bool *is_done = must_exist(calloc(workload->count, STEP_COUNT), "calloc");

	post_receives(set);
	pair_sync(workload->pair);
	post_requests(set);
	for (uint32_t first = 0; first < workload->count; first += set->qps_per_cq)
		take_completions(set, first, is_done);
	if (set->channel)
		take_half_the_events(set);
	pair_sync(workload->pair);
	compare_bytes(set);
	free(is_done);
	figures_end_step("traffic");
	figures_time_empty_poll(&set->base);
	pair_sync(workload->pair);
}

void qp_set_close(struct qp_set *set)
{
	for (uint32_t i = 0; i < set->workload->count; i += set->qps_per_cq)
		must_succeed(ibv_destroy_cq(set->members[i].cq), "ibv_destroy_cq");
	if (set->channel)
		must_succeed(ibv_destroy_comp_channel(set->channel), "ibv_destroy_comp_channel");
	free(set->members);
	/* For endpoint_close() to destroy. */
	set->base.kind->create(&set->base);
	endpoint_close(&set->base);
	figures_end_step("destroy");
}
