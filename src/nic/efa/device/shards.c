/*
 * Puts EFA's QPs and flows in shards (engine/shards.h). SRD keeps no order, so a QP can use any
 * link to a process, and change links at any time.
 *
 * A flow in a shard carries only the requests of that shard's QPs, in both directions. So a shard
 * claims a flow only while it is idle, and loses it as soon as another QP uses it.
 */
#include <string.h>

#include "nic/core/shard.h"
#include "nic/efa/device/device.h"

/* Any thread may look at an exposed QP's doorbells, and QPs may share a completion counter. */
static void claim(struct efa_qp *qp, const struct shard *shard)
{
	if (!qp->is_exposed && !qp->sq.is_counted && !qp->rq.is_counted &&
	    nic_qp_may_join(&qp->base, shard))
		nic_qp_join(&qp->base, shard);
}

void efa_claim_qp(struct nic_qp *base, struct shard *shard)
{
	claim(container_of(base, struct efa_qp, base), shard);
}

static bool is_idle(const struct link *link)
{
	const struct efa_peer *peer = link->device_state;

	return peer && srd_flow_is_idle(&peer->flow);
}

static struct efa_peer *find_claimed(const struct efa_host *host, unsigned slot,
				     const struct shard *shard)
{
	if (host->senders[slot] && host->senders[slot]->link->shard == shard)
		return host->senders[slot];
	list_for_each(node, &host->channel_peers) {
		struct efa_peer *peer = container_of(node, struct efa_peer, in_host);

		if (peer->link->shard == shard && peer->link->peer_slot == slot)
			return peer;
	}
	return NULL;
}

static NOINLINE struct efa_peer *claim_peer(const struct efa_qp *qp, struct efa_host *host,
					    uint16_t qpn, struct shard *shard)
{
	struct efa_peer *usual = efa_peer_for(qp->device, host, qpn);
	struct link *other;

	if (!usual || (shard && shard_claim_link(shard, usual->link, is_idle)))
		return usual;
	other = shard ? shard_find_other_link(shard, usual->link) : NULL;
	if (other && efa_peer_is_alive(other->device_state, qpn) &&
	    shard_claim_link(shard, other, is_idle))
		return other->device_state;
	if (usual->link->shard)
		shard_release_link(usual->link);
	return usual;
}

NOINLINE struct efa_peer *efa_shards_peer_for(const struct efa_qp *qp, struct efa_host *host,
					      uint16_t qpn)
{
	struct shard *shard = current_shard ? current_shard : engine_find_shard(qp->base.shard_id);
	struct efa_peer *peer = shard ? find_claimed(host, qpn >> EFA_QPN_INDEX_BITS, shard) : NULL;

	if (likely(peer && efa_peer_is_alive(peer, qpn)))
		return peer;
	return current_shard ? NULL : claim_peer(qp, host, qpn, shard);
}

static NOINLINE void claim_for_arrival(struct efa_qp *qp, struct link *link)
{
	struct shard *shard = nic_shard_for_arrival(&qp->base, link);

	if (!shard)
		return;
	claim(qp, shard);
	if (qp->base.shard_id == shard->id)
		shard_claim_link(shard, link, is_idle);
	else if (link->shard)
		shard_release_link(link);
}

/*
 * A request has one of two lengths of header, and names a QP. Its header is copied, since the peer
 * could otherwise change that name in the ring between our test and the transport's use.
 */
NOINLINE void efa_shards_receive(struct efa_peer *peer, const struct rx_packet *rx_packet)
{
	struct rx_packet copied = *rx_packet;
	struct srd_header header;
	struct efa_qp *qp = NULL;

	if (copied.header_length == sizeof(header))
		copied.header = memcpy(&header, rx_packet->header, sizeof(header));
	else if (copied.header_length == offsetof(struct srd_header, rdma))
		copied.header =
			memcpy(&header, rx_packet->header, offsetof(struct srd_header, rdma));
	if (copied.header == &header)
		qp = id_table_find(&peer->device->qps, efa_qp_id(peer->device, header.dest_qpn));
	if (qp && !current_shard) {
		claim_for_arrival(qp, peer->link);
	} else if (qp && unlikely(qp->base.shard_id != current_shard->id)) {
		shard_leave_packet(peer->link);
		return;
	}
	srd_receive(&peer->flow, &copied);
}
