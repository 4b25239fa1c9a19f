/* Many QPs in one PD, each with a peer in the pair's other process. */
#pragma once

#include "workload.h"

enum {
	QP_SET_DEPTH = 4, /* of each work queue */
	QP_SET_QPS_PER_SHARED_CQ = 512,
	QP_SET_SHORT_WRITE_BYTES = 512,
};

struct qp_set {
	const struct workload *workload;
	uint32_t qps_per_cq;
	uint32_t write_bytes;
	struct ibv_comp_channel *channel; /* if each QP has a CQ of its own */
	struct endpoint base;             /* has the PD and the memory, but no QP */
	struct endpoint *members;         /* copies of `base`, with their own CQs and QPs */
};

/* Makes all but the QPs. `context` may be NULL. Fill in the first three members. */
void qp_set_open(struct qp_set *set, struct ibv_context *context);

/* Has a send and a write in flight on every QP at once, in both directions. */
void qp_set_exchange(struct qp_set *set);

/* Once the QPs are gone. */
void qp_set_close(struct qp_set *set);
