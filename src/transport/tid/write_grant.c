/*
 * A write's responder, in the space of IB PSNs. It checks requests, allocates TIDs for their
 * segments in order as flows and slots allow, and frees them if the requester falls silent.
 *
 * A segment is granted only once its PSN is before RC's expected_psn. An RNR NAK moves expected_psn
 * back, so segments allocated during the RNR delay are not granted until the requester asks again.
 */
#include <string.h>

#include "transport/tid/internal.h"

enum {
	LINK_BYTES_PER_US = 12500, /* 100 Gb/s */
	RNR_CODE_COUNT = 32,
	GRANT_TIMEOUTS = 56, /* requester timeouts: far more than its retries take */
	/* Each of the last this many timeouts begins by repeating a grant. */
	GRANT_REPEATS = 7,
};

static uint32_t end_psn(const struct tid_qp *tid, const struct tid_write *write)
{
	return rc_psn_add(tid->rc, write->first_psn,
			  tid_segments_in(write->target.length, tid->granter.segment_length));
}

static bool has_psn(const struct tid_qp *tid, const struct tid_write *write, uint32_t psn)
{
	return rc_psn_distance(tid->rc, write->first_psn, psn) <
	       rc_psn_distance(tid->rc, write->first_psn, end_psn(tid, write));
}

/* A requester may only be waiting for a core, so we wait longer for it than it would for us. */
static uint64_t grant_timeout_ns(const struct tid_qp *tid)
{
	uint64_t timeout_ns = ib_timeout_ns(tid->peer.timeout);

	if (tid->granter.grant_repeats)
		return timeout_ns;
	return (GRANT_TIMEOUTS - GRANT_REPEATS) * timeout_ns +
	       2 * silence_min_timeout_ns(tid->rc->path);
}

static void restart_grant_timer(struct tid_qp *tid, uint8_t grant_repeats)
{
	struct tid_granter *granter = &tid->granter;

	granter->has_heard = false;
	granter->grant_repeats = grant_repeats;
	tid_restart_timer(tid, &granter->grant_timer, &granter->silence,
			  granter->allocator.allocated.count ? grant_timeout_ns(tid) : 0);
}

/* The RNR timer code for the time that the QPs ahead in the queue may need to move their data. */
static uint8_t rnr_code(const struct tid_qp *tid)
{
	const struct tid_claim *claim = &tid->granter.allocator.claim;
	uint64_t bytes_each = claim->flow == TID_NO_FLOW
				      ? (TID_RESYNC_SEQUENCE + 1U)
						<< ib_mtu_shift(tid->rc->attr.mtu)
				      : tid->granter.segment_length;
	uint64_t wait_ns = tid_claim_position(claim) * bytes_each / LINK_BYTES_PER_US * NS_PER_US;

	for (unsigned code = 1; code < RNR_CODE_COUNT; code++)
		if (ib_rnr_delay_ns(code) >= wait_ns)
			return (uint8_t)code;
	return 0;
}

/* Sends an RNR NAK for the first unallocated segment. Later writes are dropped, to be resent. */
static void stall(struct tid_qp *tid)
{
	struct tid_granter *granter = &tid->granter;
	struct rc_responder *responder = &tid->rc->responder;
	uint8_t kept = granter->allocated_writes + 1;

	responder->msn -= granter->write_count - kept;
	responder->expected_psn = granter->unallocated_psn;
	granter->write_count = kept;
	granter->deferred = IB_OK;
	granter->is_stalled = true;
	rc_schedule_nak(tid->rc, IB_SYNDROME_RNR | rnr_code(tid));
}

static bool allocate_next(struct tid_qp *tid)
{
	struct tid_granter *granter = &tid->granter;
	const struct rc_qp *qp = tid->rc;
	const struct tid_write *write = &granter->writes[granter->allocated_writes];
	uint32_t offset = rc_psn_distance(qp, write->first_psn, granter->unallocated_psn) *
			  granter->segment_length;
	uint32_t left = write->target.length - offset;
	const struct tid_allocation allocation = {
		.buffers = { &write->target, 1 },
		.slice = { offset, MIN_OF(left, granter->segment_length) },
		.mtu = qp->attr.mtu,
		.sequence_room = rc_psn_span(qp, granter->segment_length),
	};
	struct tid_segment *segment = tid_allocate(&granter->allocator, &allocation);

	if (!segment)
		return false;
	if (granter->allocator.allocated.count == 1)
		tid_await_socket(tid);
	segment->ib_psn = granter->unallocated_psn;
	segment->ends_request = left == segment->length;
	segment->grant_pending = true;
	granter->unallocated_psn = rc_psn_add(qp, granter->unallocated_psn, 1);
	granter->allocated_writes += segment->ends_request;
	return true;
}

static void allocate_segments(struct tid_qp *tid)
{
	struct tid_granter *granter = &tid->granter;

	while (granter->allocated_writes < granter->write_count &&
	       granter->allocator.allocated.count < granter->grant_limit && allocate_next(tid))
		continue;
	if (list_is_linked(&granter->allocator.claim.in_queue) && !granter->is_stalled)
		stall(tid);
}

static enum ib_status check_request(const struct tid_qp *tid, struct ib_sge target)
{
	const struct rc_qp *qp = tid->rc;
	void *bytes;

	if (qp->responder.message_kind != IB_KIND_NONE ||
	    !(qp->attr.remote_access & IB_ACCESS_REMOTE_WRITE) ||
	    tid->granter.write_count + rc_resources_held(qp) >= TID_RESPONSE_QUEUE_SIZE ||
	    !target.length || target.length > IB_MESSAGE_LIMIT ||
	    !tid_is_whole_pages(target.length))
		return IB_INVALID_REQUEST;
	return ib_resolve_remote(qp->memory, target, IB_ACCESS_REMOTE_WRITE, &bytes);
}

static void defer(struct tid_qp *tid, enum ib_status outcome)
{
	tid->granter.deferred = (uint8_t)outcome;
	tid->rc->responder.has_sent_nak = true;
}

/* Accepts the newest write: moves RC's expected_psn past it, and allocates its segments. */
static void admit_newest(struct tid_qp *tid)
{
	struct tid_granter *granter = &tid->granter;

	tid->rc->responder.expected_psn = end_psn(tid, &granter->writes[granter->write_count - 1]);
	granter->is_stalled = false;
	granter->deferred = IB_OK;
	rc_schedule_response(tid->rc, IB_OK);
	allocate_segments(tid);
}

static void take_new_request(struct tid_qp *tid, const struct ib_headers *headers)
{
	struct tid_granter *granter = &tid->granter;
	const struct ib_sge target = { headers->address, headers->length, headers->rkey };
	enum ib_status status = check_request(tid, target);

	if (status != IB_OK) {
		/* Ordinary writes ahead of a bad one would succeed, so these must too. */
		if (granter->write_count)
			defer(tid, status);
		else
			rc_schedule_response(tid->rc, status);
		return;
	}
	if (!granter->write_count)
		granter->unallocated_psn = headers->psn;
	granter->writes[granter->write_count++] = (struct tid_write){ target, headers->psn };
	granter->qpn = headers->dest_qpn;
	tid->rc->responder.msn++;
	admit_newest(tid);
}

/* Schedules the same grants again, from the segment at `psn` to the end of its request. */
static void repeat_grants(struct tid_qp *tid, uint32_t psn)
{
	const struct tid_ring *ring = &tid->granter.allocator.allocated;
	bool is_asked_for = false;

	for (unsigned i = 0; i < ring->count; i++) {
		struct tid_segment *segment = tid_ring_at(ring, i);

		is_asked_for |= segment->ib_psn == psn;
		segment->grant_pending |= is_asked_for;
		is_asked_for &= !segment->ends_request;
	}
}

void tid_take_write_request(struct tid_qp *tid, const struct ib_packet *packet)
{
	struct tid_granter *granter = &tid->granter;
	struct rc_qp *qp = tid->rc;
	uint32_t psn = packet->headers.psn;

	if (psn == qp->responder.expected_psn && !granter->is_stalled) {
		take_new_request(tid, &packet->headers);
		return;
	}
	if (psn != qp->responder.expected_psn && !rc_handle_unexpected_psn(qp, psn))
		return;
	repeat_grants(tid, psn);
	if (granter->is_stalled && has_psn(tid, &granter->writes[granter->write_count - 1], psn))
		admit_newest(tid);
}

/* No request may see memory that a TID write has yet to fill. It is NAKed after the write. */
bool tid_defer_request(struct tid_qp *tid, const struct ib_packet *packet)
{
	/*
	 * The requester is alive. It sends no data until its earlier reads complete, which can be
	 * slow.
	 */
	tid->granter.has_heard = true;
	if (packet->headers.psn != tid->rc->responder.expected_psn)
		return false;
	tid_drop(tid, COUNTER_DROP_NOT_READY);
	defer(tid, IB_NOT_PLACED);
	return true;
}

void tid_finish_segment(struct tid_qp *tid)
{
	struct tid_granter *granter = &tid->granter;

	if (tid_ring_at(&granter->allocator.allocated, 0)->ends_request) {
		granter->allocated_writes--;
		memmove(granter->writes, granter->writes + 1,
			--granter->write_count * sizeof(granter->writes[0]));
	}
	tid_free_oldest(&granter->allocator);
	allocate_segments(tid);
	if (granter->write_count)
		return;
	tid_release_flow(&granter->allocator.claim);
	if (granter->deferred != IB_OK)
		rc_schedule_response(tid->rc, granter->deferred);
	granter->deferred = IB_OK;
}

static bool send_grant(struct tid_qp *tid, struct tid_segment *segment)
{
	struct ib_headers headers =
		rc_reply_headers(IB_OP_TID_WRITE_RESP, segment->ib_psn, tid->rc->responder.msn);

	segment->grant_pending = !tid_send_control(tid, &headers, segment);
	return !segment->grant_pending;
}

/* ACKs go first, so a requester never holds more grants than there are slots behind them. */
bool tid_send_grants(struct tid_qp *tid)
{
	struct tid_granter *granter = &tid->granter;
	const struct tid_ring *ring = &granter->allocator.allocated;
	const struct rc_qp *qp = tid->rc;
	bool has_news = granter->ack_pending ||
			(ring->count && granter->grant_timer.deadline_ns == NEVER_NS);
	bool has_room = tid_send_acks(tid);

	for (unsigned i = 0; has_room && qp->state == RC_RUNNING && i < ring->count; i++) {
		struct tid_segment *segment = tid_ring_at(ring, i);

		if (segment->grant_pending &&
		    psn_precedes(PSN_MASK_31, segment->ib_psn, qp->responder.expected_psn)) {
			has_room = send_grant(tid, segment);
			has_news = true;
		}
	}
	if (has_news)
		restart_grant_timer(tid, 0);
	return has_room;
}

void tid_on_granter_turn(struct timer *turn, uint64_t now_ns)
{
	struct tid_qp *tid = container_of(turn, struct tid_qp, granter.allocator.claim.turn);

	(void)now_ns;
	if (tid->rc->state != RC_RUNNING)
		return;
	allocate_segments(tid);
	rc_send_responses(tid->rc);
	rc_doorbell(tid->rc);
}

void tid_on_grant_timer(struct timer *timer, uint64_t now_ns)
{
	struct tid_qp *tid = container_of(timer, struct tid_qp, granter.grant_timer);
	struct tid_granter *granter = &tid->granter;
	struct rc_qp *qp = tid->rc;
	uint8_t grant_repeats = granter->grant_repeats;

	(void)now_ns;
	if (!granter->allocator.allocated.count)
		return;
	if (!silence_is_loss(qp->path, &granter->silence) || granter->has_heard) {
		granter->has_heard = false;
		granter->grant_repeats = 0;
		path_start_timer(qp->path, timer, grant_timeout_ns(tid));
		return;
	}
	if (grant_repeats < GRANT_REPEATS) {
		/*
		 * The requester may only be stopped, which the link can see once it has an unread
		 * packet.
		 */
		tid_ring_at(&granter->allocator.allocated, 0)->grant_pending = true;
		rc_send_responses(qp);
		restart_grant_timer(tid, grant_repeats + 1);
	} else {
		rc_note_error(qp, RC_RESPONDER, IB_RETRY_EXC_ERR);
	}
	rc_progress(qp);
}
