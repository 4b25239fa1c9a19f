/* The checks that a datagram passes, in order, on its way from the socket to the device. */
#include "link/udp/link.h"
#include "util/log.h"

/* Added to a peer's reported age, to allow for the time that its datagram took to arrive. */
#define AGE_MARGIN_NS (50 * NS_PER_MS)

enum {
	/* ACKs go out this often in each window, so that the sender never has to stall. */
	ACKS_PER_WINDOW = 4,
	ACK_BYTES_LIMIT = 4 * UDP_BURST_LIMIT,
};

/* A datagram on its way through the checks. */
struct rx_datagram {
	struct udp_port *udp;
	struct udp_endpoints endpoints;
	struct iovec datagram;
	bool is_handed_over;
	struct udp_piece piece;
	struct udp_link *link; /* the link of the previous datagram */
};

static void drop(const struct rx_datagram *rx, enum common_counter reason, const char *why)
{
	char host[VALUE_TEXT_SIZE];

	count_drop(rx->udp->port->counters, reason);
	log_debug("dropped a datagram from port %u of %s: %s", rx->endpoints.from.port,
		  format_host(&rx->endpoints.from.host, host), why);
}

static void warn_of_version(const struct rx_datagram *rx)
{
	char host[VALUE_TEXT_SIZE];
	struct fabric_address address;

	if (rx->udp->has_met_other_version ||
	    !rx->udp->port->network->identify(&rx->endpoints.from, &address))
		return;
	rx->udp->has_met_other_version = true;
	log_warn("%s seems to run an incompatible verbsim; use one version on all machines",
		 format_host(&rx->endpoints.from.host, host));
}

static bool parse(struct rx_datagram *rx)
{
	enum udp_parse_result result = rx->udp->framing->parse(
		&rx->endpoints, rx->datagram.iov_base, rx->datagram.iov_len, &rx->piece);

	if (likely(result == UDP_VALID))
		return true;
	if (result == UDP_OTHER_VERSION)
		warn_of_version(rx);
	if (result == UDP_CORRUPT)
		drop(rx, COUNTER_DROP_CORRUPT, "its checksum is wrong");
	else
		drop(rx, COUNTER_DROP_MALFORMED, "it is no packet of this adapter");
	return false;
}

static void keep_pieces(const struct rx_datagram *rx)
{
	if (rx->link)
		udp_assembly_keep(&rx->link->assembly, rx->udp->port->counters);
}

static bool find_link(struct rx_datagram *rx)
{
	unsigned slot = rx->piece.label.from_slot;

	/* An aggregate has one sender, and nearly always one slot. */
	if (rx->link && rx->link->base.peer_slot == slot)
		return true;
	keep_pieces(rx);
	rx->link = udp_link_for_sender(rx->udp, &rx->endpoints.from, slot);
	if (unlikely(!rx->link))
		drop(rx, COUNTER_DROP_STRANGER, "no peer of this adapter can be there");
	return rx->link;
}

/* True if the datagram is for this process. Otherwise it is handed over or dropped. */
static bool keep_or_hand_over(const struct rx_datagram *rx, unsigned slot)
{
	struct udp_port *udp = rx->udp;

	if (likely(slot == udp->port->slot))
		return true;
	if (rx->is_handed_over || slot >= udp->port->slot_count)
		drop(rx, COUNTER_DROP_UNDELIVERABLE, "it is for no process of this adapter");
	else
		udp_port_hand_over(udp, slot, &rx->endpoints, rx->datagram);
	return false;
}

static bool is_for_our_slot(const struct rx_datagram *rx)
{
	struct udp_port *udp = rx->udp;
	const struct udp_slot_field field = udp->port->network->slot_field;
	unsigned slot = rx->piece.label.to_slot;

	if (unlikely(slot == UDP_ANY_SLOT))
		return true;
	if (!udp->framing->names_slots) {
		uint32_t word;

		memcpy(&word, rx->piece.bytes + field.offset, sizeof(word));
		slot = field_get(field.mask, ntohl(word)) - field.first;
	}
	if (unlikely(slot != udp->port->slot))
		udp_group_survey(&udp->group, &udp->socket);
	return keep_or_hand_over(rx, slot);
}

/* A packet that names no slot is for the process that the device picks. */
static bool is_left_to_us(const struct rx_datagram *rx, const struct rx_packet *rx_packet)
{
	struct link *link = &rx->link->base;

	if (likely(rx->piece.label.to_slot != UDP_ANY_SLOT) || rx->is_handed_over ||
	    !link->ops->find_slot)
		return true;
	return keep_or_hand_over(rx, link->ops->find_slot(link, rx_packet));
}

void udp_port_finish_delivery(struct udp_port *udp)
{
	struct udp_link *link = udp->delivery.link;

	udp->delivery = (struct udp_delivery){ 0 };
	if (link)
		link->base.ops->resume(&link->base);
}

static void renew_for_new_peer(struct udp_link *link, const struct udp_label *label)
{
	uint64_t age_ns = label->age_ms * NS_PER_MS + AGE_MARGIN_NS;

	udp_port_finish_delivery(link->udp);
	udp_port_flush(link->udp);
	faults_discard(&link->base);
	udp_assembly_reset(&link->assembly);
	link->former_incarnation = link->peer_incarnation;
	link->peer_incarnation = label->from_incarnation;
	link->base.ops->renew(&link->base, age_ns);
}

/* Checks both ends' incarnations. A device without renew() keeps no state that needs this. */
static bool incarnations_agree(const struct rx_datagram *rx)
{
	struct udp_link *link = rx->link;
	const struct udp_label *label = &rx->piece.label;

	if (!link->base.ops->renew)
		return true;
	if (unlikely(label->from_incarnation != link->peer_incarnation)) {
		if (label->from_incarnation == link->former_incarnation) {
			drop(rx, COUNTER_DROP_STRANGER, "its sender has gone since");
			return false;
		}
		if (link->peer_incarnation)
			renew_for_new_peer(link, label);
		link->peer_incarnation = label->from_incarnation;
	}
	if (likely(label->to_incarnation == rx->udp->incarnation || !label->to_incarnation))
		return true;
	drop(rx, COUNTER_DROP_STRANGER, "it is for a process that had this slot earlier");
	if (!rx->piece.offset && rx->piece.packet_length)
		udp_link_send_label(link);
	return false;
}

static void note_heard(struct udp_link *link, const struct udp_piece *piece)
{
	struct udp_port *udp = link->udp;
	uint32_t limit;

	link->has_heard_peer = true;
	link->has_unanswered_request = false;
	udp_busy_set_note(&udp->senders, link->number, piece->length, udp->read_at_ns);
	/*
	 * Our own buffer limits the window too, since RDMA read responses fill it. A peer that
	 * advertises no window is assumed to have a buffer like ours.
	 */
	limit = udp_port_share(udp);
	udp_window_set_limit(&link->window,
			     piece->label.window ? MIN_OF(piece->label.window, limit) : limit);
	udp_window_note_progress(&link->window, piece->length);
}

static void deliver(struct udp_link *link, const struct rx_packet *rx_packet)
{
	struct udp_port *udp = link->udp;
	struct udp_delivery *delivery = &udp->delivery;

	if (delivery->link != link)
		udp_port_finish_delivery(udp);
	delivery->link = link;
	link->base.ops->receive(&link->base, rx_packet);
	delivery->bytes += rx_packet->payload_length;
	if (++delivery->packets == PORT_BATCH_LIMIT)
		udp_port_finish_delivery(udp);
}

bool udp_link_take_piece(struct udp_link *link, struct udp_assembly *assembly,
			 const struct udp_piece *piece)
{
	struct rx_packet rx_packet;

	note_heard(link, piece);
	if (!udp_assembly_add(assembly, piece, link->udp->port->counters, &rx_packet))
		return false;
	deliver(link, &rx_packet);
	return true;
}

static void take_datagram(struct rx_datagram *rx)
{
	struct rx_packet rx_packet;

	if (!parse(rx) || !is_for_our_slot(rx) || !find_link(rx) || !incarnations_agree(rx))
		return;
	note_heard(rx->link, &rx->piece);
	if (rx->piece.packet_length &&
	    udp_assembly_add(&rx->link->assembly, &rx->piece, rx->udp->port->counters,
			     &rx_packet) &&
	    is_left_to_us(rx, &rx_packet))
		deliver(rx->link, &rx_packet);
}

static void take_aggregate(struct udp_port *udp, const struct udp_aggregate *aggregate)
{
	struct rx_datagram rx = {
		.udp = udp, .endpoints = { .from = aggregate->from, .to = udp->socket.endpoint }
	};
	size_t offset = 0;

	do {
		rx.datagram =
			(struct iovec){ (void *)(aggregate->bytes + offset),
					MIN_OF(aggregate->length - offset, aggregate->stride) };
		take_datagram(&rx);
		rx.endpoints.ip_id++;
		offset += aggregate->stride;
	} while (offset < aggregate->length);
	keep_pieces(&rx);
}

bool udp_port_receive(struct udp_port *udp)
{
	struct udp_aggregate aggregates[UDP_INBOX_BUFFERS];
	unsigned count =
		udp_socket_receive(&udp->socket, &udp->inbox, UDP_INBOX_BUFFERS, aggregates);
	uint32_t ack_bytes;

	udp->has_backlog = count == (udp->socket.has_mmsg ? UDP_INBOX_BUFFERS : 1);
	if (!count)
		return false;
	udp->read_at_ns = clock_now_ns();
	ack_bytes = udp_port_share(udp) / ACKS_PER_WINDOW;
	for (unsigned i = 0; i < count; i++) {
		if (!udp_group_take_probe(&udp->group, &udp->socket, &aggregates[i]))
			take_aggregate(udp, &aggregates[i]);
		if (udp->delivery.bytes >= MIN_OF(ack_bytes, ACK_BYTES_LIMIT))
			udp_port_finish_delivery(udp);
	}
	udp_port_finish_delivery(udp);
	return true;
}

void udp_port_take_handed_over(struct udp_port *udp, const struct udp_endpoints *endpoints,
			       const uint8_t *bytes, size_t length)
{
	struct rx_datagram rx = {
		.udp = udp,
		.endpoints = *endpoints,
		.datagram = { (void *)bytes, length },
		.is_handed_over = true,
	};

	udp->read_at_ns = clock_now_ns();
	take_datagram(&rx);
	keep_pieces(&rx);
}
