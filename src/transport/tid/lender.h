/*
 * The side that receives data, which is a write's responder or a read's requester. It lends pages
 * out a segment at a time, and finds where data belongs from its own record of that alone.
 */
#pragma once

#include "transport/tid/context.h"
#include "transport/tid/segment.h"

struct tid_lender {
	struct tid_claim claim;
	struct tid_ring lent; /* the segments that are not all in */
	const struct ib_memory *memory;
	uint8_t access; /* enum ib_access: the right that the data needs */
};

/* Whole pages of registered memory. */
struct tid_loan {
	struct ib_sge_list buffers;
	struct ib_slice slice; /* at most TID_SEGMENT_LENGTH */
	uint8_t mtu;
	uint32_t sequence_room; /* how many packets the generation must have left */
};

/*
 * Adds a segment with its flow, PSNs and entries to the ring, which has room. NULL at a sync point
 * with data still to come, or while the claim waits in one of the context's queues.
 */
struct tid_segment *tid_lend(struct tid_lender *lender, const struct tid_loan *loan);

/* Frees the oldest segment's slots. */
void tid_take_back(struct tid_lender *lender);

/* Frees everything, for good. */
void tid_lender_end(struct tid_lender *lender);

/* The memory of a place, which is in one or two parts. Gives IB_OK or an IB_LOCAL_*. */
enum ib_status tid_resolve(const struct tid_lender *lender, struct tid_place place,
			   struct iovec parts[2], unsigned *part_count);

/* Stores a packet that fits at `offset`. Gives IB_NOT_PLACED too. */
enum ib_status tid_store(const struct tid_lender *lender, const struct tid_segment *segment,
			 uint32_t offset, const struct ib_packet *packet);
