/* A connection that is ready for TID RDMA, if its ends allow that. */
#pragma once

#include "support/fixture.h"

/* The first write's ACK starts the negotiation, and the second completes behind it. */
static inline struct end_pair pair_negotiate(struct end_pair pair)
{
	for (unsigned i = 0; i < 2; i++) {
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = 0);
		expect_completion(pair.near->send_cq, 0, IBV_WC_SUCCESS);
	}
	return pair;
}
