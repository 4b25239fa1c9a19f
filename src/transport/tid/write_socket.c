/*
 * A write's responder, where its path has TID sockets: granted data arrives on the QP's own TID
 * socket, and is placed directly in the granted pages. Each grant carries the socket's number.
 *
 * No pointer to those pages is kept. aim() looks the key up for every packet, so whatever withdraws
 * a grant also stops direct placement.
 */
#include "pin/pin.h"
#include "transport/tid/internal.h"

enum {
	SMALLEST_SEGMENT = 2 * TID_PAGE_SIZE, /* one packet of the largest MTU */
	/* So that one is being read while the next is on its way. */
	SEGMENTS_PER_TID_SOCKET = 2,
	/* On a lossy path, a write's last packet is sometimes lost twice in a row. */
	SILENT_RESYNC_LIMIT = 3,
};

static const struct tid_qp *qp_of(const struct tid_socket *tid_socket)
{
	return container_of(tid_socket, struct tid_qp, granter.tid_socket);
}

static bool is_data_for(const struct rc_qp *qp, const struct ib_packet *packet)
{
	return qp->state == RC_RUNNING && packet->row->kind == IB_KIND_TID_WRITE_DATA &&
	       KDETH(packet->headers).j_key == TID_J_KEY;
}

/* A program may be watching a request's last byte, so its last packet is copied, and in order. */
static uint32_t length_to_place(const struct tid_segment *segment, const struct ib_packet *packet)
{
	if (packet->headers.opcode != IB_OP_TID_WRITE_DATA_LAST)
		return packet->payload_length;
	return (packet->payload_length - 1) & ~((1U << ib_mtu_shift(segment->mtu)) - 1);
}

static struct iovec aim(const struct tid_socket *tid_socket, const struct rx_packet *rx_packet)
{
	const struct tid_qp *tid = qp_of(tid_socket);
	const struct tid_segment *segment;
	struct ib_packet packet;
	struct iovec parts[2];
	unsigned part_count;
	struct tid_place place;

	if (!tid_parse(tid->rc->path, rx_packet, &packet) || !is_data_for(tid->rc, &packet) ||
	    packet.headers.dest_qpn != tid->granter.qpn)
		return (struct iovec){ 0 };
	segment = tid_segment_awaiting(tid, &packet);
	if (!segment)
		return (struct iovec){ 0 };
	place = tid_place_of(segment, segment->done);
	place.slice.length = packet.payload_length;
	if (tid_resolve(&tid->granter.allocator, place, parts, &part_count) != IB_OK ||
	    address_is_indirect(parts[0].iov_base))
		return (struct iovec){ 0 };
	/* A write's target is one stretch of one MR, however many slots map it. */
	return (struct iovec){ parts[0].iov_base, length_to_place(segment, &packet) };
}

static bool is_awaited(const struct tid_socket *tid_socket)
{
	return qp_of(tid_socket)->granter.allocator.allocated.count;
}

void tid_init_socket(struct tid_qp *tid)
{
	struct tid_granter *granter = &tid->granter;
	uint32_t capacity = tid_socket_capacity(tid->rc->path);
	uint32_t share = MAX_OF(capacity / SEGMENTS_PER_TID_SOCKET, SMALLEST_SEGMENT);

	granter->tid_socket = (struct tid_socket){ .aim = aim, .is_awaited = is_awaited };
	granter->may_use_tid_socket = capacity;
	granter->segment_length = TID_SEGMENT_LENGTH;
	granter->grant_limit = TID_MAX_WRITE;
	if (!capacity)
		return;
	granter->segment_length = MIN_OF(round_down_pow2(share), TID_SEGMENT_LENGTH);
	granter->grant_limit =
		(uint8_t)MIN_OF(MAX_OF(capacity / granter->segment_length, 1), TID_MAX_WRITE);
}

void tid_await_socket(struct tid_qp *tid)
{
	if (tid->granter.may_use_tid_socket)
		tid_socket_await(tid->rc->path, &tid->granter.tid_socket);
}

void tid_close_socket_if_silent(struct tid_granter *granter)
{
	struct tid_socket *tid_socket = &granter->tid_socket;

	if (!tid_socket->number || !is_awaited(tid_socket))
		return;
	if (granter->arrivals_at_resync != tid_socket->arrivals)
		granter->silent_resyncs = 0;
	granter->arrivals_at_resync = tid_socket->arrivals;
	if (++granter->silent_resyncs < SILENT_RESYNC_LIMIT)
		return;
	granter->silent_resyncs = 0;
	/*
	 * If the socket never received data, a firewall blocks it, and would block a new one too.
	 */
	granter->may_use_tid_socket = tid_socket->arrivals;
	tid_socket_close(tid_socket);
}
