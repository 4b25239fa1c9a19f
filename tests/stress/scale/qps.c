/* Sets of QPs that are connected without rdma_cm. */
#include "figures.h"
#include "pair/must.h"
#include "qp_set.h"

enum {
	LONG_WRITE_BYTES = 256 << 10
};

static void connect_members(struct qp_set *set)
{
	const struct workload *workload = set->workload;
	uint32_t *numbers = must_exist(calloc(workload->count, sizeof(*numbers)), "calloc");

	for (uint32_t i = 0; i < workload->count; i++) {
		workload->kind->create(&set->members[i]);
		numbers[i] = set->members[i].qp->qp_num;
	}
	workload_swap_words(workload, numbers, workload->count);
	for (uint32_t i = 0; i < workload->count; i++) {
		set->members[i].peer.qp_num = numbers[i];
		workload->kind->connect(&set->members[i]);
	}
	free(numbers);
}

/* With a request that changes no byte. */
static void let_members_negotiate(struct qp_set *set)
{
	struct ibv_wc wc;

	pair_sync(set->workload->pair);
	for (int round = 0; round < WORKLOAD_NEGOTIATING_REQUESTS; round++) {
		for (uint32_t i = 0; i < set->workload->count; i++)
			workload_post(&set->members[i], IBV_WR_RDMA_READ, 0,
				      endpoint_sge(&set->members[i], 0, 1), 0);
		for (uint32_t i = 0; i < set->workload->count; i++)
			endpoint_wait(&set->members[i], &wc, 1);
	}
}

static void load(const struct workload *workload, uint32_t qps_per_cq, uint32_t write_bytes)
{
	struct qp_set set = { .workload = workload,
			      .qps_per_cq = qps_per_cq,
			      .write_bytes = write_bytes };

	qp_set_open(&set, NULL);
	connect_members(&set);
	if (write_bytes == LONG_WRITE_BYTES)
		let_members_negotiate(&set);
	figures_end_step("create");
	qp_set_exchange(&set);
	for (uint32_t i = 0; i < workload->count; i++) {
		must_succeed(ibv_destroy_qp(set.members[i].qp), "ibv_destroy_qp");
		if (set.members[i].ah)
			must_succeed(ibv_destroy_ah(set.members[i].ah), "ibv_destroy_ah");
	}
	qp_set_close(&set);
}

void load_qps(const struct workload *workload)
{
	load(workload, QP_SET_QPS_PER_SHARED_CQ, QP_SET_SHORT_WRITE_BYTES);
}

void load_cqs(const struct workload *workload)
{
	load(workload, 1, QP_SET_SHORT_WRITE_BYTES);
}

void load_long_writes(const struct workload *workload)
{
	load(workload, QP_SET_QPS_PER_SHARED_CQ, LONG_WRITE_BYTES);
}
