/* The requester: cuts requests into segments, and sends them. */
#include "link/early_write.h"
#include "transport/srd/internal.h"
#include "util/copy.h"

enum progress {
	PROGRESS_STALLED, /* the window or the path is full */
	PROGRESS_MORE,
	PROGRESS_DONE, /* with this request, for now */
};

static bool transmit(struct srd_flow *flow, struct srd_request *request, uint32_t psn,
		     const struct srd_segment *segment)
{
	struct srd_header *header = &request->header;
	const struct srd_opcode_row *row = &srd_opcodes[header->opcode];
	struct iovec slice;
	struct packet packet = {
		.header = header,
		.header_length = row->header_length,
		.payload = request->parts,
		.flags = header->opcode == SRD_OP_DATAGRAM ? PACKET_DATAGRAM : 0,
	};

	header->psn = psn;
	header->oldest_psn = flow->requester.oldest_psn;
	if (row->traits & SRD_HAS_PAYLOAD) {
		packet.payload_length = segment->length;
		packet.payload_parts = request->part_count;
	}
	if (row->traits & SRD_IS_RDMA) {
		header->rdma.segment_offset = segment->offset;
		header->rdma.segment_length = segment->length;
		packet.flags =
			PACKET_STABLE | (header->flags & SRD_FLAG_IMMEDIATE ? 0 : PACKET_ONE_SIDED);
		if (packet.payload_parts) {
			slice.iov_base = (char *)request->parts[0].iov_base + segment->offset;
			slice.iov_len = segment->length;
			packet.payload = &slice;
		}
	}
	if (unlikely(segment->is_placed))
		packet.flags |= PACKET_PLACED;
	if (unlikely(segment->needs_resending))
		packet.flags |= psn_is_before(psn, flow->requester.overtaken_psn) ? PACKET_RESENT
										  : PACKET_PROBE;
	if (!flow->path->ops->send(flow->path, &packet))
		return false;
	count_sent(flow, packet.payload_length);
	return true;
}

static uint32_t next_segment_length(const struct srd_flow *flow, const struct srd_request *request)
{
	uint32_t remaining = request->length - request->bytes_sent;
	uint64_t destination;
	uint32_t limit;

	if (likely(remaining <= SRD_MTU))
		return remaining;
	limit = path_limits(flow->path).burst;
	limit = MAX_OF(limit, SRD_MTU);
	if (remaining <= limit)
		return remaining;
	destination = request->header.opcode == SRD_OP_READ ? (uintptr_t)request->parts[0].iov_base
							    : request->header.rdma.address;
	/* No segment ends inside a block at the destination, so each block lands in order. */
	return limit - (uint32_t)((destination + request->bytes_sent + limit) % ORDERED_BLOCK);
}

static bool is_window_full(const struct srd_flow *flow)
{
	const struct srd_requester *requester = &flow->requester;

	return requester->next_psn - requester->oldest_psn == SRD_WINDOW ||
	       (requester->bytes_in_flight > SRD_MTU &&
		requester->bytes_in_flight >= path_limits(flow->path).window);
}

/* Datagrams need no window, and do not wait behind requests that do. */
static NOINLINE void send_datagrams(struct srd_flow *flow)
{
	list_for_each(node, &flow->requester.datagrams) {
		struct srd_request *request = container_of(node, struct srd_request, in_flow);
		const struct srd_segment whole = { .length = request->length };

		if (!transmit(flow, request, flow->requester.oldest_psn, &whole))
			return;
		list_remove(node);
		flow->ops->complete(flow, request, SRD_OK);
	}
}

static bool try_early_write(struct srd_flow *flow, const struct srd_request *request)
{
	const struct srd_header *header = &request->header;

	return header->opcode == SRD_OP_WRITE && !has_segments_in_flight(&flow->requester) &&
	       !(header->flags & SRD_FLAG_IMMEDIATE) && request->part_count &&
	       request->length <= SRD_MTU &&
	       early_write_try(flow->path,
			       &(struct write_identity){ flow->requester.next_psn, header->dest_qpn,
							 header->rdma.rkey, header->qkey },
			       header->rdma.address, request->parts);
}

static NOINLINE enum progress finish_placed_write(struct srd_flow *flow,
						  struct srd_request *request)
{
	const struct srd_segment whole = { .length = request->length, .is_placed = true };
	struct srd_requester *requester = &flow->requester;

	transmit(flow, request, requester->next_psn, &whole);
	*segment_at(requester, requester->next_psn++) = whole;
	requester->oldest_psn++;
	list_remove(&request->in_flow);
	flow->ops->complete(flow, request, SRD_OK);
	return PROGRESS_DONE;
}

static enum progress send_next_segment(struct srd_flow *flow, struct srd_request *request)
{
	struct srd_requester *requester = &flow->requester;
	struct srd_segment segment;
	bool is_last;

	if (unlikely(try_early_write(flow, request)))
		return finish_placed_write(flow, request);
	if (is_window_full(flow))
		return PROGRESS_STALLED;
	segment = (struct srd_segment){
		.request = request,
		.offset = request->bytes_sent,
		.length = next_segment_length(flow, request),
		.sent_in_period = requester->period,
	};
	is_last = segment.offset + segment.length == request->length;
	/*
	 * The immediate tells the receiver that all data is in, so the last segment waits for the
	 * others. The last of their responses requeues the request.
	 */
	if (unlikely(request->segments_in_flight) && is_last &&
	    (request->header.flags & SRD_FLAG_IMMEDIATE)) {
		list_remove(&request->in_flow);
		return PROGRESS_DONE;
	}
	if (!transmit(flow, request, requester->next_psn, &segment))
		return PROGRESS_STALLED;
	*segment_at(requester, requester->next_psn++) = segment;
	requester->bytes_in_flight += segment.length;
	request->bytes_sent += segment.length;
	request->segments_in_flight++;
	if (unlikely(requester->period_timer.deadline_ns == NEVER_NS))
		srd_start_period(flow);
	if (!is_last)
		return PROGRESS_MORE;
	request->is_all_sent = true;
	list_remove(&request->in_flow);
	return PROGRESS_DONE;
}

static NOINLINE bool resend_due(struct srd_flow *flow)
{
	struct srd_requester *requester = &flow->requester;

	for (uint32_t psn = requester->oldest_psn; requester->resends_due; psn++) {
		struct srd_segment *segment = segment_at(requester, psn);
		uint32_t payload_length;

		if (!segment->needs_resending)
			continue;
		if (!transmit(flow, segment->request, psn, segment))
			return false;
		payload_length =
			segment->request->header.opcode == SRD_OP_READ ? 0 : segment->length;
		*counter(flow, COUNTER_RETRANS_PKTS) += srd_packets_in(payload_length);
		*counter(flow, COUNTER_RETRANS_BYTES) += payload_length;
		segment->needs_resending = false;
		segment->was_resent = true;
		segment->sent_in_period = requester->period;
		requester->resends_due--;
	}
	return true;
}

void srd_send_due(struct srd_flow *flow)
{
	struct list *ready = &flow->requester.ready;

	if (unlikely(!list_is_empty(&flow->requester.datagrams)))
		send_datagrams(flow);
	if (unlikely(flow->requester.resends_due) && !resend_due(flow))
		return;
	while (!list_is_empty(ready))
		if (send_next_segment(flow, container_of(ready->next, struct srd_request,
							 in_flow)) == PROGRESS_STALLED)
			break;
}

void srd_post(struct srd_flow *flow, struct srd_request *request)
{
	struct list *ready = request->header.opcode == SRD_OP_DATAGRAM ? &flow->requester.datagrams
								       : &flow->requester.ready;
	bool is_first_in_line = list_is_empty(ready);

	request->header.rdma.length = request->length;
	request->rnr_count = 0;
	request->status = SRD_OK;
	request->is_all_sent = false;
	request->segments_in_flight = 0;
	request->bytes_sent = 0;
	list_append(ready, &request->in_flow);
	/* If others are queued, the flow is stalled, and is resumed when the stall ends. */
	if (is_first_in_line)
		srd_send_due(flow);
}
