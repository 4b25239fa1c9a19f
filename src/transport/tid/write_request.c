/*
 * A write's requester, in the space of IB PSNs: one WRITE_REQ asks for the whole length, and each
 * of its PSNs is answered by the grant of one segment. RC's timer and retry count cover this half.
 */
#include "transport/tid/internal.h"

/* As many as a ring of eight records can tell apart. */
enum {
	UNACKED_SEGMENT_LIMIT = 7
};

static uint32_t offset_of_psn(const struct rc_qp *qp, const struct ib_request *request,
			      uint32_t psn)
{
	return rc_psn_distance(qp, request->first_psn, psn) * request->packets_per_piece
	       << ib_mtu_shift(qp->attr.mtu);
}

static bool may_begin(const struct rc_qp *qp, const struct ib_request *request)
{
	const struct rc_requester *requester = &qp->requester;

	return !requester->is_paused && !(request->is_fenced && requester->reads_out) &&
	       requester->unordered_out < TID_WRITES_OUT_LIMIT;
}

/* Checks the SGEs first. If a bad one were found after the grants, the responder would fail too. */
static enum ib_status check_source(const struct rc_qp *qp, const struct ib_request *request)
{
	struct iovec parts[PACKET_PART_LIMIT];
	unsigned part_count;

	return ib_resolve_slice(qp->memory, ib_request_sges(request),
				(struct ib_slice){ 0, request->length }, IB_ACCESS_LOCAL_READ,
				parts, &part_count);
}

static bool ask_from(struct tid_qp *tid, const struct ib_request *request, uint32_t psn)
{
	uint32_t offset = offset_of_psn(tid->rc, request, psn);
	struct ib_headers headers = {
		.opcode = IB_OP_TID_WRITE_REQ,
		.psn = psn,
		.address = request->remote_address + offset,
		.rkey = request->rkey,
		.length = request->length - offset,
	};

	return tid_send_control(tid, &headers, NULL);
}

static bool begin(struct tid_qp *tid, struct ib_request *request)
{
	struct tid_writer *writer = &tid->writer;
	struct rc_qp *qp = tid->rc;

	if (!may_begin(qp, request))
		return false;
	request->status = (uint8_t)check_source(qp, request);
	if (request->status || !ask_from(tid, request, request->first_psn))
		return false;
	if (!qp->requester.unordered_out++)
		writer->unacked_psn = request->first_psn;
	if (!writer->ungranted) {
		writer->ungranted = request;
		writer->ungranted_psn = request->first_psn;
	}
	tid_count(tid, TID_COUNT_WRITE_REQUESTS, 1);
	rc_note_sent(qp, request, request->psn_count, 0);
	return true;
}

/* RC has gone back to its oldest PSN, but only the grants that are missing are asked for. */
static bool repeat(struct tid_qp *tid, struct ib_request *request)
{
	const struct tid_writer *writer = &tid->writer;
	struct rc_qp *qp = tid->rc;
	uint32_t end = rc_psn_add(qp, request->first_psn, request->psn_count);
	uint32_t left = rc_psn_distance(qp, qp->requester.send_psn, end);

	if (!psn_precedes(PSN_MASK_31, writer->ungranted_psn, end)) {
		rc_pass(qp, request, left);
		return true;
	}
	if (!ask_from(tid, request,
		      request == writer->ungranted ? writer->ungranted_psn : request->first_psn))
		return false;
	rc_note_sent(qp, request, left, 0);
	return true;
}

bool tid_send_write_request(struct tid_qp *tid, struct ib_request *request)
{
	if (tid->writer.is_halted)
		return false;
	return rc_is_resending(tid->rc) ? repeat(tid, request) : begin(tid, request);
}

static bool has_room_for_grant(const struct tid_writer *writer)
{
	const struct tid_ring *ring = &writer->granted;

	return ring->count < UNACKED_SEGMENT_LIMIT ||
	       (ring->count < TID_RING_SIZE &&
		tid_ring_at(ring, ring->count - UNACKED_SEGMENT_LIMIT)->request !=
			writer->ungranted);
}

/* A RESYNC has renumbered its segment since this grant was sent. */
static bool is_outdated(const struct tid_writer *writer, const struct ib_headers *grant)
{
	return writer->generation != TID_IDLE_GENERATION &&
	       tid_generation_precedes(tid_generation_of(KDETH(*grant).flow_psn),
				       writer->generation);
}

static void store_grant(struct tid_qp *tid, const struct ib_packet *packet)
{
	struct tid_writer *writer = &tid->writer;
	struct rc_qp *qp = tid->rc;
	struct ib_request *request = writer->ungranted;
	struct tid_segment *segment = tid_ring_at(&writer->granted, writer->granted.count);
	uint32_t offset = offset_of_psn(qp, request, writer->ungranted_psn);
	uint32_t full_length = request->packets_per_piece << ib_mtu_shift(qp->attr.mtu);

	*segment = (struct tid_segment){
		.ib_psn = writer->ungranted_psn,
		.length = MIN_OF(request->length - offset, full_length),
		.mtu = qp->attr.mtu,
		.ends_request = request->length - offset <= full_length,
		.request = request,
		.request_offset = offset,
	};
	if (!tid_read_grant(segment, packet)) {
		rc_note_error(qp, RC_REQUESTER, IB_FLUSHED);
		return;
	}
	writer->granted.count++;
	writer->tid_socket = KDETH(packet->headers).tid_socket;
	writer->generation = tid_generation_of(segment->first_psn);
	writer->has_asked_again = false;
	writer->ungranted_psn = rc_psn_add(qp, writer->ungranted_psn, 1);
	/* Only a TID write can be sent while this one awaits a grant, so `next` is one too. */
	if (segment->ends_request)
		writer->ungranted =
			writer->ungranted_psn == qp->requester.unsent_psn ? NULL : request->next;
	rc_note_progress(qp);
}

/* Whether a grant is owed for this PSN. */
static bool is_ungranted(const struct tid_qp *tid, uint32_t psn)
{
	const struct rc_qp *qp = tid->rc;
	uint32_t first = tid->writer.ungranted_psn;

	return tid->writer.ungranted &&
	       rc_psn_distance(qp, first, psn) <
		       rc_psn_distance(qp, first, qp->requester.unsent_psn);
}

/* Every grant after a lost one reveals the same loss, which must cost only one retry. */
static void ask_again(struct tid_qp *tid)
{
	if (tid->writer.has_asked_again || tid->rc->requester.awaits_rnr_timer)
		return;
	tid->writer.has_asked_again = true;
	rc_allow_probes(tid->rc, RC_PROBES_PER_GAP);
	rc_retry(tid->rc);
}

void tid_take_grant(struct tid_qp *tid, const struct ib_packet *packet)
{
	struct tid_writer *writer = &tid->writer;
	const struct ib_headers *headers = &packet->headers;

	if (!is_ungranted(tid, headers->psn) || is_outdated(writer, headers)) {
		tid_count_duplicate(tid);
		return;
	}
	/* No data leaves before the reads ahead of it have been answered. */
	if (!rc_acknowledge_before(tid->rc, writer->unacked_psn))
		return;
	if (headers->psn != writer->ungranted_psn) {
		tid_drop(tid, COUNTER_DROP_OUT_OF_SEQUENCE);
		ask_again(tid);
	} else if (has_room_for_grant(writer)) {
		store_grant(tid, packet);
	} else {
		tid_drop(tid, COUNTER_DROP_NOT_READY);
	}
}

static void take_nak(struct tid_qp *tid, const struct ib_headers *nak)
{
	bool is_rnr = (nak->syndrome & IB_SYNDROME_CLASS) == IB_SYNDROME_RNR;

	if (!is_rnr && nak->syndrome != IB_NAK_SEQUENCE) {
		/* A responder refuses a request only once those before it are done. */
		tid_retire_before(tid, nak->psn);
		rc_take_nak(tid->rc, nak->syndrome);
	} else if (!is_ungranted(tid, nak->psn)) {
		tid_count_duplicate(tid);
	} else if (is_rnr) {
		/* The responder lacks flows or slots, which is nothing to spend rnr_retry on. */
		tid->writer.has_asked_again = false;
		rc_wait_rnr_delay(tid->rc, nak->syndrome & IB_SYNDROME_CODE);
	} else {
		ask_again(tid);
	}
}

/* An ordinary ACK says only that a WRITE_REQ has arrived, which completes nothing. */
bool tid_take_response_to_writes(struct tid_qp *tid, const struct ib_packet *packet)
{
	const struct ib_headers *headers = &packet->headers;
	uint32_t first = tid->writer.unacked_psn;

	if (!rc_is_in_flight(tid->rc, headers->psn) ||
	    psn_precedes(PSN_MASK_31, headers->psn, first))
		return false;
	if (!rc_acknowledge_before(tid->rc, first))
		return true;
	if (packet->row->kind != IB_KIND_ACK)
		rc_note_error(tid->rc, RC_REQUESTER, IB_BAD_RESPONSE);
	else if ((headers->syndrome & IB_SYNDROME_CLASS) != IB_SYNDROME_ACK)
		take_nak(tid, headers);
	return true;
}
