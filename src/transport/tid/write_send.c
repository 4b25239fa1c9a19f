/*
 * A write's requester, in the space of KDETH PSNs: it sends the data of granted segments, and
 * handles TID ACKs and timeouts. This half has its own timer and retry count.
 *
 * The timer runs while a fully sent segment is unacknowledged. When it expires, no data is resent
 * yet. A RESYNC asks how far the data got, and moves both sides to a new generation, so that no
 * packet still in flight can be mistaken for a new one.
 */
#include "transport/tid/internal.h"

static void restart_timer(struct tid_qp *tid)
{
	tid_restart_timer(tid, &tid->writer.timer, &tid->writer.silence, tid->rc->attr.timeout_ns);
}

static bool send_packet(struct tid_qp *tid, struct tid_segment *segment)
{
	struct rc_qp *qp = tid->rc;
	struct ib_request *request = segment->request;
	const struct ib_slice slice = {
		segment->request_offset + segment->done,
		ib_copied_segment_length(qp->path, segment->mtu,
					 tid_place_of(segment, segment->done).slice.length)
	};
	bool is_last = segment->done + slice.length == segment->length;
	struct ib_headers headers = {
		.opcode = is_last && segment->ends_request ? IB_OP_TID_WRITE_DATA_LAST
							   : IB_OP_TID_WRITE_DATA,
		.ack_req = is_last,
	};
	struct iovec parts[PACKET_PART_LIMIT];
	struct packet packet = { .payload = parts,
				 .payload_length = slice.length,
				 .tid_socket = tid->writer.tid_socket };
	unsigned part_count;
	enum ib_status status = ib_resolve_slice(qp->memory, ib_request_sges(request), slice,
						 IB_ACCESS_LOCAL_READ, parts, &part_count);

	/* A failed request is reported only once those before it have completed. */
	if (status != IB_OK && request == qp->requester.queue.oldest)
		rc_note_error(qp, RC_REQUESTER, status);
	packet.payload_parts = (uint8_t)part_count;
	packet.flags = segment->done < segment->ever_sent ? PACKET_RESENT : 0;
	if (status != IB_OK || !tid_send_data(tid, &headers, &packet, segment, segment->done))
		return false;
	if (segment->done < segment->ever_sent)
		ib_count(qp->path, COUNTER_RETRANS_PKTS, segment->mtu, slice.length);
	segment->done += slice.length;
	segment->ever_sent = MAX_OF(segment->ever_sent, segment->done);
	if (is_last && tid->writer.timer.deadline_ns == NEVER_NS)
		restart_timer(tid);
	return true;
}

static void send_resync(struct tid_qp *tid)
{
	struct ib_headers headers = { .opcode = IB_OP_TID_RESYNC, .psn = tid->writer.resync_psn };

	if (!tid_send_control(tid, &headers, NULL))
		return;
	tid->writer.resync_pending = false;
	tid_count(tid, TID_COUNT_RESYNCS, 1);
	restart_timer(tid);
}

void tid_send_granted(struct tid_qp *tid)
{
	const struct tid_writer *writer = &tid->writer;
	const struct path *path = tid->rc->path;
	uint32_t unacked = 0;

	if (writer->resync_pending)
		send_resync(tid);
	if (writer->is_halted)
		return;
	for (unsigned i = 0; i < writer->granted.count; i++) {
		struct tid_segment *segment = tid_ring_at(&writer->granted, i);

		/* Only a whole segment draws an ACK, so the window is one of whole segments. */
		if (i && segment->done < segment->length && unacked >= path_limits(path).window)
			return;
		while (segment->done < segment->length)
			if (!send_packet(tid, segment))
				return;
		unacked += segment->length;
	}
}

static void retire(struct tid_qp *tid, unsigned count)
{
	struct tid_writer *writer = &tid->writer;
	struct rc_qp *qp = tid->rc;

	while (count--) {
		const struct tid_segment *segment = tid_ring_pop(&writer->granted);

		tid_count(tid, TID_COUNT_WRITE_BYTES, segment->length);
		writer->unacked_psn = rc_psn_add(qp, writer->unacked_psn, 1);
		qp->requester.unordered_out -= segment->ends_request;
		rc_retire(qp, 1);
	}
}

void tid_retire_before(struct tid_qp *tid, uint32_t ib_psn)
{
	const struct tid_ring *ring = &tid->writer.granted;

	while (ring->count && tid_ring_at(ring, 0)->ib_psn != ib_psn &&
	       tid_ring_at(ring, 0)->ever_sent == tid_ring_at(ring, 0)->length)
		retire(tid, 1);
}

/* How far the responder has got: all of `segments`, and `bytes` of the one after. */
struct progress {
	unsigned segments;
	uint32_t bytes;
};

/*
 * Finds the progress up to the packet at `psn`, including it if `is_through`. False if there is no
 * such packet, or if that much was never sent.
 */
static bool find_progress(const struct tid_ring *ring, uint32_t psn, bool is_through,
			  struct progress *progress)
{
	for (unsigned i = 0; i < ring->count; i++) {
		const struct tid_segment *segment = tid_ring_at(ring, i);
		uint32_t bytes;

		if (tid_offset_of(segment, psn, &bytes)) {
			bytes += is_through ? 1U << ib_mtu_shift(segment->mtu) : 0;
			*progress = bytes < segment->length ? (struct progress){ i, bytes }
							    : (struct progress){ i + 1, 0 };
			return MIN_OF(bytes, segment->length) <= segment->ever_sent;
		}
		if (segment->ever_sent < segment->length)
			break;
	}
	return false;
}

static void go_back(struct tid_qp *tid, struct progress progress)
{
	const struct tid_ring *ring = &tid->writer.granted;

	retire(tid, progress.segments);
	for (unsigned i = 0; i < ring->count; i++) {
		struct tid_segment *segment = tid_ring_at(ring, i);

		segment->done = MAX_OF(segment->origin, i ? 0 : progress.bytes);
	}
}

static bool take_resync_ack(struct tid_qp *tid, const struct ib_headers *ack)
{
	struct tid_writer *writer = &tid->writer;
	struct progress progress;

	if (ack->psn != writer->resync_psn ||
	    (ack->syndrome & IB_SYNDROME_CLASS) != IB_SYNDROME_ACK)
		return false;
	/* If no segment has the PSN, it is of a retired segment, or predates an earlier RESYNC. */
	if (!find_progress(&writer->granted, KDETH(*ack).flow_psn, true, &progress))
		progress = (struct progress){ 0 };
	go_back(tid, progress);
	writer->generation = tid_resync_proposal(writer->resync_psn);
	tid_renumber(&writer->granted, writer->generation);
	writer->tid_socket = KDETH(*ack).tid_socket;
	writer->is_halted = false;
	writer->resync_pending = false;
	return true;
}

static bool take_data_ack(struct tid_qp *tid, const struct ib_headers *ack)
{
	const struct tid_writer *writer = &tid->writer;
	bool is_ack = (ack->syndrome & IB_SYNDROME_CLASS) == IB_SYNDROME_ACK;
	uint32_t named = rc_psn_distance(tid->rc, writer->unacked_psn, KDETH(*ack).verbs_psn);
	struct progress progress;

	if ((!is_ack && ack->syndrome != IB_NAK_SEQUENCE) ||
	    !find_progress(&writer->granted, ack->psn, is_ack, &progress) ||
	    progress.segments != named + is_ack)
		return false;
	if (is_ack)
		retire(tid, progress.segments);
	else
		go_back(tid, progress);
	return true;
}

void tid_take_ack(struct tid_qp *tid, const struct ib_packet *packet)
{
	struct tid_writer *writer = &tid->writer;
	const struct tid_ring *ring = &writer->granted;

	if (!(writer->is_halted ? take_resync_ack(tid, &packet->headers)
				: take_data_ack(tid, &packet->headers))) {
		tid_count_duplicate(tid);
		return;
	}
	writer->retries_used = 0;
	writer->timeout_extensions = 0;
	if (ring->count && tid_ring_at(ring, 0)->done == tid_ring_at(ring, 0)->length)
		restart_timer(tid);
	else
		path_stop_timer(tid->rc->path, &writer->timer);
}

static void call_for_resync(struct tid_writer *writer)
{
	if (!writer->is_halted)
		writer->resync_psn = tid_resync_psn(tid_next_generation(writer->generation));
	writer->is_halted = true;
	writer->resync_pending = true;
}

void tid_on_retry_timer(struct timer *timer, uint64_t now_ns)
{
	struct tid_qp *tid = container_of(timer, struct tid_qp, writer.timer);
	struct tid_writer *writer = &tid->writer;
	struct rc_qp *qp = tid->rc;

	(void)now_ns;
	if (!silence_is_loss(qp->path, &writer->silence)) {
		path_start_timer(qp->path, timer, qp->attr.timeout_ns);
		return;
	}
	if (rc_extend_timeout(qp, timer, &writer->retries_used, &writer->timeout_extensions))
		return;
	if (writer->retries_used++ >= qp->attr.retry_count)
		rc_note_error(qp, RC_REQUESTER, IB_RETRY_EXC_ERR);
	else
		call_for_resync(writer);
	rc_progress(qp);
}
