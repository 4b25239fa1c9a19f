/* The UC and UD transports' callbacks into the InfiniBand core. */
#include <stdlib.h>

#include "nic/ib/device.h"

static struct ib_qp *qp_of(struct unreliable_qp *unreliable)
{
	return container_of(unreliable, struct ib_qp, unreliable);
}

static struct ib_ah *ah_of(const struct ib_request *request)
{
	return container_of(ud_av_of(request), struct ib_ah, destination.av);
}

void ib_ah_put(struct ib_ah *ah)
{
	if (!--ah->users)
		free(ah);
}

static enum ib_status take_receive(struct unreliable_qp *unreliable, struct ib_receive *receive)
{
	return ib_take_receive(qp_of(unreliable), receive);
}

static void on_sent(struct unreliable_qp *unreliable, const struct ib_request *request,
		    enum ib_status status)
{
	struct ib_qp *qp = qp_of(unreliable);

	if (qp->base.type == IBV_QPT_UD)
		ib_ah_put(ah_of(request));
	if (unlikely(qp->state == IBV_QPS_RESET))
		return;
	if (unlikely(status != IB_OK && status != IB_FLUSHED)) {
		qp->state = IBV_QPS_SQE;
		qp->is_draining = false;
	}
	ib_complete_send(qp, request, status);
}

static void on_progress(struct unreliable_qp *unreliable)
{
	ib_qp_progress(qp_of(unreliable));
}

static void on_dropped(struct unreliable_qp *unreliable, const struct ib_packet *packet,
		       struct unreliable_drop drop)
{
	if (qp_of(unreliable)->base.check)
		ib_explain_drop(ib_addressee_of(qp_of(unreliable)), packet, drop);
}

const struct unreliable_ops ib_unreliable_ops = {
	.take_receive = take_receive,
	.sent = on_sent,
	.progressed = on_progress,
	.dropped = on_dropped,
};

/* Without memory for a route, the datagram is lost. */
static struct path *path_to(struct ib_qp *qp, const struct fabric_address *address, unsigned slot)
{
	struct ib_route *last = qp->route;

	if (likely(last && last->slot == slot && fabric_address_equal(&last->address, address)))
		return &last->path;
	qp->route = ib_route_get(&qp->device->port, address, slot);
	if (last)
		ib_route_put(last);
	return qp->route ? &qp->route->path : NULL;
}

struct path *ib_find_datagram_path(struct ud_qp *ud, const struct ib_request *request,
				   uint64_t *next)
{
	const struct ib_destination *to = &ah_of(request)->destination;
	struct ib_qp *qp = qp_of(&ud->base);
	struct fabric_address address;
	unsigned slot;

	if (likely(!to->is_multicast))
		return *next ? NULL
			     : path_to(qp, &to->address,
				       qp->device->traits->slot_of_qpn(ud_dest_qpn_of(request)));
	return ib_find_member(qp->device, to->mcast, next, &address, &slot)
		       ? path_to(qp, &address, slot)
		       : NULL;
}
