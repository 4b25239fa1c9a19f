/* A route is a path that passes everything to its link, and makes a new link when it has none. */
#include <stdlib.h>

#include "nic/ib/port/first_packets.h"

/* Several round trips of a local network. */
#define REMOTE_PROBE_NS (500 * NS_PER_US)

static struct ib_route *route_of(const struct path *path)
{
	return container_of(path, struct ib_route, path);
}

static NOINLINE struct path *make_link(struct ib_route *route)
{
	struct port *port = &route->port->port;
	struct link *link;

	/*
	 * Keep a closing link until forget() has run, so that its end is handled before a new link
	 * starts.
	 */
	if (route->link)
		return route->link->is_closing ? &route->link->path : NULL;
	if (!route->port->is_open || route->slot >= port->slot_count ||
	    link_create(port, &route->address, route->slot, route->channel, &link))
		return NULL;
	return &link->path;
}

/* The path of the route's link, which is created if necessary. NULL if that is not possible. */
static inline struct path *link_path(const struct path *path)
{
	struct ib_route *route = route_of(path);

	return likely(route->link && link_is_usable(route->link)) ? &route->link->path
								  : make_link(route);
}

static NOINLINE bool send_any_packet(struct path *path, const struct packet *packet)
{
	struct path *link = link_path(path);

	if (unlikely(path->mtu_limit) &&
	    !ib_port_carries(route_of(path)->port,
			     &(struct rx_packet){ .header = packet->header,
						  .payload_length = packet->payload_length,
						  .header_length = packet->header_length }))
		return true;
	if (unlikely(packet->flags & PACKET_OPENING) && link)
		return ib_first_packets_send(route_of(path), link, packet);
	return !link || link->ops->send(link, packet);
}

static bool send_packet(struct path *path, const struct packet *packet)
{
	struct link *link = route_of(path)->link;

	if (unlikely(!link || !link_is_usable(link) || path->mtu_limit ||
		     (packet->flags & PACKET_OPENING)))
		return send_any_packet(path, packet);
	return link->path.ops->send(&link->path, packet);
}

static void revoke_payloads(struct path *path, const void *start, size_t length)
{
	struct link *link = route_of(path)->link;

	if (link)
		link->path.ops->revoke(&link->path, start, length);
}

static struct path_limits limits(const struct path *path)
{
	const struct path *link = link_path(path);

	return link ? path_limits(link) : (struct path_limits){ .is_lossy = true };
}

static struct path_silence silence(const struct path *path, uint32_t packets_sent)
{
	const struct link *link = route_of(path)->link;

	return link && link_is_usable(link) ? link->path.ops->silence(&link->path, packets_sent)
					    : (struct path_silence){ packets_sent, 1, 0 };
}

static struct link *current_link(struct path *path)
{
	struct path *link = link_path(path);

	return link ? container_of(link, struct link, path) : NULL;
}

/* There is no place(), because a received packet refers to its link's path, not the route's. */
static const struct path_ops route_ops = {
	.send = send_packet,
	.revoke = revoke_payloads,
	.limits = limits,
	.silence = silence,
	.start_timer = link_start_timer,
	.link = current_link,
};

static struct list *bucket_for(struct ib_port *port, const struct fabric_address *address,
			       unsigned slot)
{
	return &port->routes[fabric_address_hash(address, slot) % IB_ROUTE_BUCKETS];
}

static struct ib_route *get_route(struct ib_port *port, const struct fabric_address *address,
				  unsigned slot, unsigned channel)
{
	struct list *bucket;
	struct ib_route *route;

	slot = port_peer_slot(&port->port, address, slot);
	bucket = bucket_for(port, address, slot);
	list_for_each(node, bucket) {
		route = container_of(node, struct ib_route, in_bucket);
		if (route->slot == slot && route->channel == channel &&
		    fabric_address_equal(&route->address, address)) {
			route->users++;
			return route;
		}
	}
	route = malloc(sizeof(*route));
	if (!route)
		return NULL;
	*route = (struct ib_route){
		.port = port, .address = *address, .slot = slot, .channel = channel, .users = 1
	};
	path_init(&route->path, &route_ops, port->port.counters, &port->port.reactor->timers);
	route->path.mtu_limit = port->mtu_limit;
	timer_init(&route->first_packet_timer, ib_first_packets_on_timer);
	if (port_is_remote(&port->port, address)) {
		route->path.is_remote = true;
		route->path.probe_ns = REMOTE_PROBE_NS;
	}
	list_append(bucket, &route->in_bucket);
	return route;
}

struct ib_route *ib_route_get(struct ib_port *port, const struct fabric_address *address,
			      unsigned slot)
{
	return get_route(port, address, slot, 0);
}

struct ib_route *ib_route_get_for_link(const struct link *link)
{
	return get_route(container_of(link->port, struct ib_port, port), &link->peer_address,
			 link->peer_slot, link->channel);
}

void ib_route_put(struct ib_route *route)
{
	if (--route->users)
		return;
	timer_cancel(route->path.timers, &route->first_packet_timer);
	list_remove(&route->in_bucket);
	free(route);
}
