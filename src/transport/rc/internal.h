/* What RC's files share, with each other and with an extension. */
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

static inline bool rc_is_in_flight(const struct rc_qp *qp, uint32_t psn)
{
	return rc_psn_distance(qp, qp->requester.unacked_psn, psn) <
	       rc_psn_distance(qp, qp->requester.unacked_psn, qp->requester.unsent_psn);
}

static inline bool rc_is_resending(const struct rc_qp *qp)
{
	return qp->requester.send_psn != qp->requester.unsent_psn;
}

/* Reads, atomics and flushes: an ACK alone does not complete them. */
static inline bool rc_needs_response(const struct ib_request *request)
{
	return request->operation >= IB_READ;
}

/*
 * A long read may be requested in pieces. Returns the byte offset at which the piece ends that
 * holds the read's packet number `index`.
 */
static inline uint32_t rc_read_piece_end(const struct rc_qp *qp, const struct ib_request *request,
					 uint32_t index)
{
	uint64_t end =
		(uint64_t)(index / request->packets_per_piece + 1) * request->packets_per_piece
		<< ib_mtu_shift(qp->attr.mtu);

	return (uint32_t)MIN_OF(end, request->length);
}

/* Notes the first error. The QP fails at the end of the current call into the transport. */
static inline void rc_note_error(struct rc_qp *qp, enum rc_side side, enum ib_status status)
{
	if (qp->state != RC_RUNNING)
		return;
	qp->state = RC_FAILING;
	qp->status = (uint8_t)status;
	qp->error_side = (uint8_t)side;
}

/* Called when a response makes progress: resets the retry counts and the timeout state. */
static inline void rc_note_progress(struct rc_qp *qp)
{
	struct rc_requester *requester = &qp->requester;

	requester->known_window = 0;
	requester->retries_used = 0;
	requester->rnr_retries_used = 0;
	requester->timeout_extensions = 0;
	requester->wait = (struct rc_wait){ 0 };
	requester->has_gone_back = false;
	requester->has_progressed = true;
}

static inline void rc_allow_probes(struct rc_qp *qp, uint8_t count)
{
	qp->requester.probes_left = MAX_OF(qp->requester.probes_left, count);
}

static inline void rc_schedule_nak(struct rc_qp *qp, uint8_t syndrome)
{
	qp->responder.pending_nak = syndrome;
	qp->responder.has_sent_nak = true;
}

static inline struct ib_headers rc_reply_headers(uint8_t opcode, uint32_t psn, uint32_t msn)
{
	return (struct ib_headers){
		.opcode = opcode,
		.psn = psn,
		.syndrome = IB_ACK_WITHOUT_CREDITS,
		.msn = msn & IB_MSN_MASK,
	};
}

static inline struct rc_resource rc_read_resource(const struct ib_headers *headers)
{
	return (struct rc_resource){
		.address = headers->address,
		.rkey = headers->rkey,
		.length = headers->length,
		.psn = headers->psn,
	};
}

static inline uint8_t rc_resource_flags(const struct rc_resource *resource)
{
	return resource->was_lost ? PACKET_RESENT : 0;
}

/* qp.c */
/* Sends a packet to the peer QP. Without room, queues the QP on the path and returns false. */
bool rc_transmit(struct rc_qp *qp, struct ib_headers *headers, struct packet *packet);
/* The same, for a payload of at most one MTU. */
bool rc_transmit_one(struct rc_qp *qp, struct ib_headers *headers, struct packet *packet);
/* The same as rc_transmit(), for an extension's own opcode. */
bool rc_transmit_as(struct rc_qp *qp, struct ib_headers *headers, struct packet *packet,
		    ib_put_headers_fn *put_headers);
/*
 * The last step of a call into the transport: sends requests or fails the QP, then calls the
 * adapter's progressed().
 */
void rc_progress(struct rc_qp *qp);

/* requester.c */
void rc_send_requests(struct rc_qp *qp);
/* Adds a zeroed request of one PSN ahead of all that have not begun. NULL if there are none. */
struct ib_request *rc_jump_queue(struct rc_qp *qp);
bool rc_window_is_open(struct rc_qp *qp);
/* Advance send_psn within a request: rc_note_sent() after a packet, rc_pass() without one. */
void rc_note_sent(struct rc_qp *qp, const struct ib_request *request, uint32_t psn_count,
		  uint32_t payload_length);
void rc_pass(struct rc_qp *qp, const struct ib_request *request, uint32_t psn_count);
/* Whether a packet in flight is sure to draw a response, so that a timeout means a loss. */
bool rc_expects_response(const struct rc_qp *qp);

/* completer.c */
void rc_take_response(struct rc_qp *qp, const struct ib_packet *packet);
/* Marks the next `count` PSNs, all of the oldest request, as done. Completes it at its last PSN. */
void rc_retire(struct rc_qp *qp, uint32_t count);
/* Acknowledges the PSNs before `psn`. False if a read or atomic among them lost its response. */
bool rc_acknowledge_before(struct rc_qp *qp, uint32_t psn);
/* Handles a NAK or an RNR NAK for the oldest unacknowledged PSN. */
void rc_take_nak(struct rc_qp *qp, uint8_t syndrome);
/*
 * Each goes back to the oldest unacknowledged PSN. rc_retry() uses up a retry. rc_retry_once() does
 * nothing if the QP has gone back since its last progress. rc_wait_rnr_delay() resends only after
 * the RNR delay.
 */
void rc_retry(struct rc_qp *qp);
void rc_retry_once(struct rc_qp *qp);
void rc_wait_rnr_delay(struct rc_qp *qp, unsigned timer_code);
/* Goes back likewise, without using up a retry. */
void rc_go_back(struct rc_qp *qp);

/* timeout.c */
/*
 * Only a timeout reveals the loss of a last packet, or of a retransmitted one. So after a loss, on
 * a path with probe_ns set, the timeout is preceded by shorter waits that double. Each ends in a
 * probe: a retransmission that uses no retry. rc_next_wait_ns() returns the next wait. When that is
 * over, rc_takes_probe() returns whether it was a short one, so that a probe is due.
 */
uint64_t rc_next_wait_ns(const struct rc_qp *qp, struct rc_wait *wait);
bool rc_takes_probe(struct rc_qp *qp, struct rc_wait *wait);
/*
 * Called at each timeout. With no retry left, a real adapter would have responded by now, but the
 * peer's process may not have run yet. So until the path's minimum timeout has passed, this
 * restarts the timer and returns true. Every few times it gives a retry back instead, and returns
 * false.
 */
bool rc_extend_timeout(struct rc_qp *qp, struct timer *timer, uint8_t *retries_used,
		       uint16_t *timeout_extensions);
void rc_start_timer(struct rc_qp *qp);
void rc_on_timer(struct timer *timer, uint64_t now_ns);

/* responder.c */
void rc_take_request(struct rc_batch *batch, struct rc_qp *qp, const struct ib_packet *packet);
/*
 * Counts a request whose PSN is not the expected one. Returns true for a duplicate. For a PSN that
 * is ahead, schedules a sequence NAK unless a NAK is outstanding.
 */
bool rc_handle_unexpected_psn(struct rc_qp *qp, uint32_t psn);
/*
 * Schedules what the expected request's outcome calls for: no NAK, an RNR NAK, a sequence NAK to
 * have it resent, or a NAK that ends the connection.
 */
void rc_schedule_response(struct rc_qp *qp, enum ib_status outcome);
void rc_refuse(struct rc_qp *qp, enum ib_status status);

/* responses.c */
/* These execute a request that needs a response of its own, and return IB_OK or an error. */
enum ib_status rc_take_read(struct rc_qp *qp, const struct ib_headers *headers);
enum ib_status rc_take_atomic(struct rc_qp *qp, const struct ib_headers *headers);
enum ib_status rc_take_atomic_write(struct rc_qp *qp, const struct ib_packet *packet);
enum ib_status rc_take_flush(struct rc_qp *qp, const struct ib_headers *headers);
void rc_replay(struct rc_qp *qp, const struct ib_packet *packet);
/*
 * rc_queue_response() queues the response to the expected request, and advances expected_psn.
 * rc_queue_replay() queues the response to a duplicate request.
 */
void rc_queue_response(struct rc_qp *qp, struct rc_resource resource);
void rc_queue_replay(struct rc_qp *qp, struct rc_resource resource);
/* The number of responder resources in use, not counting replays. */
unsigned rc_resources_held(const struct rc_qp *qp);
/* Returns whether nothing is left to send. */
bool rc_send_responses(struct rc_qp *qp);
