/* The completer: handles ACKs, NAKs and responses, and completes or retries requests. */
#include "pin/pin.h"
#include "transport/rc/extension.h"

static uint32_t in_flight(const struct rc_qp *qp)
{
	return rc_psn_distance(qp, qp->requester.unacked_psn, qp->requester.unsent_psn);
}

static void resend_from_oldest(struct rc_requester *requester)
{
	requester->known_window = 0;
	requester->send_psn = requester->unacked_psn;
	requester->sending = requester->queue.oldest;
}

void rc_go_back(struct rc_qp *qp)
{
	qp->requester.has_gone_back = true;
	resend_from_oldest(&qp->requester);
	/* Sending restarts the timer, so that each attempt gets a whole timeout. */
	path_stop_timer(qp->path, &qp->requester.timer);
}

NOINLINE void rc_retry(struct rc_qp *qp)
{
	struct rc_requester *requester = &qp->requester;

	if (requester->retries_used++ >= qp->attr.retry_count) {
		if (!requester->queue.oldest->is_hidden) {
			count_event(qp->path->counters, COUNTER_RC_RETRIES_EXCEEDED);
			rc_note_error(qp, RC_REQUESTER, IB_RETRY_EXC_ERR);
			return;
		}
		rc_retire(qp, requester->queue.oldest->psn_count);
	}
	count_event(qp->path->counters, COUNTER_RC_RETRIES);
	rc_go_back(qp);
}

/* Every packet after a lost one reveals the same loss, which must cost only one retry. */
void rc_retry_once(struct rc_qp *qp)
{
	struct rc_requester *requester = &qp->requester;

	rc_allow_probes(qp, RC_PROBES_PER_GAP);
	if (requester->has_gone_back || requester->awaits_rnr_timer)
		return;
	/* On a lossless path a gap comes from a revoked payload, and costs no retry. */
	if (path_limits(qp->path).is_lossy)
		rc_retry(qp);
	else
		rc_go_back(qp);
}

inline void rc_retire(struct rc_qp *qp, uint32_t count)
{
	struct rc_requester *requester = &qp->requester;
	const struct ib_request *request = requester->queue.oldest;
	/*
	 * After going back, the response to the first transmission can move unacked_psn past
	 * send_psn.
	 */
	bool overtakes = count >= rc_psn_distance(qp, requester->unacked_psn, requester->send_psn);

	requester->unacked_psn = rc_psn_add(qp, requester->unacked_psn, count);
	rc_note_progress(qp);
	if (rc_psn_distance(qp, request->first_psn, requester->unacked_psn) == request->psn_count) {
		request_queue_pop(&requester->queue);
		if (likely(!request->is_hidden))
			qp->ops->sent(qp, request, IB_OK);
	}
	if (overtakes)
		resend_from_oldest(requester);
}

/*
 * The responder has executed the next `count` PSNs. Returns false, and retries, if one of them is a
 * read or an atomic whose response has not come and so was lost.
 */
static ALWAYS_INLINE bool acknowledge(struct rc_qp *qp, uint32_t count)
{
	struct rc_requester *requester = &qp->requester;

	while (count) {
		const struct ib_request *request = requester->queue.oldest;
		uint32_t left = request->psn_count -
				rc_psn_distance(qp, request->first_psn, requester->unacked_psn);
		uint32_t step = MIN_OF(count, left);

		if (unlikely(rc_needs_response(request))) {
			rc_retry_once(qp);
			return false;
		}
		rc_retire(qp, step);
		count -= step;
	}
	return true;
}

NOINLINE bool rc_acknowledge_before(struct rc_qp *qp, uint32_t psn)
{
	return acknowledge(qp, rc_psn_distance(qp, qp->requester.unacked_psn, psn));
}

void rc_wait_rnr_delay(struct rc_qp *qp, unsigned timer_code)
{
	struct rc_requester *requester = &qp->requester;

	/* The responder is alive, so reset the count of timeout retries. */
	requester->retries_used = 0;
	requester->awaits_rnr_timer = true;
	resend_from_oldest(requester);
	path_stop_timer(qp->path, &requester->timer);
	path_start_timer(qp->path, &requester->timer, ib_rnr_delay_ns(timer_code));
}

static void wait_for_receive(struct rc_qp *qp, unsigned timer_code)
{
	struct rc_requester *requester = &qp->requester;

	if (requester->awaits_rnr_timer)
		return;
	count_event(qp->path->counters, COUNTER_RC_RNR_NAKS_RECEIVED);
	if (qp->attr.rnr_retry == RC_RNR_FOREVER ||
	    requester->rnr_retries_used++ < qp->attr.rnr_retry) {
		rc_wait_rnr_delay(qp, timer_code);
		return;
	}
	count_event(qp->path->counters, COUNTER_RC_RNR_RETRIES_EXCEEDED);
	rc_note_error(qp, RC_REQUESTER, IB_RNR_RETRY_EXC_ERR);
}

NOINLINE void rc_take_nak(struct rc_qp *qp, uint8_t syndrome)
{
	if (syndrome == IB_NAK_SEQUENCE)
		count_event(qp->path->counters, COUNTER_RC_SEQUENCE_NAKS_RECEIVED);
	if ((syndrome & IB_SYNDROME_CLASS) == IB_SYNDROME_RNR)
		wait_for_receive(qp, syndrome & IB_SYNDROME_CODE);
	else if (syndrome == IB_NAK_SEQUENCE)
		rc_retry_once(qp);
	else if (syndrome == IB_NAK_INVALID_REQUEST)
		rc_note_error(qp, RC_REQUESTER, IB_REM_INV_REQ_ERR);
	else if (syndrome == IB_NAK_ACCESS)
		rc_note_error(qp, RC_REQUESTER, IB_REM_ACCESS_ERR);
	else if (syndrome == IB_NAK_OPERATION)
		rc_note_error(qp, RC_REQUESTER, IB_REM_OP_ERR);
	else
		count_drop(qp->path->counters, COUNTER_DROP_MALFORMED);
}

/* An atomic write and a flush are answered by a read response with no data. */
static enum ib_status take_empty_response(struct rc_qp *qp, const struct ib_packet *packet)
{
	if (packet->row->position != IB_ONLY || packet->payload_length)
		return IB_BAD_RESPONSE;
	qp->requester.reads_out--;
	rc_retire(qp, 1);
	return IB_OK;
}

static NOINLINE enum ib_status take_read_response(struct rc_qp *qp,
						  const struct ib_request *request,
						  const struct ib_packet *packet)
{
	uint32_t index = rc_psn_distance(qp, request->first_psn, packet->headers.psn);
	struct ib_slice slice = { index << ib_mtu_shift(qp->attr.mtu), packet->payload_length };
	uint32_t left = rc_read_piece_end(qp, request, index) - slice.offset;
	bool is_last = packet->row->position & IB_LAST;
	struct iovec parts[PACKET_PART_LIMIT];
	unsigned part_count;
	enum ib_status status;

	if (request->operation >= IB_ATOMIC_WRITE)
		return take_empty_response(qp, packet);
	if (request->operation != IB_READ || request->extension_tag)
		return IB_BAD_RESPONSE;
	if (!ib_segment_is_valid(packet, qp->attr.mtu) ||
	    (is_last ? slice.length != left : slice.length >= left))
		return IB_LOCAL_LENGTH;
	status = ib_resolve_slice(qp->memory, ib_request_sges(request), slice,
				  IB_ACCESS_LOCAL_WRITE, parts, &part_count);
	if (status != IB_OK)
		return status;
	if (!ib_place(packet, parts, part_count)) {
		rc_retry_once(qp);
		return IB_OK;
	}
	qp->requester.reads_out -= is_last;
	rc_retire(qp, rc_psn_span(qp, slice.length));
	return IB_OK;
}

static NOINLINE enum ib_status take_atomic_ack(struct rc_qp *qp, const struct ib_request *request,
					       const struct ib_packet *packet)
{
	const uint8_t *found = (const uint8_t *)&packet->headers.operand;
	struct iovec parts[sizeof(uint64_t)];
	unsigned part_count;
	enum ib_status status;

	if (request->operation != IB_COMPARE_SWAP && request->operation != IB_FETCH_ADD)
		return IB_BAD_RESPONSE;
	status = ib_resolve_slice(qp->memory, ib_request_sges(request),
				  (struct ib_slice){ 0, sizeof(uint64_t) }, IB_ACCESS_LOCAL_WRITE,
				  parts, &part_count);
	if (status != IB_OK)
		return status;
	for (unsigned i = 0; i < part_count; found += parts[i++].iov_len)
		pin_write(parts[i].iov_base, found, parts[i].iov_len);
	qp->requester.reads_out--;
	rc_retire(qp, 1);
	return IB_OK;
}

NOINLINE void rc_take_response(struct rc_qp *qp, const struct ib_packet *packet)
{
	const struct ib_headers *headers = &packet->headers;
	uint32_t before = rc_psn_distance(qp, qp->requester.unacked_psn, headers->psn);
	enum ib_status status = IB_OK;

	if (unlikely(before >= in_flight(qp))) {
		qp->path->counters->value[COUNTER_RX_DUPLICATES]++;
		return;
	}
	if (packet->row->kind == IB_KIND_ACK &&
	    likely((headers->syndrome & IB_SYNDROME_CLASS) == IB_SYNDROME_ACK)) {
		if (unlikely(!acknowledge(qp, before + 1)))
			count_event(qp->path->counters, COUNTER_RC_IMPLICIT_NAKS);
		return;
	}
	if (packet->row->kind == IB_KIND_ACK && headers->syndrome == IB_NAK_NO_QP &&
	    qp->attr.is_loopback) {
		/* It says nothing of earlier packets, whose responses a fault may have delayed. */
		if (!before)
			rc_note_error(qp, RC_REQUESTER, IB_RETRY_EXC_ERR);
		return;
	}
	/* Any other response acknowledges what came before its request. */
	if (before && !rc_acknowledge_before(qp, headers->psn)) {
		count_event(qp->path->counters, packet->row->kind == IB_KIND_READ_RESPONSE
							? COUNTER_RC_READ_RESPONSE_GAPS
							: COUNTER_RC_IMPLICIT_NAKS);
		return;
	}
	if (packet->row->kind == IB_KIND_READ_RESPONSE)
		status = take_read_response(qp, qp->requester.queue.oldest, packet);
	else if (packet->row->kind == IB_KIND_ATOMIC_ACK)
		status = take_atomic_ack(qp, qp->requester.queue.oldest, packet);
	else
		rc_take_nak(qp, headers->syndrome);
	if (unlikely(status != IB_OK))
		rc_note_error(qp, RC_REQUESTER, status);
}
