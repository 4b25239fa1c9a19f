/* Code shared by the local link and the UDP link. */
#include "link/link.h"

#include "link/port.h"
#include "observe/trace.h"

void link_init(struct link *link, struct port *port, const struct path_ops *path_ops,
	       link_transmit_fn *transmit)
{
	path_init(&link->path, path_ops, port->counters, &port->reactor->timers);
	list_init(&link->in_port);
	link->port = port;
	link->ops = port->ops;
	link->transmit = transmit;
	if (port->capture || trace_file)
		capture_attach(link);
	faults_init(link);
}

void link_finish(struct link *link)
{
	link->is_closing = true;
	if (link->device_state)
		link->ops->forget(link);
	faults_discard(link);
	list_remove(&link->in_port);
}

void link_block(struct link *link)
{
	link->is_blocked = true;
	if (!link->shard)
		link->port->reactor->wants_turn = true;
}

/* Used only once a pin is indirect. There are no shards then, so the engine's lock guards it. */
static uint8_t bounce_buffer[PACKET_PAYLOAD_LIMIT];

NOINLINE bool link_send_indirect(struct link *link, const struct packet *packet)
{
	const struct iovec whole = { bounce_buffer, packet->payload_length };
	struct packet gathered = *packet;
	uint8_t *to = bounce_buffer;

	for (unsigned i = 0; i < packet->payload_parts; to += packet->payload[i++].iov_len)
		pin_read(to, packet->payload[i].iov_base, packet->payload[i].iov_len);
	gathered.payload = &whole;
	gathered.payload_parts = 1;
	gathered.flags &= ~PACKET_STABLE;
	return link->path.ops->send(&link->path, &gathered);
}

NOINLINE bool link_place_indirect(struct path *path, const struct rx_packet *rx_packet,
				  const struct iovec *parts, unsigned count)
{
	const uint8_t *from = bounce_buffer;

	if (rx_packet->is_placed)
		return true;
	if (!path->ops->place(path, rx_packet,
			      &(struct iovec){ bounce_buffer, rx_packet->payload_length }, 1))
		return false;
	for (unsigned i = 0; i < count; from += parts[i++].iov_len)
		pin_write(parts[i].iov_base, from, parts[i].iov_len);
	return true;
}

void link_start_timer(struct path *path, struct timer *timer, uint64_t delay_ns)
{
	timer_advance(path->timers, timer, clock_now_ns() + delay_ns);
}

struct link *link_of_path(struct path *path)
{
	return container_of(path, struct link, path);
}

void link_repeat_replies(struct link *link)
{
	bool is_faulty = link->is_faulty;

	if (!link->device_state || faults_cut_off(link))
		return;
	faults_release_all(link);
	link->is_faulty = false;
	link->ops->repeat_replies(link);
	link->is_faulty = is_faulty;
}
