#include "transport/tid/segment.h"

#include <string.h>

bool tid_offset_of(const struct tid_segment *segment, uint32_t psn, uint32_t *offset)
{
	uint32_t index = psn - segment->first_psn;

	*offset = segment->origin + (index << ib_mtu_shift(segment->mtu));
	return index < tid_packets_in(segment, segment->length - segment->origin);
}

uint32_t tid_renumber(struct tid_ring *ring, uint32_t generation)
{
	uint32_t sequence = 0;

	for (unsigned i = 0; i < ring->count; i++) {
		struct tid_segment *segment = tid_ring_at(ring, i);

		segment->origin = segment->done;
		segment->first_psn = tid_psn(generation, sequence);
		sequence += tid_packets_in(segment, segment->length - segment->origin);
	}
	return sequence;
}

struct tid_place tid_place_of(const struct tid_segment *segment, uint32_t offset)
{
	const uint32_t *entry = segment->entries;
	uint32_t left = segment->length - offset;

	for (; offset >= tid_entry_length(*entry); entry++)
		offset -= tid_entry_length(*entry);
	left = MIN_OF(left, tid_entry_length(*entry) - offset);
	return (struct tid_place){ *entry, { offset, left } };
}

uint32_t tid_place_word(struct tid_place place)
{
	return field_prep(KDETH_SLOTS, field_get(TID_ENTRY_SLOTS, place.entry)) |
	       field_prep(KDETH_PAIR, field_get(TID_ENTRY_PAIR, place.entry)) | KDETH_LARGE_UNITS |
	       field_prep(KDETH_OFFSET, place.slice.offset / KDETH_LARGE_UNIT);
}

bool tid_fits_at(const struct tid_segment *segment, uint32_t offset, const struct ib_packet *packet)
{
	const struct tid_place place = tid_place_of(segment, offset);
	uint32_t word = KDETH(packet->headers).word;
	uint32_t unit = kdeth_offset_unit(word);
	uint32_t length = packet->payload_length;

	if (KDETH(packet->headers).qp != segment->flow_qp ||
	    ((word ^ tid_place_word(place)) & (KDETH_SLOTS | KDETH_PAIR)) ||
	    field_get(KDETH_OFFSET, word) * unit != place.slice.offset ||
	    packet->headers.burst_mtu != ib_burst_mtu(segment->mtu, length))
		return false;
	return length == place.slice.length || (length && length < place.slice.length &&
						length % (1U << ib_mtu_shift(segment->mtu)) == 0);
}

/* Both sides count on every packet but the segment's last being full. */
static bool entries_cover(const struct tid_segment *segment)
{
	uint32_t covered = 0;

	for (unsigned i = 0; i < segment->entry_count; i++) {
		uint32_t pages = field_get(TID_ENTRY_PAGES, segment->entries[i]);

		if (!pages || pages > TID_ENTRY_PAGE_LIMIT ||
		    (covered < segment->length && covered % (1U << ib_mtu_shift(segment->mtu))))
			return false;
		covered += pages << TID_PAGE_SHIFT;
	}
	return covered >= segment->length;
}

bool tid_read_grant(struct tid_segment *segment, const struct ib_packet *packet)
{
	const struct kdeth *kdeth = &KDETH(packet->headers);
	uint32_t size = packet->payload_length;

	if (!packet->rx_packet->payload || size > sizeof(segment->entries) ||
	    size % sizeof(segment->entries[0]))
		return false;
	memcpy(segment->entries, packet->rx_packet->payload, size);
	segment->entry_count = (uint8_t)(size / sizeof(segment->entries[0]));
	segment->flow_qp = kdeth->flow_qp & IB_QPN_MASK;
	segment->first_psn = kdeth->flow_psn & PSN_MASK_31;
	return entries_cover(segment) &&
	       (kdeth->flow_psn & TID_PSN_SEQUENCE) + tid_packets_in(segment, segment->length) <=
		       TID_RESYNC_SEQUENCE;
}
