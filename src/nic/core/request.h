/*
 * The two points that every send queue request passes, on every adapter: where the device takes it
 * from its queue, and where its outcome is known. Faults and the checker attach here.
 */
#pragma once

#include "check/work.h"
#include "nic/core/driver.h"

/* A request as the device has fetched and checked it, before executing it. */
struct nic_request {
	const void *token; /* the device's own record of the request */
	const void *wqe;   /* for describe(), if that needs more than the token */
	bool is_valid;     /* it has passed the device's checks, and is not being flushed */
	bool is_reliable;
	/* Called only under `--check`: fills in the request, and calls check_request_begun(). */
	void (*describe)(const struct nic_qp *qp, const struct nic_request *request,
			 bool is_made_to_fail);
};

unsigned nic_request_begin_slowly(const struct nic_qp *qp, struct nic_request request);

static inline bool nic_requests_are_watched(const struct nic *nic, const struct nic_qp *qp)
{
	return qp->check || fault_set_has(nic->faults, FAULT_STATUS);
}

/* Returns 0, or the device's status code if `--fault` makes the request fail. */
static inline unsigned nic_request_begin(const struct nic *nic, const struct nic_qp *qp,
					 struct nic_request request)
{
	if (likely(!nic_requests_are_watched(nic, qp)))
		return 0;
	return nic_request_begin_slowly(qp, request);
}

/* `outcomes` maps the device's statuses to enum check_outcome. */
static inline void nic_request_end(const struct nic_qp *qp, const void *token,
				   const uint8_t *outcomes, unsigned status)
{
	if (unlikely(qp->check))
		check_request_ended(qp->check, token, outcomes[status]);
}
