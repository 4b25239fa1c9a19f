/* Fleets whose QPs are connected by hand. */
#include "figures.h"
#include "fleet.h"
#include "pair/must.h"

enum {
	LONG_WRITE_BYTES = 256 << 10
};

static void connect_members(struct fleet *fleet)
{
	const struct workload *workload = fleet->workload;
	uint32_t *numbers = must_exist(calloc(workload->count, sizeof(*numbers)), "calloc");

	for (uint32_t i = 0; i < workload->count; i++) {
		workload->kind->create(&fleet->members[i]);
		numbers[i] = fleet->members[i].qp->qp_num;
	}
	workload_swap_words(workload, numbers, workload->count);
	for (uint32_t i = 0; i < workload->count; i++) {
		fleet->members[i].peer.qp_num = numbers[i];
		workload->kind->connect(&fleet->members[i]);
	}
	free(numbers);
}

/* With a request that changes no byte. */
static void let_members_negotiate(struct fleet *fleet)
{
	struct ibv_wc wc;

	pair_sync(fleet->workload->pair);
	for (int round = 0; round < WORKLOAD_NEGOTIATING_REQUESTS; round++) {
		for (uint32_t i = 0; i < fleet->workload->count; i++)
			workload_post(&fleet->members[i], IBV_WR_RDMA_READ, 0,
				      endpoint_sge(&fleet->members[i], 0, 1), 0);
		for (uint32_t i = 0; i < fleet->workload->count; i++)
			endpoint_wait(&fleet->members[i], &wc, 1);
	}
}

static void load(const struct workload *workload, uint32_t qps_per_cq, uint32_t write_bytes)
{
	struct fleet fleet = { .workload = workload,
			       .qps_per_cq = qps_per_cq,
			       .write_bytes = write_bytes };

	fleet_open(&fleet, NULL);
	connect_members(&fleet);
	if (write_bytes == LONG_WRITE_BYTES)
		let_members_negotiate(&fleet);
	figures_end_step("create");
	fleet_exchange(&fleet);
	for (uint32_t i = 0; i < workload->count; i++) {
		must_succeed(ibv_destroy_qp(fleet.members[i].qp), "ibv_destroy_qp");
		if (fleet.members[i].ah)
			must_succeed(ibv_destroy_ah(fleet.members[i].ah), "ibv_destroy_ah");
	}
	fleet_close(&fleet);
}

void load_qps(const struct workload *workload)
{
	load(workload, FLEET_QPS_PER_SHARED_CQ, FLEET_SHORT_WRITE_BYTES);
}

void load_cqs(const struct workload *workload)
{
	load(workload, 1, FLEET_SHORT_WRITE_BYTES);
}

void load_long_writes(const struct workload *workload)
{
	load(workload, FLEET_QPS_PER_SHARED_CQ, LONG_WRITE_BYTES);
}
