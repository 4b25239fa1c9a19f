/*
 * Omni-Path Feature Negotiation (OPFN). A QP that supports it sets a BTH bit in its ordinary
 * packets. A QP that sees the bit sends its parameters in a hidden atomic request. The response has
 * the peer's parameters, so one exchange serves both directions. If anything goes wrong, requests
 * are simply not converted.
 */
#include "transport/tid/internal.h"

enum {
	MTU_4096 = 5,
	MTU_8192 = 6,
	LONGEST_TIMEOUT = 31,
};

static bool suits_tid_rdma(const struct rc_qp *qp)
{
	return qp->attr.mtu == MTU_4096 || qp->attr.mtu == MTU_8192;
}

static uint8_t timeout_code(const struct rc_qp *qp)
{
	uint8_t code = 0;

	if (!qp->requester.is_started)
		return 0;
	if (!qp->attr.timeout_ns)
		return LONGEST_TIMEOUT;
	while (code < LONGEST_TIMEOUT && ib_timeout_ns(code) < qp->attr.timeout_ns)
		code++;
	return code;
}

static struct tid_parameters own_parameters(const struct tid_qp *tid)
{
	return (struct tid_parameters){
		.kdeth_qp = TID_KDETH_QP_PREFIX << 16 | tid->context->number,
		.segment_length = tid->granter.segment_length,
		.j_key = TID_J_KEY,
		.timeout = timeout_code(tid->rc),
		.max_read = TID_MAX_READ,
		.max_write = tid->granter.grant_limit,
	};
}

static uint64_t word_for(struct tid_parameters own)
{
	uint64_t high = field_prep(OPFN_HIGH_CONTEXT, own.kdeth_qp) |
			field_prep(OPFN_HIGH_QP_PREFIX, own.kdeth_qp >> 16) |
			field_prep(OPFN_HIGH_LAST_PAGE, own.segment_length / TID_PAGE_SIZE - 1) |
			field_prep(OPFN_HIGH_TIMEOUT, own.timeout);

	return high << 32 | field_prep(OPFN_LOW_J_KEY, own.j_key) |
	       field_prep(OPFN_LOW_MAX_READ, own.max_read) |
	       field_prep(OPFN_LOW_MAX_WRITE, own.max_write) | OPFN_CAPABILITY_TID_RDMA;
}

static struct tid_parameters parameters_in(uint64_t word)
{
	uint32_t high = (uint32_t)(word >> 32);
	uint32_t low = (uint32_t)word;

	return (struct tid_parameters){
		.kdeth_qp = field_get(OPFN_HIGH_QP_PREFIX, high) << 16 |
			    field_get(OPFN_HIGH_CONTEXT, high),
		.segment_length = (field_get(OPFN_HIGH_LAST_PAGE, high) + 1) * TID_PAGE_SIZE,
		.j_key = (uint16_t)field_get(OPFN_LOW_J_KEY, low),
		.timeout = (uint8_t)field_get(OPFN_HIGH_TIMEOUT, high),
		.max_read = (uint8_t)field_get(OPFN_LOW_MAX_READ, low),
		.max_write = (uint8_t)field_get(OPFN_LOW_MAX_WRITE, low),
		.wants_interrupts = low & OPFN_LOW_URGENT,
	};
}

/*
 * Returns our parameter word. The peer may use it before its own parameters arrive here, so until
 * then the peer is assumed to have the same parameters as we do.
 */
static uint64_t offer(struct tid_qp *tid)
{
	const struct tid_parameters own = own_parameters(tid);

	if (!tid->negotiation.has_offered)
		tid->peer = own;
	tid->negotiation.has_offered = true;
	return word_for(own);
}

static void take_parameters(struct tid_qp *tid, uint64_t word)
{
	const struct tid_parameters peer = parameters_in(word);

	tid->negotiation.is_agreed =
		(word & OPFN_LOW_CAPABILITY) == OPFN_CAPABILITY_TID_RDMA &&
		peer.kdeth_qp >> 16 == TID_KDETH_QP_PREFIX && peer.max_read && peer.max_write &&
		peer.segment_length <= TID_ENTRY_PAGE_LIMIT * TID_PAGE_SIZE &&
		peer.segment_length % (1U << ib_mtu_shift(tid->rc->attr.mtu)) == 0;
	if (tid->negotiation.is_agreed)
		tid->peer = peer;
}

static bool awaits_response(const struct tid_qp *tid)
{
	const struct rc_qp *qp = tid->rc;

	return tid->negotiation.has_asked &&
	       rc_psn_distance(qp, qp->requester.unacked_psn, tid->negotiation.request_psn) <
		       rc_psn_distance(qp, qp->requester.unacked_psn, qp->requester.next_psn);
}

/*
 * The first OPFN request goes ahead of the queued requests, none of which was converted. If it
 * waited behind them, as many again would be posted unconverted before its response came.
 */
static struct ib_request *add_request(const struct tid_qp *tid)
{
	struct ib_request *request = tid->negotiation.has_offered ? NULL : rc_jump_queue(tid->rc);

	if (request)
		return request;
	request = rc_reserve(tid->rc, 0);
	if (request)
		rc_post(tid->rc, request);
	return request;
}

static void ask(struct tid_qp *tid)
{
	struct rc_qp *qp = tid->rc;
	struct ib_request *request;

	if (!qp->requester.is_started || !suits_tid_rdma(qp) || awaits_response(tid))
		return;
	request = add_request(tid);
	if (!request)
		return;
	request->operation = IB_COMPARE_SWAP;
	request->extension_tag = TID_TAG_OPFN;
	request->is_hidden = true;
	tid->negotiation.has_asked = true;
	tid->negotiation.request_psn = request->first_psn;
}

/* Negotiates again: a QP that responded in RTR reported its timeout before that was set. */
void tid_ready_to_send(struct rc_qp *qp)
{
	if (!tid_is_agreed(qp))
		return;
	ask(tid_of(qp));
	rc_doorbell(qp);
}

bool tid_is_agreed(const struct rc_qp *qp)
{
	return qp->extension && tid_of(qp)->negotiation.is_agreed;
}

bool tid_send_opfn(struct tid_qp *tid, struct ib_request *request)
{
	struct rc_qp *qp = tid->rc;
	struct ib_headers headers = {
		.opcode = IB_OP_COMPARE_SWAP,
		.ack_req = true,
		.psn = request->first_psn,
		.address = OPFN_ADDRESS,
		.compare = offer(tid),
	};

	if (!rc_is_resending(qp) && (qp->requester.is_paused || qp->requester.unordered_out))
		return false;
	if (!rc_transmit(qp, &headers, &(struct packet){ .flags = PACKET_ONE_SIDED }))
		return false;
	rc_note_sent(qp, request, 1, 0);
	return true;
}

static bool take_response(struct tid_qp *tid, const struct ib_headers *headers)
{
	struct rc_qp *qp = tid->rc;

	if (!tid->negotiation.has_asked || headers->psn != tid->negotiation.request_psn ||
	    !rc_is_in_flight(qp, headers->psn))
		return false;
	if (!rc_acknowledge_before(qp, headers->psn))
		return true;
	/* The PSNs may have wrapped since an OPFN request that got no response. */
	if (qp->requester.queue.oldest->extension_tag != TID_TAG_OPFN)
		return false;
	tid->negotiation.has_asked = false;
	take_parameters(tid, headers->operand);
	rc_retire(qp, 1);
	return true;
}

/* A feature that is unknown or unsuitable is answered with its code and no parameters. */
static uint64_t response_to(struct tid_qp *tid, uint64_t word)
{
	uint32_t capability = word & OPFN_LOW_CAPABILITY;
	uint64_t response;

	if (capability != OPFN_CAPABILITY_TID_RDMA || !suits_tid_rdma(tid->rc))
		return capability;
	response = offer(tid);
	take_parameters(tid, word);
	return response;
}

/* An OPFN request needs no access rights, touches no memory, and is not limited as reads are. */
static void take_request(struct tid_qp *tid, const struct ib_packet *packet)
{
	struct tid_negotiation *negotiation = &tid->negotiation;
	struct rc_qp *qp = tid->rc;
	uint32_t psn = packet->headers.psn;

	if (psn == qp->responder.expected_psn && qp->responder.message_kind != IB_KIND_NONE) {
		rc_schedule_response(qp, IB_INVALID_REQUEST);
		return;
	}
	if (psn == qp->responder.expected_psn) {
		negotiation->response = response_to(tid, packet->headers.compare);
		negotiation->response_psn = psn;
		qp->responder.expected_psn = rc_psn_add(qp, psn, 1);
		qp->responder.msn++;
		rc_schedule_response(qp, IB_OK);
	} else if (!rc_handle_unexpected_psn(qp, psn) || psn != negotiation->response_psn) {
		return;
	}
	rc_queue_replay(qp, (struct rc_resource){ .address = negotiation->response,
						  .psn = psn,
						  .is_atomic = true });
}

bool tid_negotiate(struct tid_qp *tid, const struct ib_packet *packet)
{
	const struct ib_headers *headers = &packet->headers;

	if (headers->opcode == IB_OP_COMPARE_SWAP && headers->is_extended &&
	    headers->address == OPFN_ADDRESS) {
		take_request(tid, packet);
		return true;
	}
	if (unlikely(!tid->negotiation.is_triggered) && headers->is_extended) {
		tid->negotiation.is_triggered = true;
		if (!tid->negotiation.is_agreed)
			ask(tid);
	}
	return headers->opcode == IB_OP_ATOMIC_ACK && take_response(tid, headers);
}
