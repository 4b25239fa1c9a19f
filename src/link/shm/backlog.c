#include "link/shm/backlog.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "link/packet_copy.h"
#include "link/shm/shared_memory.h"

/* A peer that reads nothing for this long has stalled, rather than being merely slower than us. */
#define STALL_NS (20 * NS_PER_MS)

enum {
	/* Beyond this, datagrams are dropped, as when a peer's receives have run out. */
	BYTE_LIMIT = 64 << 20,
	EXTRA_RING_LIMIT = 1024,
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
	list_for_each(node, &backlog->passed)
		free(packet_copy_from(node));
}

static bool pass_one_ring(struct backlog *backlog, struct list **next, int socket)
{
	struct ring_producer ring = { 0 };
	struct list *node = *next;
	int fd = shared_memory_create(sizeof(*ring.memory), (void **)&ring.memory);
	bool is_passed;

	if (fd < 0)
		return false;
	while (node != &backlog->packets &&
	       ring_push(&ring, &packet_copy_from(node)->packet, false))
		node = node->next;
	is_passed = node != *next && !shared_memory_send(socket, "", 1, fd);
	munmap(ring.memory, sizeof(*ring.memory));
	close(fd);
	if (is_passed)
		*next = node;
	return is_passed;
}

void backlog_pass_on(struct backlog *backlog, int socket, struct counters *counters)
{
	struct list *next = backlog->packets.next;

	while (next != &backlog->packets && pass_one_ring(backlog, &next, socket))
		continue;
	for (; next != &backlog->packets; next = next->next)
		count_drop(counters, COUNTER_DROP_NOT_READY);
	list_for_each(node, &backlog->packets) {
		list_remove(node);
		list_append(&backlog->passed, node);
	}
	backlog->bytes = 0;
}

ssize_t extra_rings_receive(struct extra_rings *extra, int socket)
{
	struct ring_memory **rings;
	char wake_ups[64];
	void *ring;
	ssize_t size = shared_memory_receive_any(socket, wake_ups, sizeof(wake_ups),
						 sizeof(struct ring_memory), &ring);

	if (size < 0 || !ring)
		return size;
	rings = extra->count < EXTRA_RING_LIMIT
			? reallocarray(extra->rings, extra->count + 1, sizeof(struct ring_memory *))
			: NULL;
	if (!rings) {
		munmap(ring, sizeof(struct ring_memory));
		return size;
	}
	rings[extra->count++] = ring;
	extra->rings = rings;
	return size;
}

void extra_rings_free(struct extra_rings *extra)
{
	while (extra->count)
		munmap(extra->rings[--extra->count], sizeof(struct ring_memory));
	free(extra->rings);
}
