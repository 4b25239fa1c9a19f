/*
 * Receiving from a lane straight into its user's memory.
 *
 * A peek shows the next datagram's headers, and the user says where that packet's payload belongs.
 * The read then goes to the inbox's buffer as usual, but with holes: each piece's payload is sent
 * home instead. Headers, and whatever was not foreseen, lie in the buffer where they always would.
 *
 * A program may be watching that memory, so no byte lands unless it is the right one. The kernel
 * joins datagrams into a train whatever their order, so each one's headers are peeked at first.
 * From the first that is not the next piece on, they are ordinary ones, and get copied if accepted.
 */
#include "link/udp/lane.h"

enum {
	HOLE_LIMIT = 128, /* the longest train that any kernel makes */
	PEEK_LENGTH = 256,
};

/* One read. */
struct plan {
	struct udp_lane *lane;
	struct udp_inbox *inbox;
	struct udp_piece first;  /* as it was peeked at */
	uint32_t framing_length; /* what precedes a piece in its datagram */
	uint32_t next_offset;    /* of the first piece that has no hole */
	struct iovec home;       /* what no hole has taken */
	unsigned hole_count;
	struct iovec parts[2 * HOLE_LIMIT + 1]; /* of the buffer and of home, in turn */
};

static struct counters *counters_of(const struct udp_lane *lane)
{
	return lane->link->udp->port->counters;
}

/* Returns COUNTER_RX_PKTS if the datagram at `offset` is a piece for this lane, or else why not. */
static enum common_counter parse(const struct udp_lane *lane, const struct udp_train *train,
				 size_t offset, struct udp_piece *piece)
{
	const struct udp_link *link = lane->link;
	const struct udp_endpoints endpoints = { .from = train->from, .to = lane->socket.endpoint };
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

static bool is_piece(const struct udp_lane *lane, const struct udp_train *train, size_t offset,
		     struct udp_piece *piece)
{
	return parse(lane, train, offset, piece) == COUNTER_RX_PKTS;
}

static struct iovec aim(const struct udp_lane *lane, const void *header, uint8_t header_length,
			uint32_t packet_length)
{
	const struct rx_packet rx_packet = { .header = header,
					     .header_length = header_length,
					     .payload_length = packet_length - header_length };

	return lane->user ? lane->user->aim(lane->user, &rx_packet) : (struct iovec){ 0 };
}

/*
 * Since the last read, the memory in which a packet has begun to land may have been deregistered,
 * or its grant withdrawn. Returns what is left of its home.
 */
static struct iovec resume_landing(struct udp_lane *lane)
{
	struct udp_assembly *assembly = &lane->assembly;
	size_t landed = assembly->landed.iov_len;
	struct iovec home;

	if (!assembly->packet_length || !landed)
		return (struct iovec){ 0 };
	home = aim(lane, assembly->header, assembly->header_length, assembly->packet_length);
	if (home.iov_base != assembly->landed.iov_base || home.iov_len < landed) {
		udp_assembly_give_up(assembly, counters_of(lane));
		return (struct iovec){ 0 };
	}
	return (struct iovec){ (uint8_t *)home.iov_base + landed, home.iov_len - landed };
}

/* Where the payload from this piece on may land. */
static struct iovec find_home(const struct udp_lane *lane, const struct udp_piece *piece,
			      struct iovec resumed)
{
	const struct udp_assembly *assembly = &lane->assembly;

	if (!piece->offset)
		return aim(lane, piece->bytes, piece->header_length, piece->packet_length);
	if (udp_assembly_continues_with(assembly, piece) &&
	    piece->offset == assembly->header_length + assembly->landed.iov_len)
		return resumed;
	return (struct iovec){ 0 };
}

static bool is_next_piece(const struct plan *plan, const struct udp_train *train, size_t at)
{
	struct udp_piece piece;

	return udp_socket_peek_at(&plan->lane->socket, at, plan->inbox->buffers[0] + at,
				  MIN_OF(PEEK_LENGTH, train->length - at)) &&
	       is_piece(plan->lane, train, at, &piece) &&
	       !memcmp(&piece.label, &plan->first.label, sizeof(piece.label)) &&
	       piece.packet_length == plan->first.packet_length &&
	       piece.header_length == plan->first.header_length &&
	       piece.offset == plan->next_offset &&
	       piece.length == MIN_OF(plan->first.length, piece.packet_length - piece.offset);
}

/* The read ends with the rest of the buffer, so no train is cut short. */
static void add_holes(struct plan *plan, const struct udp_train *train)
{
	struct msghdr *message = &plan->inbox->messages[0].msg_hdr;
	uint8_t *buffer = plan->inbox->buffers[0];
	struct iovec *part = plan->parts;
	size_t covered = 0;

	for (size_t at = 0;
	     at < train->length && plan->home.iov_len && plan->hole_count < HOLE_LIMIT &&
	     (!at || is_next_piece(plan, train, at));
	     at += train->stride) {
		uint32_t length =
			MIN_OF(plan->first.length, plan->first.packet_length - plan->next_offset);
		uint32_t in_header = plan->next_offset ? 0 : plan->first.header_length;
		size_t start = at + plan->framing_length + in_header;
		struct iovec home = { plan->home.iov_base,
				      MIN_OF(length - in_header, plan->home.iov_len) };

		*part++ = (struct iovec){ buffer + covered, start - covered };
		*part++ = home;
		covered = start + home.iov_len;
		plan->hole_count++;
		plan->next_offset += length;
		plan->home = (struct iovec){ (uint8_t *)home.iov_base + home.iov_len,
					     plan->home.iov_len - home.iov_len };
	}
	*part++ = (struct iovec){ buffer + covered, UDP_BUFFER_SIZE - covered };
	message->msg_iov = plan->parts;
	message->msg_iovlen = (size_t)(part - plan->parts);
}

static void make_plan(struct plan *plan, struct udp_lane *lane, const struct udp_train *peeked)
{
	struct iovec resumed = resume_landing(lane);

	plan->lane = lane;
	plan->inbox = &lane->link->udp->inbox;
	plan->hole_count = 0;
	plan->home = is_piece(lane, peeked, 0, &plan->first)
			     ? find_home(lane, &plan->first, resumed)
			     : (struct iovec){ 0 };
	if (!plan->home.iov_len)
		return;
	plan->framing_length = (uint32_t)(plan->first.bytes - peeked->bytes);
	plan->next_offset = plan->first.offset;
	add_holes(plan, peeked);
}

/* If the device has dropped a packet that landed, its user would still aim it at the same place. */
static void wipe_if_refused(struct udp_lane *lane, const struct udp_piece *last)
{
	const struct udp_assembly *assembly = &lane->assembly;
	struct iovec home =
		aim(lane, assembly->header, assembly->header_length, last->packet_length);

	if (home.iov_base == assembly->landed.iov_base && home.iov_len >= assembly->landed.iov_len)
		memset(home.iov_base, 0, assembly->landed.iov_len);
}

static void take_datagram(struct udp_lane *lane, const struct udp_train *train, size_t offset,
			  struct iovec landed)
{
	struct udp_piece piece;
	enum common_counter outcome = parse(lane, train, offset, &piece);

	if (outcome != COUNTER_RX_PKTS) {
		count_drop(counters_of(lane), outcome);
		return;
	}
	piece.landed = landed;
	if (udp_link_take_piece(lane->link, &lane->assembly, &piece) &&
	    lane->assembly.landed.iov_len)
		wipe_if_refused(lane, &piece);
}

static void take_train(const struct plan *plan, const struct udp_train *train)
{
	unsigned index = 0;
	size_t offset = 0;

	do {
		take_datagram(plan->lane, train, offset,
			      index < plan->hole_count ? plan->parts[2 * index + 1]
						       : (struct iovec){ 0 });
		index++;
		offset += train->stride;
	} while (offset < train->length);
	udp_assembly_keep(&plan->lane->assembly, counters_of(plan->lane));
}

bool udp_lane_receive(struct udp_lane *lane)
{
	struct udp_port *udp = lane->link->udp;
	struct udp_train train;
	struct plan plan;

	if (!udp_socket_peek(&lane->socket, &udp->inbox, PEEK_LENGTH, &train))
		return false;
	make_plan(&plan, lane, &train);
	if (!udp_socket_receive(&lane->socket, &udp->inbox, 1, &train))
		return false;
	lane->user->landings += plan.hole_count;
	udp->read_at_ns = clock_now_ns();
	take_train(&plan, &train);
	udp->is_answering_lane = true;
	udp_port_finish_delivery(udp);
	udp->is_answering_lane = false;
	udp_port_flush(udp);
	return true;
}
