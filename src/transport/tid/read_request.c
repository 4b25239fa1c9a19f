/*
 * A read's requester. It allocates TIDs for its own pages, and each READ_REQ carries the grant of
 * one segment.
 *
 * Responses have IB PSNs as well as KDETH PSNs, so RC tracks them like those of any read, with its
 * own timer and retries. A segment is always requested again from its start, but data that has
 * arrived is kept.
 */
#include "transport/tid/internal.h"

/* The segment that has an IB PSN, or NULL. */
static struct tid_segment *find_segment(const struct tid_qp *tid, uint32_t psn)
{
	const struct tid_ring *ring = &tid->reader.allocator.allocated;

	for (unsigned i = 0; i < ring->count; i++) {
		struct tid_segment *segment = tid_ring_at(ring, i);

		if (rc_psn_distance(tid->rc, segment->ib_psn, psn) <
		    tid_packets_in(segment, segment->length))
			return segment;
	}
	return NULL;
}

static bool follows_ordinary_read(const struct rc_qp *qp, const struct ib_request *request)
{
	for (const struct ib_request *earlier = qp->requester.queue.oldest; earlier != request;
	     earlier = earlier->next)
		if (earlier->operation == IB_READ && !earlier->extension_tag)
			return true;
	return false;
}

/* TID reads are answered in order, so a fence need not wait for those. */
static bool may_begin(const struct tid_qp *tid, const struct ib_request *request)
{
	const struct rc_requester *requester = &tid->rc->requester;

	if (requester->is_paused || requester->unordered_out)
		return false;
	return requester->reads_out == tid->reader.segments_out ||
	       (!request->is_fenced && !follows_ordinary_read(tid->rc, request));
}

static bool may_ask(const struct tid_qp *tid, const struct ib_request *request)
{
	const struct rc_qp *qp = tid->rc;
	const struct rc_requester *requester = &qp->requester;
	uint32_t asked = rc_psn_distance(qp, request->first_psn, requester->send_psn);
	uint32_t unanswered =
		MIN_OF(asked, rc_psn_distance(qp, requester->unacked_psn, requester->send_psn));

	if (requester->reads_out >= MAX_OF(qp->attr.max_rd_atomic, 1) ||
	    requester->reads_out >= RC_READ_DEPTH_LIMIT ||
	    unanswered > (tid->peer.max_read - 1U) * request->packets_per_piece)
		return false;
	return asked || may_begin(tid, request);
}

static struct tid_segment *allocate_next(struct tid_qp *tid, const struct ib_request *request)
{
	const struct rc_qp *qp = tid->rc;
	uint32_t index = rc_psn_distance(qp, request->first_psn, qp->requester.send_psn);
	uint32_t offset = index << ib_mtu_shift(qp->attr.mtu);
	uint32_t length = rc_read_piece_end(qp, request, index) - offset;
	const struct tid_allocation allocation = {
		.buffers = ib_request_sges(request),
		.slice = { offset, length },
		.mtu = qp->attr.mtu,
		.sequence_room = rc_psn_span(qp, length),
	};
	struct tid_segment *segment = tid_allocate(&tid->reader.allocator, &allocation);

	if (segment) {
		segment->ib_psn = qp->requester.send_psn;
		segment->request_offset = offset;
		segment->ends_request = offset + length == request->length;
	}
	return segment;
}

static bool ask(struct tid_qp *tid, const struct ib_request *request,
		const struct tid_segment *segment)
{
	struct ib_headers headers = {
		.opcode = IB_OP_TID_READ_REQ,
		.psn = segment->ib_psn,
		.address = request->remote_address + segment->request_offset,
		.rkey = request->rkey,
		.length = segment->length,
	};

	return tid_send_control(tid, &headers, segment);
}

bool tid_send_read_request(struct tid_qp *tid, struct ib_request *request)
{
	struct rc_qp *qp = tid->rc;
	bool is_new = !rc_is_resending(qp);
	struct tid_segment *segment;
	uint32_t end;

	if (!rc_window_is_open(qp) || (is_new && !may_ask(tid, request)))
		return false;
	segment = find_segment(tid, qp->requester.send_psn);
	if (!segment)
		segment = allocate_next(tid, request);
	if (!segment || !ask(tid, request, segment))
		return false;
	if (is_new) {
		qp->requester.reads_out++;
		tid->reader.segments_out++;
		tid_count(tid, TID_COUNT_READ_REQUESTS, !segment->request_offset);
	}
	end = rc_psn_add(qp, segment->ib_psn, tid_packets_in(segment, segment->length));
	rc_note_sent(qp, request, rc_psn_distance(qp, qp->requester.send_psn, end), 0);
	return true;
}

static void finish_segment(struct tid_qp *tid, const struct tid_segment *segment)
{
	struct tid_allocator *allocator = &tid->reader.allocator;
	bool ends_request = segment->ends_request;

	tid_count(tid, TID_COUNT_READ_BYTES, segment->length);
	tid->rc->requester.reads_out--;
	tid->reader.segments_out--;
	tid_free_oldest(allocator);
	/* Keep the flow if a later read has reserved slots, or is waiting for them. */
	if (ends_request && !allocator->allocated.count && !allocator->claim.reserved_pairs &&
	    !list_is_linked(&allocator->claim.in_queue))
		tid_release_flow(&allocator->claim);
}

/*
 * `segment` is the oldest. A burst that responds to a repeated request can overlap data that has
 * arrived already. If the burst cannot be placed, that data must be received again too.
 */
static void take_data(struct tid_qp *tid, struct tid_segment *segment, uint32_t offset,
		      const struct ib_packet *packet)
{
	struct rc_qp *qp = tid->rc;
	uint32_t end = offset + packet->payload_length;
	uint32_t packets = tid_packets_in(segment, end);
	uint32_t retired = rc_psn_distance(qp, segment->ib_psn, qp->requester.unacked_psn);
	enum ib_status status = tid_store(&tid->reader.allocator, segment, offset, packet);

	if (status == IB_NOT_PLACED) {
		segment->done = offset;
		rc_retry_once(qp);
		return;
	}
	if (status != IB_OK) {
		rc_note_error(qp, RC_REQUESTER, status);
		return;
	}
	segment->done = end;
	if (end == segment->length)
		finish_segment(tid, segment);
	if (packets > retired)
		rc_retire(qp, packets - retired);
}

void tid_take_read_response(struct tid_qp *tid, const struct ib_packet *packet)
{
	struct rc_qp *qp = tid->rc;
	uint32_t ib_psn = KDETH(packet->headers).verbs_psn & PSN_MASK_31;
	struct tid_segment *segment = find_segment(tid, ib_psn);
	uint32_t offset;

	if (!segment || !tid_offset_of(segment, packet->headers.psn, &offset)) {
		tid_count_duplicate(tid);
		return;
	}
	if (offset + packet->payload_length <= segment->done) {
		/* The responder is resending towards the gap, and a timeout would restart it. */
		qp->requester.has_progressed = true;
		tid_count_duplicate(tid);
		return;
	}
	if (!psn_precedes(PSN_MASK_31, segment->ib_psn, qp->requester.unsent_psn) ||
	    !tid_fits_at(segment, offset, packet)) {
		tid_drop(tid, COUNTER_DROP_MALFORMED);
		return;
	}
	if (rc_is_in_flight(qp, segment->ib_psn) && !rc_acknowledge_before(qp, segment->ib_psn)) {
		tid_drop(tid, COUNTER_DROP_OUT_OF_SEQUENCE);
	} else if (offset > segment->done) {
		tid_drop(tid, COUNTER_DROP_OUT_OF_SEQUENCE);
		rc_retry_once(qp);
	} else {
		take_data(tid, segment, offset, packet);
	}
}

void tid_on_reader_turn(struct timer *turn, uint64_t now_ns)
{
	(void)now_ns;
	rc_doorbell(container_of(turn, struct tid_qp, reader.allocator.claim.turn)->rc);
}
