/*
 * A write's responder, in the space of KDETH PSNs: it accepts data strictly in sequence, and says
 * how far it has got with an ACK for each segment, a NAK for each gap, and a response to a RESYNC.
 */
#include "transport/tid/internal.h"

/* The segment that data is expected for, or NULL if none has been granted. */
static struct tid_segment *oldest_granted(const struct tid_qp *tid)
{
	const struct tid_ring *ring = &tid->granter.allocator.allocated;

	if (!ring->count || !psn_precedes(PSN_MASK_31, tid_ring_at(ring, 0)->ib_psn,
					  tid->rc->responder.expected_psn))
		return NULL;
	return tid_ring_at(ring, 0);
}

static void schedule_nak(struct tid_granter *granter)
{
	granter->nak_pending |= !granter->has_sent_nak;
	granter->has_sent_nak = true;
	granter->nak_generation = granter->allocator.claim.generation;
}

/* Going back causes duplicates, so a duplicate draws a NAK only as its generation's first error. */
static void take_out_of_sequence(struct tid_qp *tid, uint32_t psn, uint32_t expected)
{
	struct tid_granter *granter = &tid->granter;
	bool is_behind = tid_generation_of(psn) == tid_generation_of(expected) && psn < expected;

	if (is_behind)
		tid_count_duplicate(tid);
	else
		tid_drop(tid, COUNTER_DROP_OUT_OF_SEQUENCE);
	if (!is_behind || granter->nak_generation != granter->allocator.claim.generation)
		schedule_nak(granter);
}

static void note_placed(struct tid_qp *tid, struct tid_segment *segment, uint32_t length)
{
	struct tid_granter *granter = &tid->granter;

	segment->done += length;
	granter->last_good_psn = tid_psn_at(segment, segment->done - 1);
	granter->has_heard = true;
	granter->has_sent_nak = false;
	granter->nak_pending = false;
	if (segment->done < segment->length)
		return;
	granter->last_finished = (struct tid_segment_name){ granter->last_good_psn, segment->ib_psn,
							    segment->flow_qp };
	granter->has_finished_any = true;
	granter->ack_pending = true;
	tid_finish_segment(tid);
}

static bool is_next_of(const struct tid_segment *segment, const struct ib_packet *packet)
{
	bool ends_request =
		segment->ends_request && segment->done + packet->payload_length == segment->length;

	return tid_fits_at(segment, segment->done, packet) &&
	       ends_request == (packet->headers.opcode == IB_OP_TID_WRITE_DATA_LAST);
}

const struct tid_segment *tid_segment_awaiting(const struct tid_qp *tid,
					       const struct ib_packet *packet)
{
	const struct tid_segment *segment = oldest_granted(tid);

	if (!segment || packet->headers.psn != tid_psn_at(segment, segment->done))
		return NULL;
	return is_next_of(segment, packet) ? segment : NULL;
}

void tid_take_write_data(struct tid_qp *tid, const struct ib_packet *packet)
{
	struct tid_segment *segment = oldest_granted(tid);
	enum ib_status status;

	if (!segment) {
		tid_count_duplicate(tid);
		return;
	}
	if (packet->headers.psn != tid_psn_at(segment, segment->done)) {
		take_out_of_sequence(tid, packet->headers.psn, tid_psn_at(segment, segment->done));
		return;
	}
	if (!is_next_of(segment, packet)) {
		tid_drop(tid, COUNTER_DROP_MALFORMED);
		return;
	}
	status = tid_store(&tid->granter.allocator, segment, segment->done, packet);
	if (status == IB_OK) {
		note_placed(tid, segment, packet->payload_length);
	} else if (status == IB_NOT_PLACED) {
		schedule_nak(&tid->granter);
	} else {
		/*
		 * The MR was deregistered since the grant, so the NAK carries this segment's IB
		 * PSN.
		 */
		tid->rc->responder.expected_psn = segment->ib_psn;
		rc_schedule_response(tid->rc, IB_REMOTE_KEY);
	}
}

static bool may_adopt(const struct tid_granter *granter, uint32_t proposal)
{
	const struct tid_claim *claim = &granter->allocator.claim;

	if (granter->resync_ack_pending || proposal == TID_IDLE_GENERATION)
		return false;
	/* A repeated RESYNC. Once data has come in that generation, it is a stale duplicate. */
	if (proposal == claim->generation)
		return tid_generation_of(granter->last_good_psn) != proposal;
	if (claim->flow != TID_NO_FLOW)
		return proposal == tid_next_generation(claim->generation);
	return claim->generation == TID_IDLE_GENERATION ||
	       tid_generation_precedes(claim->generation, proposal);
}

void tid_take_resync(struct tid_qp *tid, const struct ib_packet *packet)
{
	struct tid_granter *granter = &tid->granter;
	struct tid_claim *claim = &granter->allocator.claim;
	uint32_t psn = packet->headers.psn;
	uint32_t proposal = tid_resync_proposal(psn);

	if (psn != tid_resync_psn(proposal) || !may_adopt(granter, proposal)) {
		tid_drop(tid, COUNTER_DROP_OUT_OF_SEQUENCE);
		return;
	}
	if (proposal != claim->generation)
		tid_close_socket_if_silent(granter);
	claim->generation = proposal;
	claim->sequence = tid_renumber(&granter->allocator.allocated, proposal);
	granter->has_sent_nak = false;
	granter->nak_pending = false;
	granter->resync_ack_pending = true;
	granter->resync_psn = psn;
}

/* Sends a pending TID ACK or NAK. `*is_pending` stays set if the path has no room. */
static bool send_ack(struct tid_qp *tid, bool *is_pending, struct tid_segment_name about,
		     uint8_t syndrome, uint32_t flow_psn)
{
	struct ib_headers headers =
		rc_reply_headers(IB_OP_TID_ACK, about.last_psn, tid->rc->responder.msn);

	headers.syndrome = syndrome;
	KDETH(headers).flow_psn = flow_psn;
	KDETH(headers).verbs_psn = about.ib_psn;
	KDETH(headers).flow_qp = about.flow_qp;
	*is_pending = !tid_send_control(tid, &headers, NULL);
	return !*is_pending;
}

static struct tid_segment_name name_of_unfinished(const struct tid_granter *granter)
{
	const struct tid_segment *segment = tid_ring_at(&granter->allocator.allocated, 0);

	return (struct tid_segment_name){ tid_psn_at(segment, segment->done), segment->ib_psn,
					  segment->flow_qp };
}

static bool send_resync_ack(struct tid_qp *tid)
{
	struct tid_granter *granter = &tid->granter;
	const struct tid_ring *ring = &granter->allocator.allocated;
	struct tid_segment_name about = ring->count && tid_ring_at(ring, 0)->done
						? name_of_unfinished(granter)
						: granter->last_finished;

	about.last_psn = granter->resync_psn;
	return send_ack(tid, &granter->resync_ack_pending, about, IB_ACK_WITHOUT_CREDITS,
			granter->last_good_psn);
}

/* Whether RC is repeating its ACK for a TID write, which is of use only with the TID ACK. */
static bool rc_repeats_write(const struct tid_qp *tid)
{
	const struct rc_responder *responder = &tid->rc->responder;

	return responder->ack_pending && tid->granter.has_finished_any &&
	       rc_psn_add(tid->rc, tid->granter.last_finished.ib_psn, 1) == responder->expected_psn;
}

bool tid_send_acks(struct tid_qp *tid)
{
	struct tid_granter *granter = &tid->granter;

	if ((granter->ack_pending || rc_repeats_write(tid)) &&
	    !send_ack(tid, &granter->ack_pending, granter->last_finished, IB_ACK_WITHOUT_CREDITS,
		      0))
		return false;
	if (granter->resync_ack_pending && !send_resync_ack(tid))
		return false;
	return !granter->nak_pending || send_ack(tid, &granter->nak_pending,
						 name_of_unfinished(granter), IB_NAK_SEQUENCE, 0);
}
