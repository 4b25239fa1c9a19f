/* The requester: turns requests into packets, for the first time or as retransmissions. */
#include "transport/rc/extension.h"

enum {
	/* Go-back-N resends all of this after a loss, however small the packets. */
	LOSSY_WINDOW_PSNS = 128,
	SMALLEST_WINDOW_PSNS = 4,
};

static uint32_t window_psns(const struct rc_qp *qp)
{
	const struct path *path = qp->path;
	uint32_t psns = path_limits(path).window >> ib_mtu_shift(qp->attr.mtu);

	if (path_limits(path).is_lossy)
		psns = MIN_OF(psns, LOSSY_WINDOW_PSNS);
	return MAX_OF(psns, SMALLEST_WINDOW_PSNS);
}

inline void rc_post(struct rc_qp *qp, struct ib_request *request)
{
	struct rc_requester *requester = &qp->requester;

	request->first_psn = requester->next_psn;
	request->psn_count =
		unlikely(request->operation == IB_FLUSH) ? 1 : rc_psn_span(qp, request->length);
	request->packets_per_piece = request->psn_count;
	if (unlikely(qp->extension))
		qp->extension->ops->convert(qp, request);
	requester->next_psn = rc_psn_add(qp, request->first_psn, request->psn_count);
	request_queue_push(&requester->queue, request);
	if (!requester->sending)
		requester->sending = request;
}

struct ib_request *rc_jump_queue(struct rc_qp *qp)
{
	struct rc_requester *requester = &qp->requester;
	struct ib_request **link = &requester->queue.oldest;
	struct ib_request *request;

	while (*link && psn_precedes(qp->attr.psn_mask, (*link)->first_psn, requester->unsent_psn))
		link = &(*link)->next;
	if (!*link)
		return NULL;
	request = request_queue_insert(&requester->queue, link);
	request->first_psn = request->next->first_psn;
	request->psn_count = 1;
	if (requester->sending == request->next)
		requester->sending = request;
	for (struct ib_request *later = request->next; later; later = later->next)
		later->first_psn = rc_psn_add(qp, later->first_psn, 1);
	requester->next_psn = rc_psn_add(qp, requester->next_psn, 1);
	return request;
}

static NOINLINE bool ask_for_window(struct rc_qp *qp, uint32_t in_flight)
{
	uint32_t psns = window_psns(qp);

	/* Do not cache the window while retransmitting, since each resent packet may shrink it. */
	qp->requester.known_window = rc_is_resending(qp) ? 0 : psns;
	return in_flight < psns;
}

bool rc_window_is_open(struct rc_qp *qp)
{
	uint32_t in_flight = rc_psn_distance(qp, qp->requester.unacked_psn, qp->requester.send_psn);

	return in_flight < SMALLEST_WINDOW_PSNS || in_flight < qp->requester.known_window ||
	       ask_for_window(qp, in_flight);
}

/* A retransmission needs only an open window: it passed the other checks when first sent. */
static bool may_send(struct rc_qp *qp, const struct ib_request *request)
{
	const struct rc_requester *requester = &qp->requester;

	if (!rc_window_is_open(qp))
		return false;
	if (unlikely(rc_is_resending(qp)))
		return true;
	if (requester->send_psn == request->first_psn &&
	    (requester->is_paused || requester->unordered_out ||
	     (request->is_fenced && requester->reads_out)))
		return false;
	return !rc_needs_response(request) ||
	       requester->reads_out < MAX_OF(qp->attr.max_rd_atomic, 1);
}

bool rc_expects_response(const struct rc_qp *qp)
{
	const struct rc_requester *requester = &qp->requester;
	const struct ib_request *oldest = requester->queue.oldest;
	uint32_t out = rc_psn_distance(qp, requester->unacked_psn, requester->send_psn);

	return out && (out >= SMALLEST_WINDOW_PSNS || requester->sending != oldest ||
		       rc_needs_response(oldest));
}

/* A packet being built. */
struct outgoing {
	struct ib_headers *headers;
	struct packet *packet;
	uint32_t psn_count;
};

static struct ib_slice next_slice(const struct rc_qp *qp, const struct ib_request *request,
				  uint32_t index)
{
	uint32_t offset = index << ib_mtu_shift(qp->attr.mtu);
	uint32_t left = request->length - offset;

	return (struct ib_slice){ offset,
				  request->operation >= IB_WRITE
					  ? ib_copied_segment_length(qp->path, qp->attr.mtu, left)
					  : ib_segment_length(qp->path, qp->attr.mtu, left) };
}

/* out->psn_count must be set. */
static ALWAYS_INLINE enum ib_status build_data(const struct rc_qp *qp,
					       const struct ib_request *request,
					       struct ib_slice slice, struct iovec *parts,
					       struct outgoing *out)
{
	bool is_write = request->operation >= IB_WRITE;
	enum ib_position position = ib_position_of(slice, request->length);
	unsigned part_count;
	enum ib_status status = ib_resolve_slice(qp->memory, ib_request_sges(request), slice,
						 IB_ACCESS_LOCAL_READ, parts, &part_count);

	out->headers->opcode = ib_data_opcode(request->operation, position);
	out->headers->is_solicited =
		request->is_solicited && (position & IB_LAST) && request->operation != IB_WRITE;
	/* Set AckReq often enough that even the smallest window has a packet with it. */
	out->headers->ack_req = (position & IB_LAST) || out->psn_count > 1 ||
				out->headers->psn % SMALLEST_WINDOW_PSNS == 0;
	out->headers->address = request->remote_address;
	out->headers->length = request->length;
	out->headers->immediate = request->immediate;
	out->packet->payload = parts;
	out->packet->payload_parts = (uint8_t)part_count;
	out->packet->payload_length = slice.length;
	out->packet->flags = (is_write ? 0 : PACKET_STABLE) |
			     (request->operation == IB_WRITE ? PACKET_ONE_SIDED : 0);
	return status;
}

static void build_read_or_atomic(const struct rc_qp *qp, struct ib_request *request, uint32_t index,
				 struct iovec *part, struct outgoing *out)
{
	uint32_t offset = index << ib_mtu_shift(qp->attr.mtu);

	out->headers->ack_req = true;
	out->headers->address = request->remote_address + offset;
	out->packet->flags = PACKET_ONE_SIDED;
	out->psn_count = 1;
	if (request->operation == IB_READ) {
		/* Responses are not paced, so on a lossy path a read is requested in pieces. */
		if (!index && !rc_is_resending(qp) && path_limits(qp->path).is_lossy)
			request->packets_per_piece = window_psns(qp) / 2;
		out->headers->opcode = IB_OP_READ_REQUEST;
		out->headers->length = rc_read_piece_end(qp, request, index) - offset;
		out->psn_count = rc_psn_span(qp, out->headers->length);
	} else if (request->operation == IB_FLUSH) {
		out->headers->opcode = IB_OP_FLUSH;
		out->headers->length = request->length;
		out->headers->immediate = request->immediate;
	} else if (request->operation == IB_ATOMIC_WRITE) {
		*part = (struct iovec){ &request->operand, sizeof(request->operand) };
		out->headers->opcode = IB_OP_ATOMIC_WRITE;
		out->headers->length = sizeof(request->operand);
		out->packet->payload = part;
		out->packet->payload_parts = 1;
		out->packet->payload_length = sizeof(request->operand);
	} else {
		out->headers->opcode =
			request->operation == IB_FETCH_ADD ? IB_OP_FETCH_ADD : IB_OP_COMPARE_SWAP;
		out->headers->operand = request->operand;
		out->headers->compare = request->compare;
	}
}

inline void rc_pass(struct rc_qp *qp, const struct ib_request *request, uint32_t psn_count)
{
	struct rc_requester *requester = &qp->requester;
	uint32_t sent_before = rc_psn_distance(qp, requester->send_psn, requester->unsent_psn);

	requester->send_psn = rc_psn_add(qp, requester->send_psn, psn_count);
	if (likely(psn_count > sent_before))
		requester->unsent_psn = requester->send_psn;
	if (rc_psn_distance(qp, request->first_psn, requester->send_psn) == request->psn_count)
		requester->sending = request->next;
	if (unlikely(requester->timer.deadline_ns == NEVER_NS) && rc_expects_response(qp))
		rc_start_timer(qp);
}

inline void rc_note_sent(struct rc_qp *qp, const struct ib_request *request, uint32_t psn_count,
			 uint32_t payload_length)
{
	if (unlikely(rc_is_resending(qp)))
		ib_count(qp->path, COUNTER_RETRANS_PKTS, qp->attr.mtu, payload_length);
	rc_pass(qp, request, psn_count);
}

static ALWAYS_INLINE bool try_early_write(struct rc_qp *qp, const struct outgoing *out)
{
	const struct ib_headers *headers = out->headers;

	return headers->opcode == IB_OP_WRITE_ONLY &&
	       qp->requester.unacked_psn == qp->requester.unsent_psn && out->psn_count == 1 &&
	       out->packet->payload_parts == 1 && path_carries_mtu(qp->path, qp->attr.mtu) &&
	       early_write_try(qp->path,
			       &(struct write_identity){ headers->psn, qp->attr.dest_qpn,
							 headers->rkey, qp->attr.pkey },
			       headers->address, out->packet->payload);
}

/*
 * `is_short` is a constant: the request is a send or a write of one packet from one SGE, and is
 * going out for the first time. The compiler drops most of the work for that case.
 */
static ALWAYS_INLINE bool send_packet(struct rc_qp *qp, struct ib_request *request,
				      struct iovec *parts, bool is_short)
{
	uint32_t psn = qp->requester.send_psn;
	uint32_t index = is_short ? 0 : rc_psn_distance(qp, request->first_psn, psn);
	bool is_resent = !is_short && rc_is_resending(qp);
	bool needs_response = !is_short && rc_needs_response(request);
	struct ib_headers headers;
	struct packet packet = { 0 };
	struct outgoing out = { &headers, &packet, 1 };
	bool is_placed;

	headers.psn = psn;
	headers.rkey = request->rkey;
	headers.is_solicited = false;
	if (needs_response) {
		build_read_or_atomic(qp, request, index, parts, &out);
	} else {
		struct ib_slice slice = is_short ? (struct ib_slice){ 0, request->length }
						 : next_slice(qp, request, index);

		if (!is_short)
			out.psn_count = rc_psn_span(qp, slice.length);
		request->status = (uint8_t)build_data(qp, request, slice, parts, &out);
	}
	if (unlikely(request->status))
		return false;
	if (is_resent)
		packet.flags |= PACKET_RESENT;
	is_placed = try_early_write(qp, &out);
	if (unlikely(is_placed)) {
		packet.flags |= PACKET_PLACED;
		headers.ack_req = false;
	}
	if (!(is_short ? rc_transmit_one(qp, &headers, &packet)
		       : rc_transmit(qp, &headers, &packet)))
		return false;
	qp->requester.reads_out += needs_response && !is_resent;
	if (is_short)
		rc_pass(qp, request, 1);
	else
		rc_note_sent(qp, request, out.psn_count, packet.payload_length);
	if (unlikely(is_placed))
		rc_retire(qp, 1);
	return true;
}

static NOINLINE bool send_any(struct rc_qp *qp, struct ib_request *request)
{
	struct iovec parts[PACKET_PART_LIMIT];

	if (request->extension_tag)
		return qp->extension->ops->send_request(qp, request);
	return may_send(qp, request) && send_packet(qp, request, parts, false);
}

static inline bool send_next(struct rc_qp *qp, struct ib_request *request)
{
	struct iovec part;

	if (likely(request->psn_count == 1 && request->sge_count == 1 && !request->extension_tag &&
		   !rc_needs_response(request) && !rc_is_resending(qp)))
		return may_send(qp, request) && send_packet(qp, request, &part, true);
	return send_any(qp, request);
}

void rc_send_requests(struct rc_qp *qp)
{
	struct rc_requester *requester = &qp->requester;
	struct ib_request *request = requester->sending;

	if (unlikely(!requester->is_started || requester->awaits_rnr_timer))
		return;
	while (request && likely(!request->status) && send_next(qp, request))
		request = requester->sending;
	/* A failed request is reported only once those before it have completed. */
	if (request && unlikely(request->status) && request == requester->queue.oldest)
		rc_note_error(qp, RC_REQUESTER, request->status);
}
