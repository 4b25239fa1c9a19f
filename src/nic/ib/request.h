/* The calls of nic/core/request.h, for a struct ib_request. */
#pragma once

#include "fault/requests.h"
#include "nic/core/request.h"

enum {
	IB_FAULT_STATUS_COUNT = 8
};

/* What `--fault status=` can name, on an adapter whose codes are enum ib_status. */
extern const struct fault_status ib_fault_statuses[IB_FAULT_STATUS_COUNT];

/* What the checker needs to know of a request, and its transport does not. */
struct ib_request_details {
	uint32_t dest_qpn;
	bool is_inline;
	uint8_t outcome;    /* enum check_outcome, if there is a reason */
	const char *reason; /* a constant that says why the adapter has set `status`; may be NULL */
};

void ib_request_describe(const struct nic_qp *qp, const struct nic_request *begun,
			 bool is_made_to_fail);

/* `details` need only last for the call. A malformed request must already have `status` set. */
static inline unsigned ib_request_begin(const struct nic *nic, const struct nic_qp *qp,
					const struct ib_request *request,
					const struct ib_request_details *details, bool is_flushed)
{
	if (likely(!nic_requests_are_watched(nic, qp)))
		return 0;
	return nic_request_begin_slowly(
		qp, (struct nic_request){ request, details, !request->status && !is_flushed,
					  qp->type == IBV_QPT_RC, ib_request_describe });
}

static inline void ib_request_end(const struct nic_qp *qp, const struct ib_request *request,
				  enum ib_status status)
{
	nic_request_end(qp, request, check_ib_requester_outcomes, status);
}
