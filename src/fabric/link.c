/* The local link's data path. */
#include "fabric/link.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fabric/link_internal.h"
#include "fabric/port.h"
#include "util/bits.h"
#include "util/copy.h"
#include "util/log.h"

enum {
	/* Below this, two copies cost less than one system call. */
	REFERENCE_THRESHOLD = 16 * 1024,
	/* Small enough that the two processes copy different bursts at the same time. */
	COPIED_BURST_LIMIT = 64 * 1024,
	/* Enough to keep both processes copying, and little to wait behind. */
	WINDOW = 4 * 1024 * 1024,
	/* Little to send again after a loss. */
	LOSSY_WINDOW = 256 * 1024,
	/* A link that is always busy delays timeouts by this factor, rather than for ever. */
	BACKLOG_EXCUSES = 16,
};

void link_wake_peer(const struct link *link)
{
	int saved_errno = errno;

	/*
	 * Not send(), which is a cancellation point. A full socket has woken the peer already, and
	 * a broken one is the reactor's business.
	 */
	(void)syscall(SYS_sendto, link->socket.fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0);
	errno = saved_errno;
}

static struct link *link_of(const struct path *path)
{
	return container_of(path, struct link, path);
}

/*
 * No fence orders this load after the store that published the packet: that would stall every send
 * for a cache miss. The sleeper makes up for it, by looking again soon after it asks to be woken.
 */
static void wake_peer_if_asked(struct link *link, const struct packet *packet)
{
	uint32_t wake = atomic_load_explicit(&link->peer_notice->wake_for, memory_order_relaxed);

	if (likely(wake == LINK_WAKE_NEVER) ||
	    (wake == LINK_WAKE_ONE_SIDED && !(packet->flags & PACKET_ONE_SIDED)))
		return;
	atomic_store(&link->peer_notice->wake_for, LINK_WAKE_NEVER);
	link_wake_peer(link);
}

bool link_transmit(struct link *link, const struct packet *packet)
{
	bool by_reference;

	if (unlikely(!link->memory)) {
		link_connect(link);
		if (!link->memory)
			return true;
	}
	by_reference = packet->payload_length >= REFERENCE_THRESHOLD &&
		       (packet->flags & PACKET_STABLE) && link->port->fabric->single_copy &&
		       (link_peer_traits(link) & LINK_TRAIT_READS_PEER);
	if (!ring_push(&link->outbound, packet, by_reference))
		return false;
	wake_peer_if_asked(link, packet);
	return true;
}

static bool send_packet(struct path *path, const struct packet *packet)
{
	struct link *link = link_of(path);
	bool sent =
		unlikely(link->is_faulty) ? faults_send(link, packet) : link_transmit(link, packet);

	if (unlikely(!sent)) {
		link->is_blocked = true;
		link->port->reactor->wants_turn = true;
	}
	return sent;
}

bool link_receive(struct link *link)
{
	const struct port_ops *ops = link->port->ops;
	unsigned packets = 0;
	uint32_t bytes = 0;

	while (packets < PORT_BATCH_LIMIT && bytes < COPIED_BURST_LIMIT &&
	       ring_has_packet(&link->inbound)) {
		struct arrival arrival;

		if (likely(ring_peek(&link->inbound, &arrival))) {
			ops->receive(link, &arrival);
			bytes += arrival.payload_length;
		} else {
			count_drop(link->port->counters, COUNTER_DROP_MALFORMED);
		}
		ring_advance(&link->inbound);
		packets++;
	}
	if (!packets)
		return false;
	/* In this order, so that a packet that shows as consumed has been answered too. */
	ops->resume(link);
	ring_release(&link->inbound);
	return true;
}

static bool place_reference(struct link *link, const struct arrival *arrival,
			    const struct iovec *parts, unsigned count)
{
	struct ring_reference reference;
	int err = -ESTALE;

	if (ring_peek_reference(&link->inbound, arrival, &reference))
		err = link_read_peer(link, &reference, parts, count);
	if (!err && ring_reference_held(&link->inbound))
		return true;
	if (err && err != -ESTALE && err != -EFAULT) {
		log_debug("cannot read the peer's memory (%s): copying from now on",
			  strerror(-err));
		atomic_fetch_and(&link->own_notice->traits, ~(uint32_t)LINK_TRAIT_READS_PEER);
	}
	count_drop(link->port->counters, COUNTER_DROP_STALE_PAYLOAD);
	return false;
}

static bool place(struct path *path, const struct arrival *arrival, const struct iovec *parts,
		  unsigned count)
{
	const uint8_t *from = arrival->payload;

	if (unlikely(!from))
		return place_reference(link_of(path), arrival, parts, count);
	for (unsigned i = 0; i < count; i++) {
		copy_in_order(parts[i].iov_base, from, parts[i].iov_len);
		from += parts[i].iov_len;
	}
	path->counters->value[COUNTER_RX_COPIED_BYTES] += arrival->payload_length;
	return true;
}

static void revoke_payloads(struct path *path, const void *start, size_t length)
{
	struct link *link = link_of(path);

	if (link->memory)
		ring_revoke(&link->outbound, (uintptr_t)start, length);
}

static bool peer_is_behind(struct path *path, struct path_mark *mark)
{
	struct link *link = link_of(path);
	uint32_t sent = mark->sent;

	if (!link->memory)
		return false;
	mark->sent = link->outbound.produced;
	if (!ring_has_consumed(&link->outbound, sent))
		return true;
	return ring_has_packet(&link->inbound) && ++mark->excuses % BACKLOG_EXCUSES;
}

static bool may_lose_packets(const struct path *path)
{
	const struct link *link = link_of(path);

	return link->is_faulty || (link_peer_traits(link) & LINK_TRAIT_FAULTY);
}

static uint32_t burst_limit(const struct path *path)
{
	uint32_t traits = link_peer_traits(link_of(path));

	if (!(traits & LINK_TRAIT_KNOWN) || may_lose_packets(path))
		return 0;
	return traits & LINK_TRAIT_READS_PEER ? PACKET_PAYLOAD_LIMIT : COPIED_BURST_LIMIT;
}

static uint32_t window(const struct path *path)
{
	return may_lose_packets(path) ? LOSSY_WINDOW : WINDOW;
}

static void start_timer(struct path *path, struct timer *timer, uint64_t delay_ns)
{
	timer_advance(&link_of(path)->port->reactor->timers, timer, clock_now_ns() + delay_ns);
}

static void stop_timer(struct path *path, struct timer *timer)
{
	timer_cancel(&link_of(path)->port->reactor->timers, timer);
}

const struct path_ops link_path_ops = {
	.send = send_packet,
	.place = place,
	.revoke = revoke_payloads,
	.burst_limit = burst_limit,
	.may_lose_packets = may_lose_packets,
	.window = window,
	.peer_is_behind = peer_is_behind,
	.start_timer = start_timer,
	.stop_timer = stop_timer,
};

bool link_wake_for(struct link *link, enum link_wake wake)
{
	if (!link->memory ||
	    atomic_load_explicit(&link->own_notice->wake_for, memory_order_relaxed) == wake)
		return false;
	atomic_store(&link->own_notice->wake_for, wake);
	return true;
}
