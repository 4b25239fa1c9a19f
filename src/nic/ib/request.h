/* The calls of nic/core/request.h, for a struct ib_request. */
#pragma once

#include "nic/core/request.h"

void ib_request_describe(const struct nic_qp *qp, const struct nic_request *begun,
			 bool is_made_to_fail);

/* `dest_qpn` need only last for the call. A malformed request must already have `status` set. */
static inline unsigned ib_request_begin(const struct nic *nic, const struct nic_qp *qp,
					const struct ib_request *request, const uint32_t *dest_qpn,
					bool is_flushed)
{
	return nic_request_begin(
		nic, qp,
		(struct nic_request){ request, dest_qpn, !request->status && !is_flushed,
				      qp->type == IBV_QPT_RC, ib_request_describe });
}

static inline void ib_request_end(const struct nic_qp *qp, const struct ib_request *request,
				  enum ib_status status)
{
	nic_request_end(qp, request, check_ib_requester_outcomes, status);
}
