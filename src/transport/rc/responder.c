/* The responder's checks, in order, and its handling of sends and writes. */
#include "transport/rc/internal.h"

static uint8_t nak_for(enum ib_status status)
{
	switch (status) {
	case IB_INVALID_REQUEST:
	case IB_LOCAL_LENGTH:
		return IB_NAK_INVALID_REQUEST;
	case IB_REMOTE_KEY:
	case IB_REMOTE_RANGE:
	case IB_REMOTE_RIGHTS:
		return IB_NAK_ACCESS;
	default:
		return IB_NAK_OPERATION;
	}
}

/* NAKs the request at the expected PSN, and puts the QP in error. */
void rc_refuse(struct rc_qp *qp, enum ib_status status)
{
	rc_schedule_nak(qp, nak_for(status));
	rc_note_error(qp, RC_RESPONDER, status);
}

static enum ib_status check_place_in_message(const struct rc_qp *qp, const struct ib_packet *packet)
{
	const struct ib_opcode_row *row = packet->row;
	uint8_t in_progress = row->position & IB_FIRST ? IB_KIND_NONE : row->kind;

	if (qp->responder.message_kind != in_progress || !ib_segment_is_valid(packet, qp->attr.mtu))
		return IB_INVALID_REQUEST;
	return IB_OK;
}

/* Takes a receive WQE if none is held. It is kept for the retransmission if placing fails. */
static enum ib_status need_receive(struct rc_qp *qp)
{
	struct rc_responder *responder = &qp->responder;
	enum ib_status status;

	if (responder->has_receive)
		return IB_OK;
	status = qp->ops->take_receive(qp, &responder->receive);
	responder->has_receive = status == IB_OK;
	return status;
}

static ALWAYS_INLINE enum ib_status place_send(struct rc_qp *qp, const struct ib_packet *packet)
{
	struct rc_responder *responder = &qp->responder;
	struct ib_slice slice = { responder->bytes_placed, packet->payload_length };
	struct iovec parts[PACKET_PART_LIMIT];
	unsigned part_count;
	enum ib_status status = need_receive(qp);

	if (unlikely(status != IB_OK))
		return status;
	status = ib_resolve_receive(qp->memory, &responder->receive, slice, parts, &part_count);
	if (unlikely(status != IB_OK))
		return status;
	if (unlikely(!ib_place(packet, parts, part_count)))
		return IB_NOT_PLACED;
	if (unlikely(packet->row->headers & IB_IETH) &&
	    !(qp->ops->invalidate && qp->ops->invalidate(qp, packet->headers.immediate)))
		return qp->ops->invalidate ? IB_REMOTE_KEY : IB_INVALID_REQUEST;
	return IB_OK;
}

/* The checks that this write has just passed hold for any other to the same MR. */
static NOINLINE void grant_next_writes(struct rc_qp *qp, const struct ib_packet *packet)
{
	const struct ib_headers *headers = &packet->headers;
	const struct early_write_grant grant = {
		.first = { rc_psn_add(qp, headers->psn, 1), headers->dest_qpn, headers->rkey,
			   headers->pkey },
		.region = qp->memory->target_of(qp->memory, headers->rkey),
	};

	if (grant.region.length && path_carries_mtu(qp->path, qp->attr.mtu))
		qp->responder.granted_on = early_writes_grant(packet->path, &grant);
}

static ALWAYS_INLINE enum ib_status place_write(struct rc_qp *qp, const struct ib_packet *packet)
{
	struct rc_responder *responder = &qp->responder;
	struct iovec part = { .iov_len = packet->payload_length };
	enum ib_status status;

	/* An early write was checked when it was granted, and its payload is already stored. */
	if (unlikely(packet->rx_packet->is_placed) && packet->headers.opcode == IB_OP_WRITE_ONLY)
		return IB_OK;
	if (unlikely(!(qp->attr.remote_access & IB_ACCESS_REMOTE_WRITE)))
		return IB_INVALID_REQUEST;
	status = ib_resolve_write(qp->memory, packet, &responder->target, responder->bytes_placed,
				  &part.iov_base);
	if (likely(status == IB_OK) && (packet->row->headers & IB_IMMDT))
		status = need_receive(qp);
	if (unlikely(status != IB_OK))
		return status;
	if (unlikely(!ib_place(packet, &part, 1)))
		return IB_NOT_PLACED;
	if (unlikely(packet->path->is_unattended) && packet->headers.opcode == IB_OP_WRITE_ONLY &&
	    part.iov_len && !packet->headers.burst_mtu)
		grant_next_writes(qp, packet);
	return IB_OK;
}

static ALWAYS_INLINE void finish_message(struct rc_batch *batch, struct rc_qp *qp,
					 const struct ib_packet *packet)
{
	struct rc_responder *responder = &qp->responder;
	enum ib_operation operation = ib_operation_of(packet->row);

	if (operation != IB_WRITE) {
		batch->receivers[batch->recv_completion_count] = qp;
		batch->recv_completions[batch->recv_completion_count++] =
			(struct ib_recv_completion){
				.cookie = responder->receive.cookie,
				.length = responder->bytes_placed + packet->payload_length,
				.immediate = operation == IB_SEND ? 0 : packet->headers.immediate,
				.psn = psn_previous(qp->attr.psn_mask, responder->expected_psn),
				.operation = (uint8_t)operation,
				.is_solicited = packet->headers.is_solicited,
			};
		responder->has_receive = false;
	} else {
		count_event(packet->path->counters, COUNTER_RX_WRITES);
	}
	responder->message_kind = IB_KIND_NONE;
	responder->bytes_placed = 0;
	responder->msn++;
}

static ALWAYS_INLINE enum ib_status take_data(struct rc_batch *batch, struct rc_qp *qp,
					      const struct ib_packet *packet)
{
	struct rc_responder *responder = &qp->responder;
	enum ib_status status = packet->row->kind == IB_KIND_SEND ? place_send(qp, packet)
								  : place_write(qp, packet);

	if (unlikely(status != IB_OK))
		return status;
	responder->expected_psn =
		rc_psn_add(qp, responder->expected_psn, rc_psn_span(qp, packet->payload_length));
	responder->ack_pending |= packet->headers.ack_req;
	if (packet->row->position & IB_LAST) {
		finish_message(batch, qp, packet);
	} else {
		responder->bytes_placed += packet->payload_length;
		responder->message_kind = packet->row->kind;
	}
	return IB_OK;
}

static ALWAYS_INLINE enum ib_status execute(struct rc_batch *batch, struct rc_qp *qp,
					    const struct ib_packet *packet)
{
	enum ib_status status = check_place_in_message(qp, packet);

	if (unlikely(status != IB_OK))
		return status;
	if (likely(packet->row->kind <= IB_KIND_WRITE))
		return take_data(batch, qp, packet);
	switch (packet->row->kind) {
	case IB_KIND_READ:
		return rc_take_read(qp, &packet->headers);
	case IB_KIND_ATOMIC:
		return rc_take_atomic(qp, &packet->headers);
	case IB_KIND_ATOMIC_WRITE:
		return rc_take_atomic_write(qp, packet);
	default:
		return rc_take_flush(qp, &packet->headers);
	}
}

bool rc_handle_unexpected_psn(struct rc_qp *qp, uint32_t psn)
{
	if (psn_precedes(qp->attr.psn_mask, psn, qp->responder.expected_psn)) {
		count_event(qp->path->counters, COUNTER_RX_DUPLICATES);
		count_event(qp->path->counters, COUNTER_RC_DUPLICATE_REQUESTS);
		return true;
	}
	count_drop(qp->path->counters, COUNTER_DROP_OUT_OF_SEQUENCE);
	if (!qp->responder.has_sent_nak)
		rc_schedule_nak(qp, IB_NAK_SEQUENCE);
	return false;
}

static NOINLINE void take_duplicate(struct rc_qp *qp, const struct ib_packet *packet)
{
	if (packet->row->kind >= IB_KIND_READ)
		rc_replay(qp, packet);
	else
		qp->responder.ack_pending |= packet->headers.ack_req;
}

inline void rc_schedule_response(struct rc_qp *qp, enum ib_status outcome)
{
	struct rc_responder *responder = &qp->responder;

	if (likely(outcome == IB_OK)) {
		/* An unsent NAK is now out of date, but an ACK must cover what it acknowledged. */
		responder->ack_pending |= responder->pending_nak != 0;
		responder->pending_nak = 0;
		responder->has_sent_nak = false;
	} else if (outcome == IB_NO_RECEIVE) {
		count_drop(qp->path->counters, COUNTER_DROP_NOT_READY);
		count_event(qp->path->counters, COUNTER_RC_RNR_NAKS_SENT);
		rc_schedule_nak(qp, IB_SYNDROME_RNR | (qp->attr.min_rnr_timer & IB_SYNDROME_CODE));
	} else if (outcome == IB_NOT_PLACED) {
		rc_schedule_nak(qp, IB_NAK_SEQUENCE);
	} else {
		count_drop(qp->path->counters, COUNTER_DROP_UNDELIVERABLE);
		rc_refuse(qp, outcome);
	}
}

NOINLINE void rc_take_request(struct rc_batch *batch, struct rc_qp *qp,
			      const struct ib_packet *packet)
{
	if (likely(packet->headers.psn == qp->responder.expected_psn))
		rc_schedule_response(qp, execute(batch, qp, packet));
	else if (rc_handle_unexpected_psn(qp, packet->headers.psn))
		take_duplicate(qp, packet);
}
