/* Finding and making UDP links, and what they tell transports. */
#include "link/udp/link.h"

#include <errno.h>
#include <stdlib.h>

/*
 * A busy machine can keep a process off the CPU for much of MIN_TIMEOUT_NS, and a starved one for 5
 * s. Only a peer that has been heard from gets the longer timeout.
 */
#define MIN_TIMEOUT_NS (500 * NS_PER_MS)
#define KNOWN_PEER_MIN_TIMEOUT_NS (5500 * NS_PER_MS)

enum {
	/* Anybody who can send a datagram can have a link made, and each takes memory. */
	LINK_LIMIT = 16384,
	/* A socket that is always full delays timeouts by this factor, rather than for ever. */
	BACKLOG_EXTENSIONS = 16,
};

static struct udp_link *link_of(const struct path *path)
{
	return container_of(path, struct udp_link, base.path);
}

static bool send_packet(struct path *path, const struct packet *packet)
{
	struct udp_link *link = link_of(path);
	bool sent = link_send(&link->base, packet, udp_link_transmit);

	link->udp->has_blocked_links |= !sent;
	return sent;
}

static bool place(struct path *path, const struct rx_packet *rx_packet, const struct iovec *parts,
		  unsigned count)
{
	if (parts_are_indirect(parts, count))
		return link_place_indirect(path, rx_packet, parts, count);
	path->counters->value[COUNTER_RX_COPIED_BYTES] +=
		udp_assembly_place(udp_assembly_of(rx_packet), parts, count);
	return true;
}

/* There is nothing to revoke: the kernel copies each payload as it is sent. */
static void revoke_payloads(struct path *path, const void *start, size_t length)
{
	(void)path;
	(void)start;
	(void)length;
}

static struct path_limits limits(const struct path *path)
{
	const struct udp_link *link = link_of(path);
	bool sends_singly = link->base.is_faulty || link->base.is_captured;

	return (struct path_limits){ udp_window_size(&link->window),
				     sends_singly ? 0 : udp_window_burst_limit(&link->window),
				     true };
}

static struct path_silence silence(const struct path *path, uint32_t packets_sent)
{
	const struct udp_link *link = link_of(path);
	/*
	 * If injected faults dropped all our requests since the peer was heard, it is not starved.
	 */
	bool may_be_starved =
		link->has_heard_peer && (!link->base.is_faulty || link->has_unanswered_request);

	return (struct path_silence){ packets_sent, link->udp->has_backlog ? BACKLOG_EXTENSIONS : 1,
				      may_be_starved ? KNOWN_PEER_MIN_TIMEOUT_NS : MIN_TIMEOUT_NS };
}

static const struct path_ops path_ops = {
	.send = send_packet,
	.place = place,
	.revoke = revoke_payloads,
	.limits = limits,
	.silence = silence,
	.start_timer = link_start_timer,
	.link = link_of_path,
};

static struct list *bucket_for(struct udp_port *udp, const struct fabric_address *address,
			       unsigned slot)
{
	return &udp->buckets[fabric_address_hash(address, slot) % UDP_LINK_BUCKETS];
}

static bool locate(const struct udp_port *udp, const struct fabric_address *address,
		   struct udp_endpoint *endpoint)
{
	const struct port *port = udp->port;

	return port->network->locate(address, &port->host, endpoint) &&
	       ip_is_v4(&endpoint->host) == ip_is_v4(&port->host) &&
	       host_is_unicast(&endpoint->host);
}

int udp_link_create(struct udp_port *udp, const struct fabric_address *address, unsigned slot,
		    struct link **created)
{
	struct udp_link *link = calloc(1, sizeof(*link));
	int err;

	if (!link)
		return -ENOMEM;
	link_init(&link->base, udp->port, &path_ops, udp_link_transmit);
	link->base.path.is_remote = true;
	link->base.peer_address = *address;
	link->base.peer_slot = slot;
	faults_review(&link->base);
	link->udp = udp;
	link->number = udp->link_count++;
	link->is_reachable = locate(udp, address, &link->peer);
	udp_window_init(&link->window, udp_port_share(udp));
	list_append(&udp->links, &link->base.in_port);
	list_append(bucket_for(udp, address, slot), &link->in_bucket);
	err = link->base.ops->adopt(&link->base);
	if (err)
		udp_link_destroy(link);
	else
		*created = &link->base;
	return err;
}

static struct udp_link *find(struct udp_port *udp, const struct fabric_address *address,
			     unsigned slot)
{
	list_for_each(node, bucket_for(udp, address, slot)) {
		struct udp_link *link = container_of(node, struct udp_link, in_bucket);

		if (link->base.peer_slot == slot &&
		    fabric_address_equal(&link->base.peer_address, address))
			return link;
	}
	return NULL;
}

struct udp_link *udp_link_for_sender(struct udp_port *udp, const struct udp_endpoint *from,
				     unsigned slot)
{
	const struct port *port = udp->port;
	struct fabric_address address;
	struct udp_endpoint expected;
	struct udp_link *link;
	struct link *created;

	if (slot >= port->slot_count || !port->network->identify(from, &address))
		return NULL;
	/*
	 * A fabric address omits part of the IP address, so hosts with other prefixes can share it.
	 */
	link = find(udp, &address, slot);
	if (likely(link))
		return udp_same_host(&link->peer, from) ? link : NULL;
	if (fabric_address_equal(&address, &port->address) || !locate(udp, &address, &expected) ||
	    !udp_same_host(&expected, from) || udp->link_count >= LINK_LIMIT ||
	    udp_link_create(udp, &address, slot, &created))
		return NULL;
	return container_of(created, struct udp_link, base);
}

void udp_link_destroy(struct udp_link *link)
{
	link_finish(&link->base);
	if (link->udp->held.link == link)
		link->udp->held.link = NULL;
	link->udp->link_count--;
	list_remove(&link->in_bucket);
	udp_assembly_reset(&link->assembly);
	free(link);
}
