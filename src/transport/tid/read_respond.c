/*
 * A read's responder. Each READ_REQ is a whole read to RC, which queues its answer among the others
 * and finds its bytes; only the packets differ, for they go to the requester's TIDs.
 */
#include "transport/tid/internal.h"

static struct tid_segment *record_of(struct tid_qp *tid, const struct rc_resource *read)
{
	return &tid->records->answered[read->variant - 1];
}

/* The record of the answer with this PSN if it is still queued, else a free one, else 0. */
static uint8_t variant_for(const struct rc_responder *responder, uint32_t psn)
{
	uint64_t used = 1;
	int variant;

	static_assert(RC_RESOURCE_LIMIT < 64, "a bit for each record");
	for (unsigned i = 0; i < responder->resource_count; i++) {
		const struct rc_resource *answer = &responder->resources[i];

		if (answer->variant && answer->psn == psn)
			return answer->variant;
		used |= UINT64_C(1) << answer->variant;
	}
	variant = __builtin_ctzll(~used);
	return variant <= RC_RESOURCE_LIMIT ? (uint8_t)variant : 0;
}

/* Gives IB_OK, with the grant stored for the answer, or an error. */
static enum ib_status prepare(struct tid_qp *tid, const struct ib_packet *packet,
			      struct rc_resource *answer)
{
	const struct ib_headers *headers = &packet->headers;
	const struct rc_qp *qp = tid->rc;
	struct tid_segment segment = { .length = headers->length, .mtu = qp->attr.mtu };

	if (!(qp->attr.remote_access & IB_ACCESS_REMOTE_READ) || !segment.length ||
	    segment.length > TID_SEGMENT_LENGTH || !tid_is_whole_pages(segment.length) ||
	    !tid_read_grant(&segment, packet))
		return IB_INVALID_REQUEST;
	*answer = rc_read_resource(headers);
	answer->variant = variant_for(&qp->responder, headers->psn);
	if (!answer->variant)
		return IB_MALFORMED_WORK;
	*record_of(tid, answer) = segment;
	return IB_OK;
}

static enum ib_status take_new_request(struct tid_qp *tid, const struct ib_packet *packet)
{
	struct tid_source *source = &tid->source;
	struct rc_qp *qp = tid->rc;
	struct rc_resource answer;
	enum ib_status status;
	void *bytes;

	if (qp->responder.message_kind != IB_KIND_NONE)
		return IB_INVALID_REQUEST;
	/* Not max_dest_rd_atomic: one read of the program's can be many of these. */
	if (rc_resources_held(qp) >= RC_READ_DEPTH_LIMIT)
		return IB_MALFORMED_WORK;
	status = prepare(tid, packet, &answer);
	if (status == IB_OK)
		status = ib_resolve_remote(
			qp->memory, (struct ib_sge){ answer.address, answer.length, answer.rkey },
			IB_ACCESS_REMOTE_READ, &bytes);
	if (status != IB_OK)
		return status;
	source->history[source->next].psn = answer.psn;
	source->history[source->next].length = answer.length;
	source->next = (source->next + 1) % ARRAY_SIZE(source->history);
	rc_queue_response(qp, answer);
	return IB_OK;
}

static bool was_asked_before(const struct tid_source *source, const struct ib_headers *headers)
{
	for (size_t i = 0; i < ARRAY_SIZE(source->history); i++)
		if (source->history[i].psn == headers->psn &&
		    source->history[i].length == headers->length)
			return true;
	return false;
}

void tid_take_read_request(struct tid_qp *tid, const struct ib_packet *packet)
{
	struct rc_qp *qp = tid->rc;
	struct rc_resource answer;

	if (packet->headers.psn == qp->responder.expected_psn)
		rc_conclude_request(qp, take_new_request(tid, packet));
	else if (rc_check_unexpected_psn(qp, packet->headers.psn) &&
		 was_asked_before(&tid->source, &packet->headers) &&
		 prepare(tid, packet, &answer) == IB_OK)
		rc_queue_replay(qp, answer);
}

bool tid_send_read_response(struct rc_qp *qp, struct rc_resource *read, void *bytes)
{
	struct tid_qp *tid = tid_of(qp);
	const struct tid_segment *segment = record_of(tid, read);
	uint32_t length = tid_data_length(tid, segment, read->bytes_sent);
	struct ib_headers headers = rc_reply_headers(IB_OP_TID_READ_RESP, 0, read->msn);
	const struct iovec part = { bytes, length };
	struct packet packet = { .payload = &part,
				 .payload_parts = 1,
				 .payload_length = length,
				 .flags = PACKET_STABLE | rc_resource_flags(read) };

	KDETH(headers).verbs_psn =
		rc_psn_add(qp, read->psn, tid_packets_in(segment, read->bytes_sent));
	if (!tid_send_data(tid, &headers, &packet, segment, read->bytes_sent))
		return false;
	read->bytes_sent += length;
	return true;
}
