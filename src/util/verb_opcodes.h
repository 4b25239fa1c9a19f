/* Classes of work requests, for the providers and the layers below them alike. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

static inline bool is_atomic_request(const struct ibv_send_wr *wr)
{
	return wr && (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		      wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD);
}
