/*
 * What a device tells the checker. A QP's `check` is NULL unless the run is checked, and testing
 * that is all that these cost otherwise.
 */
#pragma once

#include "transport/ib/work.h"

struct check_cq;
struct check_qp;

/* Why a request failed. Both ends use the same reason for the same failure. */
enum check_outcome {
	CHECK_DONE,
	CHECK_FLUSHED,
	CHECK_INJECTED,
	/* Found in the end's own request or receive. */
	CHECK_BAD_BUFFER,
	CHECK_BAD_LENGTH,
	CHECK_BAD_REQUEST,
	CHECK_BAD_AH,
	/* Found by the target in what it was sent. */
	CHECK_REMOTE_ACCESS,
	CHECK_REMOTE_INVALID,
	CHECK_RECEIVE_TOO_SHORT,
	CHECK_MISSING_AH,
	CHECK_FEATURE_MISMATCH,
	CHECK_NO_SUCH_QP,
	CHECK_NO_RECEIVE,
	CHECK_INCOMPLETE,
	/* Concluded by the initiator. */
	CHECK_PEER_FAILED,
	CHECK_PEER_SILENT,
	CHECK_OUTCOME_COUNT,
};

struct check_request {
	const void *token; /* names it to check_request_ended() */
	struct ib_sge_list buffers;
	uint64_t length;
	uint64_t remote_address;
	uint32_t rkey;
	uint32_t peer_qpn;
	uint8_t operation;    /* enum ib_operation */
	bool is_made_to_fail; /* by `--fault` */
	bool is_malformed;    /* so that its operation and its length are not known */
	bool is_signaled;
	bool is_inline; /* the bytes came in the WQE, and there are no buffers */
};

/* For each send queue entry in order, before its buffers are read. */
void check_request_begun(struct check_qp *qp, const struct check_request *request);
void check_request_ended(struct check_qp *qp, const void *token, enum check_outcome outcome);

/* For each receive in order. */
void check_receive_taken(struct check_qp *qp, struct ib_sge_list buffers);

#define CHECK_UNKNOWN_QPN UINT32_MAX

struct check_arrival {
	enum check_outcome outcome;
	uint32_t peer_qpn;
	uint32_t length;     /* of the message, or 0 if that is not known */
	const char *detail;  /* what only the adapter can say; may be NULL */
	const void *variant; /* sets it apart from other causes of the outcome; may be NULL */
};

/* The QP has refused a peer's request, or failed the receive that it took last. */
void check_arrival_failed(struct check_qp *qp, const struct check_arrival *arrival);

void check_cq_overran(const struct check_qp *qp, const struct check_cq *cq);
/* In place of that, for a device that cannot see how far a CQ has been read. */
void check_receive_reported(const struct check_qp *qp);

/* The same, in the terms of InfiniBand's transports. */
extern const uint8_t check_ib_requester_outcomes[IB_STATUS_COUNT];
enum check_outcome check_ib_arrival_outcome(enum ib_status status);
void check_ib_arrival_failed(struct check_qp *qp, enum ib_status status, uint32_t peer_qpn);
