/* A connection that is ready for TID RDMA, if its ends allow that. */
#pragma once

#include "adapters/hfi1/support/requests.h"

/* The first write's ACK starts the negotiation, and the second completes behind it. */
static inline struct pair pair_negotiate(struct pair pair)
{
	for (unsigned i = 0; i < 2; i++) {
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = 0);
		expect_completion(pair.near->send_cq, 0, IBV_WC_SUCCESS);
	}
	return pair;
}
