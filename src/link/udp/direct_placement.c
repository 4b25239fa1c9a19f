/*
 * Direct placement: reading from a TID socket straight into registered memory.
 *
 * A peek shows the next datagram's headers, and the QP says where that packet's payload belongs.
 * The read then uses a scatter list: headers go to their usual offsets in the inbox's buffer, and
 * each piece's payload goes to its destination.
 *
 * A program may be polling that memory, so no wrong byte may ever be placed. GRO joins datagrams
 * into an aggregate whatever their order, so each one's headers are peeked at first. The first
 * datagram that is not the next piece, and all after it, go to the buffer and are copied if
 * accepted.
 */
#include "link/udp/tid_socket.h"

enum {
	DIRECT_PART_LIMIT = 128, /* the longest aggregate that any kernel makes */
	PEEK_LENGTH = 256,
};

/* The scatter list for one read, and the state for building it. */
struct plan {
	struct udp_tid_socket *tid_socket;
	struct udp_inbox *inbox;
	struct udp_piece first;   /* as it was peeked at */
	uint32_t framing_length;  /* what precedes a piece in its datagram */
	uint32_t next_offset;     /* of the first piece that is not placed directly */
	struct iovec destination; /* what no piece has taken yet */
	unsigned direct_count;
	struct iovec parts[2 * DIRECT_PART_LIMIT +
			   1]; /* of the buffer and of the destination, in turn */
};

static struct counters *counters_of(const struct udp_tid_socket *tid_socket)
{
	return tid_socket->link->udp->port->counters;
}

/*
 * Parses the datagram at `offset`. Returns COUNTER_RX_PKTS if it is a piece for this TID socket, or
 * else the counter that gives the reason for dropping it.
 */
static enum common_counter parse(const struct udp_tid_socket *tid_socket,
				 const struct udp_aggregate *aggregate, size_t offset,
				 struct udp_piece *piece)
{
	const struct udp_link *link = tid_socket->link;
	const struct udp_endpoints endpoints = { .from = aggregate->from,
						 .to = tid_socket->socket.endpoint };
	enum udp_parse_result result = link->udp->framing->parse(
		&endpoints, aggregate->bytes + offset,
		MIN_OF(aggregate->length - offset, aggregate->stride), piece);

	if (result != UDP_VALID || !piece->packet_length)
		return result == UDP_CORRUPT ? COUNTER_DROP_CORRUPT : COUNTER_DROP_MALFORMED;
	/* A socket is bound before it is connected, and takes anybody's datagrams in between. */
	if (!udp_same_host(&aggregate->from, &link->peer) ||
	    aggregate->from.port != link->peer.port ||
	    piece->label.from_slot != link->base.peer_slot ||
	    piece->label.to_slot != link->udp->port->slot)
		return COUNTER_DROP_STRANGER;
	return COUNTER_RX_PKTS;
}

static bool is_piece(const struct udp_tid_socket *tid_socket, const struct udp_aggregate *aggregate,
		     size_t offset, struct udp_piece *piece)
{
	return parse(tid_socket, aggregate, offset, piece) == COUNTER_RX_PKTS;
}

static struct iovec aim(const struct udp_tid_socket *tid_socket, const void *header,
			uint8_t header_length, uint32_t packet_length)
{
	const struct rx_packet rx_packet = { .header = header,
					     .header_length = header_length,
					     .payload_length = packet_length - header_length };

	return tid_socket->user ? tid_socket->user->aim(tid_socket->user, &rx_packet)
				: (struct iovec){ 0 };
}

/*
 * Returns the rest of the destination of a partly placed packet. It is looked up again, because the
 * MR may have been deregistered, or the grant withdrawn, since the last read.
 */
static struct iovec resume_placement(struct udp_tid_socket *tid_socket)
{
	struct udp_assembly *assembly = &tid_socket->assembly;
	size_t in_place = assembly->in_place.iov_len;
	struct iovec destination;

	if (!assembly->packet_length || !in_place)
		return (struct iovec){ 0 };
	destination =
		aim(tid_socket, assembly->header, assembly->header_length, assembly->packet_length);
	if (destination.iov_base != assembly->in_place.iov_base || destination.iov_len < in_place) {
		udp_assembly_give_up(assembly, counters_of(tid_socket));
		return (struct iovec){ 0 };
	}
	return (struct iovec){ (uint8_t *)destination.iov_base + in_place,
			       destination.iov_len - in_place };
}

/* Where the payload may be placed, from this piece on. Empty if it must be copied. */
static struct iovec find_destination(const struct udp_tid_socket *tid_socket,
				     const struct udp_piece *piece, struct iovec resumed)
{
	const struct udp_assembly *assembly = &tid_socket->assembly;

	if (!piece->offset)
		return aim(tid_socket, piece->bytes, piece->header_length, piece->packet_length);
	if (udp_assembly_continues_with(assembly, piece) &&
	    piece->offset == assembly->header_length + assembly->in_place.iov_len)
		return resumed;
	return (struct iovec){ 0 };
}

static bool is_next_piece(const struct plan *plan, const struct udp_aggregate *aggregate, size_t at)
{
	struct udp_piece piece;

	return udp_socket_peek_at(&plan->tid_socket->socket, at, plan->inbox->buffers[0] + at,
				  MIN_OF(PEEK_LENGTH, aggregate->length - at)) &&
	       is_piece(plan->tid_socket, aggregate, at, &piece) &&
	       !memcmp(&piece.label, &plan->first.label, sizeof(piece.label)) &&
	       piece.packet_length == plan->first.packet_length &&
	       piece.header_length == plan->first.header_length &&
	       piece.offset == plan->next_offset &&
	       piece.length == MIN_OF(plan->first.length, piece.packet_length - piece.offset);
}

/* The scatter list ends with the rest of the buffer, so no aggregate is truncated. */
static void add_direct_parts(struct plan *plan, const struct udp_aggregate *aggregate)
{
	struct msghdr *message = &plan->inbox->messages[0].msg_hdr;
	uint8_t *buffer = plan->inbox->buffers[0];
	struct iovec *part = plan->parts;
	size_t covered = 0;

	for (size_t at = 0;
	     at < aggregate->length && plan->destination.iov_len &&
	     plan->direct_count < DIRECT_PART_LIMIT && (!at || is_next_piece(plan, aggregate, at));
	     at += aggregate->stride) {
		uint32_t length =
			MIN_OF(plan->first.length, plan->first.packet_length - plan->next_offset);
		uint32_t in_header = plan->next_offset ? 0 : plan->first.header_length;
		size_t start = at + plan->framing_length + in_header;
		struct iovec destination = { plan->destination.iov_base,
					     MIN_OF(length - in_header,
						    plan->destination.iov_len) };

		*part++ = (struct iovec){ buffer + covered, start - covered };
		*part++ = destination;
		covered = start + destination.iov_len;
		plan->direct_count++;
		plan->next_offset += length;
		plan->destination =
			(struct iovec){ (uint8_t *)destination.iov_base + destination.iov_len,
					plan->destination.iov_len - destination.iov_len };
	}
	*part++ = (struct iovec){ buffer + covered, UDP_BUFFER_SIZE - covered };
	message->msg_iov = plan->parts;
	message->msg_iovlen = (size_t)(part - plan->parts);
}

static void make_plan(struct plan *plan, struct udp_tid_socket *tid_socket,
		      const struct udp_aggregate *peeked)
{
	struct iovec resumed = resume_placement(tid_socket);

	plan->tid_socket = tid_socket;
	plan->inbox = &tid_socket->link->udp->inbox;
	plan->direct_count = 0;
	plan->destination = is_piece(tid_socket, peeked, 0, &plan->first)
				    ? find_destination(tid_socket, &plan->first, resumed)
				    : (struct iovec){ 0 };
	if (!plan->destination.iov_len)
		return;
	plan->framing_length = (uint32_t)(plan->first.bytes - peeked->bytes);
	plan->next_offset = plan->first.offset;
	add_direct_parts(plan, peeked);
}

/*
 * Zeroes the placed bytes of a packet that the device then dropped. A drop shows in that the QP
 * still gives the same destination for the packet.
 */
static void wipe_if_refused(struct udp_tid_socket *tid_socket, const struct udp_piece *last)
{
	const struct udp_assembly *assembly = &tid_socket->assembly;
	struct iovec destination =
		aim(tid_socket, assembly->header, assembly->header_length, last->packet_length);

	if (destination.iov_base == assembly->in_place.iov_base &&
	    destination.iov_len >= assembly->in_place.iov_len)
		memset(destination.iov_base, 0, assembly->in_place.iov_len);
}

static void take_datagram(struct udp_tid_socket *tid_socket, const struct udp_aggregate *aggregate,
			  size_t offset, struct iovec in_place)
{
	struct udp_piece piece;
	enum common_counter outcome = parse(tid_socket, aggregate, offset, &piece);

	if (outcome != COUNTER_RX_PKTS) {
		count_drop(counters_of(tid_socket), outcome);
		return;
	}
	if (tid_socket->user)
		tid_socket->user->arrivals++;
	piece.in_place = in_place;
	if (udp_link_take_piece(tid_socket->link, &tid_socket->assembly, &piece) &&
	    tid_socket->assembly.in_place.iov_len)
		wipe_if_refused(tid_socket, &piece);
}

static void take_aggregate(const struct plan *plan, const struct udp_aggregate *aggregate)
{
	unsigned index = 0;
	size_t offset = 0;

	do {
		take_datagram(plan->tid_socket, aggregate, offset,
			      index < plan->direct_count ? plan->parts[2 * index + 1]
							 : (struct iovec){ 0 });
		index++;
		offset += aggregate->stride;
	} while (offset < aggregate->length);
	udp_assembly_keep(&plan->tid_socket->assembly, counters_of(plan->tid_socket));
}

bool udp_tid_socket_receive(struct udp_tid_socket *tid_socket)
{
	struct udp_port *udp = tid_socket->link->udp;
	struct udp_aggregate aggregate;
	struct plan plan;

	if (!udp_socket_peek(&tid_socket->socket, &udp->inbox, PEEK_LENGTH, &aggregate))
		return false;
	make_plan(&plan, tid_socket, &aggregate);
	if (!udp_socket_receive(&tid_socket->socket, &udp->inbox, 1, &aggregate))
		return false;
	udp->read_at_ns = clock_now_ns();
	take_aggregate(&plan, &aggregate);
	udp->is_answering_tid_socket = true;
	udp_port_finish_delivery(udp);
	udp->is_answering_tid_socket = false;
	udp_port_flush(udp);
	return true;
}
