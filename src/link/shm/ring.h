/*
 * One direction of a local link: a single-producer, single-consumer queue of packets in shared
 * memory. Neither side ever waits for the other, or trusts what the other wrote.
 *
 * A packet takes one slot. A small one shares a cache line with the word that publishes it, so it
 * crosses between cores in one transfer. A larger payload goes through the bulk area, or stays
 * where it is while the slot carries its address.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "link/packet.h"
#include "util/copy.h"

enum {
	RING_SLOTS = 512,
	/* The other slots are for replies: more than a transport's window can call for. */
	RING_REQUEST_SLOTS = 208,
	RING_SLOT_SIZE = 128,
	RING_BULK_SIZE = PACKET_PAYLOAD_LIMIT,
	RING_REFERENCE_PARTS = 3,
	/* Prefetch this far ahead, so that we own a slot's cache line before we write it. */
	RING_PREFETCH_DISTANCE = 4,
};

enum ring_form {
	RING_FORM_INLINE,
	RING_FORM_BULK,
	RING_FORM_REFERENCE,
	RING_FORM_REVOKED,
	RING_FORM_PLACED,
	RING_FORM_CORRUPT = PACKET_CORRUPT, /* a flag on another form, for a bad CRC */
};

struct ring_slot {
	_Atomic uint16_t sequence; /* released by the producer once the rest is written */
	_Atomic uint8_t form;      /* enum ring_form */
	_Atomic uint8_t header_length;
	_Atomic uint32_t payload_length;
	uint8_t body[RING_SLOT_SIZE - 8]; /* the header, then the payload or where to find it */
};

struct ring_memory {
	/* Released by the consumer once it is done with the slots and their payloads. */
	alignas(RING_SLOT_SIZE) _Atomic uint32_t consumed;
	alignas(RING_SLOT_SIZE) struct ring_slot slots[RING_SLOTS];
	uint8_t bulk[RING_BULK_SIZE];
};

struct ring_producer {
	struct ring_memory *memory;
	uint32_t produced;
	uint32_t consumed;  /* as last seen */
	uint32_t bulk_head; /* these count bytes without wrapping at the area's size */
	uint32_t bulk_tail;
	uint32_t forced_copies;       /* by-reference payloads still to be copied instead */
	uint32_t produced_when_freed; /* at the last ring_free_pages() */
	uint32_t bulk_head_when_freed;
	uint32_t bulk_mark[RING_SLOTS]; /* bulk_head after each slot */
	struct copy_timings timings;
};

struct ring_consumer {
	struct ring_memory *memory;
	const struct ring_slot *slot; /* for `next` */
	uint32_t next;
};

/* Where a payload lies in the producer's address space. */
struct ring_reference {
	struct iovec parts[RING_REFERENCE_PARTS];
	unsigned count;
};

/* False if there is no room. `by_reference` is a hint, followed if the addresses fit the slot. */
bool ring_push(struct ring_producer *ring, const struct packet *packet, bool by_reference);

static inline struct ring_slot *ring_free_slot(const struct ring_producer *ring)
{
	return &ring->memory->slots[ring->produced % RING_SLOTS];
}

/*
 * The last step of ring_push() and ring_push_tiny(), once the body of the ring's free slot is
 * written.
 */
static inline void ring_publish(struct ring_producer *ring, struct ring_slot *slot, uint8_t form,
				uint8_t header_length, uint32_t payload_length)
{
	uint32_t count = ring->produced++;

	atomic_store_explicit(&slot->form, form, memory_order_relaxed);
	atomic_store_explicit(&slot->header_length, header_length, memory_order_relaxed);
	atomic_store_explicit(&slot->payload_length, payload_length, memory_order_relaxed);
	atomic_store_explicit(&slot->sequence, (uint16_t)(count + 1), memory_order_release);
	ring->bulk_mark[count % RING_SLOTS] = ring->bulk_head;
	prefetch_for_write(&ring->memory->slots[(count + RING_PREFETCH_DISTANCE) % RING_SLOTS]);
}

/* An inline ring_push() for the commonest packets. False if ring_push() itself is needed. */
static inline bool ring_push_tiny(struct ring_producer *ring, const struct packet *packet)
{
	struct ring_slot *slot = ring_free_slot(ring);
	uint32_t payload_length = packet->payload_length;
	uint8_t header_length = packet->header_length;

	if (unlikely(ring->produced - ring->consumed >= RING_REQUEST_SLOTS ||
		     (packet->flags & (PACKET_PLACED | PACKET_CORRUPT)) ||
		     !is_few_words(header_length)))
		return false;
	if (payload_length) {
		if (packet->payload_parts != 1 || !is_few_words(payload_length))
			return false;
		copy_few_words(slot->body + header_length, packet->payload->iov_base,
			       payload_length);
	}
	copy_few_words(slot->body, packet->header, header_length);
	ring_publish(ring, slot, RING_FORM_INLINE, header_length, payload_length);
	return true;
}

/* Whether so much was pushed that ring_free_pages() is worth its system calls. */
static inline bool ring_has_spare_pages(const struct ring_producer *ring)
{
	return ring->bulk_head != ring->bulk_head_when_freed ||
	       ring->produced - ring->produced_when_freed >= RING_SLOTS / 8;
}

/* Frees the ring's pages once everything is consumed. They are faulted in again as needed. */
void ring_free_pages(struct ring_producer *ring);

/* Whether a request whose payload needs no room can be pushed. */
bool ring_has_request_slot(struct ring_producer *ring);

/* Whether the consumer is done with all that was pushed when `produced` had this value. */
bool ring_has_consumed(struct ring_producer *ring, uint32_t produced);

/*
 * Withdraws the unconsumed references into this memory, which may then be changed or unmapped. Some
 * may belong to other MRs or QPs that share the memory, and will be retransmitted. So payloads are
 * then copied for a while, or repeated revoking would use up those QPs' retries.
 */
void ring_revoke(struct ring_producer *ring, uintptr_t start, size_t length);

static inline struct ring_consumer ring_consumer_at(struct ring_memory *memory, uint32_t next)
{
	return (struct ring_consumer){ memory, &memory->slots[next % RING_SLOTS], next };
}

static inline bool ring_has_packets(const struct ring_consumer *ring, uint32_t count)
{
	const struct ring_slot *last = &ring->memory->slots[(ring->next + count - 1) % RING_SLOTS];

	return atomic_load_explicit(&last->sequence, memory_order_acquire) ==
	       (uint16_t)(ring->next + count);
}

static inline bool ring_has_packet(const struct ring_consumer *ring)
{
	return atomic_load_explicit(&ring->slot->sequence, memory_order_acquire) ==
	       (uint16_t)(ring->next + 1);
}

/* Describes the next packet, which must be there. False if its slot is malformed. */
bool ring_peek(const struct ring_consumer *ring, struct rx_packet *rx_packet);

/* After ring_peek() has failed: whether the packet was marked as having a bad CRC. */
bool ring_is_corrupt(const struct ring_consumer *ring);

/* For the next packet, when ring_peek() gave it no payload. False if revoked or malformed. */
bool ring_peek_reference(const struct ring_consumer *ring, const struct rx_packet *rx_packet,
			 struct ring_reference *reference);

/* Call after fetching a payload by reference. False if it was revoked, so the copy is invalid. */
bool ring_reference_held(const struct ring_consumer *ring);

static inline void ring_advance(struct ring_consumer *ring)
{
	ring->next++;
	ring->slot = &ring->memory->slots[ring->next % RING_SLOTS];
}

/* Gives the slots that were advanced over back to the producer. */
static inline void ring_release(struct ring_consumer *ring)
{
	atomic_store_explicit(&ring->memory->consumed, ring->next, memory_order_release);
}
