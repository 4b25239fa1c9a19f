/*
 * What a device tells the checker. A QP's `check` is NULL unless the run is checked, so an
 * unchecked run pays only for testing that pointer.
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
	/* Errors in this end's own request or receive. */
	CHECK_BAD_BUFFER,
	CHECK_BAD_LENGTH,
	CHECK_BAD_REQUEST,
	CHECK_BAD_AH,
	CHECK_BAD_BIND,
	CHECK_BAD_INVALIDATION,
	CHECK_BAD_ATOMIC,
	CHECK_INLINE_RESPONSE,
	/* Errors that the target finds in an incoming request. */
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
	const void *token; /* identifies the request to check_request_ended() */
	struct ib_sge_list buffers;
	uint64_t length;
	uint64_t remote_address;
	uint32_t rkey;
	uint32_t peer_qpn;
	uint8_t operation;    /* enum ib_operation */
	bool is_made_to_fail; /* by `--fault` */
	bool is_malformed;    /* if set, `operation` and `length` are not known */
	bool is_signaled;
	bool is_seen_unpolled; /* the program can learn of its completion without a poll */
	bool is_inline;        /* the bytes came in the WQE, and there are no buffers */
	/* If the device has found it bad on fetching it: why, and the enum check_outcome. */
	const char *reason;
	uint8_t known_outcome;
};

/* Call for each send WQE, in order, before reading its buffers. */
void check_request_begun(struct check_qp *qp, const struct check_request *request);
void check_request_ended(struct check_qp *qp, const void *token, enum check_outcome outcome);

/* Call for each receive that the device takes, in order. */
void check_receive_taken(struct check_qp *qp, struct ib_sge_list buffers);

#define CHECK_UNKNOWN_QPN UINT32_MAX

struct check_arrival {
	enum check_outcome outcome;
	uint32_t peer_qpn;
	uint32_t length;     /* of the message, or 0 if that is not known */
	const char *detail;  /* an adapter-specific explanation; may be NULL */
	const void *variant; /* distinguishes causes of the same outcome; may be NULL */
};

/* The QP has refused a peer's request, or failed the receive that it took last. */
void check_arrival_failed(struct check_qp *qp, const struct check_arrival *arrival);

/* The program has written more than `limit` WQEs since it last rang the send doorbell. */
void check_batch_too_long(const struct check_qp *qp, uint32_t limit);

void check_cq_overran(const struct check_qp *qp, const struct check_cq *cq);
/*
 * Call for each receive CQE, in place of check_cq_overran(), if the device cannot see how far the
 * CQ has been read. The checker then detects overruns itself.
 */
void check_receive_reported(const struct check_qp *qp);
/* The same for a CQE that stands for exactly one send completion. */
void check_send_reported(const struct check_qp *qp);

/* For devices on InfiniBand's transports: the outcomes and failures above, from enum ib_status. */
extern const uint8_t check_ib_requester_outcomes[IB_STATUS_COUNT];
enum check_outcome check_ib_arrival_outcome(enum ib_status status);
void check_ib_arrival_failed(struct check_qp *qp, enum ib_status status, uint32_t peer_qpn);
