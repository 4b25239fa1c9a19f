/*
 * Direct placement: reading from a TID socket straight into registered memory.
 *
 * A peek shows the next datagram's headers, and the QP says where that packet's payload belongs.
 * The read then has a scatter list: headers go to the inbox's buffer, where they always would, and
 * each piece's payload goes to its destination.
 *
 * A program may be watching that memory, so no byte is placed unless it is the right one. The
 * kernel joins datagrams into a train whatever their order, so each one's headers are peeked at
 * first. From the first that is not the next piece on, they are read whole, and copied if accepted.
 */
#include "link/udp/tid_socket.h"

enum {
	DIRECT_PART_LIMIT = 128, /* the longest train that any kernel makes */
	PEEK_LENGTH = 256,
};

/* One read. */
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

/* Returns COUNTER_RX_PKTS if the datagram at `offset` is a piece for this TID socket, or else why
 * not. */
static enum common_counter parse(const struct udp_tid_socket *tid_socket,
				 const struct udp_train *train, size_t offset,
				 struct udp_piece *piece)
{
	const struct udp_link *link = tid_socket->link;
	const struct udp_endpoints endpoints = { .from = train->from,
						 .to = tid_socket->socket.endpoint };
	enum udp_verdict verdict =
		link->udp->framing->parse(&endpoints, train->bytes + offset,
					  MIN_OF(train->length - offset, train->stride), piece);

	if (verdict != UDP_SOUND || !piece->packet_length)
		return verdict == UDP_CORRUPT ? COUNTER_DROP_CORRUPT : COUNTER_DROP_MALFORMED;
	/* A socket is bound before it is connected, and takes anybody's datagrams in between. */
	if (!udp_same_host(&train->from, &link->peer) || train->from.port != link->peer.port ||
	    piece->label.from_slot != link->base.peer_slot ||
	    piece->label.to_slot != link->udp->port->slot)
		return COUNTER_DROP_STRANGER;
	return COUNTER_RX_PKTS;
}

static bool is_piece(const struct udp_tid_socket *tid_socket, const struct udp_train *train,
		     size_t offset, struct udp_piece *piece)
{
	return parse(tid_socket, train, offset, piece) == COUNTER_RX_PKTS;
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
 * Since the last read, the memory in which a packet has begun to land may have been deregistered,
 * or its grant withdrawn. Returns what is left of its destination.
 */
static struct iovec resume_landing(struct udp_tid_socket *tid_socket)
{
	struct udp_assembly *assembly = &tid_socket->assembly;
	size_t landed = assembly->landed.iov_len;
	struct iovec destination;

	if (!assembly->packet_length || !landed)
		return (struct iovec){ 0 };
	destination =
		aim(tid_socket, assembly->header, assembly->header_length, assembly->packet_length);
	if (destination.iov_base != assembly->landed.iov_base || destination.iov_len < landed) {
		udp_assembly_give_up(assembly, counters_of(tid_socket));
		return (struct iovec){ 0 };
	}
	return (struct iovec){ (uint8_t *)destination.iov_base + landed,
			       destination.iov_len - landed };
}

/* Where the payload from this piece on may land. */
static struct iovec find_destination(const struct udp_tid_socket *tid_socket,
				     const struct udp_piece *piece, struct iovec resumed)
{
	const struct udp_assembly *assembly = &tid_socket->assembly;

	if (!piece->offset)
		return aim(tid_socket, piece->bytes, piece->header_length, piece->packet_length);
	if (udp_assembly_continues_with(assembly, piece) &&
	    piece->offset == assembly->header_length + assembly->landed.iov_len)
		return resumed;
	return (struct iovec){ 0 };
}

static bool is_next_piece(const struct plan *plan, const struct udp_train *train, size_t at)
{
	struct udp_piece piece;

	return udp_socket_peek_at(&plan->tid_socket->socket, at, plan->inbox->buffers[0] + at,
				  MIN_OF(PEEK_LENGTH, train->length - at)) &&
	       is_piece(plan->tid_socket, train, at, &piece) &&
	       !memcmp(&piece.label, &plan->first.label, sizeof(piece.label)) &&
	       piece.packet_length == plan->first.packet_length &&
	       piece.header_length == plan->first.header_length &&
	       piece.offset == plan->next_offset &&
	       piece.length == MIN_OF(plan->first.length, piece.packet_length - piece.offset);
}

/* The read ends with the rest of the buffer, so no train is cut short. */
static void add_direct_parts(struct plan *plan, const struct udp_train *train)
{
	struct msghdr *message = &plan->inbox->messages[0].msg_hdr;
	uint8_t *buffer = plan->inbox->buffers[0];
	struct iovec *part = plan->parts;
	size_t covered = 0;

	for (size_t at = 0;
	     at < train->length && plan->destination.iov_len &&
	     plan->direct_count < DIRECT_PART_LIMIT && (!at || is_next_piece(plan, train, at));
	     at += train->stride) {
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
		      const struct udp_train *peeked)
{
	struct iovec resumed = resume_landing(tid_socket);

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

/* If the device has dropped a packet that landed, its user would still aim it at the same place. */
static void wipe_if_refused(struct udp_tid_socket *tid_socket, const struct udp_piece *last)
{
	const struct udp_assembly *assembly = &tid_socket->assembly;
	struct iovec destination =
		aim(tid_socket, assembly->header, assembly->header_length, last->packet_length);

	if (destination.iov_base == assembly->landed.iov_base &&
	    destination.iov_len >= assembly->landed.iov_len)
		memset(destination.iov_base, 0, assembly->landed.iov_len);
}

static void take_datagram(struct udp_tid_socket *tid_socket, const struct udp_train *train,
			  size_t offset, struct iovec landed)
{
	struct udp_piece piece;
	enum common_counter outcome = parse(tid_socket, train, offset, &piece);

	if (outcome != COUNTER_RX_PKTS) {
		count_drop(counters_of(tid_socket), outcome);
		return;
	}
	piece.landed = landed;
	if (udp_link_take_piece(tid_socket->link, &tid_socket->assembly, &piece) &&
	    tid_socket->assembly.landed.iov_len)
		wipe_if_refused(tid_socket, &piece);
}

static void take_train(const struct plan *plan, const struct udp_train *train)
{
	unsigned index = 0;
	size_t offset = 0;

	do {
		take_datagram(plan->tid_socket, train, offset,
			      index < plan->direct_count ? plan->parts[2 * index + 1]
							 : (struct iovec){ 0 });
		index++;
		offset += train->stride;
	} while (offset < train->length);
	udp_assembly_keep(&plan->tid_socket->assembly, counters_of(plan->tid_socket));
}

bool udp_tid_socket_receive(struct udp_tid_socket *tid_socket)
{
	struct udp_port *udp = tid_socket->link->udp;
	struct udp_train train;
	struct plan plan;

	if (!udp_socket_peek(&tid_socket->socket, &udp->inbox, PEEK_LENGTH, &train))
		return false;
	make_plan(&plan, tid_socket, &train);
	if (!udp_socket_receive(&tid_socket->socket, &udp->inbox, 1, &train))
		return false;
	tid_socket->user->placements += plan.direct_count;
	udp->read_at_ns = clock_now_ns();
	take_train(&plan, &train);
	udp->is_answering_tid_socket = true;
	udp_port_finish_delivery(udp);
	udp->is_answering_tid_socket = false;
	udp_port_flush(udp);
	return true;
}
