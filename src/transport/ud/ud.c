#include "transport/ud/ud.h"

#include "pin/pin.h"
#include "transport/ib/segment.h"

/* If a request's Q_Key has this bit set, the QP's own Q_Key is sent instead. */
#define CONTROLLED_QKEY UINT32_C(0x80000000)

static uint8_t put_headers(uint8_t *bytes, const struct ud_qp *qp, const struct ib_request *request)
{
	const struct ib_headers headers = {
		.opcode = request->operation == IB_SEND ? IB_OP_UD_SEND : IB_OP_UD_SEND_IMM,
		.is_solicited = request->is_solicited,
		.pkey = qp->base.pkey,
		.dest_qpn = ud_dest_qpn_of(request),
		.psn = qp->base.send_psn,
		.immediate = request->immediate,
		.qkey = request->rkey & CONTROLLED_QKEY ? qp->qkey : request->rkey,
		.src_qpn = qp->qpn,
	};
	uint8_t length = ib_put_headers(bytes, &headers, request->length);

	return length + ud_av_put(bytes + length, ud_av_of(request), length, request->length);
}

static enum ib_status transmit(struct unreliable_qp *base, const struct ib_request *request)
{
	struct ud_qp *qp = container_of(base, struct ud_qp, base);
	uint8_t header[PACKET_HEADER_LIMIT];
	struct iovec parts[PACKET_PART_LIMIT];
	unsigned part_count;
	enum ib_status status = ib_resolve_slice(base->memory, ib_request_sges(request),
						 (struct ib_slice){ 0, request->length },
						 IB_ACCESS_LOCAL_READ, parts, &part_count);
	const struct packet packet = {
		.header = header,
		.header_length = put_headers(header, qp, request),
		.payload = parts,
		.payload_length = request->length,
		.payload_parts = (uint8_t)part_count,
		.flags = PACKET_DATAGRAM,
	};

	if (unlikely(status != IB_OK))
		return status;
	for (struct path *path; (path = qp->find_path(qp, request, &base->progress));
	     base->progress++) {
		if (unlikely(!path->ops->send(path, &packet))) {
			path_wait_for_room(path, &base->waiter);
			return IB_NOT_PLACED;
		}
		ib_count(path, COUNTER_TX_PKTS, base->mtu, request->length);
	}
	base->send_psn = psn_add(base->psn_mask, base->send_psn, 1);
	return IB_OK;
}

int ud_init(struct ud_qp *qp, const struct unreliable_ops *ops, ud_router *find_path,
	    const struct ib_memory *memory, uint32_t depth, uint32_t sges)
{
	qp->base = (struct unreliable_qp){ .ops = ops, .memory = memory, .transmit = transmit };
	qp->find_path = find_path;
	return unreliable_init(&qp->base, depth, sges);
}

/* A receive's first bytes are for the GRH, and are left alone when there is none. */
static enum ib_status place(const struct ud_qp *qp, const struct ib_packet *packet,
			    const struct ud_av *av)
{
	const struct unreliable_qp *base = &qp->base;
	struct iovec grh_parts[UD_GRH_SIZE];
	struct iovec parts[PACKET_PART_LIMIT];
	const uint8_t *grh = av->grh;
	unsigned grh_part_count;
	unsigned part_count;
	enum ib_status status =
		ib_resolve_receive(base->memory, &base->receive,
				   (struct ib_slice){ 0, UD_GRH_SIZE }, grh_parts, &grh_part_count);

	if (likely(status == IB_OK))
		status =
			ib_resolve_receive(base->memory, &base->receive,
					   (struct ib_slice){ UD_GRH_SIZE, packet->payload_length },
					   parts, &part_count);
	if (unlikely(status != IB_OK))
		return status;
	for (unsigned i = 0; av->has_grh && i < grh_part_count; grh += grh_parts[i++].iov_len)
		pin_write(grh_parts[i].iov_base, grh, grh_parts[i].iov_len);
	return ib_place(packet, parts, part_count) ? IB_OK : IB_NOT_PLACED;
}

bool ud_receive(struct ud_qp *qp, const struct ib_packet *packet, const struct ud_av *av,
		struct ib_recv_completion *recv_completion)
{
	enum ib_status status;

	ib_count(packet->path, COUNTER_RX_PKTS, qp->base.mtu, packet->payload_length);
	if (unlikely(packet->headers.qkey != qp->qkey)) {
		count_drop(packet->path->counters, COUNTER_DROP_UNDELIVERABLE);
		count_event(packet->path->counters, COUNTER_QKEY_VIOLATIONS);
		unreliable_tell_drop(&qp->base, packet,
				     (struct unreliable_drop){ .cause = UNRELIABLE_WRONG_QKEY });
		return false;
	}
	if (unlikely(packet->payload_length > 1U << ib_mtu_shift(qp->base.mtu)))
		return unreliable_refuse(&qp->base, packet, IB_INVALID_REQUEST);
	if (!unreliable_need_receive(&qp->base, packet))
		return false;
	status = place(qp, packet, av);
	if (unlikely(status != IB_OK && !unreliable_fails_receive(&qp->base, status)))
		return status == IB_LOCAL_LENGTH && unreliable_refuse(&qp->base, packet, status);
	*recv_completion = unreliable_recv_completion(&qp->base, status);
	ib_describe_message(recv_completion, packet, UD_GRH_SIZE + packet->payload_length);
	return true;
}
