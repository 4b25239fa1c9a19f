/* Binds the device to its port: a host for each GID, and an SRD flow on each link. */
#include <errno.h>
#include <stdlib.h>

#include "nic/core/open_port.h"
#include "nic/efa/device/device.h"

static const struct srd_ops srd_ops = {
	.complete = efa_sq_on_complete,
	.deliver = efa_deliver,
	.find_source = efa_find_source,
};

static const struct srd_counter_map srd_counts = {
	.timeouts = EFA_COUNT_RETRANS_TIMEOUTS,
	.give_ups = EFA_COUNT_UNRESPONSIVE_REMOTE,
	.read_response_bytes = EFA_COUNT_READ_RESP_BYTES,
};

struct efa_host *efa_host_get(struct efa_device *device, const uint8_t gid[EFA_GID_SIZE])
{
	struct efa_host *host;

	list_for_each(node, &device->hosts) {
		host = container_of(node, struct efa_host, in_device);
		if (!memcmp(host->address.bytes, gid, EFA_GID_SIZE)) {
			host->users++;
			return host;
		}
	}
	host = calloc(1, sizeof(*host));
	if (!host)
		return NULL;
	host->address.network = FABRIC_NETWORK_EFA;
	memcpy(host->address.bytes, gid, EFA_GID_SIZE);
	host->users = 1;
	list_init(&host->ahs);
	list_init(&host->channel_peers);
	list_append(&device->hosts, &host->in_device);
	return host;
}

void efa_host_put(struct efa_host *host)
{
	if (--host->users)
		return;
	list_remove(&host->in_device);
	free(host);
}

struct efa_ah *efa_host_find_ah(const struct efa_host *host, const struct nic_pd *pd)
{
	list_for_each(node, &host->ahs) {
		struct efa_ah *ah = container_of(node, struct efa_ah, in_host);

		if (ah->base.pd == pd)
			return ah;
	}
	return NULL;
}

static bool is_usable(const struct efa_peer *peer)
{
	return peer && link_is_usable(peer->link);
}

/*
 * A request fails when its link closes, and the program may address the slot's next process before
 * we have noticed that the previous one is gone. So the kernel is asked once in each clock tick,
 * and for each QP number that has not been seen before.
 */
inline bool efa_peer_is_alive(struct efa_peer *peer, uint16_t qpn)
{
	uint64_t *word = &peer->known_qps[qpn % EFA_MAX_QP / 64];
	uint64_t bit = UINT64_C(1) << qpn % 64;
	uint32_t tick = clock_tick();

	if (unlikely(!(*word & bit) || tick != peer->confirmed_in_tick)) {
		if (link_peer_has_died(peer->link)) {
			if (!current_shard)
				link_close_if_peer_died(peer->link);
			return false;
		}
		*word |= bit;
		peer->confirmed_in_tick = tick;
	}
	return link_is_usable(peer->link);
}

struct efa_peer *efa_peer_for(struct efa_device *device, struct efa_host *host, uint16_t qpn)
{
	unsigned slot = qpn >> EFA_QPN_INDEX_BITS;
	struct link *link;

	if (unlikely(!host->senders[slot] || !efa_peer_is_alive(host->senders[slot], qpn)) &&
	    link_create(&device->port, &host->address, slot, 0, &link))
		return NULL;
	return host->senders[slot];
}

static int adopt(struct link *link)
{
	struct efa_device *device = container_of(link->port, struct efa_device, port);
	struct efa_peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		return -ENOMEM;
	peer->host = efa_host_get(device, link->peer_address.bytes);
	if (!peer->host) {
		free(peer);
		return -ENOMEM;
	}
	peer->device = device;
	peer->link = link;
	srd_flow_init(&peer->flow, &link->path, &srd_ops, srd_counts);
	/* Two processes that connect to each other at once get two links. Each sends on its own. */
	if (!link->channel && !is_usable(peer->host->senders[link->peer_slot]))
		peer->host->senders[link->peer_slot] = peer;
	list_init(&peer->in_host);
	if (link->channel)
		list_append(&peer->host->channel_peers, &peer->in_host);
	link->device_state = peer;
	return 0;
}

static void forget(struct link *link)
{
	struct efa_peer *peer = link->device_state;

	/* The peer's QPs died with its process, so a real adapter would answer BAD_DEST_QPN. */
	srd_flow_abort(&peer->flow, SRD_BAD_DEST_QPN);
	if (peer->host->senders[link->peer_slot] == peer)
		peer->host->senders[link->peer_slot] = NULL;
	list_remove(&peer->in_host);
	efa_host_put(peer->host);
	free(peer);
}

static void receive(struct link *link, const struct rx_packet *rx_packet)
{
	struct efa_peer *peer = link->device_state;

	if (shards_exist())
		efa_shards_receive(peer, rx_packet);
	else
		srd_receive(&peer->flow, rx_packet);
}

static void resume(struct link *link)
{
	struct efa_peer *peer = link->device_state;

	srd_resume(&peer->flow);
	efa_rq_publish(peer->device);
}

static void repeat_replies(struct link *link)
{
	struct efa_peer *peer = link->device_state;

	srd_repeat_acks(&peer->flow);
}

static void renew(struct link *link, uint64_t age_ns)
{
	struct efa_peer *peer = link->device_state;

	srd_flow_restart(&peer->flow, age_ns);
}

static const struct port_ops port_ops = {
	.adopt = adopt,
	.forget = forget,
	.receive = receive,
	.resume = resume,
	.repeat_replies = repeat_replies,
	.renew = renew,
};

int efa_open_port(struct efa_device *device)
{
	int err;

	if (device->is_port_open)
		return 0;
	device->port = (struct port){ .ops = &port_ops, .slot_count = EFA_SLOTS };
	err = nic_open_port(&device->base, &device->port);
	device->is_port_open = !err;
	return err;
}
