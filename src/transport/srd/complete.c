/* The completer: handles responses, and completes, retries or fails requests. */
#include <string.h>

#include "transport/srd/internal.h"

/* The real adapter's delay is not published. Ours doubles with each retry, up to 1.6 ms. */
#define RNR_FIRST_DELAY_NS (50 * NS_PER_US)

enum {
	RNR_DOUBLINGS = 5
};

static void release_segment(struct srd_requester *requester, struct srd_segment *segment)
{
	requester->bytes_in_flight -= segment->length;
	requester->resends_due -= segment->needs_resending;
	segment->needs_resending = false;
	segment->request->segments_in_flight--;
	segment->request = NULL;
	segment->answered_in_period = requester->period;
}

static void advance_window(struct srd_requester *requester)
{
	while (has_segments_in_flight(requester) &&
	       !segment_at(requester, requester->oldest_psn)->request)
		requester->oldest_psn++;
}

/* Only a request's last segment can need a receive. After an RNR it is resent with a new PSN. */
static NOINLINE bool retry_after_rnr(struct srd_flow *flow, struct srd_request *request,
				     uint32_t offset)
{
	uint64_t delay_ns = RNR_FIRST_DELAY_NS << MIN_OF(request->rnr_count, RNR_DOUBLINGS);

	if (!request->is_all_sent || request->segments_in_flight || request->status != SRD_OK ||
	    (request->rnr_retry != SRD_RNR_FOREVER && request->rnr_count >= request->rnr_retry))
		return false;
	request->rnr_count = MIN_OF(request->rnr_count + 1, SRD_RNR_FOREVER);
	request->is_all_sent = false;
	request->bytes_sent = offset;
	list_append(&flow->requester.awaiting_receive, &request->in_flow);
	path_start_timer(flow->path, &flow->requester.retry_timer, delay_ns);
	return true;
}

void srd_on_retry_timer(struct timer *timer, uint64_t now_ns)
{
	struct srd_flow *flow = container_of(timer, struct srd_flow, requester.retry_timer);
	struct list *waiting = &flow->requester.awaiting_receive;

	(void)now_ns;
	/* Requeue at the back, or a QP with no receives could starve the flow's other QPs. */
	list_for_each(node, waiting) {
		list_remove(node);
		list_append(&flow->requester.ready, node);
	}
	srd_send_due(flow);
}

/* Takes a status other than SRD_OK. Returns whether the request now waits to be retried. */
static bool take_status(struct srd_flow *flow, struct srd_request *request,
			const struct srd_segment *segment, enum srd_status status)
{
	if (status == SRD_AWAITS_END) {
		if (request->status == SRD_OK &&
		    segment->offset + segment->length == request->length)
			request->is_all_sent = false;
		return false;
	}
	if (status == SRD_RNR) {
		++*counter(flow, COUNTER_RC_RNR_NAKS_RECEIVED);
		*counter(flow, COUNTER_SRD_RNR_PKTS) += srd_packets_in(segment->length);
		if (retry_after_rnr(flow, request, segment->offset))
			return true;
	}
	if (request->status == SRD_OK)
		request->status = status;
	request->is_all_sent = true;
	list_remove(&request->in_flow);
	return false;
}

/* Queues the packet that had to wait for all others: the one with the immediate, or an END. */
static void queue_last_packet(struct srd_flow *flow, struct srd_request *request)
{
	struct srd_header *header = &request->header;

	if (request->bytes_sent == request->length) {
		header->flags = header->opcode == SRD_OP_READ ? SRD_FLAG_ENDS_READ : 0;
		header->opcode = SRD_OP_END;
	}
	list_insert_after(&flow->requester.ready, &request->in_flow);
}

static void complete_segment(struct srd_flow *flow, struct srd_segment *segment,
			     enum srd_status status)
{
	struct srd_request *request = segment->request;

	release_segment(&flow->requester, segment);
	if (unlikely(status != SRD_OK) && take_status(flow, request, segment, status))
		return;
	if (request->segments_in_flight)
		return;
	if (likely(request->is_all_sent))
		flow->ops->complete(flow, request, request->status);
	else if (!list_is_linked(&request->in_flow))
		queue_last_packet(flow, request);
}

static NOINLINE int take_read_data(struct srd_flow *flow, const struct srd_segment *segment,
				   const struct rx_packet *rx_packet)
{
	const struct srd_request *request = segment->request;
	struct iovec slice = { .iov_len = segment->length };

	if (request->header.opcode != SRD_OP_READ || rx_packet->payload_length != segment->length)
		return SRD_BAD_REPLY;
	if (segment->length) {
		slice.iov_base = (char *)request->parts[0].iov_base + segment->offset;
		if (!flow->path->ops->place(flow->path, rx_packet, &slice, 1))
			return SRD_NOT_PLACED;
	}
	count_received(flow, segment->length);
	return SRD_OK;
}

static int status_of_ack(const struct srd_reply *ack, const struct srd_segment *segment)
{
	if (likely(ack->status == SRD_OK))
		return segment->request->header.opcode == SRD_OP_READ ? SRD_BAD_REPLY : SRD_OK;
	if (ack->status == SRD_AWAITS_END && segment->request->header.opcode != SRD_OP_WRITE)
		return SRD_BAD_REPLY;
	return MIN_OF(ack->status, SRD_BAD_REPLY);
}

/*
 * Whether a resend was needless. Responses to two transmissions come in different periods, whereas
 * duplicates made by the network come together.
 */
static bool was_answered_twice(const struct srd_requester *requester,
			       const struct srd_segment *segment)
{
	return segment->was_resent && segment->answered_in_period != requester->period;
}

void srd_take_reply(struct srd_flow *flow, const struct srd_reply *reply,
		    const struct rx_packet *rx_packet)
{
	struct srd_requester *requester = &flow->requester;

	requester->heard_this_period = true;
	for (uint32_t psn = reply->psn; psn != reply->psn + reply->count; psn++) {
		struct srd_segment *segment = segment_at(requester, psn);
		int status;

		/* The PSN is outside the window, so this entry belongs to another PSN. */
		if (unlikely(requester->next_psn - 1 - psn >= SRD_WINDOW))
			continue;
		if (unlikely(!segment->request)) {
			requester->resent_needlessly |= was_answered_twice(requester, segment);
			continue;
		}
		if (psn_is_before(requester->overtaken_psn, psn))
			requester->overtaken_psn = psn;
		if (reply->opcode == SRD_OP_ACK) {
			status = status_of_ack(reply, segment);
		} else {
			status = take_read_data(flow, segment, rx_packet);
			if (unlikely(reply->status == SRD_AWAITS_END) && status == SRD_OK)
				status = SRD_AWAITS_END;
		}
		if (likely(status != SRD_NOT_PLACED))
			complete_segment(flow, segment, (enum srd_status)status);
		else
			requester->heard_this_period = false;
	}
	advance_window(requester);
}

static void take_back(struct srd_flow *flow, struct srd_request *request)
{
	struct srd_requester *requester = &flow->requester;

	if (request->segments_in_flight && request->header.opcode == SRD_OP_WRITE &&
	    request->part_count)
		flow->path->ops->revoke(flow->path, request->parts[0].iov_base, request->length);
	for (uint32_t psn = requester->oldest_psn; request->segments_in_flight; psn++)
		if (segment_at(requester, psn)->request == request)
			release_segment(requester, segment_at(requester, psn));
	advance_window(requester);
	list_remove(&request->in_flow);
}

void srd_withdraw(struct srd_flow *flow, struct srd_request *request)
{
	take_back(flow, request);
	/*
	 * No response will come to restart the requests that waited for this one's window entries.
	 */
	if (!list_is_empty(&flow->requester.ready))
		path_start_timer(flow->path, &flow->requester.retry_timer, 0);
}

static void fail(struct srd_flow *flow, struct srd_request *request, enum srd_status status)
{
	uint8_t opcode = request->header.opcode;

	take_back(flow, request);
	/* A datagram cannot fail, and a request that has come to its END has moved all its data. */
	flow->ops->complete(flow, request,
			    opcode == SRD_OP_DATAGRAM || opcode == SRD_OP_END ? SRD_OK : status);
}

static void stop_timers(struct srd_flow *flow)
{
	path_stop_timer(flow->path, &flow->requester.retry_timer);
	path_stop_timer(flow->path, &flow->requester.period_timer);
}

void srd_flow_abort(struct srd_flow *flow, enum srd_status status)
{
	struct srd_requester *requester = &flow->requester;

	while (has_segments_in_flight(requester))
		fail(flow, segment_at(requester, requester->oldest_psn)->request, status);
	list_prepend_all(&requester->ready, &requester->awaiting_receive);
	list_prepend_all(&requester->ready, &requester->datagrams);
	list_for_each(node, &requester->ready)
		fail(flow, container_of(node, struct srd_request, in_flow), status);
	stop_timers(flow);
}

void srd_flow_restart(struct srd_flow *flow, uint64_t age_ns)
{
	struct srd_requester *requester = &flow->requester;
	struct list unfinished;

	list_init(&unfinished);
	while (has_segments_in_flight(requester)) {
		const struct srd_segment *segment = segment_at(requester, requester->oldest_psn);
		struct srd_request *request = segment->request;

		if (segment->silence_us > age_ns / NS_PER_US ||
		    request->header.opcode == SRD_OP_END) {
			fail(flow, request, SRD_BAD_DEST_QPN);
			continue;
		}
		take_back(flow, request);
		list_append(&unfinished, &request->in_flow);
	}
	list_prepend_all(&requester->ready, &unfinished);
	list_prepend_all(&unfinished, &requester->ready);
	list_prepend_all(&unfinished, &requester->awaiting_receive);
	list_prepend_all(&unfinished, &requester->datagrams);
	stop_timers(flow);
	memset(requester, 0, sizeof(*requester));
	memset(&flow->responder, 0, sizeof(flow->responder));
	srd_flow_init(flow, flow->path, flow->ops, flow->counts);
	list_for_each(node, &unfinished) {
		list_remove(node);
		srd_post(flow, container_of(node, struct srd_request, in_flow));
	}
}
