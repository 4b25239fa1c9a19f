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

bool link_send(struct link *link, const struct packet *packet)
{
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

bool link_place(struct link *link, const struct arrival *arrival, const struct iovec *parts,
		unsigned count)
{
	const uint8_t *from = arrival->payload;

	if (unlikely(!from))
		return place_reference(link, arrival, parts, count);
	for (unsigned i = 0; i < count; i++) {
		copy_in_order(parts[i].iov_base, from, parts[i].iov_len);
		from += parts[i].iov_len;
	}
	link->port->counters->value[COUNTER_RX_COPIED_BYTES] += arrival->payload_length;
	return true;
}

void link_revoke(struct link *link, const void *start, size_t length)
{
	if (link->memory)
		ring_revoke(&link->outbound, (uintptr_t)start, length);
}

bool link_peer_is_behind(struct link *link)
{
	uint32_t produced = link->produced_at_last_check;

	if (!link->memory)
		return false;
	link->produced_at_last_check = link->outbound.produced;
	return !ring_has_consumed(&link->outbound, produced);
}

bool link_wake_for(struct link *link, enum link_wake wake)
{
	if (!link->memory ||
	    atomic_load_explicit(&link->own_notice->wake_for, memory_order_relaxed) == wake)
		return false;
	atomic_store(&link->own_notice->wake_for, wake);
	return true;
}

uint32_t link_burst_limit(const struct link *link)
{
	uint32_t traits = link_peer_traits(link);

	if (!(traits & LINK_TRAIT_KNOWN) || link_may_lose_packets(link))
		return 0;
	return traits & LINK_TRAIT_READS_PEER ? PACKET_PAYLOAD_LIMIT : COPIED_BURST_LIMIT;
}
