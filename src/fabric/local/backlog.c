#include "fabric/local/backlog.h"

#include <stdlib.h>

#include "fabric/packet_copy.h"

/* A peer that reads nothing for this long is not holding back a sender that is too fast. */
#define STALL_NS (20 * NS_PER_MS)

enum {
	/* Beyond this, datagrams are dropped, as when a peer's receives have run out. */
	BYTE_LIMIT = 64 << 20
};

static size_t size_of(const struct packet *packet)
{
	return sizeof(struct packet_copy) + packet->header_length + packet->payload_length;
}

bool backlog_add(struct backlog *backlog, const struct packet *packet, uint32_t consumed,
		 struct counters *counters)
{
	uint64_t now_ns = clock_now_ns();
	struct packet_copy *copy;

	if (!backlog->stalled_since_ns || backlog->consumed != consumed) {
		backlog->consumed = consumed;
		backlog->stalled_since_ns = now_ns;
	}
	if (now_ns - backlog->stalled_since_ns < STALL_NS)
		return false;
	copy = backlog->bytes < BYTE_LIMIT ? packet_copy(packet) : NULL;
	if (!copy) {
		count_drop(counters, COUNTER_DROP_NOT_READY);
		return true;
	}
	list_append(&backlog->packets, &copy->in_queue);
	backlog->bytes += size_of(packet);
	return true;
}

static void discard(struct backlog *backlog, struct list *node)
{
	backlog->bytes -= size_of(&packet_copy_from(node)->packet);
	list_remove(node);
	free(packet_copy_from(node));
}

void backlog_send(struct backlog *backlog, struct link *link, link_transmit_fn *push)
{
	list_for_each(node, &backlog->packets) {
		if (!push(link, &packet_copy_from(node)->packet))
			return;
		discard(backlog, node);
	}
}

void backlog_free(struct backlog *backlog)
{
	list_for_each(node, &backlog->packets)
		discard(backlog, node);
}
