/* From the terms of InfiniBand's transports to the checker's. */
#include "check/work.h"

const uint8_t check_ib_requester_outcomes[IB_STATUS_COUNT] = {
	[IB_OK] = CHECK_DONE,
	[IB_FLUSHED] = CHECK_FLUSHED,
	[IB_LOCAL_KEY] = CHECK_BAD_BUFFER,
	[IB_LOCAL_RANGE] = CHECK_BAD_BUFFER,
	[IB_LOCAL_RIGHTS] = CHECK_BAD_BUFFER,
	[IB_LOCAL_LENGTH] = CHECK_PEER_FAILED, /* a read response had the wrong length */
	[IB_MALFORMED_WORK] = CHECK_BAD_REQUEST,
	[IB_MW_BIND_ERR] = CHECK_BAD_BIND,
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

enum check_outcome check_ib_arrival_outcome(enum ib_status status)
{
	return responder_outcomes[status];
}

void check_ib_arrival_failed(struct check_qp *qp, enum ib_status status, uint32_t peer_qpn)
{
	const struct check_arrival arrival = { .outcome = responder_outcomes[status],
					       .peer_qpn = peer_qpn };

	if (arrival.outcome != CHECK_DONE)
		check_arrival_failed(qp, &arrival);
}
