/* What the UC and UD transports ask of the adapter. */
#include <stdlib.h>

#include "nic/hfi1/device/device.h"

static struct hfi1_qp *qp_of(struct unreliable_qp *unreliable)
{
	return container_of(unreliable, struct hfi1_qp, unreliable);
}

static struct hfi1_ah *ah_of(const struct ib_request *request)
{
	return container_of(ud_av_of(request), struct hfi1_ah, av);
}

void hfi1_ah_put(struct hfi1_ah *ah)
{
	if (!--ah->users)
		free(ah);
}

static enum ib_status take_receive(struct unreliable_qp *unreliable, struct ib_receive *receive)
{
	return hfi1_take_receive(qp_of(unreliable), receive);
}

static void on_sent(struct unreliable_qp *unreliable, const struct ib_request *request,
		    enum ib_status fault)
{
	struct hfi1_qp *qp = qp_of(unreliable);

	if (qp->base.type == IBV_QPT_UD)
		hfi1_ah_put(ah_of(request));
	if (unlikely(qp->state == IBV_QPS_RESET))
		return;
	if (unlikely(fault != IB_OK && fault != IB_FLUSHED)) {
		qp->state = IBV_QPS_SQE;
		qp->is_draining = false;
	}
	hfi1_complete_send(qp, request, fault);
}

static void on_progress(struct unreliable_qp *unreliable)
{
	hfi1_qp_progress(qp_of(unreliable));
}

static void on_dropped(struct unreliable_qp *unreliable, const struct ib_packet *packet,
		       struct unreliable_drop drop)
{
	if (qp_of(unreliable)->base.check)
		hfi1_explain_drop(qp_of(unreliable), packet, drop);
}

const struct unreliable_ops hfi1_unreliable_ops = {
	.take_receive = take_receive,
	.sent = on_sent,
	.progressed = on_progress,
	.dropped = on_dropped,
};

/* Without memory for a route, the datagram is lost. */
static struct path *path_to(struct hfi1_qp *qp, struct hfi1_peer peer)
{
	struct ib_route *last = qp->route;

	if (likely(last && last->slot == peer.slot &&
		   ib_lid_of_address(&last->address) == peer.lid))
		return &last->path;
	qp->route = hfi1_route_to(qp->device, peer);
	if (last)
		ib_route_put(last);
	return qp->route ? &qp->route->path : NULL;
}

struct path *hfi1_find_datagram_path(struct ud_qp *ud, const struct ib_request *request,
				     uint32_t *next)
{
	struct hfi1_qp *qp = qp_of(&ud->base);
	struct hfi1_peer peer = { ah_of(request)->dest_lid,
				  hfi1_slot_of_qpn(ud_dest_qpn_of(request)) };

	if (likely(peer.lid < UD_FIRST_MULTICAST_LID))
		return *next ? NULL : path_to(qp, peer);
	return hfi1_find_member(qp->device, peer.lid, next, &peer) ? path_to(qp, peer) : NULL;
}
