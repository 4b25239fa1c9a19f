/*
 * TID allocation, on the side that receives data: a write's responder or a read's requester. It
 * maps pages to TIDs one segment at a time. Data is placed by that local record alone, never by an
 * address in a packet.
 */
#pragma once

#include "transport/tid/context.h"
#include "transport/tid/segment.h"

struct tid_allocator {
	struct tid_claim claim;
	struct tid_ring allocated; /* the segments whose data is still incomplete */
	const struct ib_memory *memory;
	uint8_t access; /* enum ib_access: the right that the data needs */
};

/* Whole pages of registered memory. */
struct tid_allocation {
	struct ib_sge_list buffers;
	struct ib_slice slice; /* at most TID_SEGMENT_LENGTH */
	uint8_t mtu;
	uint32_t sequence_room; /* how many packets the generation must have left */
};

/*
 * Adds a segment with its flow, PSNs and entries to the ring, which has room. NULL at a sync point
 * with data still to come, or while the claim waits in one of the context's queues.
 */
struct tid_segment *tid_allocate(struct tid_allocator *allocator,
				 const struct tid_allocation *allocation);

/* Frees the oldest segment's slots. */
void tid_free_oldest(struct tid_allocator *allocator);

/* Frees all segments and the flow. The allocator cannot be used again. */
void tid_allocator_end(struct tid_allocator *allocator);

/* Resolves a place to one or two iovecs. Returns IB_OK or an IB_LOCAL_* status. */
enum ib_status tid_resolve(const struct tid_allocator *allocator, struct tid_place place,
			   struct iovec parts[2], unsigned *part_count);

/* Stores a packet that fits at `offset`. Returns as tid_resolve() does, or IB_NOT_PLACED. */
enum ib_status tid_store(const struct tid_allocator *allocator, const struct tid_segment *segment,
			 uint32_t offset, const struct ib_packet *packet);
