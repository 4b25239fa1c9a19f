/* What RC's files share. */
#pragma once

#include "transport/ib/segment.h"
#include "transport/rc/rc.h"

static inline uint32_t rc_psn_add(const struct rc_qp *qp, uint32_t psn, uint32_t count)
{
	return psn_add(qp->attr.psn_mask, psn, count);
}

static inline uint32_t rc_psn_distance(const struct rc_qp *qp, uint32_t from, uint32_t to)
{
	return psn_distance(qp->attr.psn_mask, from, to);
}

static inline uint32_t rc_psn_span(const struct rc_qp *qp, uint32_t length)
{
	return psn_span(length, ib_mtu_shift(qp->attr.mtu));
}

/* Reads and atomics: an ACK alone does not complete them. */
static inline bool rc_needs_answer(const struct ib_request *request)
{
	return request->operation >= IB_READ;
}

/* Where the piece of a read that holds its PSN number `index` ends, as a byte offset. */
static inline uint32_t rc_read_piece_end(const struct rc_qp *qp, const struct ib_request *request,
					 uint32_t index)
{
	uint64_t end = (uint64_t)(index / request->psns_per_read + 1) * request->psns_per_read
		       << ib_mtu_shift(qp->attr.mtu);

	return (uint32_t)MIN_OF(end, request->length);
}

/* Notes the first fault. The QP fails at the end of the current call into the transport. */
static inline void rc_note_fault(struct rc_qp *qp, enum rc_side side, enum ib_fault fault)
{
	if (qp->state != RC_RUNNING)
		return;
	qp->state = RC_FAILING;
	qp->fault = (uint8_t)fault;
	qp->fault_side = (uint8_t)side;
}

/* qp.c */
/* Addresses the packet to the peer. If there is no room, the QP waits in line and this is false. */
bool rc_transmit(struct rc_qp *qp, struct ib_headers *headers, struct packet *packet);
/* Ends every call into the transport: sends requests, or fails, and tells the adapter. */
void rc_settle(struct rc_qp *qp);

/* request.c */
void rc_send_requests(struct rc_qp *qp);
/* Whether something that is out has surely asked for one, so that silence means a loss. */
bool rc_expects_response(const struct rc_qp *qp);

/* complete.c */
void rc_take_response(struct rc_qp *qp, const struct ib_packet *packet);
void rc_start_timer(struct rc_qp *qp);
void rc_on_timer(struct timer *timer, uint64_t now_ns);

/* respond.c */
void rc_take_request(struct rc_batch *batch, struct rc_qp *qp, const struct ib_packet *packet);
void rc_refuse(struct rc_qp *qp, enum ib_fault fault);

/* answer.c */
/* These two give IB_OK or a fault. */
enum ib_fault rc_take_read(struct rc_qp *qp, const struct ib_headers *headers);
enum ib_fault rc_take_atomic(struct rc_qp *qp, const struct ib_headers *headers);
void rc_replay(struct rc_qp *qp, const struct ib_packet *packet);
/* Returns whether nothing is left to send. */
bool rc_send_answers(struct rc_qp *qp);
