/* nic/core/request.h, for requests in the form that InfiniBand's transports take. */
#pragma once

#include "nic/core/request.h"

void ib_request_describe(const struct nic_qp *qp, const struct nic_request *begun,
			 bool is_made_to_fail);

/* `dest_qpn` lasts for the call. A request that is malformed already has its `status`. */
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
