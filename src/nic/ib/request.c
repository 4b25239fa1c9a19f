#include "nic/ib/request.h"

void ib_request_describe(const struct nic_qp *qp, const struct nic_request *begun,
			 bool is_made_to_fail)
{
	const struct ib_request *request = begun->token;
	bool will_fail = request->status || is_made_to_fail;
	const struct check_request described = {
		.token = request,
		.buffers = { request->sges, will_fail ? 0 : request->sge_count },
		.length = request->length,
		.remote_address = request->remote_address,
		.rkey = request->rkey,
		.peer_qpn = *(const uint32_t *)begun->wqe,
		.operation = request->operation,
		.is_made_to_fail = is_made_to_fail,
		.is_malformed = request->status,
		.is_signaled = request->is_signaled,
	};

	check_request_begun(qp->check, &described);
}
