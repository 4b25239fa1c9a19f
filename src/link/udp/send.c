/*
 * Sending on a UDP link.
 *
 * Sending a datagram is most of a small message's cost, and a ping-pong would need two for each
 * message: the ACK, then the program's reply. So if a polling program has been replying at once,
 * the ACK waits a few microseconds, and goes at the end of the reply's aggregate.
 */
#include <errno.h>

#include "link/udp/link.h"
#include "util/caller_state.h"
#include "util/copy.h"
#include "util/log.h"

#define PROMPT_NS (8 * NS_PER_US)

enum {
	USUAL_MTU = 1500
};

static uint32_t ask_for_room(const struct udp_link *link)
{
	struct caller_state caller = caller_state_save();
	int mtu = udp_path_mtu(&link->udp->socket.endpoint.host, &link->peer);

	caller_state_restore(caller);
	mtu = mtu < 0 ? USUAL_MTU : MAX_OF(mtu, UDP_SMALLEST_MTU);
	return (uint32_t)mtu - udp_overhead(&link->peer.host);
}

static void cut(struct udp_link *link, const struct packet *packet, uint64_t now_ns)
{
	struct udp_port *udp = link->udp;
	const struct udp_label label = {
		.from_slot = (uint16_t)udp->port->slot,
		.to_slot = packet->flags & PACKET_FOR_HOST ? UDP_ANY_SLOT
							   : (uint16_t)link->base.peer_slot,
		.from_incarnation = udp->incarnation,
		.to_incarnation = link->peer_incarnation,
		.age_ms = (uint16_t)MIN_OF((now_ns - udp->opened_at_ns) / NS_PER_MS, UINT16_MAX),
		.serial = link->serial++,
		.window = udp_port_share(udp),
	};

	udp->framing->cut(&udp->batch, &label, packet, link->room);
	udp->batch.datagrams[udp->batch.datagram_count - 1].is_corrupt =
		packet->flags & PACKET_CORRUPT;
}

static int send_with_held_ack(struct udp_link *link, const struct packet *packet, uint64_t now_ns)
{
	struct udp_port *udp = link->udp;
	uint16_t tid_socket = packet ? packet->tid_socket : 0;
	const struct udp_endpoint to = { link->peer.host,
					 tid_socket ? tid_socket : link->peer.port };
	bool has_ack = udp->held.link == link && !tid_socket;
	int err;

	udp_batch_clear(&udp->batch);
	if (packet)
		cut(link, packet, now_ns);
	if (has_ack)
		cut(link, &udp->held.packet, now_ns);
	err = udp_socket_send(&udp->socket, &to, udp->framing, &udp->batch);
	if (has_ack && (!err || !packet))
		udp->held.link = NULL;
	return err;
}

static void warn_once(struct udp_link *link, int err)
{
	char host[VALUE_TEXT_SIZE];

	if (link->has_warned)
		return;
	link->has_warned = true;
	format_host(&link->peer.host, host);
	if (err == -EMSGSIZE)
		log_warn("a packet is too long for the path to %s, whose MTU is %u; give the QP a "
			 "smaller path MTU",
			 host, link->room + udp_overhead(&link->peer.host));
	else if (err == -EPERM || err == -ENOBUFS)
		log_debug("this machine has dropped a packet to %s: %s", host, strerror(-err));
	else
		log_warn("cannot send to %s: %s; check that each side's --addr reaches the other's",
			 host, strerror(-err));
}

/* False if there is no room. Any other failure is a loss. */
static bool send_now(struct udp_link *link, const struct packet *packet, uint64_t now_ns)
{
	int err;

	if (unlikely(!link->room))
		link->room = ask_for_room(link);
	err = send_with_held_ack(link, packet, now_ns);
	if (unlikely(err == -EMSGSIZE)) {
		link->room = ask_for_room(link);
		err = send_with_held_ack(link, packet, now_ns);
	}
	if (unlikely(err) && err != -EAGAIN)
		warn_once(link, err);
	return err != -EAGAIN;
}

void udp_port_flush(struct udp_port *udp)
{
	if (udp->held.link)
		send_now(udp->held.link, NULL, clock_now_ns());
}

void udp_port_flush_if_due(struct udp_port *udp)
{
	if (udp->held.link && clock_now_ns() - udp->held.link->replied_at_ns > PROMPT_NS)
		udp_port_flush(udp);
}

static void hold(struct udp_link *link, const struct packet *ack)
{
	struct udp_held_ack *held = &link->udp->held;

	held->link = link;
	held->packet = *ack;
	held->packet.header = held->header;
	copy_small(held->header, ack->header, ack->header_length);
}

static bool send_reply(struct udp_link *link, const struct packet *packet)
{
	struct udp_port *udp = link->udp;
	bool may_wait = udp->is_answering_tid_socket ||
			(link->answers_promptly && udp->wake == LINK_WAKE_NEVER);
	bool sent = true;

	if (!udp->is_answering_tid_socket || !packet->payload_length)
		udp_port_flush(udp);
	if (may_wait && !packet->payload_length)
		hold(link, packet);
	else
		sent = send_now(link, packet, link->udp->read_at_ns);
	if (sent && packet->payload_length)
		udp_window_note_packet(&link->window, packet);
	link->answers_promptly = false;
	link->replied_at_ns = clock_now_ns();
	return sent;
}

static bool send_request(struct udp_link *link, const struct packet *packet)
{
	uint64_t now_ns = clock_now_ns();

	if (!send_now(link, packet, now_ns))
		return false;
	link->has_unanswered_request = true;
	link->answers_promptly |= now_ns - link->replied_at_ns <= PROMPT_NS;
	udp_window_note_sent(&link->window, packet, now_ns);
	return true;
}

static inline bool transmit(struct link *base, const struct packet *packet)
{
	struct udp_link *link = container_of(base, struct udp_link, base);

	/* Only an SRD read from a peer that is no verbsim can call for a longer burst. */
	if (unlikely(!link->is_reachable || packet->payload_length > UDP_BURST_LIMIT))
		return true;
	return packet->flags & PACKET_REPLY ? send_reply(link, packet) : send_request(link, packet);
}

bool udp_link_transmit(struct link *base, const struct packet *packet)
{
	return link_transmit_through(base, packet, transmit);
}

void udp_link_send_label(struct udp_link *link)
{
	send_now(link, &(struct packet){ 0 }, clock_now_ns());
}
