/* Many QPs in one PD, each with a peer in the pair's other process. */
#pragma once

#include "workload.h"

enum {
	FLEET_DEPTH = 4, /* of each work queue */
	FLEET_QPS_PER_SHARED_CQ = 512,
	FLEET_SHORT_WRITE_BYTES = 512,
};

struct fleet {
	const struct workload *workload;
	uint32_t qps_per_cq;
	uint32_t write_bytes;
	struct ibv_comp_channel *channel; /* if each QP has a CQ of its own */
	struct endpoint base;             /* has the PD and the memory, but no QP */
	struct endpoint *members;         /* copies of `base`, with their own CQs and QPs */
};

/* Makes all but the QPs. `context` may be NULL. Fill in the first three members. */
void fleet_open(struct fleet *fleet, struct ibv_context *context);

/* Has a send and a write in flight on every QP at once, in both directions. */
void fleet_exchange(struct fleet *fleet);

/* Once the QPs are gone. */
void fleet_close(struct fleet *fleet);
