/*
 * A write's responder, where its path has lanes: granted data comes by a lane of the QP's own, and
 * lands in the granted pages. The lane's number travels with each grant.
 *
 * Nothing here keeps a pointer. Each aim looks the key up anew, so whatever withdraws a grant
 * withdraws it from the lane too.
 */
#include "pin/pin.h"
#include "transport/tid/internal.h"

enum {
	SMALLEST_SEGMENT = 2 * TID_PAGE_SIZE, /* one packet of the largest MTU */
	/* So that one is being read while the next is on its way. */
	SEGMENTS_PER_LANE = 2,
	/* One RESYNC can follow from plain loss. */
	SILENT_RESYNC_LIMIT = 2,
};

static const struct tid_qp *qp_of(const struct lane *lane)
{
	return container_of(lane, struct tid_qp, granter.lane);
}

static bool is_data_for(const struct rc_qp *qp, const struct ib_packet *packet)
{
	return qp->state == RC_RUNNING && packet->row->kind == IB_KIND_TID_WRITE_DATA &&
	       packet->headers.kdeth.j_key == TID_J_KEY;
}

/* A program may be watching a request's last byte, so its last packet is copied, and in order. */
static uint32_t length_to_land(const struct tid_segment *segment, const struct ib_packet *packet)
{
	if (packet->headers.opcode != IB_OP_TID_WRITE_DATA_LAST)
		return packet->payload_length;
	return (packet->payload_length - 1) & ~((1U << ib_mtu_shift(segment->mtu)) - 1);
}

static struct iovec aim(const struct lane *lane, const struct rx_packet *rx_packet)
{
	const struct tid_qp *tid = qp_of(lane);
	const struct tid_segment *segment;
	struct ib_packet packet;
	struct iovec parts[2];
	unsigned part_count;
	struct tid_place place;

	if (!ib_parse(tid->rc->path, rx_packet, &packet) || !is_data_for(tid->rc, &packet) ||
	    packet.headers.dest_qpn != tid->granter.qpn)
		return (struct iovec){ 0 };
	segment = tid_segment_awaiting(tid, &packet);
	if (!segment)
		return (struct iovec){ 0 };
	place = tid_place_of(segment, segment->done);
	place.slice.length = packet.payload_length;
	if (tid_resolve(&tid->granter.lender, place, parts, &part_count) != IB_OK ||
	    address_is_indirect(parts[0].iov_base))
		return (struct iovec){ 0 };
	/* A write's target is one stretch of one region, however many slots map it. */
	return (struct iovec){ parts[0].iov_base, length_to_land(segment, &packet) };
}

static bool is_awaited(const struct lane *lane)
{
	return qp_of(lane)->granter.lender.lent.count;
}

void tid_init_lane(struct tid_qp *tid)
{
	struct tid_granter *granter = &tid->granter;
	uint32_t capacity = tid->rc->path->lane_capacity;
	uint32_t share = MAX_OF(capacity / SEGMENTS_PER_LANE, SMALLEST_SEGMENT);

	granter->lane = (struct lane){ .aim = aim, .is_awaited = is_awaited };
	granter->may_use_lane = capacity;
	granter->segment_length = TID_SEGMENT_LENGTH;
	granter->grant_limit = TID_MAX_WRITE;
	if (!capacity)
		return;
	granter->segment_length = MIN_OF(round_down_pow2(share), TID_SEGMENT_LENGTH);
	granter->grant_limit =
		(uint8_t)MIN_OF(MAX_OF(capacity / granter->segment_length, 1), TID_MAX_WRITE);
}

void tid_await_lane(struct tid_qp *tid)
{
	struct path *path = tid->rc->path;

	if (tid->granter.may_use_lane && path->lane_capacity)
		path->ops->await_lane(path, &tid->granter.lane);
}

void tid_doubt_lane(struct tid_granter *granter)
{
	struct lane *lane = &granter->lane;

	if (!lane->number || !is_awaited(lane))
		return;
	if (granter->landings_at_resync != lane->landings)
		granter->silent_resyncs = 0;
	granter->landings_at_resync = lane->landings;
	if (++granter->silent_resyncs < SILENT_RESYNC_LIMIT)
		return;
	granter->silent_resyncs = 0;
	/* If it has never worked, a firewall is in the way, and would be of the next one too. */
	granter->may_use_lane = lane->landings;
	lane_close(lane);
}
