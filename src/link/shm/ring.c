#include "link/shm/ring.h"

#include <string.h>
#include <sys/mman.h>

#include "pin/pages.h"
#include "util/bits.h"
#include "util/copy.h"

enum {
	TIMED_COPY_SIZE = 32 << 10,
	BODY_SIZE = sizeof(((struct ring_slot *)NULL)->body),
	/* Light traffic stays within this much of the bulk area, and so within the cache. */
	BULK_WARM_SIZE = 64 * 1024,
};

static_assert(sizeof(struct ring_slot) == RING_SLOT_SIZE, "slots do not straddle cache lines");
static_assert(PACKET_HEADER_LIMIT + sizeof(struct iovec) <= BODY_SIZE, "any header leaves room");

static size_t parts_that_fit(size_t header_length)
{
	return MIN_OF((BODY_SIZE - header_length) / sizeof(struct iovec), RING_REFERENCE_PARTS);
}

static void refresh_consumed(struct ring_producer *ring)
{
	uint32_t consumed = atomic_load_explicit(&ring->memory->consumed, memory_order_acquire);
	uint32_t progress = consumed - ring->consumed;

	if (!progress || progress > ring->produced - ring->consumed)
		return;
	ring->consumed = consumed;
	ring->bulk_tail = ring->bulk_mark[(consumed - 1) % RING_SLOTS];
}

static bool has_slot(struct ring_producer *ring, uint32_t limit)
{
	/* For a reply too, since ring_push_tiny() works only below this smaller limit. */
	if (likely(ring->produced - ring->consumed < RING_REQUEST_SLOTS))
		return true;
	refresh_consumed(ring);
	return ring->produced - ring->consumed < limit;
}

bool ring_has_request_slot(struct ring_producer *ring)
{
	return has_slot(ring, RING_REQUEST_SLOTS);
}

static bool claim_bulk(struct ring_producer *ring, uint32_t length, uint32_t *offset)
{
	uint32_t size = (uint32_t)align_up(length, CACHE_LINE);
	uint32_t start = ring->bulk_head;
	uint32_t used = start % RING_BULK_SIZE;

	if (used + size > BULK_WARM_SIZE || start + size - ring->bulk_tail > RING_BULK_SIZE)
		refresh_consumed(ring);
	if (used + size > RING_BULK_SIZE || (used >= BULK_WARM_SIZE && ring->bulk_tail == start))
		start += RING_BULK_SIZE - used;
	if (ring->bulk_tail == ring->bulk_head)
		ring->bulk_tail = start;
	if (start + size - ring->bulk_tail > RING_BULK_SIZE)
		return false;
	*offset = start % RING_BULK_SIZE;
	ring->bulk_head = start + size;
	return true;
}

static void gather(uint8_t *to, const struct packet *packet)
{
	for (unsigned i = 0; i < packet->payload_parts; i++) {
		copy_small(to, packet->payload[i].iov_base, packet->payload[i].iov_len);
		to += packet->payload[i].iov_len;
	}
}

static void gather_bulk(struct ring_producer *ring, uint8_t *to, const struct packet *packet)
{
	for (unsigned i = 0; i < packet->payload_parts; i++) {
		const struct iovec *part = &packet->payload[i];

		if (part->iov_len >= TIMED_COPY_SIZE)
			copy_for_other_core(&ring->timings, to, part->iov_base, part->iov_len);
		else
			memcpy(to, part->iov_base, part->iov_len);
		to += part->iov_len;
	}
}

bool ring_push(struct ring_producer *ring, const struct packet *packet, bool by_reference)
{
	uint8_t *after_header = ring_free_slot(ring)->body + packet->header_length;
	enum ring_form form = RING_FORM_INLINE;

	if (!has_slot(ring, packet->flags & PACKET_REPLY ? RING_SLOTS : RING_REQUEST_SLOTS))
		return false;
	if (packet->flags & PACKET_PLACED) {
		form = RING_FORM_PLACED;
	} else if (packet->header_length + packet->payload_length <= BODY_SIZE) {
		gather(after_header, packet);
	} else if (by_reference && !ring->forced_copies &&
		   packet->payload_parts <= parts_that_fit(packet->header_length)) {
		form = RING_FORM_REFERENCE;
		memcpy(after_header, packet->payload, packet->payload_parts * sizeof(struct iovec));
	} else {
		uint32_t offset;

		if (!claim_bulk(ring, packet->payload_length, &offset))
			return false;
		form = RING_FORM_BULK;
		ring->forced_copies -= by_reference && ring->forced_copies;
		gather_bulk(ring, ring->memory->bulk + offset, packet);
		memcpy(after_header, &offset, sizeof(offset));
	}
	copy_small(ring_free_slot(ring)->body, packet->header, packet->header_length);
	ring_publish(ring, ring_free_slot(ring), form | (packet->flags & PACKET_CORRUPT),
		     packet->header_length, packet->payload_length);
	return true;
}

bool ring_has_consumed(struct ring_producer *ring, uint32_t produced)
{
	refresh_consumed(ring);
	return ring->produced - ring->consumed <= ring->produced - produced;
}

static void free_whole_pages(const void *start, const void *end)
{
	uintptr_t first = page_ceiling((uintptr_t)start);
	uintptr_t last = page_floor((uintptr_t)end);

	if (first < last)
		(void)madvise(pointer_from(first), last - first, MADV_REMOVE);
}

void ring_free_pages(struct ring_producer *ring)
{
	struct ring_memory *memory = ring->memory;

	/*
	 * Keep the last slot. Only its sequence can be 0, so a zeroed page would look like a
	 * packet.
	 */
	free_whole_pages(memory->slots, &memory->slots[RING_SLOTS - 1]);
	free_whole_pages(memory->bulk, memory->bulk + RING_BULK_SIZE);
	ring->produced_when_freed = ring->produced;
	ring->bulk_head_when_freed = ring->bulk_head;
}

static bool load_reference(const struct ring_slot *slot, size_t header_length, size_t length,
			   struct ring_reference *reference)
{
	if (atomic_load_explicit(&slot->form, memory_order_relaxed) != RING_FORM_REFERENCE ||
	    header_length > PACKET_HEADER_LIMIT)
		return false;
	for (reference->count = 0; length; reference->count++) {
		struct iovec *part = &reference->parts[reference->count];

		if (reference->count == parts_that_fit(header_length))
			return false;
		memcpy(part, slot->body + header_length + reference->count * sizeof(*part),
		       sizeof(*part));
		if (part->iov_len > length)
			return false;
		length -= part->iov_len;
	}
	return true;
}

void ring_revoke(struct ring_producer *ring, uintptr_t start, size_t length)
{
	refresh_consumed(ring);
	for (uint32_t count = ring->consumed; count != ring->produced; count++) {
		struct ring_slot *slot = &ring->memory->slots[count % RING_SLOTS];
		struct ring_reference reference;

		if (!load_reference(slot, slot->header_length, slot->payload_length, &reference))
			continue;
		for (unsigned i = 0; i < reference.count; i++) {
			uintptr_t part = (uintptr_t)reference.parts[i].iov_base;

			if (part >= start + length || start >= part + reference.parts[i].iov_len)
				continue;
			/* Pairs with ring_reference_held(): visible before the memory changes. */
			atomic_store(&slot->form, RING_FORM_REVOKED);
			ring->forced_copies = RING_SLOTS;
		}
	}
	atomic_thread_fence(memory_order_seq_cst);
}

bool ring_peek(const struct ring_consumer *ring, struct rx_packet *rx_packet)
{
	const struct ring_slot *slot = ring->slot;
	uint8_t form = atomic_load_explicit(&slot->form, memory_order_relaxed);
	uint8_t header_length = atomic_load_explicit(&slot->header_length, memory_order_relaxed);
	uint32_t length = atomic_load_explicit(&slot->payload_length, memory_order_relaxed);
	uint32_t offset;

	if (unlikely(header_length > PACKET_HEADER_LIMIT || length > PACKET_PAYLOAD_LIMIT))
		return false;
	*rx_packet = (struct rx_packet){
		.header = slot->body,
		.header_length = header_length,
		.payload_length = length,
	};
	if (likely(form == RING_FORM_INLINE)) {
		rx_packet->payload = slot->body + header_length;
		return header_length + length <= BODY_SIZE;
	}
	rx_packet->is_placed = form == RING_FORM_PLACED;
	if (form != RING_FORM_BULK)
		return rx_packet->is_placed || form == RING_FORM_REFERENCE ||
		       form == RING_FORM_REVOKED;
	memcpy(&offset, slot->body + header_length, sizeof(offset));
	if (offset > RING_BULK_SIZE - length)
		return false;
	rx_packet->payload = ring->memory->bulk + offset;
	return true;
}

bool ring_is_corrupt(const struct ring_consumer *ring)
{
	return atomic_load_explicit(&ring->slot->form, memory_order_relaxed) & RING_FORM_CORRUPT;
}

bool ring_peek_reference(const struct ring_consumer *ring, const struct rx_packet *rx_packet,
			 struct ring_reference *reference)
{
	return load_reference(ring->slot, rx_packet->header_length, rx_packet->payload_length,
			      reference);
}

bool ring_reference_held(const struct ring_consumer *ring)
{
	atomic_thread_fence(memory_order_seq_cst);
	return atomic_load(&ring->slot->form) == RING_FORM_REFERENCE;
}
