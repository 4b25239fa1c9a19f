/* Where TID RDMA meets RC: which requests are converted, and which role each packet is for. */
#include <stdlib.h>

#include "transport/tid/internal.h"

static bool has_whole_pages_only(const struct ib_request *request)
{
	for (unsigned i = 0; i < request->sge_count; i++)
		if (!tid_is_whole_pages(request->sges[i].address | request->sges[i].length))
			return false;
	return true;
}

/*
 * A segment's packets are not paced, so with a smaller window every attempt at a TID read would
 * lose its last packets. Writes need no such test: their segments are sized to fit the responder's
 * TID socket.
 */
static bool holds_a_segment(const struct path *path)
{
	return path_limits(path).window >= TID_SEGMENT_LENGTH;
}

/* Only the memory that receives the data has to be whole pages. */
static void convert(struct rc_qp *qp, struct ib_request *request)
{
	const struct tid_qp *tid = tid_of(qp);
	uint32_t segment_length = tid->peer.segment_length;

	if (likely(request->length < TID_SEGMENT_LENGTH) || !tid->negotiation.is_agreed ||
	    request->status)
		return;
	if (request->operation == IB_WRITE &&
	    tid_is_whole_pages(request->remote_address | request->length)) {
		request->extension_tag = TID_TAG_WRITE;
		request->psn_count = tid_segments_in(request->length, segment_length);
		request->packets_per_piece = rc_psn_span(qp, segment_length);
	} else if (request->operation == IB_READ && has_whole_pages_only(request) &&
		   holds_a_segment(qp->path)) {
		request->extension_tag = TID_TAG_READ;
		request->packets_per_piece =
			rc_psn_span(qp, MIN_OF(segment_length, TID_SEGMENT_LENGTH));
	}
}

static bool send_request(struct rc_qp *qp, struct ib_request *request)
{
	switch (request->extension_tag) {
	case TID_TAG_WRITE:
		return tid_send_write_request(tid_of(qp), request);
	case TID_TAG_READ:
		return tid_send_read_request(tid_of(qp), request);
	default:
		return tid_send_opfn(tid_of(qp), request);
	}
}

static void send_unordered(struct rc_qp *qp)
{
	tid_send_granted(tid_of(qp));
}

/* While we hold grants, the responder awaits our data, so RC's timeout shows no loss. */
static bool extends_timeout(const struct rc_qp *qp)
{
	return tid_of(qp)->writer.granted.count;
}

static bool send_responses(struct rc_qp *qp)
{
	return tid_send_grants(tid_of(qp));
}

static bool take_ordinary(struct tid_qp *tid, const struct ib_packet *packet)
{
	bool is_response = packet->row->kind >= IB_KIND_READ_RESPONSE;

	if (unlikely(tid->granter.write_count) && !is_response && tid_defer_request(tid, packet))
		return true;
	if (tid_negotiate(tid, packet))
		return true;
	return unlikely(tid->rc->requester.unordered_out) && is_response &&
	       tid_take_response_to_writes(tid, packet);
}

static void take_read_request(struct tid_qp *tid, const struct ib_packet *packet)
{
	if (!tid->granter.write_count || !tid_defer_request(tid, packet))
		tid_take_read_request(tid, packet);
}

static bool take_packet(struct rc_qp *qp, const struct ib_packet *packet)
{
	static void (*const handlers[])(struct tid_qp *, const struct ib_packet *) = {
		[IB_KIND_TID_WRITE_REQUEST] = tid_take_write_request,
		[IB_KIND_TID_WRITE_RESPONSE] = tid_take_grant,
		[IB_KIND_TID_WRITE_DATA] = tid_take_write_data,
		[IB_KIND_TID_READ_REQUEST] = take_read_request,
		[IB_KIND_TID_READ_RESPONSE] = tid_take_read_response,
		[IB_KIND_TID_RESYNC] = tid_take_resync,
		[IB_KIND_TID_ACK] = tid_take_ack,
	};
	struct tid_qp *tid = tid_of(qp);

	if (likely(packet->row->kind < IB_KIND_VENDOR))
		return take_ordinary(tid, packet);
	if (KDETH(packet->headers).j_key == TID_J_KEY && tid->negotiation.has_offered)
		handlers[packet->row->kind](tid, packet);
	else
		tid_drop(tid, COUNTER_DROP_UNDELIVERABLE);
	return true;
}

static void detach(struct rc_qp *qp)
{
	struct tid_qp *tid = tid_of(qp);

	path_stop_timer(qp->path, &tid->writer.timer);
	path_stop_timer(qp->path, &tid->granter.grant_timer);
	tid_socket_close(&tid->granter.tid_socket);
	tid_allocator_end(&tid->granter.allocator);
	tid_allocator_end(&tid->reader.allocator);
	free(tid);
}

static const struct rc_extension_ops extension_ops = {
	.service = IB_SERVICE_VENDOR,
	.convert = convert,
	.send_request = send_request,
	.send_unordered = send_unordered,
	.extends_timeout = extends_timeout,
	.take_packet = take_packet,
	.send_read_response = tid_send_read_response,
	.send_responses = send_responses,
	.detach = detach,
};

void tid_attach(struct rc_qp *qp, struct tid_context *context)
{
	struct tid_qp *tid = malloc(sizeof(*tid) + sizeof(tid->records[0]));

	if (!tid)
		return;
	*tid = (struct tid_qp){
		.extension.ops = &extension_ops,
		.rc = qp,
		.context = context,
		.writer = { .granted.segments = tid->records->written,
			    .generation = TID_IDLE_GENERATION },
		.granter = { .allocator = { .allocated.segments = tid->records->granted,
					    .memory = qp->memory,
					    .access = IB_ACCESS_REMOTE_WRITE },
			     .last_good_psn = tid_psn(TID_IDLE_GENERATION, 0),
			     .nak_generation = TID_IDLE_GENERATION },
		.reader.allocator = { .allocated.segments = tid->records->read,
				      .memory = qp->memory,
				      .access = IB_ACCESS_LOCAL_WRITE },
	};
	timer_init(&tid->writer.timer, tid_on_retry_timer);
	timer_init(&tid->granter.grant_timer, tid_on_grant_timer);
	tid_claim_init(&tid->granter.allocator.claim, context, &qp->path, tid_on_granter_turn);
	tid_claim_init(&tid->reader.allocator.claim, context, &qp->path, tid_on_reader_turn);
	tid_init_socket(tid);
	qp->extension = &tid->extension;
}
