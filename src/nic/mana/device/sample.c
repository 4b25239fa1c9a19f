/* A QP's queues, as `verbsim stats` shows them. */
#include "nic/mana/device/device.h"

/*
 * There is no producer index, so the posted receives are counted by walking the ring. The walk
 * continues from the cached count, unless a receive has been consumed since.
 */
static uint32_t count_receives(struct mana_qp *qp)
{
	const struct mana_ring *ring = &qp->rq.ring;
	struct mana_receive_count *counted = &qp->rq.counted;

	if (counted->first != ring->next || qp->state == IBV_QPS_RESET)
		*counted = (struct mana_receive_count){ .first = ring->next };
	while (counted->units < ring->units) {
		unsigned sges = mana_recv_sge_count(mana_ring_control(ring, counted->units));

		if (!sges)
			break;
		counted->units += (uint32_t)mana_recv_wqe_units(sges);
		counted->receives++;
	}
	return counted->receives;
}

void mana_sample_qp(struct nic_qp *base, struct nic_qp_sample *sample)
{
	struct mana_qp *qp = container_of(base, struct mana_qp, base);

	sample->state = qp->state;
	sample->peer = qp->route ? &qp->route->address : NULL;
	sample->sends = qp->rc.requester.queue.count;
	/* In error the provider flushes the receives itself, and leaves the ring as it was. */
	sample->receives = qp->state == IBV_QPS_ERR ? 0 : count_receives(qp);
	sample->receive_limit = base->cap.max_recv_wr;
}
