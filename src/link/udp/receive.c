/* The checks that a datagram passes, in order, on its way from the socket to the device. */
#include "link/udp/link.h"
#include "util/log.h"

/* For the time that a label has taken to come. */
#define AGE_DOUBT_NS (50 * NS_PER_MS)

enum {
	/* The sender hears of its progress this often, so that it need never stop. */
	ANSWERS_PER_WINDOW = 4,
	ANSWER_BYTES_LIMIT = 4 * UDP_BURST_LIMIT,
};

/* A datagram on its way through the checks. */
struct visit {
	struct udp_port *udp;
	struct udp_endpoints endpoints;
	struct iovec datagram;
	bool is_handed_over;
	struct udp_piece piece;
	struct udp_link *link; /* the last one that was given a piece */
};

static void drop(const struct visit *visit, enum common_counter reason, const char *why)
{
	char host[VALUE_TEXT_SIZE];

	count_drop(visit->udp->port->counters, reason);
	log_debug("dropped a datagram from port %u of %s: %s", visit->endpoints.from.port,
		  format_host(&visit->endpoints.from.host, host), why);
}

static void warn_of_version(const struct visit *visit)
{
	char host[VALUE_TEXT_SIZE];
	struct fabric_address address;

	if (visit->udp->has_met_other_version ||
	    !visit->udp->port->network->identify(&visit->endpoints.from, &address))
		return;
	visit->udp->has_met_other_version = true;
	log_warn("%s seems to run an incompatible verbsim; use one version on all machines",
		 format_host(&visit->endpoints.from.host, host));
}

static bool parse(struct visit *visit)
{
	enum udp_verdict verdict =
		visit->udp->framing->parse(&visit->endpoints, visit->datagram.iov_base,
					   visit->datagram.iov_len, &visit->piece);

	if (likely(verdict == UDP_SOUND))
		return true;
	if (verdict == UDP_OTHER_VERSION)
		warn_of_version(visit);
	if (verdict == UDP_CORRUPT)
		drop(visit, COUNTER_DROP_CORRUPT, "its checksum is wrong");
	else
		drop(visit, COUNTER_DROP_MALFORMED, "it is no packet of this adapter");
	return false;
}

static void keep_pieces(const struct visit *visit)
{
	if (visit->link)
		udp_assembly_keep(&visit->link->assembly, visit->udp->port->counters);
}

static bool find_link(struct visit *visit)
{
	unsigned slot = visit->piece.label.from_slot;

	/* A train has one sender, and nearly always one slot. */
	if (visit->link && visit->link->base.peer_slot == slot)
		return true;
	keep_pieces(visit);
	visit->link = udp_link_for_sender(visit->udp, &visit->endpoints.from, slot);
	if (unlikely(!visit->link))
		drop(visit, COUNTER_DROP_STRANGER, "no peer of this adapter can be there");
	return visit->link;
}

/* True if the datagram is this process's. */
static bool keep_or_hand_over(const struct visit *visit, unsigned slot)
{
	struct udp_port *udp = visit->udp;

	if (likely(slot == udp->port->slot))
		return true;
	if (visit->is_handed_over || slot >= udp->port->slot_count)
		drop(visit, COUNTER_DROP_UNDELIVERABLE, "it is for no process of this adapter");
	else
		udp_port_hand_over(udp, slot, &visit->endpoints, visit->datagram);
	return false;
}

static bool is_for_our_slot(const struct visit *visit)
{
	struct udp_port *udp = visit->udp;
	const struct udp_slot_field field = udp->port->network->slot_field;
	unsigned slot = visit->piece.label.to_slot;

	if (unlikely(slot == UDP_ANY_SLOT))
		return true;
	if (!udp->framing->names_slots) {
		uint32_t word;

		memcpy(&word, visit->piece.bytes + field.offset, sizeof(word));
		slot = field_get(field.mask, ntohl(word)) - field.first;
	}
	if (unlikely(slot != udp->port->slot))
		udp_group_survey(&udp->group, &udp->socket);
	return keep_or_hand_over(visit, slot);
}

/* A packet that names no slot is for the process that the device picks. */
static bool is_left_to_us(const struct visit *visit, const struct rx_packet *rx_packet)
{
	struct link *link = &visit->link->base;

	if (likely(visit->piece.label.to_slot != UDP_ANY_SLOT) || visit->is_handed_over ||
	    !link->ops->find_slot)
		return true;
	return keep_or_hand_over(visit, link->ops->find_slot(link, rx_packet));
}

void udp_port_finish_delivery(struct udp_port *udp)
{
	struct udp_link *link = udp->delivery.link;

	udp->delivery = (struct udp_delivery){ 0 };
	if (link)
		link->base.ops->resume(&link->base);
}

static void meet_successor(struct udp_link *link, const struct udp_label *label)
{
	uint64_t age_ns = label->age_ms * NS_PER_MS + AGE_DOUBT_NS;

	udp_port_finish_delivery(link->udp);
	udp_port_flush(link->udp);
	faults_discard(&link->base);
	udp_assembly_reset(&link->assembly);
	link->former_incarnation = link->peer_incarnation;
	link->peer_incarnation = label->from_incarnation;
	link->base.ops->renew(&link->base, age_ns);
}

/* A device that keeps nothing about a peer's process needs no such care. */
static bool incarnations_agree(const struct visit *visit)
{
	struct udp_link *link = visit->link;
	const struct udp_label *label = &visit->piece.label;

	if (!link->base.ops->renew)
		return true;
	if (unlikely(label->from_incarnation != link->peer_incarnation)) {
		if (label->from_incarnation == link->former_incarnation) {
			drop(visit, COUNTER_DROP_STRANGER, "its sender has gone since");
			return false;
		}
		if (link->peer_incarnation)
			meet_successor(link, label);
		link->peer_incarnation = label->from_incarnation;
	}
	if (likely(label->to_incarnation == visit->udp->incarnation || !label->to_incarnation))
		return true;
	drop(visit, COUNTER_DROP_STRANGER, "it is for a process that had this slot earlier");
	if (!visit->piece.offset && visit->piece.packet_length)
		udp_link_introduce(link);
	return false;
}

static void note_heard(struct udp_link *link, const struct udp_piece *piece)
{
	struct udp_port *udp = link->udp;
	uint32_t limit;

	link->has_heard_peer = true;
	link->has_unanswered_request = false;
	udp_census_note(&udp->senders, link->number, piece->length, udp->read_at_ns);
	/* Our reads fill our own buffer. A peer that names no room is taken to be like us. */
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

static void take_datagram(struct visit *visit)
{
	struct rx_packet rx_packet;

	if (!parse(visit) || !is_for_our_slot(visit) || !find_link(visit) ||
	    !incarnations_agree(visit))
		return;
	note_heard(visit->link, &visit->piece);
	if (visit->piece.packet_length &&
	    udp_assembly_add(&visit->link->assembly, &visit->piece, visit->udp->port->counters,
			     &rx_packet) &&
	    is_left_to_us(visit, &rx_packet))
		deliver(visit->link, &rx_packet);
}

static void take_train(struct udp_port *udp, const struct udp_train *train)
{
	struct visit visit = { .udp = udp,
			       .endpoints = { .from = train->from, .to = udp->socket.endpoint } };
	size_t offset = 0;

	do {
		visit.datagram = (struct iovec){ (void *)(train->bytes + offset),
						 MIN_OF(train->length - offset, train->stride) };
		take_datagram(&visit);
		visit.endpoints.ip_id++;
		offset += train->stride;
	} while (offset < train->length);
	keep_pieces(&visit);
}

bool udp_port_receive(struct udp_port *udp)
{
	struct udp_train trains[UDP_INBOX_BUFFERS];
	unsigned count = udp_socket_receive(&udp->socket, &udp->inbox, UDP_INBOX_BUFFERS, trains);
	uint32_t answer_bytes;

	udp->has_backlog = count == (udp->socket.has_mmsg ? UDP_INBOX_BUFFERS : 1);
	if (!count)
		return false;
	udp->read_at_ns = clock_now_ns();
	answer_bytes = udp_port_share(udp) / ANSWERS_PER_WINDOW;
	for (unsigned i = 0; i < count; i++) {
		if (!udp_group_take_probe(&udp->group, &udp->socket, &trains[i]))
			take_train(udp, &trains[i]);
		if (udp->delivery.bytes >= MIN_OF(answer_bytes, ANSWER_BYTES_LIMIT))
			udp_port_finish_delivery(udp);
	}
	udp_port_finish_delivery(udp);
	return true;
}

void udp_port_take_handed_over(struct udp_port *udp, const struct udp_endpoints *endpoints,
			       const uint8_t *bytes, size_t length)
{
	struct visit visit = {
		.udp = udp,
		.endpoints = *endpoints,
		.datagram = { (void *)bytes, length },
		.is_handed_over = true,
	};

	udp->read_at_ns = clock_now_ns();
	take_datagram(&visit);
	keep_pieces(&visit);
}
