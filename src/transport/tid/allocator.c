#include "transport/tid/allocator.h"

enum {
	/* A pair maps at least two pages, unless it is the segment's last. */
	PAIR_LIMIT = TID_SEGMENT_LENGTH / TID_PAGE_SIZE / 2
};

/* What is left of an allocation while it is being cut into slots. */
struct cutter {
	const struct ib_sge *buffer;
	struct ib_slice rest; /* from the start of `buffer` */
};

/* The longest run that a slot can map next: contiguous, and a power of two. */
static uint32_t next_run(struct cutter *cutter)
{
	if (!cutter->rest.length)
		return 0;
	while (cutter->rest.offset >= cutter->buffer->length)
		cutter->rest.offset -= cutter->buffer++->length;
	return round_down_pow2(
		MIN_OF(cutter->rest.length, cutter->buffer->length - cutter->rest.offset));
}

static struct ib_sge cut(struct cutter *cutter, uint32_t length)
{
	const struct ib_sge slot = { cutter->buffer->address + cutter->rest.offset, length,
				     cutter->buffer->key };

	cutter->rest.offset += length;
	cutter->rest.length -= length;
	return slot;
}

/*
 * No packet spans two TID entries. So with an MTU of two pages, only a segment's last entry may
 * have an odd number of pages.
 */
static struct tid_pair cut_pair(struct cutter *cutter, uint32_t mtu_bytes)
{
	struct tid_pair pair = { .slots[0] = cut(cutter, next_run(cutter)) };
	uint32_t second = next_run(cutter);

	if (pair.slots[0].length < mtu_bytes)
		second = MIN_OF(second, TID_PAGE_SIZE);
	else if (second < mtu_bytes && second != cutter->rest.length)
		second = 0;
	if (second)
		pair.slots[1] = cut(cutter, second);
	return pair;
}

static unsigned cut_pairs(const struct tid_allocation *allocation, struct tid_pair *pairs)
{
	struct cutter cutter = { allocation->buffers.sges, allocation->slice };
	unsigned count = 0;

	while (cutter.rest.length)
		pairs[count++] = cut_pair(&cutter, 1U << ib_mtu_shift(allocation->mtu));
	return count;
}

static uint32_t map_entry(struct tid_claim *claim, const struct tid_pair *pair)
{
	uint32_t length = pair->slots[0].length + pair->slots[1].length;

	return field_prep(TID_ENTRY_PAIR, tid_map_pair(claim, pair)) |
	       field_prep(TID_ENTRY_SLOTS, pair->slots[1].length ? 0x3 : 0x1) |
	       field_prep(TID_ENTRY_PAGES, length >> TID_PAGE_SHIFT);
}

/*
 * At a sync point the generation has run out of sequence numbers, so the flow is released once it
 * has drained. Returns false while it is draining.
 */
static bool pass_sync_point(struct tid_allocator *allocator, uint32_t sequence_room)
{
	if (allocator->claim.sequence + sequence_room <= TID_RESYNC_SEQUENCE)
		return true;
	if (allocator->allocated.count)
		return false;
	tid_release_flow(&allocator->claim);
	return true;
}

struct tid_segment *tid_allocate(struct tid_allocator *allocator,
				 const struct tid_allocation *allocation)
{
	struct tid_claim *claim = &allocator->claim;
	struct tid_pair pairs[PAIR_LIMIT];
	struct tid_segment *segment;
	unsigned count;

	if (!pass_sync_point(allocator, allocation->sequence_room) || !tid_claim_flow(claim))
		return NULL;
	count = cut_pairs(allocation, pairs);
	if (!tid_claim_pairs(claim, count))
		return NULL;
	segment = tid_ring_at(&allocator->allocated, allocator->allocated.count++);
	*segment = (struct tid_segment){
		.length = allocation->slice.length,
		.flow_qp = TID_KDETH_QP_PREFIX << 16 | claim->flow << TID_FLOW_QP_SHIFT |
			   claim->context->number,
		.first_psn = tid_psn(claim->generation, claim->sequence),
		.mtu = allocation->mtu,
		.entry_count = (uint8_t)count,
	};
	for (unsigned i = 0; i < count; i++)
		segment->entries[i] = map_entry(claim, &pairs[i]);
	claim->sequence += tid_packets_in(segment, segment->length);
	return segment;
}

void tid_free_oldest(struct tid_allocator *allocator)
{
	const struct tid_segment *segment = tid_ring_pop(&allocator->allocated);

	for (unsigned i = 0; i < segment->entry_count; i++)
		tid_unmap_pair(allocator->claim.context,
			       field_get(TID_ENTRY_PAIR, segment->entries[i]));
}

void tid_allocator_end(struct tid_allocator *allocator)
{
	tid_claim_end(&allocator->claim);
	while (allocator->allocated.count)
		tid_free_oldest(allocator);
}

enum ib_status tid_resolve(const struct tid_allocator *allocator, struct tid_place place,
			   struct iovec parts[2], unsigned *part_count)
{
	const struct tid_pair *pair =
		&allocator->claim.context->pairs[field_get(TID_ENTRY_PAIR, place.entry)];

	return ib_resolve_slice(allocator->memory,
				(struct ib_sge_list){ pair->slots, ARRAY_SIZE(pair->slots) },
				place.slice, allocator->access, parts, part_count);
}

enum ib_status tid_store(const struct tid_allocator *allocator, const struct tid_segment *segment,
			 uint32_t offset, const struct ib_packet *packet)
{
	struct tid_place place = tid_place_of(segment, offset);
	struct iovec parts[2];
	unsigned part_count;
	enum ib_status status;

	place.slice.length = packet->payload_length;
	status = tid_resolve(allocator, place, parts, &part_count);
	if (status != IB_OK)
		return status;
	return ib_place(packet, parts, part_count) ? IB_OK : IB_NOT_PLACED;
}
