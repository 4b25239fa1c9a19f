#include "nic/ib/port/shards.h"

#include "nic/core/shard.h"

static bool leads_to_own_port(const struct ib_route *route)
{
	return port_is_at(&route->port->port, &route->address, route->slot);
}

static bool may_move(const struct ib_rc_end *end)
{
	struct link *link = (*end->route)->link;

	return end->rc->state == RC_RUNNING && !end->rc->extension &&
	       !list_is_linked(&end->rc->waiter.in_path) && !(*end->route)->path.is_remote &&
	       (!link || link_is_drained(link) || rc_has_sent_only_acks(end->rc));
}

static void move(const struct ib_rc_end *end, struct ib_route *to)
{
	to->users++;
	rc_change_path(end->rc, &to->path);
	ib_route_put(*end->route);
	*end->route = to;
	end->qp->shard_id = 0;
	end->rc->waiter.shard_id = 0;
}

static bool may_join(const struct ib_rc_end *end, const struct shard *shard)
{
	return end->rc->state == RC_RUNNING && !end->rc->extension && !end->needs_lock &&
	       (*end->route)->link && nic_qp_may_join(end->qp, shard);
}

/* The shard has claimed the link of the QP's route. */
static void join(const struct ib_rc_end *end, const struct shard *shard)
{
	(*end->route)->path.counters = (*end->route)->link->path.counters;
	end->rc->waiter.shard_id = shard->id;
	nic_qp_join(end->qp, shard);
}

/* `ends` has one QP, or two that are connected to each other within this process. */
static void claim(const struct ib_rc_end *ends, unsigned count, struct shard *shard)
{
	struct link *link = (*ends->route)->link;

	if (!shard_claim_link(shard, link, NULL)) {
		if (!link->shard)
			return;
		if (count > 1)
			ib_port_catch_up((*ends->route)->port);
		for (unsigned i = 0; i < count; i++)
			if (!may_join(&ends[i], shard) || !may_move(&ends[i]))
				return;
		link = shard_find_other_link(shard, link);
		if (!link || !shard_claim_link(shard, link, NULL))
			return;
		for (unsigned i = 0; i < count; i++)
			move(&ends[i], link->device_state);
	}
	for (unsigned i = 0; i < count; i++)
		join(&ends[i], shard);
}

void ib_shards_claim(struct ib_port *port, uint32_t qpn, struct shard *shard)
{
	struct ib_rc_end ends[2];

	if (!port->ops->find_rc_end(port, qpn, &ends[0]) || !may_join(&ends[0], shard))
		return;
	if (!leads_to_own_port(*ends[0].route))
		claim(ends, 1, shard);
	else if (port->ops->find_rc_end(port, ends[0].rc->attr.dest_qpn, &ends[1]) &&
		 *ends[1].route == *ends[0].route && may_join(&ends[1], shard))
		claim(ends, 2, shard);
}

/* Whether `dest_qpn` is an RC QP of ours. In a NAK for a missing QP, it is the peer's instead. */
static bool names_rc_qp(const struct ib_packet *packet)
{
	return (packet->headers.opcode & IB_SERVICE_MASK) == IB_SERVICE_RC &&
	       !(packet->row->kind == IB_KIND_ACK && packet->headers.syndrome == IB_NAK_NO_QP);
}

static NOINLINE void follow_and_join(const struct ib_rc_end *end, struct link *link)
{
	struct ib_route *from = link->device_state;
	struct shard *shard;

	if (from->channel > (*end->route)->channel && may_move(end))
		move(end, from);
	/* Within a process, the thread that posts claims both ends. */
	if (!shards_exist() || *end->route != from || leads_to_own_port(from))
		return;
	shard = nic_shard_for_arrival(end->qp, link);
	if (shard && may_join(end, shard) && shard_claim_link(shard, from->link, NULL))
		join(end, shard);
}

NOINLINE struct ib_route *ib_shards_admit(struct link *link, const struct ib_packet *packet)
{
	struct ib_route *from = link->device_state;
	struct ib_rc_end end;
	bool is_found = names_rc_qp(packet) &&
			from->port->ops->find_rc_end(from->port, packet->headers.dest_qpn, &end);

	if (current_shard) {
		if (likely(is_found && end.qp->shard_id == current_shard->id && *end.route == from))
			return from;
		shard_leave_packet(link);
		return NULL;
	}
	if (!is_found || !ib_route_leads_to(*end.route, &from->address, from->slot))
		return from;
	follow_and_join(&end, link);
	return *end.route;
}

NOINLINE void ib_shards_resume_waiters(struct ib_route *route)
{
	if (!current_shard) {
		path_resume_waiters(&route->path);
	} else if (!path_resume_shard_waiters(&route->path, current_shard->id)) {
		link_block(route->link);
		current_shard->needs_engine = true;
	}
}
