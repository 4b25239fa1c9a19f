/* An RC QP's state changes, and the order of responses, completions and sends after a batch. */
#include "transport/rc/extension.h"

static inline void describe_for_network(const struct rc_qp *qp, uint32_t psn, struct packet *packet)
{
	packet->sender = (uint8_t)(qp->attr.dest_qpn % UINT8_MAX);
	if (!(packet->flags & PACKET_REPLY) && psn == qp->requester.unacked_psn)
		packet->flags |= PACKET_OPENING;
}

/* `packet_count` is above 1 for a burst. */
static ALWAYS_INLINE bool transmit(struct rc_qp *qp, struct ib_headers *headers,
				   struct packet *packet, ib_put_headers_fn *put_headers,
				   uint32_t packet_count)
{
	uint32_t payload_length = packet->payload_length;
	struct path *path = qp->path;
	uint64_t *counters;

	if (unlikely(path->is_remote))
		describe_for_network(qp, headers->psn, packet);
	headers->dest_qpn = qp->attr.dest_qpn;
	headers->pkey = qp->attr.pkey;
	headers->burst_mtu = packet_count > 1 ? qp->attr.mtu : 0;
	headers->is_extended = qp->extension;
	headers->gid_type = qp->attr.gid_type;
	if (unlikely(!ib_send_as(path, headers, packet, put_headers))) {
		path_wait_for_room(qp->path, &qp->waiter);
		return false;
	}
	counters = qp->path->counters->value;
	counters[COUNTER_TX_PKTS] += packet_count;
	counters[COUNTER_TX_BYTES] += payload_length;
	return true;
}

inline bool rc_transmit_as(struct rc_qp *qp, struct ib_headers *headers, struct packet *packet,
			   ib_put_headers_fn *put_headers)
{
	return transmit(qp, headers, packet, put_headers, rc_psn_span(qp, packet->payload_length));
}

inline bool rc_transmit_one(struct rc_qp *qp, struct ib_headers *headers, struct packet *packet)
{
	return transmit(qp, headers, packet, ib_put_headers, 1);
}

bool rc_transmit(struct rc_qp *qp, struct ib_headers *headers, struct packet *packet)
{
	return rc_transmit_as(qp, headers, packet, ib_put_headers);
}

/*
 * The request's buffers are about to return to the program, so the peer must not fetch them later.
 */
static void revoke_payload(struct rc_qp *qp, const struct ib_request *request)
{
	for (unsigned i = 0; !rc_needs_response(request) && i < request->sge_count; i++) {
		void *bytes;

		if (request->sges[i].length &&
		    qp->memory->resolve(qp->memory, request->sges[i], IB_ACCESS_LOCAL_READ,
					&bytes) == IB_OK)
			qp->path->ops->revoke(qp->path, bytes, request->sges[i].length);
	}
}

static void revoke_read_responses(struct rc_qp *qp)
{
	struct read_span *read_from = &qp->responder.read_from;

	if (read_from->end)
		qp->path->ops->revoke(qp->path, pointer_from(read_from->start),
				      read_from->end - read_from->start);
	*read_from = (struct read_span){ 0 };
}

static void stop(struct rc_qp *qp, enum rc_state state)
{
	struct rc_requester *requester = &qp->requester;

	/* Read responses sent before an error stay valid until the QP is reset or destroyed. */
	if (qp->state == RC_RUNNING || state == RC_IDLE)
		revoke_read_responses(qp);
	if (qp->state == RC_RUNNING || qp->state == RC_FAILING) {
		uint32_t psn = requester->unacked_psn;
		uint32_t in_flight = rc_psn_distance(qp, psn, requester->unsent_psn);

		for (const struct ib_request *request = requester->queue.oldest;
		     request && rc_psn_distance(qp, requester->unacked_psn, psn) < in_flight;
		     request = request->next) {
			revoke_payload(qp, request);
			psn = rc_psn_add(qp, request->first_psn, request->psn_count);
		}
		path_stop_timer(qp->path, &requester->timer);
		if (qp->responder.granted_on)
			port_revoke_early_writes(qp->responder.granted_on);
	}
	if (qp->extension)
		qp->extension->ops->detach(qp);
	qp->extension = NULL;
	list_remove(&qp->waiter.in_path);
	qp->waiter.shard_id = 0;
	requester->sending = NULL;
	qp->state = (uint8_t)state;
}

/*
 * flush_requests() and flush_receive() complete the oldest WR on their side with `status`, and any
 * others as flushed. They return whether there was a WR.
 */
static bool flush_requests(struct rc_qp *qp, enum ib_status status)
{
	struct request_queue *queue = &qp->requester.queue;
	bool had_work = false;

	while (queue->oldest) {
		const struct ib_request *request = request_queue_pop(queue);

		if (request->is_hidden)
			continue;
		qp->ops->sent(qp, request, had_work ? IB_FLUSHED : status);
		had_work = true;
	}
	return had_work;
}

static bool flush_receive(struct rc_qp *qp, enum ib_status status)
{
	struct rc_responder *responder = &qp->responder;
	const struct ib_recv_completion recv_completion = {
		.cookie = responder->receive.cookie,
		.psn = responder->expected_psn,
		.status = (uint8_t)status,
	};

	if (!responder->has_receive)
		return false;
	responder->has_receive = false;
	qp->ops->received(qp, &recv_completion);
	return true;
}

static NOINLINE void fail(struct rc_qp *qp)
{
	bool is_reported;

	stop(qp, RC_FAILED);
	if (qp->error_side == RC_REQUESTER) {
		is_reported = flush_requests(qp, qp->status);
		flush_receive(qp, IB_FLUSHED);
	} else {
		is_reported = flush_receive(qp, qp->status);
		flush_requests(qp, IB_FLUSHED);
	}
	qp->ops->failed(qp, qp->error_side, qp->status, is_reported);
}

/*
 * Sends requests, or finishes failing the QP. Returns whether it reported anything to the adapter.
 */
static inline bool advance(struct rc_qp *qp)
{
	uint32_t queued = qp->requester.queue.count;

	if (likely(qp->state == RC_RUNNING) && qp->requester.sending)
		rc_send_requests(qp);
	if (unlikely(qp->requester.unordered_out) && qp->state == RC_RUNNING)
		qp->extension->ops->send_unordered(qp);
	if (likely(qp->state != RC_FAILING) ||
	    (qp->error_side == RC_RESPONDER && !rc_send_responses(qp)))
		return qp->requester.queue.count < queued;
	fail(qp);
	return true;
}

void rc_progress(struct rc_qp *qp)
{
	advance(qp);
	if (qp->ops->progressed)
		qp->ops->progressed(qp);
}

void rc_doorbell(struct rc_qp *qp)
{
	bool has_reported =
		unlikely(qp->state == RC_FAILED) ? flush_requests(qp, IB_FLUSHED) : advance(qp);

	if (unlikely(has_reported) && qp->ops->progressed)
		qp->ops->progressed(qp);
}

static void on_room(struct path_waiter *waiter)
{
	struct rc_qp *qp = container_of(waiter, struct rc_qp, waiter);

	rc_send_responses(qp);
	rc_doorbell(qp);
}

int rc_init(struct rc_qp *qp, const struct rc_ops *ops, const struct ib_memory *memory,
	    uint32_t depth, uint32_t sges)
{
	qp->ops = ops;
	qp->memory = memory;
	qp->waiter.resume = on_room;
	list_init(&qp->waiter.in_path);
	list_init(&qp->in_batch);
	timer_init(&qp->requester.timer, rc_on_timer);
	return request_queue_init(&qp->requester.queue, depth, sges);
}

void rc_free(struct rc_qp *qp)
{
	stop(qp, RC_IDLE);
	request_queue_free(&qp->requester.queue);
}

void rc_start_responder(struct rc_qp *qp, struct path *path, uint32_t psn)
{
	qp->path = path;
	qp->responder.expected_psn = psn & qp->attr.psn_mask;
	qp->state = RC_RUNNING;
}

void rc_start_requester(struct rc_qp *qp, uint32_t psn)
{
	struct rc_requester *requester = &qp->requester;

	psn &= qp->attr.psn_mask;
	requester->unacked_psn = psn;
	requester->send_psn = psn;
	requester->unsent_psn = psn;
	requester->next_psn = psn;
	requester->is_started = true;
}

bool rc_has_sent_only_acks(const struct rc_qp *qp)
{
	return !qp->requester.queue.newest && !qp->responder.read_from.end &&
	       !qp->responder.atomics[0].is_valid;
}

void rc_change_path(struct rc_qp *qp, struct path *path)
{
	qp->path = path;
	silence_begin(path, &qp->requester.silence);
}

void rc_pause(struct rc_qp *qp, bool is_paused)
{
	qp->requester.is_paused = is_paused;
	rc_doorbell(qp);
}

bool rc_is_drained(const struct rc_qp *qp)
{
	const struct ib_request *oldest = qp->requester.queue.oldest;

	return !oldest || oldest->first_psn == qp->requester.unsent_psn;
}

void rc_flush(struct rc_qp *qp)
{
	stop(qp, RC_FAILED);
	flush_requests(qp, IB_FLUSHED);
	flush_receive(qp, IB_FLUSHED);
}

void rc_give_up(struct rc_qp *qp)
{
	if (qp->state != RC_RUNNING || qp->requester.unacked_psn == qp->requester.unsent_psn)
		return;
	rc_note_error(qp, RC_REQUESTER, IB_RETRY_EXC_ERR);
	rc_progress(qp);
}

void rc_reset(struct rc_qp *qp)
{
	struct request_queue queue = qp->requester.queue;

	stop(qp, RC_IDLE);
	queue.oldest = NULL;
	queue.count = 0;
	qp->requester = (struct rc_requester){ .queue = queue };
	qp->responder = (struct rc_responder){ 0 };
	qp->path = NULL;
	timer_init(&qp->requester.timer, rc_on_timer);
}

static bool knows_service(const struct rc_qp *qp, uint8_t service)
{
	return likely(service == IB_SERVICE_RC) ||
	       (qp->extension && service == qp->extension->ops->service);
}

static inline void take(struct rc_batch *batch, struct rc_qp *qp, const struct ib_packet *packet)
{
	if (packet->row->kind >= IB_KIND_READ_RESPONSE)
		rc_take_response(qp, packet);
	else
		rc_take_request(batch, qp, packet);
}

static NOINLINE void take_with_extension(struct rc_batch *batch, struct rc_qp *qp,
					 const struct ib_packet *packet)
{
	if (!qp->extension->ops->take_packet(qp, packet))
		take(batch, qp, packet);
}

inline void rc_receive(struct rc_batch *batch, struct rc_qp *qp, const struct ib_packet *packet)
{
	if (unlikely(qp->state != RC_RUNNING || packet->headers.gid_type != qp->attr.gid_type)) {
		count_drop(packet->path->counters, COUNTER_DROP_UNDELIVERABLE);
		return;
	}
	if (unlikely(!knows_service(qp, packet->headers.opcode & IB_SERVICE_MASK) ||
		     packet->headers.psn > qp->attr.psn_mask)) {
		count_drop(packet->path->counters, COUNTER_DROP_MALFORMED);
		return;
	}
	if (!list_is_linked(&qp->in_batch))
		list_append(&batch->qps, &qp->in_batch);
	ib_count(packet->path, COUNTER_RX_PKTS, qp->attr.mtu, packet->payload_length);
	if (unlikely(qp->extension))
		take_with_extension(batch, qp, packet);
	else
		take(batch, qp, packet);
}

NOINLINE void rc_batch_finish(struct rc_batch *batch)
{
	list_for_each(node, &batch->qps)
		rc_send_responses(container_of(node, struct rc_qp, in_batch));
	for (unsigned i = 0; i < batch->recv_completion_count; i++)
		batch->receivers[i]->ops->received(batch->receivers[i],
						   &batch->recv_completions[i]);
	batch->recv_completion_count = 0;
	list_for_each(node, &batch->qps) {
		list_remove(node);
		rc_progress(container_of(node, struct rc_qp, in_batch));
	}
}

void rc_repeat_ack(struct rc_qp *qp)
{
	if (qp->state != RC_RUNNING || !qp->responder.msn)
		return;
	qp->responder.ack_pending = true;
	rc_send_responses(qp);
}
