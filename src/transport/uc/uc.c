#include "transport/uc/uc.h"

#include "transport/ib/segment.h"

static enum ib_status send_segment(struct uc_qp *qp, const struct ib_request *request)
{
	struct unreliable_qp *base = &qp->base;
	uint32_t sent = (uint32_t)base->progress;
	uint32_t left = request->length - sent;
	struct ib_slice slice = { sent, ib_copied_segment_length(qp->path, base->mtu, left) };
	enum ib_position position = ib_position_of(slice, request->length);
	const struct ib_headers headers = {
		.opcode = IB_SERVICE_UC | ib_data_opcode(request->operation, position),
		.is_solicited = request->is_solicited && (position & IB_LAST) &&
				request->operation != IB_WRITE,
		.gid_type = qp->gid_type,
		.burst_mtu = ib_burst_mtu(base->mtu, slice.length),
		.pkey = base->pkey,
		.dest_qpn = qp->dest_qpn,
		.psn = base->send_psn,
		.immediate = request->immediate,
		.rkey = request->rkey,
		.length = request->length,
		.address = request->remote_address,
	};
	struct iovec parts[PACKET_PART_LIMIT];
	unsigned part_count;
	enum ib_status status = ib_resolve_slice(base->memory, ib_request_sges(request), slice,
						 IB_ACCESS_LOCAL_READ, parts, &part_count);
	struct packet packet = {
		.payload = parts,
		.payload_length = slice.length,
		.payload_parts = (uint8_t)part_count,
		.flags = request->operation == IB_WRITE ? PACKET_ONE_SIDED : 0,
	};

	if (unlikely(status != IB_OK))
		return status;
	if (unlikely(!ib_send(qp->path, &headers, &packet))) {
		path_wait_for_room(qp->path, &base->waiter);
		return IB_NOT_PLACED;
	}
	ib_count(qp->path, COUNTER_TX_PKTS, base->mtu, slice.length);
	base->send_psn = psn_add(base->psn_mask, base->send_psn,
				 psn_span(slice.length, ib_mtu_shift(base->mtu)));
	base->progress += slice.length;
	return IB_OK;
}

static enum ib_status transmit(struct unreliable_qp *base, const struct ib_request *request)
{
	enum ib_status status;

	do
		status = send_segment(container_of(base, struct uc_qp, base), request);
	while (status == IB_OK && base->progress < request->length);
	return status;
}

int uc_init(struct uc_qp *qp, const struct unreliable_ops *ops, const struct ib_memory *memory,
	    uint32_t depth, uint32_t sges)
{
	qp->base = (struct unreliable_qp){ .ops = ops, .memory = memory, .transmit = transmit };
	return unreliable_init(&qp->base, depth, sges);
}

void uc_reset(struct uc_qp *qp)
{
	unreliable_reset(&qp->base);
	qp->path = NULL;
	qp->message_kind = IB_KIND_NONE;
}

static enum ib_status place_send(struct uc_qp *qp, const struct ib_packet *packet)
{
	const struct ib_slice slice = { qp->bytes_placed, packet->payload_length };
	struct iovec parts[PACKET_PART_LIMIT];
	unsigned part_count;
	enum ib_status status;

	if (!unreliable_need_receive(&qp->base, packet))
		return IB_NO_RECEIVE;
	status = ib_resolve_receive(qp->base.memory, &qp->base.receive, slice, parts, &part_count);
	if (unlikely(status != IB_OK))
		return status;
	return ib_place(packet, parts, part_count) ? IB_OK : IB_NOT_PLACED;
}

static enum ib_status place_write(struct uc_qp *qp, const struct ib_packet *packet)
{
	struct iovec part = { .iov_len = packet->payload_length };
	enum ib_status status;

	if (unlikely(!(qp->remote_access & IB_ACCESS_REMOTE_WRITE)))
		return IB_INVALID_REQUEST;
	status = ib_resolve_write(qp->base.memory, packet, &qp->target, qp->bytes_placed,
				  &part.iov_base);
	if (unlikely(status != IB_OK))
		return status;
	if ((packet->row->headers & IB_IMMDT) && !unreliable_need_receive(&qp->base, packet))
		return IB_NO_RECEIVE;
	return ib_place(packet, &part, 1) ? IB_OK : IB_NOT_PLACED;
}

/*
 * Checks the PSN and sets the next expected one. True if the packet starts or continues a message.
 */
static bool follow_sequence(struct uc_qp *qp, const struct ib_packet *packet)
{
	uint32_t span = psn_span(packet->payload_length, ib_mtu_shift(qp->base.mtu));
	bool is_expected = packet->headers.psn == qp->expected_psn;
	bool continues = is_expected && packet->row->kind == qp->message_kind;

	/* Between messages, any PSN may start the next. */
	if (unlikely(!is_expected) &&
	    (qp->message_kind != IB_KIND_NONE || !(packet->row->position & IB_FIRST)))
		unreliable_tell_drop(&qp->base, packet,
				     (struct unreliable_drop){ .cause = UNRELIABLE_GAP });
	qp->expected_psn = psn_add(qp->base.psn_mask, packet->headers.psn, span);
	qp->message_kind = IB_KIND_NONE;
	if (!(packet->row->position & IB_FIRST))
		return continues;
	qp->bytes_placed = 0;
	return true;
}

static bool drop(const struct ib_packet *packet, enum common_counter reason)
{
	count_drop(packet->path->counters, reason);
	return false;
}

bool uc_receive(struct uc_qp *qp, const struct ib_packet *packet,
		struct ib_recv_completion *recv_completion)
{
	enum ib_operation operation = ib_operation_of(packet->row);
	enum ib_status status;

	ib_count(packet->path, COUNTER_RX_PKTS, qp->base.mtu, packet->payload_length);
	if (unlikely(packet->headers.gid_type != qp->gid_type))
		return drop(packet, COUNTER_DROP_UNDELIVERABLE);
	if (unlikely(!follow_sequence(qp, packet)))
		return drop(packet, COUNTER_DROP_OUT_OF_SEQUENCE);
	if (unlikely(!ib_segment_is_valid(packet, qp->base.mtu))) {
		unreliable_tell_drop(
			&qp->base, packet,
			(struct unreliable_drop){ UNRELIABLE_ERROR, IB_INVALID_REQUEST });
		return drop(packet, COUNTER_DROP_MALFORMED);
	}
	status = packet->row->kind == IB_KIND_SEND ? place_send(qp, packet)
						   : place_write(qp, packet);
	if (unlikely(status == IB_NO_RECEIVE || status == IB_NOT_PLACED))
		return false;
	if (unlikely(unreliable_fails_receive(&qp->base, status))) {
		*recv_completion = unreliable_recv_completion(&qp->base, status);
		return true;
	}
	if (unlikely(status != IB_OK))
		return unreliable_refuse(&qp->base, packet, status);

	qp->bytes_placed += packet->payload_length;
	if (!(packet->row->position & IB_LAST)) {
		qp->message_kind = packet->row->kind;
		return false;
	}
	if (operation == IB_WRITE) {
		count_event(packet->path->counters, COUNTER_RX_WRITES);
		return false;
	}
	*recv_completion = unreliable_recv_completion(&qp->base, IB_OK);
	ib_describe_message(recv_completion, packet, qp->bytes_placed);
	return true;
}
