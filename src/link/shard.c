#include "link/shard.h"

#include <string.h>

#include "link/shm/idle_links.h"
#include "observe/trace.h"

enum {
	CHANNEL_LIMIT = 4 * SHARD_LIMIT
};

/* Every call reads this, so it shares its cache line with nothing that is often written. */
alignas(CACHE_LINE) _Atomic uint8_t shard_state;

_Thread_local struct shard *current_shard;
_Thread_local unsigned shard_index;

static struct local_link *link_from(const struct list *node)
{
	return container_of(node, struct local_link, base.in_port);
}

unsigned shard_poll_links(struct shard *shard)
{
	unsigned activity = 0;

	list_for_each(node, &shard->links)
		activity |= local_link_poll(local_link_in_poll(node));
	return activity;
}

bool port_has_work_outside_shards(const struct port *port)
{
	list_for_each(node, &port->active_links) {
		const struct local_link *link = local_link_in_poll(node);

		if (link->base.is_blocked || link->has_references_out ||
		    (link->memory && ring_has_packet(&link->inbound)))
			return true;
	}
	return idle_links_have_arrivals(port);
}

bool port_allows_shards(const struct port *port)
{
	return !port->udp && !port->capture && !trace_file &&
	       !(port->faults && port->faults->rule_count);
}

static bool share_a_channel(const struct link *one, const struct link *other)
{
	return one->channel == other->channel && links_share_a_slot(one, other);
}

/* `shard` is NULL to give the link back to its port. */
static void assign(struct local_link *link, struct shard *shard)
{
	struct port *port = link->base.port;

	list_remove(&link->in_poll);
	list_append(shard ? &shard->links : &port->active_links, &link->in_poll);
	link->activity = LOCAL_LINK_BUSY;
	link->base.shard = shard;
	link->base.path.counters = &port->counters[shard ? shard->index : 0];
	if (link->memory)
		link->own_status->is_unpolled = false;
}

static void assign_channel(const struct link *link, struct shard *shard)
{
	list_for_each(node, &link->port->local_links)
		if (share_a_channel(link, &link_from(node)->base))
			assign(link_from(node), shard);
}

/*
 * A channel above 0 counts only once the peer has accepted it. The peer may have no descriptor for
 * it, and a QP that works on channel 0 must not fail for that.
 */
static bool is_connected(const struct local_link *link)
{
	return link->memory &&
	       (!link->base.channel || (local_link_peer_traits(link) & LINK_TRAIT_KNOWN));
}

bool shard_claim_link(struct shard *shard, struct link *link,
		      bool (*is_free)(const struct link *link))
{
	struct local_link *local = local_link_of(&link->path);

	if (link->shard)
		return link->shard == shard;
	if (!port_allows_shards(link->port))
		return false;
	if (!local->memory)
		local_link_connect(local);
	if (!is_connected(local))
		return false;
	list_for_each(node, &link->port->local_links) {
		const struct link *other = &link_from(node)->base;

		if (share_a_channel(link, other) &&
		    (!link_from(node)->memory || other->shard || !link_is_usable(other) ||
		     (is_free && !is_free(other))))
			return false;
	}
	assign_channel(link, shard);
	return true;
}

void shard_release_link(struct link *link)
{
	assign_channel(link, NULL);
}

void shard_release_links(struct shard *shard)
{
	list_for_each(node, &shard->links)
		assign(local_link_in_poll(node), NULL);
}

void shard_add_accepted_link(struct link *link)
{
	const struct local_link *crossed = local_link_find_crossed(local_link_of(&link->path));

	if (crossed && crossed->base.shard)
		assign(local_link_of(&link->path), crossed->base.shard);
}

void shard_note_closed_link(struct link *link)
{
	if (link->shard)
		link->shard->has_lost_link = true;
	if (!link->channel || is_connected(local_link_of(&link->path)))
		return;
	list_for_each(node, &link->port->local_links)
		if (links_share_a_slot(link, &link_from(node)->base))
			link_from(node)->has_refused_channel = true;
}

/* One end makes the odd channels, and the other the even ones, so that they never pick the same. */
static bool may_make_channel(const struct link *link, unsigned channel)
{
	const struct port *port = link->port;
	int order = memcmp(&port->address, &link->peer_address, sizeof(port->address));

	return channel % 2 == (order ? order < 0 : port->slot < link->peer_slot);
}

struct link *shard_find_other_link(const struct shard *shard, const struct link *link)
{
	const struct local_link *local = local_link_of(&link->path);
	struct link *by_channel[CHANNEL_LIMIT] = { NULL };
	struct port *port = link->port;
	struct link *made;

	if (!port_allows_shards(port) || !local->memory || !link_is_usable(link))
		return NULL;
	list_for_each(node, &port->local_links) {
		struct link *other = &link_from(node)->base;

		if (other->channel <= link->channel || other->channel >= CHANNEL_LIMIT ||
		    !links_share_a_slot(link, other) || !link_is_usable(other))
			continue;
		if (other->shard == shard)
			return other;
		if (!by_channel[other->channel])
			by_channel[other->channel] = other;
	}
	for (unsigned channel = link->channel + 1U; channel < CHANNEL_LIMIT; channel++) {
		if (!may_make_channel(link, channel) ||
		    (by_channel[channel] && by_channel[channel]->shard))
			continue;
		if (by_channel[channel])
			return by_channel[channel];
		if (port->local_link_count >= LINK_LIMIT_FOR_CHANNELS ||
		    local->has_refused_channel ||
		    !(local_link_peer_traits(local) & LINK_TRAIT_TAKES_CHANNELS) ||
		    link_create(port, &link->peer_address, link->peer_slot, channel, &made))
			break;
		return made;
	}
	return NULL;
}

bool link_is_drained(struct link *link)
{
	struct local_link *local = local_link_of(&link->path);

	return !local->memory || ring_has_consumed(&local->outbound, local->outbound.produced);
}
