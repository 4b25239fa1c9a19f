/* The local link's data path. */
#include "link/shm/link.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "link/port.h"
#include "link/shard.h"
#include "link/shm/idle_links.h"
#include "link/shm/shared_copy.h"
#include "util/bits.h"
#include "util/copy.h"
#include "util/log.h"
#include "util/spin.h"

/*
 * Packets that arrive within STREAM_GAP_NS of each other are a stream. The receiver then waits
 * STREAM_PAUSE_NS before reading, so that one ACK covers many.
 */
#define STREAM_GAP_NS UINT64_C(500)
#define STREAM_PAUSE_NS UINT64_C(1500)
/*
 * A ring that has carried nothing between two checks gives its pages back. Each time that it is
 * then used again, the interval grows fourfold, so that periodic traffic keeps its pages.
 */
#define IDLE_CHECK_NS (250 * NS_PER_MS)

enum {
	/* This many batches received in a row, with no request sent back, may be a stream. */
	STREAM_BATCHES = 8,
	/* In a ping-pong, each request brings back an ACK and the peer's next message. */
	EXCHANGE_PACKETS = 2,
	/* This many short batches in a row are a ping-pong. It is checked again as often. */
	EXCHANGE_BATCHES = 16,
	/* Below this, two copies cost less than one system call. */
	REFERENCE_THRESHOLD = 16 * 1024,
	/*
	 * Enough bytes in flight to keep both processes copying, but a short queue to wait behind.
	 */
	WINDOW = 4 * 1024 * 1024,
	/* Small, so that little is retransmitted after a loss. */
	LOSSY_WINDOW = 256 * 1024,
	/* A link that always has unread packets extends timeouts by this factor, not for ever. */
	BACKLOG_EXTENSIONS = 16,
	/*
	 * The same factor for a peer whose responses wait for room, behind thousands of QPs
	 * perhaps.
	 */
	PENDING_REPLY_EXTENSIONS = 256,
	/* The packets of early writes do not wake the peer until this many are in the ring. */
	PLACED_BACKLOG = 128,
	IDLE_CHECK_GROWTHS = 2,
};

void local_link_wake_peer(const struct local_link *link)
{
	int saved_errno = errno;

	/*
	 * Not send(), which is a cancellation point. Errors are ignored: a full socket has woken
	 * the peer already, and the reactor deals with a broken one.
	 */
	(void)syscall(SYS_sendto, link->socket.fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0);
	errno = saved_errno;
}

static void wake_peer_for(struct local_link *link, const struct packet *packet, enum link_wake wake)
{
	if (wake == LINK_WAKE_ONE_SIDED && !(packet->flags & PACKET_ONE_SIDED))
		return;
	if ((packet->flags & PACKET_PLACED) &&
	    ring_has_consumed(&link->outbound, link->outbound.produced - PLACED_BACKLOG))
		return;
	atomic_store(&link->peer_status->wake_for, LINK_WAKE_NEVER);
	local_link_wake_peer(link);
}

static NOINLINE bool alert_peer(struct local_link *link, const struct packet *packet)
{
	uint32_t wake = atomic_load_explicit(&link->peer_status->wake_for, memory_order_relaxed);

	if (atomic_load_explicit(&link->peer_status->is_unpolled, memory_order_relaxed))
		local_link_report_arrival(link);
	if (wake != LINK_WAKE_NEVER)
		wake_peer_for(link, packet, wake);
	return true;
}

/*
 * Wakes the peer if it has asked for that. No fence orders this load after the store that published
 * the packet, since that would stall every send for a cache miss. Instead the peer polls once more
 * soon after it asks to be woken. Returns true, so that a sender can end with this call.
 */
static inline bool announce(struct local_link *link, const struct packet *packet)
{
	const struct link_status *peer = link->peer_status;

	if (!(packet->flags & PACKET_REPLY))
		link->one_way_batches = 0;
	if (unlikely(atomic_load_explicit(&peer->is_unpolled, memory_order_relaxed) ||
		     atomic_load_explicit(&peer->wake_for, memory_order_relaxed) !=
			     LINK_WAKE_NEVER))
		return alert_peer(link, packet);
	return true;
}

static uint64_t idle_check_ns(const struct local_link *link)
{
	return IDLE_CHECK_NS << 2 * link->times_freed;
}

static inline bool push(struct link *base, const struct packet *packet)
{
	struct local_link *link = container_of(base, struct local_link, base);
	bool by_reference;

	if (unlikely(!link->memory)) {
		local_link_connect(link);
		if (!link->memory)
			return !link->is_setup_pending;
	}
	by_reference = packet->payload_length >= REFERENCE_THRESHOLD &&
		       (packet->flags & PACKET_STABLE) && link->base.port->fabric->single_copy &&
		       (local_link_peer_traits(link) & LINK_TRAIT_READS_PEER);
	if (!ring_push(&link->outbound, packet, by_reference))
		return false;
	if (unlikely(link->idle_check.deadline_ns == NEVER_NS) &&
	    ring_has_spare_pages(&link->outbound))
		link_start_timer(&base->path, &link->idle_check, idle_check_ns(link));
	if (by_reference)
		link->has_references_out = true;
	return announce(link, packet);
}

void local_link_send_backlog(struct local_link *link)
{
	backlog_send(&link->backlog, &link->base, push);
	if (link->backlog.bytes)
		link_block(&link->base);
}

void local_link_pass_backlog_on(struct local_link *link)
{
	if (link->backlog.bytes && link->memory && !link->base.is_closing)
		backlog_pass_on(&link->backlog, link->socket.fd, link->base.path.counters);
}

static NOINLINE bool transmit_datagram(struct local_link *link, const struct packet *packet)
{
	local_link_send_backlog(link);
	if (!link->backlog.bytes && push(&link->base, packet))
		return true;
	link_block(&link->base);
	return backlog_add(&link->backlog, packet, link->outbound.consumed,
			   link->base.path.counters);
}

static inline bool transmit(struct link *base, const struct packet *packet)
{
	return packet->flags & PACKET_DATAGRAM
		       ? transmit_datagram(container_of(base, struct local_link, base), packet)
		       : push(base, packet);
}

void local_link_check_idleness(struct timer *timer, uint64_t now_ns)
{
	struct local_link *link = container_of(timer, struct local_link, idle_check);
	struct ring_producer *ring = &link->outbound;

	if (ring->produced == link->produced_at_check && ring_has_consumed(ring, ring->produced)) {
		ring_free_pages(ring);
		link->times_freed += link->times_freed < IDLE_CHECK_GROWTHS;
	} else {
		timer_set(link->base.path.timers, timer, now_ns + idle_check_ns(link));
	}
	link->produced_at_check = ring->produced;
}

bool local_link_transmit(struct link *base, const struct packet *packet)
{
	struct local_link *link = container_of(base, struct local_link, base);

	/* The packet may block the link, or go by reference, and then the link must be polled. */
	local_link_activate(link);
	return link_transmit_through(base, packet, transmit);
}

static NOINLINE bool send_any_packet(struct local_link *link, const struct packet *packet)
{
	if (link_send(&link->base, packet, local_link_transmit))
		return true;
	local_link_activate(link);
	/* Set only here, with the link blocked, since it is cleared only when the link unblocks. */
	if (packet->flags & PACKET_REPLY)
		local_link_set_replies_pending(link, true);
	return false;
}

static bool send_packet(struct path *path, const struct packet *packet)
{
	struct local_link *link = local_link_of(path);

	if (link->base.is_faulty || link->base.is_captured || !link->memory || pins_indirect ||
	    link->backlog.bytes || !ring_push_tiny(&link->outbound, packet))
		return send_any_packet(link, packet);
	return announce(link, packet);
}

/*
 * A consumer that is faster than a stream's producer keeps taking the cache line that the producer
 * is writing, and sends it an ACK for every packet. So the consumer pauses while the producer is
 * too busy to read its ACKs.
 */
static NOINLINE void let_stream_gather(struct local_link *link)
{
	uint64_t until_ns;

	/* Within a process, the producer is likely to be this very thread. */
	if (port_is_at(link->base.port, &link->base.peer_address, link->base.peer_slot)) {
		link->one_way_batches = 0;
		return;
	}
	link->one_way_batches = STREAM_BATCHES;
	if (ring_has_packets(&link->inbound, STREAM_BATCHES) ||
	    clock_now_ns() - link->last_batch_ns > STREAM_GAP_NS ||
	    ring_has_consumed(&link->outbound, link->outbound.produced - 1))
		return;
	until_ns = clock_now_ns() + STREAM_PAUSE_NS;
	while (clock_now_ns() < until_ns)
		cpu_relax();
}

/*
 * In a ping-pong a poll takes one packet. Looking for another is a cache miss, which would delay
 * the program's next request.
 */
static bool takes_packets_singly(const struct local_link *link)
{
	return link->short_batches > EXCHANGE_BATCHES && link->short_batches % EXCHANGE_BATCHES &&
	       link->one_way_batches <= EXCHANGE_PACKETS;
}

bool local_link_receive(struct local_link *link)
{
	const struct port_ops *ops = link->base.ops;
	unsigned packets = 0;
	uint32_t bytes = 0;
	unsigned limit;

	if (unlikely(++link->one_way_batches > STREAM_BATCHES))
		let_stream_gather(link);
	link->base.path.is_unattended = link->base.port->reactor->interrupts_program;
	limit = takes_packets_singly(link) ? 1 : PORT_BATCH_LIMIT;
	while (ring_has_packet(&link->inbound)) {
		struct rx_packet rx_packet;

		if (likely(ring_peek(&link->inbound, &rx_packet))) {
			ops->receive(&link->base, &rx_packet);
			if (unlikely(link->base.leaves_packet)) {
				link->base.leaves_packet = false;
				break;
			}
			bytes += rx_packet.payload_length;
		} else {
			count_drop(link->base.path.counters, ring_is_corrupt(&link->inbound)
								     ? COUNTER_DROP_CORRUPT
								     : COUNTER_DROP_MALFORMED);
		}
		ring_advance(&link->inbound);
		if (++packets == limit || bytes >= PACKET_COPIED_BURST_LIMIT)
			break;
	}
	if (!packets)
		return false;
	/* Respond before releasing the slots, so that a consumed packet has had its response. */
	ops->resume(&link->base);
	ring_release(&link->inbound);
	/* The program is likely to send next, and the peer is polling that slot's cache line. */
	prefetch_for_write(ring_free_slot(&link->outbound));
	link->short_batches = packets > EXCHANGE_PACKETS ? 0 : link->short_batches + 1;
	if (bytes >= REFERENCE_THRESHOLD)
		link->one_way_batches = link->short_batches = 0;
	else if (unlikely(link->one_way_batches == STREAM_BATCHES))
		link->last_batch_ns = clock_now_ns();
	return true;
}

static NOINLINE bool place_reference(struct local_link *link, const struct rx_packet *rx_packet,
				     const struct iovec *parts, unsigned count)
{
	struct ring_reference reference;
	int err = -ESTALE;

	if (ring_peek_reference(&link->inbound, rx_packet, &reference))
		err = shared_copy_fetch(link, &reference, parts, count);
	if (!err && ring_reference_held(&link->inbound))
		return true;
	if (err && err != -ESTALE && err != -EFAULT) {
		log_debug("cannot read the peer's memory (%s): copying from now on",
			  strerror(-err));
		atomic_fetch_and(&link->own_status->traits, ~(uint32_t)LINK_TRAIT_READS_PEER);
	}
	count_drop(link->base.path.counters, COUNTER_DROP_STALE_PAYLOAD);
	return false;
}

static NOINLINE bool scatter(const uint8_t *from, const struct iovec *parts, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		copy_in_order(parts[i].iov_base, from, parts[i].iov_len);
		from += parts[i].iov_len;
	}
	return true;
}

static bool place(struct path *path, const struct rx_packet *rx_packet, const struct iovec *parts,
		  unsigned count)
{
	if (parts_are_indirect(parts, count))
		return link_place_indirect(path, rx_packet, parts, count);
	if (unlikely(!rx_packet->payload))
		return rx_packet->is_placed ||
		       place_reference(local_link_of(path), rx_packet, parts, count);
	path->counters->value[COUNTER_RX_COPIED_BYTES] += rx_packet->payload_length;
	if (unlikely(count != 1))
		return scatter(rx_packet->payload, parts, count);
	copy_in_order(parts->iov_base, rx_packet->payload, parts->iov_len);
	return true;
}

static void revoke_payloads(struct path *path, const void *start, size_t length)
{
	struct local_link *link = local_link_of(path);

	if (link->memory)
		ring_revoke(&link->outbound, (uintptr_t)start, length);
}

/* How many timeouts count as one loss, given the responses that are waiting on this link. */
static uint32_t timeouts_per_loss(const struct local_link *link)
{
	if (!link || !link->memory)
		return PENDING_REPLY_EXTENSIONS; /* the link is not yet accepted */
	if (atomic_load_explicit(&link->peer_status->has_pending_replies, memory_order_acquire))
		return PENDING_REPLY_EXTENSIONS;
	return ring_has_packet(&link->inbound) ? BACKLOG_EXTENSIONS : 1;
}

/* With several channels, the peer may still be responding on another than the one we send on. */
static NOINLINE uint32_t timeouts_per_loss_on_any_channel(const struct local_link *link)
{
	uint32_t most = 1;

	list_for_each(node, &link->base.port->local_links) {
		const struct local_link *other =
			container_of(node, struct local_link, base.in_port);

		if (other->memory && links_share_a_slot(&link->base, &other->base)) {
			uint32_t on_other = timeouts_per_loss(other);

			most = MAX_OF(most, on_other);
		}
	}
	return most;
}

static struct path_silence silence(const struct path *path, uint32_t packets_sent)
{
	struct local_link *link = local_link_of(path);
	struct path_silence known = { .packets_sent = link->outbound.produced };

	if (!link->memory)
		return (struct path_silence){ packets_sent, link->is_setup_pending ? 0 : 1, 0 };
	if (unlikely(link->base.is_faulty))
		known.min_timeout_ns = link->base.port->faults->min_timeout_ns;
	/* No timer expires inside a shard, whose thread must not look at the links of others. */
	if (current_shard || !ring_has_consumed(&link->outbound, packets_sent))
		return known;
	known.timeouts_per_loss = unlikely(link->base.port->has_channels)
					  ? timeouts_per_loss_on_any_channel(link)
					  : timeouts_per_loss(link);
	if (local_link_peer_traits(link) & LINK_TRAIT_CROSSED) {
		uint32_t on_crossed_link = timeouts_per_loss(local_link_find_crossed(link));

		known.timeouts_per_loss = MAX_OF(known.timeouts_per_loss, on_crossed_link);
	}
	return known;
}

static struct path_limits limits(const struct path *path)
{
	const struct local_link *link = local_link_of(path);
	uint32_t traits = local_link_peer_traits(link);

	if (link->base.is_faulty || (traits & LINK_TRAIT_FAULTY))
		return (struct path_limits){ .window = LOSSY_WINDOW, .is_lossy = true };
	if (!(traits & LINK_TRAIT_KNOWN) || (traits & LINK_TRAIT_CAPTURED) ||
	    link->base.is_captured)
		return (struct path_limits){ .window = WINDOW };
	return (struct path_limits){ .window = WINDOW,
				     .burst = traits & LINK_TRAIT_READS_PEER
						      ? PACKET_PAYLOAD_LIMIT
						      : PACKET_COPIED_BURST_LIMIT };
}

const struct path_ops local_link_path_ops = {
	.send = send_packet,
	.place = place,
	.revoke = revoke_payloads,
	.limits = limits,
	.silence = silence,
	.start_timer = link_start_timer,
	.link = link_of_path,
};

bool local_link_wake_for(struct local_link *link, enum link_wake wake)
{
	if (!link->memory ||
	    atomic_load_explicit(&link->own_status->wake_for, memory_order_relaxed) == wake)
		return false;
	atomic_store(&link->own_status->wake_for, wake);
	local_link_take_whole_batches(link);
	local_link_activate(link);
	return true;
}
