/*
 * What the responder sends: responses to reads and atomics in PSN order, and after them one ACK or
 * NAK for everything since. A repeated read is carried out again; a repeated atomic never is.
 */
#include <string.h>

#include "pin/pin.h"
#include "transport/rc/extension.h"

static unsigned count_resources(const struct rc_responder *responder, bool is_replay)
{
	unsigned count = 0;

	for (unsigned i = 0; i < responder->resource_count; i++)
		count += responder->resources[i].is_replay == is_replay;
	return count;
}

unsigned rc_resources_held(const struct rc_qp *qp)
{
	return count_resources(&qp->responder, false);
}

static enum ib_status admit(const struct rc_qp *qp, enum ib_access access)
{
	unsigned depth = MIN_OF(qp->attr.max_dest_rd_atomic, RC_READ_DEPTH_LIMIT);

	if ((qp->attr.remote_access & access) != access || rc_resources_held(qp) >= depth)
		return IB_INVALID_REQUEST;
	return IB_OK;
}

void rc_queue_response(struct rc_qp *qp, struct rc_resource resource)
{
	struct rc_responder *responder = &qp->responder;

	resource.psn = responder->expected_psn;
	resource.msn = ++responder->msn;
	responder->resources[responder->resource_count++] = resource;
	responder->expected_psn = rc_psn_add(qp, resource.psn, rc_psn_span(qp, resource.length));
	/* The response acknowledges everything before it. */
	responder->ack_pending = false;
	responder->pending_nak = 0;
}

static enum ib_status find_unsent(const struct rc_qp *qp, const struct rc_resource *read,
				  void **bytes)
{
	const struct ib_sge rest = { read->address + read->bytes_sent,
				     read->length - read->bytes_sent, read->rkey };

	return ib_resolve_remote(qp->memory, rest, IB_ACCESS_REMOTE_READ, bytes);
}

NOINLINE enum ib_status rc_take_read(struct rc_qp *qp, const struct ib_headers *headers)
{
	struct rc_resource resource = rc_read_resource(headers);
	enum ib_status status = admit(qp, IB_ACCESS_REMOTE_READ);
	void *bytes;

	if (status == IB_OK && headers->length > IB_MESSAGE_LIMIT)
		status = IB_INVALID_REQUEST;
	if (status == IB_OK)
		status = find_unsent(qp, &resource, &bytes);
	if (status != IB_OK)
		return status;
	count_event(qp->path->counters, COUNTER_RX_READS);
	rc_queue_response(qp, resource);
	return IB_OK;
}

/* apply_atomic() and apply_atomic_at() return the word's original value. */
static uint64_t apply_atomic(uint64_t *word, const struct ib_headers *headers)
{
	uint64_t found = headers->compare;

	if (headers->opcode == IB_OP_FETCH_ADD)
		return __atomic_fetch_add(word, headers->operand, __ATOMIC_SEQ_CST);
	__atomic_compare_exchange_n(word, &found, headers->operand, false, __ATOMIC_SEQ_CST,
				    __ATOMIC_SEQ_CST);
	return found;
}

static uint64_t apply_atomic_at(void *address, const struct ib_headers *headers)
{
	uint64_t *word = pin_find_word(address);
	uint64_t found;
	uint64_t copy;

	if (likely(word))
		return apply_atomic(word, headers);
	/* The program cannot write this word, so nothing can come between the two steps. */
	pin_read(&copy, address, sizeof(copy));
	found = apply_atomic(&copy, headers);
	pin_write(address, &copy, sizeof(copy));
	return found;
}

/* Admits an atomic operation, and finds the word that it is for. */
static enum ib_status find_word(const struct rc_qp *qp, const struct ib_headers *headers,
				enum ib_access access, void **word)
{
	const struct ib_sge span = { headers->address, sizeof(uint64_t), headers->rkey };
	enum ib_status status = admit(qp, access);

	if (status == IB_OK && headers->address % sizeof(uint64_t))
		status = IB_INVALID_REQUEST;
	if (status == IB_OK)
		status = ib_resolve_remote(qp->memory, span, access, word);
	return status == IB_OK && (uintptr_t)*word % sizeof(uint64_t) ? IB_INVALID_REQUEST : status;
}

NOINLINE enum ib_status rc_take_atomic(struct rc_qp *qp, const struct ib_headers *headers)
{
	struct rc_responder *responder = &qp->responder;
	uint64_t found;
	void *word;
	enum ib_status status = find_word(qp, headers, IB_ACCESS_REMOTE_ATOMIC, &word);

	if (status != IB_OK)
		return status;
	found = apply_atomic_at(word, headers);
	responder->atomics[responder->atomics_done++ % RC_READ_DEPTH_LIMIT] =
		(struct rc_atomic_result){ found, headers->psn, true };
	rc_queue_response(qp, (struct rc_resource){ .address = found, .is_atomic = true });
	return IB_OK;
}

NOINLINE enum ib_status rc_take_atomic_write(struct rc_qp *qp, const struct ib_packet *packet)
{
	enum ib_status status = IB_INVALID_REQUEST;
	uint64_t *word;
	uint64_t value;
	void *address;

	if (qp->attr.takes_atomic_writes && packet->payload_length == sizeof(value) &&
	    packet->headers.length == sizeof(value))
		status = find_word(qp, &packet->headers, IB_ACCESS_REMOTE_WRITE, &address);
	if (status != IB_OK)
		return status;
	if (!ib_place(packet, &(struct iovec){ &value, sizeof(value) }, 1))
		return IB_NOT_PLACED;
	word = pin_find_word(address);
	if (word)
		__atomic_store_n(word, value, __ATOMIC_SEQ_CST);
	else
		pin_write(address, &value, sizeof(value));
	rc_queue_response(qp, (struct rc_resource){ 0 });
	return IB_OK;
}

/* Earlier writes are in memory already, so all that is left of a flush is its checks. */
NOINLINE enum ib_status rc_take_flush(struct rc_qp *qp, const struct ib_headers *headers)
{
	uint32_t access = field_get(IB_FETH_PLACEMENT, headers->immediate) * IB_ACCESS_FLUSH_GLOBAL;
	uint32_t selectivity = field_get(IB_FETH_SELECTIVITY, headers->immediate);
	struct ib_sge span = { headers->address, headers->length, headers->rkey };
	enum ib_status status = IB_INVALID_REQUEST;
	void *bytes;

	if (access && !(access & ~IB_ACCESS_FLUSH) && selectivity <= 1)
		status = admit(qp, access);
	if (status != IB_OK)
		return status;
	if (selectivity && qp->memory->target_of)
		span = (struct ib_sge){ qp->memory->target_of(qp->memory, span.key).address, 1,
					span.key };
	status = ib_resolve_remote(qp->memory, span, access, &bytes);
	if (status == IB_OK)
		rc_queue_response(qp, (struct rc_resource){ 0 });
	return status;
}

static bool find_replay(const struct rc_qp *qp, const struct ib_packet *packet,
			struct rc_resource *resource)
{
	const struct ib_headers *headers = &packet->headers;
	const struct rc_responder *responder = &qp->responder;

	if (packet->row->kind == IB_KIND_READ) {
		*resource = rc_read_resource(headers);
		return (qp->attr.remote_access & IB_ACCESS_REMOTE_READ) &&
		       rc_psn_span(qp, headers->length) <=
			       rc_psn_distance(qp, headers->psn, responder->expected_psn);
	}
	if (packet->row->kind != IB_KIND_ATOMIC) {
		*resource = (struct rc_resource){ .psn = headers->psn };
		return true;
	}
	for (unsigned age = 1; age <= RC_READ_DEPTH_LIMIT; age++) {
		const struct rc_atomic_result *result =
			&responder->atomics[(uint8_t)(responder->atomics_done - age) %
					    RC_READ_DEPTH_LIMIT];

		if (result->is_valid && result->psn == headers->psn) {
			*resource = (struct rc_resource){ .address = result->value,
							  .psn = result->psn,
							  .is_atomic = true };
			return true;
		}
	}
	return false;
}

static uint32_t end_psn(const struct rc_qp *qp, const struct rc_resource *resource)
{
	return rc_psn_add(qp, resource->psn, rc_psn_span(qp, resource->length));
}

static uint32_t next_psn(const struct rc_qp *qp, const struct rc_resource *resource)
{
	return rc_psn_add(qp, resource->psn, resource->bytes_sent >> ib_mtu_shift(qp->attr.mtu));
}

void rc_queue_replay(struct rc_qp *qp, struct rc_resource resource)
{
	struct rc_responder *responder = &qp->responder;
	struct rc_resource *end = &responder->resources[responder->resource_count];
	struct rc_resource *place = responder->resources;
	uint32_t mask = qp->attr.psn_mask;

	resource.msn = responder->msn;
	resource.is_replay = true;
	resource.was_lost = true;
	while (place != end && psn_precedes(mask, end_psn(qp, place), end_psn(qp, &resource)))
		place++;
	if (place != end && end_psn(qp, place) == end_psn(qp, &resource)) {
		/* That read is still queued, so just rewind it to the requested PSN. */
		resource.is_replay = place->is_replay;
		if (psn_precedes(mask, resource.psn, next_psn(qp, place)))
			*place = resource;
	} else if (count_resources(responder, true) < RC_READ_DEPTH_LIMIT) {
		memmove(place + 1, place, (size_t)(end - place) * sizeof(*place));
		*place = resource;
		responder->resource_count++;
	}
}

void rc_replay(struct rc_qp *qp, const struct ib_packet *packet)
{
	struct rc_resource resource;

	if (find_replay(qp, packet, &resource))
		rc_queue_replay(qp, resource);
}

/*
 * NAKs a duplicate read without failing the QP. The network may duplicate a read that completed
 * long ago, and whose MR was rightly deregistered. Only a requester that still waits for the
 * response will act on the NAK.
 */
static bool refuse_replay(struct rc_qp *qp, const struct rc_resource *read)
{
	struct ib_headers headers = rc_reply_headers(IB_OP_ACK, next_psn(qp, read), read->msn);

	headers.syndrome = IB_NAK_ACCESS;
	return rc_transmit(qp, &headers, &(struct packet){ .flags = PACKET_REPLY });
}

/* The MR was deregistered during the response, so the NAK carries that read's next PSN. */
static void abandon_read(struct rc_qp *qp, const struct rc_resource *read, enum ib_status status)
{
	qp->responder.expected_psn = next_psn(qp, read);
	qp->responder.resource_count = 1;
	rc_refuse(qp, status);
}

/* Returns whether the path had room. */
static bool send_read_response(struct rc_qp *qp, struct rc_resource *read, void *bytes)
{
	struct ib_slice slice = { read->bytes_sent,
				  ib_segment_length(qp->path, qp->attr.mtu,
						    read->length - read->bytes_sent) };
	struct ib_headers headers =
		rc_reply_headers(ib_read_response_opcode(ib_position_of(slice, read->length)),
				 next_psn(qp, read), read->msn);
	const struct iovec part = { bytes, slice.length };
	struct packet packet = {
		.payload = &part,
		.payload_parts = slice.length ? 1 : 0,
		.payload_length = slice.length,
		.flags = PACKET_REPLY | PACKET_STABLE | rc_resource_flags(read),
	};

	if (!rc_transmit(qp, &headers, &packet))
		return false;
	read->bytes_sent += slice.length;
	return true;
}

/* This and send_atomic_ack() return whether the resource is finished with. */
static NOINLINE bool send_read_responses(struct rc_qp *qp, struct rc_resource *read)
{
	do {
		void *bytes;
		enum ib_status status = find_unsent(qp, read, &bytes);

		if (unlikely(status != IB_OK)) {
			if (read->is_replay)
				return refuse_replay(qp, read);
			abandon_read(qp, read, status);
			break;
		}
		read_span_add(&qp->responder.read_from, bytes, read->length - read->bytes_sent);
		if (!(unlikely(read->extension_tag)
			      ? qp->extension->ops->send_read_response(qp, read, bytes)
			      : send_read_response(qp, read, bytes)))
			return false;
	} while (read->bytes_sent < read->length);
	return true;
}

static NOINLINE bool send_atomic_ack(struct rc_qp *qp, const struct rc_resource *atomic)
{
	struct ib_headers headers = rc_reply_headers(IB_OP_ATOMIC_ACK, atomic->psn, atomic->msn);

	headers.operand = atomic->address;
	return rc_transmit(qp, &headers, &(struct packet){ .flags = PACKET_REPLY });
}

static NOINLINE bool send_ack_or_nak(struct rc_qp *qp)
{
	struct rc_responder *responder = &qp->responder;
	struct ib_headers headers =
		rc_reply_headers(IB_OP_ACK, responder->expected_psn, responder->msn);

	if (unlikely(responder->pending_nak))
		headers.syndrome = responder->pending_nak;
	else
		headers.psn = psn_previous(qp->attr.psn_mask, headers.psn);
	if (!rc_transmit_one(qp, &headers, &(struct packet){ .flags = PACKET_REPLY }))
		return false;
	responder->ack_pending = false;
	responder->pending_nak = 0;
	return true;
}

static NOINLINE bool send_queued_responses(struct rc_qp *qp)
{
	struct rc_responder *responder = &qp->responder;

	while (responder->resource_count) {
		struct rc_resource *first = responder->resources;

		if (!(first->is_atomic ? send_atomic_ack(qp, first)
				       : send_read_responses(qp, first)))
			return false;
		memmove(first, first + 1, --responder->resource_count * sizeof(*first));
	}
	return !qp->extension || qp->extension->ops->send_responses(qp);
}

inline bool rc_send_responses(struct rc_qp *qp)
{
	const struct rc_responder *responder = &qp->responder;

	if (unlikely(responder->resource_count || qp->extension) && !send_queued_responses(qp))
		return false;
	return !(responder->ack_pending || responder->pending_nak) || send_ack_or_nak(qp);
}
