/*
 * A read's responder. RC treats each READ_REQ as a whole read: it queues the response among its
 * others, and resolves the R_Key. Only the packets differ, since they name the requester's TIDs.
 */
#include "transport/tid/internal.h"

static struct tid_segment *record_of(struct tid_qp *tid, const struct rc_resource *read)
{
	return &tid->records->answered[read->extension_tag - 1];
}

/* The tag of the queued response with this PSN, or else a free tag, or 0 if there is none. */
static uint8_t tag_for(const struct rc_responder *responder, uint32_t psn)
{
	uint64_t used = 1;
	int extension_tag;

	static_assert(RC_RESOURCE_LIMIT < 64, "a bit for each record");
	for (unsigned i = 0; i < responder->resource_count; i++) {
		const struct rc_resource *response = &responder->resources[i];

		if (response->extension_tag && response->psn == psn)
			return response->extension_tag;
		used |= UINT64_C(1) << response->extension_tag;
	}
	extension_tag = __builtin_ctzll(~used);
	return extension_tag <= RC_RESOURCE_LIMIT ? (uint8_t)extension_tag : 0;
}

/* Gives IB_OK, with the grant stored for the response, or an error. */
static enum ib_status prepare(struct tid_qp *tid, const struct ib_packet *packet,
			      struct rc_resource *response)
{
	const struct ib_headers *headers = &packet->headers;
	const struct rc_qp *qp = tid->rc;
	struct tid_segment segment = { .length = headers->length, .mtu = qp->attr.mtu };

	if (!(qp->attr.remote_access & IB_ACCESS_REMOTE_READ) || !segment.length ||
	    segment.length > TID_SEGMENT_LENGTH || !tid_is_whole_pages(segment.length) ||
	    !tid_read_grant(&segment, packet))
		return IB_INVALID_REQUEST;
	*response = rc_read_resource(headers);
	response->extension_tag = tag_for(&qp->responder, headers->psn);
	if (!response->extension_tag)
		return IB_MALFORMED_WORK;
	*record_of(tid, response) = segment;
	return IB_OK;
}

static enum ib_status take_new_request(struct tid_qp *tid, const struct ib_packet *packet)
{
	struct tid_source *source = &tid->source;
	struct rc_qp *qp = tid->rc;
	struct rc_resource response;
	enum ib_status status;
	void *bytes;

	if (qp->responder.message_kind != IB_KIND_NONE)
		return IB_INVALID_REQUEST;
	/* Not max_dest_rd_atomic: one read of the program's can be many of these. */
	if (rc_resources_held(qp) >= RC_READ_DEPTH_LIMIT)
		return IB_MALFORMED_WORK;
	status = prepare(tid, packet, &response);
	if (status == IB_OK)
		status = ib_resolve_remote(
			qp->memory,
			(struct ib_sge){ response.address, response.length, response.rkey },
			IB_ACCESS_REMOTE_READ, &bytes);
	if (status != IB_OK)
		return status;
	source->history[source->next].psn = response.psn;
	source->history[source->next].length = response.length;
	source->next = (source->next + 1) % ARRAY_SIZE(source->history);
	rc_queue_response(qp, response);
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
	struct rc_resource response;

	if (packet->headers.psn == qp->responder.expected_psn)
		rc_schedule_response(qp, take_new_request(tid, packet));
	else if (rc_handle_unexpected_psn(qp, packet->headers.psn) &&
		 was_asked_before(&tid->source, &packet->headers) &&
		 prepare(tid, packet, &response) == IB_OK)
		rc_queue_replay(qp, response);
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
