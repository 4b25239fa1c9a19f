/* From the terms of InfiniBand's transports to the checker's. */
#include "check/work.h"

static const uint8_t requester_outcomes[IB_STATUS_COUNT] = {
	[IB_OK] = CHECK_DONE,
	[IB_FLUSHED] = CHECK_FLUSHED,
	[IB_LOCAL_KEY] = CHECK_BAD_BUFFER,
	[IB_LOCAL_RANGE] = CHECK_BAD_BUFFER,
	[IB_LOCAL_RIGHTS] = CHECK_BAD_BUFFER,
	[IB_LOCAL_LENGTH] = CHECK_PEER_FAILED, /* a read's answer had the wrong length */
	[IB_MALFORMED_WORK] = CHECK_BAD_REQUEST,
	[IB_BAD_RESPONSE] = CHECK_PEER_FAILED,
	[IB_REM_INV_REQ_ERR] = CHECK_REMOTE_INVALID,
	[IB_REM_ACCESS_ERR] = CHECK_REMOTE_ACCESS,
	[IB_REM_OP_ERR] = CHECK_PEER_FAILED,
	[IB_RETRY_EXC_ERR] = CHECK_PEER_SILENT,
	[IB_RNR_RETRY_EXC_ERR] = CHECK_NO_RECEIVE,
};

static const uint8_t responder_outcomes[IB_STATUS_COUNT] = {
	[IB_LOCAL_KEY] = CHECK_BAD_BUFFER,        [IB_LOCAL_RANGE] = CHECK_BAD_BUFFER,
	[IB_LOCAL_RIGHTS] = CHECK_BAD_BUFFER,     [IB_LOCAL_LENGTH] = CHECK_RECEIVE_TOO_SHORT,
	[IB_MALFORMED_WORK] = CHECK_BAD_REQUEST,  [IB_INVALID_REQUEST] = CHECK_REMOTE_INVALID,
	[IB_REMOTE_KEY] = CHECK_REMOTE_ACCESS,    [IB_REMOTE_RANGE] = CHECK_REMOTE_ACCESS,
	[IB_REMOTE_RIGHTS] = CHECK_REMOTE_ACCESS, [IB_RETRY_EXC_ERR] = CHECK_PEER_SILENT,
	[IB_NO_RECEIVE] = CHECK_NO_RECEIVE,
};

void check_ib_begun(struct check_qp *qp, const struct ib_request *request, uint32_t peer_qpn,
		    bool is_made_to_fail)
{
	check_request_begun(
		qp, &(struct check_request){
			    .token = request,
			    .buffers = { request->sges, request->fault ? 0 : request->sge_count },
			    .length = request->length,
			    .remote_address = request->remote_address,
			    .rkey = request->rkey,
			    .peer_qpn = peer_qpn,
			    .operation = request->operation,
			    .is_made_to_fail = is_made_to_fail,
			    .is_malformed = request->fault && !is_made_to_fail,
			    .is_signaled = request->is_signaled,
		    });
}

void check_ib_ended(struct check_qp *qp, const struct ib_request *request, enum ib_status fault)
{
	check_request_ended(qp, request, requester_outcomes[fault]);
}

enum check_outcome check_ib_arrival_outcome(enum ib_status fault)
{
	return responder_outcomes[fault];
}

void check_ib_arrival_failed(struct check_qp *qp, enum ib_status fault, uint32_t peer_qpn)
{
	const struct check_arrival rx_packet = { .outcome = responder_outcomes[fault],
						 .peer_qpn = peer_qpn };

	if (rx_packet.outcome != CHECK_DONE)
		check_arrival_failed(qp, &rx_packet);
}
