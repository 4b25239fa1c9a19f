/*
 * Receiving from a lane straight into its user's memory.
 *
 * A peek shows the next datagram's headers, and the user says where that packet's payload belongs.
 * The read then goes to the inbox's buffers as usual, but with holes: each piece's payload is sent
 * home instead. Headers, and whatever was not foreseen, lie in the buffers where they always would.
 *
 * The peek vouches for one datagram only, so all are checked afterwards. From the first that is not
 * the foreseen piece on, the holes are filled back in and their homes zeroed. Those datagrams are
 * then ordinary ones, whose payloads get copied if they are accepted.
 */
#include "fabric/udp/lane.h"

enum {
	HOLE_LIMIT = 128, /* the longest train that any kernel makes */
	PEEK_LENGTH = 256,
};

/* The start of one piece's payload, or all of it. */
struct hole {
	unsigned message;
	uint32_t datagram_at; /* in that message's buffer, as is the next */
	uint32_t at;
	uint32_t piece_offset;
	uint32_t piece_length;
	struct iovec home;
};

/* One read. */
struct plan {
	struct udp_lane *lane;
	struct udp_inbox *inbox;
	struct udp_piece first;  /* as it was peeked at */
	uint32_t framing_length; /* what precedes a piece in its datagram */
	uint32_t next_offset;    /* of the first piece that has no hole */
	struct iovec home;       /* what no hole has taken */
	unsigned message_count;
	unsigned hole_count;
	unsigned part_count;
	struct hole holes[HOLE_LIMIT];
	struct iovec parts[2 * HOLE_LIMIT + UDP_INBOX_BUFFERS];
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
	const struct udp_envelope envelope = { .from = train->from, .to = lane->socket.endpoint };
	enum udp_verdict verdict =
		link->udp->framing->parse(&envelope, train->bytes + offset,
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
	const struct arrival arrival = { .header = header,
					 .header_length = header_length,
					 .payload_length = packet_length - header_length };

	return lane->user ? lane->user->aim(lane->user, &arrival) : (struct iovec){ 0 };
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

/* For the next piece, if its datagram begins at `at`. NULL if there is to be none. */
static const struct hole *add_hole(struct plan *plan, uint32_t at)
{
	uint32_t offset = plan->next_offset;
	uint32_t piece_length = MIN_OF(plan->first.length, plan->first.packet_length - offset);
	uint32_t in_header = offset ? 0 : plan->first.header_length;
	size_t length = MIN_OF(piece_length - in_header, plan->home.iov_len);

	if (!length || plan->hole_count == HOLE_LIMIT ||
	    at + plan->framing_length + piece_length > UDP_BUFFER_SIZE)
		return NULL;
	plan->holes[plan->hole_count] = (struct hole){
		.message = plan->message_count,
		.datagram_at = at,
		.at = at + plan->framing_length + in_header,
		.piece_offset = offset,
		.piece_length = piece_length,
		.home = { plan->home.iov_base, length },
	};
	plan->next_offset += piece_length;
	plan->home = (struct iovec){ (uint8_t *)plan->home.iov_base + length,
				     plan->home.iov_len - length };
	return &plan->holes[plan->hole_count++];
}

/* For a train like the one peeked at. It ends with the rest of its buffer, so none is cut short. */
static void add_message(struct plan *plan, const struct udp_train *peeked)
{
	struct msghdr *message = &plan->inbox->messages[plan->message_count].msg_hdr;
	uint8_t *buffer = plan->inbox->buffers[plan->message_count];
	struct iovec *part = &plan->parts[plan->part_count];
	size_t covered = 0;

	message->msg_iov = part;
	for (size_t at = 0; at < peeked->length; at += peeked->stride) {
		const struct hole *hole = add_hole(plan, (uint32_t)at);

		if (!hole)
			break;
		*part++ = (struct iovec){ buffer + covered, hole->at - covered };
		*part++ = hole->home;
		covered = hole->at + hole->home.iov_len;
	}
	*part++ = (struct iovec){ buffer + covered, UDP_BUFFER_SIZE - covered };
	message->msg_iovlen = (size_t)(part - message->msg_iov);
	plan->part_count += (unsigned)message->msg_iovlen;
	plan->message_count++;
	/* So that a receive that wrote something, and then failed, shows. */
	memset(buffer, 0, plan->framing_length);
}

static void make_plan(struct plan *plan, struct udp_lane *lane, const struct udp_train *peeked)
{
	struct iovec resumed = resume_landing(lane);

	plan->lane = lane;
	plan->inbox = &lane->link->udp->inbox;
	plan->message_count = plan->hole_count = plan->part_count = 0;
	plan->home = is_piece(lane, peeked, 0, &plan->first)
			     ? find_home(lane, &plan->first, resumed)
			     : (struct iovec){ 0 };
	if (!plan->home.iov_len) {
		plan->message_count = 1;
		return;
	}
	plan->framing_length = (uint32_t)(plan->first.bytes - peeked->bytes);
	plan->next_offset = plan->first.offset;
	/* Where one piece has come alone, the packet's others will too. */
	do
		add_message(plan, peeked);
	while (peeked->length == peeked->stride && plan->home.iov_len &&
	       plan->message_count < UDP_INBOX_BUFFERS);
}

static bool came_as_foreseen(const struct plan *plan, const struct hole *hole,
			     const struct udp_train *trains)
{
	const struct udp_train *train = &trains[hole->message];
	struct udp_piece piece;

	/* A datagram without a hole has come before this one. */
	if (hole->message && train[-1].length > train[-1].stride)
		return false;
	return hole->datagram_at < train->length &&
	       is_piece(plan->lane, train, hole->datagram_at, &piece) &&
	       !memcmp(&piece.label, &plan->first.label, sizeof(piece.label)) &&
	       piece.packet_length == plan->first.packet_length &&
	       piece.header_length == plan->first.header_length &&
	       piece.offset == hole->piece_offset && piece.length == hole->piece_length;
}

static void take_back(const struct plan *plan, const struct hole *hole)
{
	uint8_t *buffer = plan->inbox->buffers[hole->message];

	memcpy(buffer + hole->at, hole->home.iov_base, hole->home.iov_len);
	memset(hole->home.iov_base, 0, hole->home.iov_len);
}

/* Returns how many holes hold what they should. The others are undone. */
static unsigned check_holes(const struct plan *plan, const struct udp_train *trains, unsigned count)
{
	unsigned sound = 0;

	while (sound < plan->hole_count && plan->holes[sound].message < count &&
	       came_as_foreseen(plan, &plan->holes[sound], trains))
		sound++;
	for (unsigned i = sound; i < plan->hole_count; i++) {
		const struct hole *hole = &plan->holes[i];

		if (hole->message < count ? hole->at < trains[hole->message].length
					  : !is_all_zero(plan->inbox->buffers[hole->message],
							 plan->framing_length))
			take_back(plan, hole);
	}
	return sound;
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

/* The first `sound` datagrams are those whose holes have stayed. */
static void take_trains(const struct plan *plan, unsigned sound, const struct udp_train *trains,
			unsigned count)
{
	unsigned index = 0;

	for (const struct udp_train *train = trains; train < trains + count; train++) {
		size_t offset = 0;

		do {
			take_datagram(plan->lane, train, offset,
				      index < sound ? plan->holes[index].home
						    : (struct iovec){ 0 });
			index++;
			offset += train->stride;
		} while (offset < train->length);
	}
	udp_assembly_keep(&plan->lane->assembly, counters_of(plan->lane));
}

bool udp_lane_receive(struct udp_lane *lane)
{
	struct udp_port *udp = lane->link->udp;
	struct udp_train trains[UDP_INBOX_BUFFERS];
	struct plan plan;
	unsigned count;
	unsigned sound;

	if (!udp_socket_peek(&lane->socket, &udp->inbox, PEEK_LENGTH, trains))
		return false;
	make_plan(&plan, lane, trains);
	count = udp_socket_receive(&lane->socket, &udp->inbox, plan.message_count, trains);
	sound = check_holes(&plan, trains, count);
	lane->user->landings += sound;
	udp->read_at_ns = clock_now_ns();
	take_trains(&plan, sound, trains, count);
	udp->is_answering_lane = true;
	udp_port_finish_delivery(udp);
	udp->is_answering_lane = false;
	udp_port_flush(udp);
	return true;
}
