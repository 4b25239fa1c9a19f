#include "nic/core/request.h"

#include "util/log.h"

NOINLINE unsigned nic_request_begin_slowly(const struct nic_qp *qp, struct nic_request request)
{
	const struct nic *nic = qp->pd->context->nic;
	const struct fault_qp which = { true, (uint8_t)qp->type, qp->qpn };
	const struct fault_status *forced =
		request.is_valid ? fault_draw_status(nic->faults, nic->config->model->faults,
						     request.is_reliable, &which)
				 : NULL;

	if (qp->check)
		request.describe(qp, &request, forced);
	if (!forced)
		return 0;
	nic->counters->value[COUNTER_FAULT_FAILED_REQUESTS]++;
	log_debug("%s: --fault fails a request with %s", nic->config->name, forced->name);
	return forced->code;
}
