#include "nic/ib/request.h"

void ib_request_describe(const struct nic_qp *qp, const struct nic_request *begun,
			 bool is_made_to_fail)
{
	const struct ib_request *request = begun->token;
	const struct ib_request_details *details = begun->wqe;
	bool will_fail = request->status || is_made_to_fail;
	const struct check_request described = {
		.token = request,
		.buffers = { request->sges,
			     will_fail || details->is_inline ? 0 : request->sge_count },
		.length = request->length,
		.remote_address = request->remote_address,
		.rkey = request->rkey,
		.peer_qpn = details->dest_qpn,
		.operation = request->operation,
		.is_made_to_fail = is_made_to_fail,
		.is_malformed = request->status && !details->reason,
		.is_inline = details->is_inline,
		.known_outcome = details->outcome,
		.reason = details->reason,
		.is_signaled = request->is_signaled,
	};

	check_request_begun(qp->check, &described);
}

const struct fault_status ib_fault_statuses[IB_FAULT_STATUS_COUNT] = {
	{ "LOC_LEN_ERR", IB_LOCAL_LENGTH, false },
	{ "LOC_QP_OP_ERR", IB_MALFORMED_WORK, false },
	{ "LOC_PROT_ERR", IB_LOCAL_KEY, false },
	{ "REM_INV_REQ_ERR", IB_REM_INV_REQ_ERR, true },
	{ "REM_ACCESS_ERR", IB_REM_ACCESS_ERR, true },
	{ "REM_OP_ERR", IB_REM_OP_ERR, true },
	{ "RETRY_EXC_ERR", IB_RETRY_EXC_ERR, true },
	{ "RNR_RETRY_EXC_ERR", IB_RNR_RETRY_EXC_ERR, true },
};
