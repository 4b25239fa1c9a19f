/* A ring carries packets whole and in order, and neither side trusts the other. */
#include <stdlib.h>

#include "link/shm/link.h"
#include "support/bytes.h"
#include "support/suite.h"
#include "util/random.h"

enum {
	HEADER_LENGTH = 24,
	LARGE = 32 * 1024,
};

struct ring {
	struct ring_producer producer;
	struct ring_consumer consumer;
};

static uint8_t source[PACKET_PAYLOAD_LIMIT];

/* As if `count` packets had already passed. */
static struct ring *ring_after(uint32_t count)
{
	struct ring *ring = suite_alloc(sizeof(*ring));
	struct ring_memory *memory = aligned_alloc(RING_SLOT_SIZE, sizeof(*memory));

	if (!memory)
		abort();
	memset(memory, 0, sizeof(*memory));
	suite_defer(free, memory);
	memory->consumed = count;
	for (uint32_t past = count - RING_SLOTS; past != count; past++)
		memory->slots[past % RING_SLOTS].sequence = (uint16_t)(past + 1);
	ring->producer =
		(struct ring_producer){ .memory = memory, .produced = count, .consumed = count };
	ring->consumer = ring_consumer_at(memory, count);
	return ring;
}

struct shape {
	uint32_t length;
	uint8_t extra_parts;
	uint8_t flags;
	bool by_reference;
};

#define push(ring, ...) push_shape(ring, (struct shape){ .length = __VA_ARGS__ })

/* Header and payload are patterns, seeded with the packet's number. */
static bool push_shape(struct ring *ring, struct shape shape)
{
	uint8_t header[HEADER_LENGTH];
	struct iovec parts[RING_REFERENCE_PARTS + 1];
	const struct packet packet = {
		.header = header,
		.header_length = sizeof(header),
		.payload = parts,
		.payload_parts = shape.extra_parts + 1,
		.payload_length = shape.length,
		.flags = shape.flags,
	};
	size_t step = shape.length / packet.payload_parts;

	pattern_fill(header, sizeof(header), ~ring->producer.produced);
	pattern_fill(source, shape.length, ring->producer.produced);
	for (unsigned i = 0; i < packet.payload_parts; i++)
		parts[i] = (struct iovec){ source + i * step, step };
	parts[shape.extra_parts].iov_len += shape.length % packet.payload_parts;
	return ring_push(&ring->producer, &packet, shape.by_reference);
}

static struct rx_packet peek(const struct ring *ring)
{
	struct rx_packet rx_packet;

	assert_true(ring_has_packet(&ring->consumer));
	assert_true(ring_peek(&ring->consumer, &rx_packet));
	assert_int_equal(rx_packet.header_length, HEADER_LENGTH);
	assert_pattern(rx_packet.header, HEADER_LENGTH, ~ring->consumer.next);
	return rx_packet;
}

/* Returns the length of its payload. */
static uint32_t pop(struct ring *ring)
{
	struct rx_packet rx_packet = peek(ring);

	assert_non_null(rx_packet.payload);
	assert_pattern(rx_packet.payload, rx_packet.payload_length, ring->consumer.next);
	ring_advance(&ring->consumer);
	ring_release(&ring->consumer);
	return rx_packet.payload_length;
}

static unsigned fill(struct ring *ring, struct shape shape)
{
	unsigned count = 0;

	while (count <= RING_SLOTS && push_shape(ring, shape))
		count++;
	return count;
}

static void pop_expecting(struct ring *ring, const uint32_t lengths[RING_SLOTS])
{
	uint32_t expected = lengths[ring->consumer.next % RING_SLOTS];

	assert_int_equal(pop(ring), expected);
}

static void every_size_crosses_whole_while_all_counters_wrap(NO_STATE)
{
	struct ring *ring = ring_after(UINT32_MAX - 1000);
	struct random random = { 1 };
	uint32_t lengths[RING_SLOTS] = { 0 };

	ring->producer.bulk_head = -(uint32_t)RING_BULK_SIZE;
	ring->producer.bulk_tail = ring->producer.bulk_head;
	for (unsigned i = 0; i < 5000; i++) {
		uint32_t length = random_below(&random, (1U << random_below(&random, 19)) + 1);

		lengths[ring->producer.produced % RING_SLOTS] = length;
		while (!push(ring, length, .extra_parts = i % 3))
			pop_expecting(ring, lengths);
		while (i % 100 == 99 && ring_has_packet(&ring->consumer))
			pop_expecting(ring, lengths);
	}
	assert_int_equal(ring->consumer.next, ring->producer.produced);
}

static void replies_have_room_when_requests_have_none(NO_STATE)
{
	struct ring *ring = ring_after(0);
	unsigned requests = fill(ring, (struct shape){ .length = 8 });

	assert_in_range(requests, 1, RING_SLOTS / 2);
	assert_int_equal(fill(ring, (struct shape){ .flags = PACKET_REPLY }),
			 RING_SLOTS - requests);
	pop(ring);
	assert_false(push(ring, 8));
	assert_true(push(ring, 8, .flags = PACKET_REPLY));
}

static void a_full_bulk_area_refuses_only_large_packets(NO_STATE)
{
	struct ring *ring = ring_after(0);

	assert_int_equal(fill(ring, (struct shape){ .length = LARGE }), RING_BULK_SIZE / LARGE);
	assert_true(push(ring, 8));
	pop(ring);
	assert_int_equal(fill(ring, (struct shape){ .length = LARGE }), 1);
}

static void a_slot_is_free_only_once_released(NO_STATE)
{
	struct ring *ring = ring_after(UINT32_MAX);

	assert_true(push(ring, 8));
	assert_true(push(ring, 8));
	ring_advance(&ring->consumer);
	assert_false(ring_has_consumed(&ring->producer, 0));
	ring_release(&ring->consumer);
	assert_true(ring_has_consumed(&ring->producer, 0));
	assert_false(ring_has_consumed(&ring->producer, 1));
}

static void a_reference_carries_addresses_if_they_fit(NO_STATE)
{
	struct ring *ring = ring_after(0);
	struct ring_reference reference;
	struct rx_packet rx_packet;

	assert_true(push(ring, LARGE, .extra_parts = 1, .by_reference = true));
	rx_packet = peek(ring);
	assert_null(rx_packet.payload);
	assert_true(ring_peek_reference(&ring->consumer, &rx_packet, &reference));
	assert_int_equal(reference.count, 2);
	assert_ptr_equal(reference.parts[1].iov_base, source + LARGE / 2);
	assert_int_equal(reference.parts[1].iov_len, LARGE / 2);
	ring_advance(&ring->consumer);

	assert_true(push(ring, LARGE, .extra_parts = RING_REFERENCE_PARTS, .by_reference = true));
	assert_int_equal(pop(ring), LARGE);
}

static void revoking_withdraws_just_the_references_that_overlap(NO_STATE)
{
	struct ring *ring = ring_after(0);
	struct ring_reference reference;
	struct rx_packet rx_packet;

	assert_true(push(ring, LARGE, .extra_parts = 1, .by_reference = true));
	assert_true(push(ring, LARGE));
	ring_revoke(&ring->producer, (uintptr_t)source - 8, 8);
	ring_revoke(&ring->producer, (uintptr_t)source + LARGE, 8);
	assert_true(ring_reference_held(&ring->consumer));

	ring_revoke(&ring->producer, (uintptr_t)source + LARGE - 1, 1);
	assert_false(ring_reference_held(&ring->consumer));
	rx_packet = peek(ring);
	assert_false(ring_peek_reference(&ring->consumer, &rx_packet, &reference));
	ring_advance(&ring->consumer);
	assert_int_equal(pop(ring), LARGE);
}

static void what_follows_a_revocation_is_copied_for_a_while(NO_STATE)
{
	struct ring *ring = ring_after(0);

	assert_true(push(ring, LARGE, .by_reference = true));
	ring_revoke(&ring->producer, (uintptr_t)source, LARGE);
	ring_advance(&ring->consumer);
	for (unsigned i = 0; i < RING_SLOTS; i++) {
		assert_true(push(ring, LARGE, .by_reference = true));
		ring_revoke(&ring->producer, (uintptr_t)source, LARGE);
		assert_int_equal(pop(ring), LARGE);
	}
	assert_true(push(ring, LARGE, .by_reference = true));
	assert_true(ring_reference_held(&ring->consumer));
}

static void a_consumer_cannot_release_what_was_never_produced(NO_STATE)
{
	struct ring *ring = ring_after(0);
	uint32_t produced = fill(ring, (struct shape){ .flags = PACKET_REPLY });
	const uint32_t lies[] = { produced + 1, UINT32_MAX, UINT32_C(1) << 31 };

	for (size_t i = 0; i < ARRAY_SIZE(lies); i++) {
		ring->producer.memory->consumed = lies[i];
		assert_false(push(ring, 0, .flags = PACKET_REPLY));
		assert_false(ring_has_consumed(&ring->producer, 1));
	}
}

static bool lies_within(const void *start, size_t length, const void *area, size_t size)
{
	size_t offset = (uintptr_t)start - (uintptr_t)area;

	return offset <= size && length <= size - offset;
}

/* Lengths and offsets of every magnitude, so that each limit is met from both sides. */
static void scribble(struct ring_slot *slot, struct random *random)
{
	slot->form = random_below(random, RING_FORM_REVOKED + 2);
	slot->header_length = random_below(random, 16) * 8;
	slot->payload_length = random_next(random) >> (32 + random_below(random, 32));
	for (size_t at = 0; at < sizeof(slot->body); at += sizeof(uint64_t)) {
		uint64_t word = random_next(random) >> random_below(random, 64);

		memcpy(slot->body + at, &word, sizeof(word));
	}
}

static void no_slot_leads_either_side_out_of_the_ring(NO_STATE)
{
	struct ring *ring = ring_after(0);
	struct ring_memory *memory = ring->producer.memory;
	struct ring_slot *slot = &memory->slots[0];
	struct random random = { 1 };

	assert_true(push(ring, 8));
	for (unsigned i = 0; i < 100000; i++) {
		struct ring_reference reference;
		struct rx_packet rx_packet;
		size_t length = 0;

		scribble(slot, &random);
		ring_revoke(&ring->producer, 0, 1);
		if (!ring_peek(&ring->consumer, &rx_packet))
			continue;
		assert_in_range(rx_packet.header_length, 0, PACKET_HEADER_LIMIT);
		assert_in_range(rx_packet.payload_length, 0, PACKET_PAYLOAD_LIMIT);
		if (rx_packet.payload) {
			assert_true(lies_within(rx_packet.payload, rx_packet.payload_length, slot,
						sizeof(*slot)) ||
				    lies_within(rx_packet.payload, rx_packet.payload_length,
						memory->bulk, sizeof(memory->bulk)));
		} else if (ring_peek_reference(&ring->consumer, &rx_packet, &reference)) {
			assert_in_range(reference.count, 0, RING_REFERENCE_PARTS);
			for (unsigned part = 0; part < reference.count; part++)
				length += reference.parts[part].iov_len;
			assert_int_equal(length, rx_packet.payload_length);
		}
	}
}

static void any_value_in_the_peers_notice_closes_the_link(NO_STATE)
{
	struct link_status notice = { 0 };
	const struct link link = { .has_peer_closed = &notice.is_closed };

	for (int value = 0; value <= UINT8_MAX; value++) {
		memset((void *)&notice.is_closed, value, sizeof(notice.is_closed));
		assert_int_equal(link_is_usable(&link), value == 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_size_crosses_whole_while_all_counters_wrap),
		TEST(replies_have_room_when_requests_have_none),
		TEST(a_full_bulk_area_refuses_only_large_packets),
		TEST(a_slot_is_free_only_once_released),
		TEST(a_reference_carries_addresses_if_they_fit),
		TEST(revoking_withdraws_just_the_references_that_overlap),
		TEST(what_follows_a_revocation_is_copied_for_a_while),
		TEST(a_consumer_cannot_release_what_was_never_produced),
		TEST(no_slot_leads_either_side_out_of_the_ring),
		TEST(any_value_in_the_peers_notice_closes_the_link),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
