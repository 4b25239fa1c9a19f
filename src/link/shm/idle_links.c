#include "link/shm/idle_links.h"

static void move_to(struct list *links, struct local_link *link)
{
	list_remove(&link->in_poll);
	list_append(links, &link->in_poll);
}

void local_link_activate(struct local_link *link)
{
	if (unlikely(link->activity == LOCAL_LINK_IDLE))
		move_to(&link->base.port->active_links, link);
	link->activity = LOCAL_LINK_BUSY;
}

NOINLINE void local_link_report_arrival(struct local_link *link)
{
	atomic_store(&link->peer_status->is_unpolled, false);
	arrivals_add(arrivals_count(link->base.port->arrivals, &link->base.peer_address,
				    link->base.peer_slot));
}

static bool has_stayed_quiet(const struct local_link *link)
{
	return link->own_status->is_unpolled && !ring_has_packet(&link->inbound);
}

NOINLINE void idle_links_take_arrivals(struct port *port)
{
	port->arrivals_seen = port->arrival_count->value;
	list_for_each(node, &port->idle_links)
		if (!local_link_in_poll(node)->own_status->is_unpolled)
			local_link_activate(local_link_in_poll(node));
}

/* Takes a link that has had no packet since the last sweep one step further towards being idle. */
static void age(struct local_link *link)
{
	if (!link->memory || link->base.is_blocked || link->has_references_out ||
	    (link->activity == LOCAL_LINK_MARKED && !has_stayed_quiet(link)))
		link->activity = LOCAL_LINK_BUSY;
	else if (++link->activity == LOCAL_LINK_MARKED)
		link->own_status->is_unpolled = true;
	else if (link->activity == LOCAL_LINK_IDLE)
		move_to(&link->base.port->idle_links, link);
}

NOINLINE void idle_links_sweep(struct port *port)
{
	if (!list_is_empty(&port->idle_links)) {
		struct local_link *oldest = local_link_in_poll(port->idle_links.next);

		if (has_stayed_quiet(oldest))
			move_to(&port->idle_links, oldest);
		else
			local_link_activate(oldest);
	}
	if (port->local_link_count > FEW_LINKS)
		list_for_each(node, &port->active_links)
			age(local_link_in_poll(node));
}

void idle_links_ask_to_be_woken(struct port *port)
{
	list_for_each(node, &port->active_links) {
		const struct local_link *link = local_link_in_poll(node);

		if (link->memory && !link->own_status->is_unpolled)
			atomic_store_explicit(&link->own_status->is_unpolled, true,
					      memory_order_relaxed);
	}
	port->arrival_count->has_sleeper = true;
}
