/*
 * A segment is the unit of granting: a piece of a request, the TID entries that cover it, and the
 * KDETH PSNs of its packets. The sender and the receiver of the data each keep the same record.
 */
#pragma once

#include "transport/ib/segment.h"
#include "transport/tid/format.h"

enum {
	TID_RING_SIZE = 16
};

struct tid_segment {
	uint32_t ib_psn; /* a write's segment has one; a read's has one for each packet */
	uint32_t length;
	uint32_t flow_qp;
	uint32_t first_psn; /* the KDETH PSN of the packet at `origin` */
	uint32_t origin;    /* a byte offset, which is 0 until a RESYNC renumbers the rest */
	uint32_t done;      /* bytes sent, or received */
	uint8_t mtu;
	uint8_t entry_count;
	bool ends_request;
	bool grant_pending; /* at a write's responder */

	/* At a write's requester. */
	struct ib_request *request;
	uint32_t request_offset;
	uint32_t ever_sent;

	uint32_t entries[TID_ENTRY_LIMIT];
};

/* Segments in the order of their IB PSNs. The memory needs no initialising. */
struct tid_ring {
	struct tid_segment *segments;
	uint8_t first;
	uint8_t count;
};

static inline struct tid_segment *tid_ring_at(const struct tid_ring *ring, unsigned index)
{
	return &ring->segments[(ring->first + index) % TID_RING_SIZE];
}

/* The segment stays readable until the next is added. */
static inline struct tid_segment *tid_ring_pop(struct tid_ring *ring)
{
	struct tid_segment *oldest = tid_ring_at(ring, 0);

	ring->first = --ring->count ? (ring->first + 1) % TID_RING_SIZE : 0;
	return oldest;
}

/* Packets up to a byte offset. */
static inline uint32_t tid_packets_in(const struct tid_segment *segment, uint32_t bytes)
{
	return bytes ? psn_span(bytes, ib_mtu_shift(segment->mtu)) : 0;
}

/* The KDETH PSN of the packet that holds a byte. */
static inline uint32_t tid_psn_at(const struct tid_segment *segment, uint32_t offset)
{
	return segment->first_psn + ((offset - segment->origin) >> ib_mtu_shift(segment->mtu));
}

/* The inverse of tid_psn_at(). False if the segment has no packet with that PSN. */
bool tid_offset_of(const struct tid_segment *segment, uint32_t psn, uint32_t *offset);

/* Renumbers the unfinished data from sequence 0 of `generation`. Returns the next sequence. */
uint32_t tid_renumber(struct tid_ring *ring, uint32_t generation);

/* From a byte of a segment to the end of its TID entry. No packet or burst goes further. */
struct tid_place {
	uint32_t entry;
	struct ib_slice slice; /* within the entry */
};

struct tid_place tid_place_of(const struct tid_segment *segment, uint32_t offset);

/* The part of a data packet's first KDETH word that says where it goes. */
uint32_t tid_place_word(struct tid_place place);

/* Whether a data packet's flow, TID, offset and length are those of the one at `offset`. */
bool tid_fits_at(const struct tid_segment *segment, uint32_t offset,
		 const struct ib_packet *packet);

/*
 * Fills in a segment, whose length and MTU are set, with the flow and the TID entries that a peer's
 * packet grants. False if the grant is malformed or too small for the segment.
 */
bool tid_read_grant(struct tid_segment *segment, const struct ib_packet *packet);
