#include "nic/ib/port/port.h"

#include <errno.h>

#include "nic/core/model.h"
#include "nic/core/open_port.h"
#include "nic/ib/port/first_packets.h"
#include "nic/ib/port/shards.h"
#include "util/log.h"

static_assert((int)PORT_BATCH_LIMIT <= (int)RC_BATCH_LIMIT, "a link's batch fits the transport's");

static void report_peer_gone(struct ib_route *route)
{
	struct ib_manager *manager = route->port->manager;

	if (manager)
		manager->peer_gone(manager, route);
}

static bool has_usable_link(const struct ib_route *route)
{
	return route->link && link_is_usable(route->link);
}

static int adopt(struct link *link)
{
	struct ib_route *route = ib_route_get_for_link(link);

	if (!route)
		return -ENOMEM;
	/*
	 * Report the exit of the slot's previous process before handling packets from the new one.
	 */
	if (route->link && !has_usable_link(route))
		report_peer_gone(route);
	/* Two processes that connect to each other at once get two links. Each sends on its own. */
	if (!has_usable_link(route))
		route->link = link;
	link->device_state = route;
	return 0;
}

static void forget(struct link *link)
{
	struct ib_route *route = link->device_state;
	struct ib_port *port = route->port;

	if (route->link == link)
		route->link = NULL;
	if (port->is_open) {
		if (!has_usable_link(route))
			report_peer_gone(route);
		path_resume_waiters(&route->path);
	}
	ib_route_put(route);
}

static NOINLINE void pass_to_manager(const struct ib_route *from, const struct ib_packet *packet)
{
	struct ib_port *port = from->port;
	unsigned slot = port_is_remote(&port->port, &from->address) ? IB_HOST_SLOT : from->slot;
	struct ib_route *route = ib_route_get(port, &from->address, slot);

	if (!route)
		return;
	ib_first_packets_note_response(route);
	port->manager->receive(port->manager, route, packet);
	/* `from` has QPs in the current batch, so resume() wakes its waiters after the batch. */
	if (route != from)
		path_resume_waiters(&route->path);
	ib_route_put(route);
}

NOINLINE bool ib_port_carries(struct ib_port *port, const struct rx_packet *bytes)
{
	uint32_t limit = 1U << ib_mtu_shift(port->mtu_limit);
	struct ib_packet packet;
	uint32_t length;

	if (bytes->payload_length <= limit || !ib_parse(NULL, bytes, &packet))
		return true;
	length = packet.headers.burst_mtu ? 1U << ib_mtu_shift(packet.headers.burst_mtu)
					  : packet.payload_length;
	if (length > limit && !port->has_warned_of_mtu)
		log_warn("%s drops a packet of %u bytes, since its active MTU is %u; use a "
			 "path_mtu that both ports have",
			 port->nic->config->name, length, limit);
	port->has_warned_of_mtu |= length > limit;
	return length <= limit;
}

static void receive(struct link *link, const struct rx_packet *rx_packet)
{
	struct ib_route *route = link->device_state;
	struct ib_port *port = route->port;
	struct ib_packet packet;

	if (unlikely(!ib_parse(&link->path, rx_packet, &packet)) &&
	    !(port->parse_vendor && port->parse_vendor(&link->path, rx_packet, &packet))) {
		count_drop(link->path.counters, COUNTER_DROP_MALFORMED);
		return;
	}
	if (unlikely(port->mtu_limit) && !ib_port_carries(port, rx_packet)) {
		count_drop(link->path.counters, COUNTER_DROP_UNDELIVERABLE);
		return;
	}
	if ((shards_exist() || unlikely(port->port.has_channels)) &&
	    !(route = ib_shards_admit(link, &packet)))
		return;
	if (likely(packet.headers.dest_qpn != IB_MANAGEMENT_QPN)) {
		if (packet.row->is_write_data)
			link_count_one_sided_arrival(link);
		if (packet.row->kind >= IB_KIND_READ_RESPONSE)
			ib_first_packets_note_response(route);
		port->ops->receive(route, &packet);
	} else if (port->manager && packet.headers.opcode == IB_OP_UD_SEND) {
		pass_to_manager(route, &packet);
	} else {
		count_drop(link->path.counters, COUNTER_DROP_UNDELIVERABLE);
	}
}

static void resume(struct link *link)
{
	struct ib_route *route = link->device_state;

	rc_batch_finish(ib_port_batch(route->port));
	if (unlikely(!list_is_empty(&route->path.waiters)))
		ib_shards_resume_waiters(route);
}

static void repeat_replies(struct link *link)
{
	struct ib_route *route = link->device_state;

	if (route->link == link)
		route->port->ops->repeat_acks(route);
}

static unsigned find_slot(struct link *link, const struct rx_packet *rx_packet)
{
	const struct ib_port *port = container_of(link->port, struct ib_port, port);
	struct ib_packet packet;

	if (!port->find_manager || !ib_parse(&link->path, rx_packet, &packet) ||
	    packet.headers.opcode != IB_OP_UD_SEND)
		return port->port.slot;
	return port->find_manager(port, &packet);
}

static const struct port_ops port_ops = {
	.adopt = adopt,
	.forget = forget,
	.receive = receive,
	.resume = resume,
	.repeat_replies = repeat_replies,
	.find_slot = find_slot,
};

void ib_port_init(struct ib_port *port, const struct ib_port_ops *ops, struct nic *nic,
		  unsigned slot_count)
{
	*port = (struct ib_port){
		.port = { .ops = &port_ops, .slot_count = slot_count },
		.ops = ops,
		.nic = nic,
	};
	for (size_t i = 0; i < SHARD_LIMIT; i++)
		rc_batch_init(&port->by_shard[i].batch);
	for (size_t i = 0; i < ARRAY_SIZE(port->routes); i++)
		list_init(&port->routes[i]);
}

int ib_port_open(struct ib_port *port)
{
	int err = port->is_open ? 0 : nic_open_port(port->nic, &port->port);

	if (port->nic->config->model->mtu_limit)
		port->mtu_limit = port->nic->config->model->mtu_limit(port->nic->config);
	port->is_open = !err;
	return err;
}

void ib_port_close(struct ib_port *port)
{
	if (!port->is_open)
		return;
	port->is_open = false;
	engine_close_port(&port->port);
}

void ib_port_catch_up(struct ib_port *port)
{
	if (port->is_open)
		port_catch_up(&port->port);
}

void ib_port_release_mr(struct ib_port *port, const struct nic_mr *mr)
{
	ib_port_catch_up(port);
	if (port->is_open)
		port_revoke(&port->port, mr->pin.bytes, mr->attr.length);
}
