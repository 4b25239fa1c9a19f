/*
 * A receive context: the flows and the receive array that its QPs compete for.
 *
 * Both are allocated strictly first come, first served. A released resource is assigned at once to
 * the claim at the head of the queue, which is told by a timer. So a QP that cannot use its turn at
 * once delays no other, and one QP's code never runs in the middle of another's.
 */
#pragma once

#include "link/path.h"
#include "transport/ib/work.h"
#include "transport/tid/format.h"

enum {
	TID_FLOW_COUNT = 32,
	TID_PAIR_COUNT = 1024,
	TID_NO_FLOW = TID_FLOW_COUNT,
};

/* An adapter with TID RDMA numbers its own counters from TID_COUNTER_END. */
enum tid_counter {
	TID_COUNT_WRITE_REQUESTS = COUNTER_MODEL_FIRST,
	TID_COUNT_WRITE_BYTES,
	TID_COUNT_READ_REQUESTS,
	TID_COUNT_READ_BYTES,
	TID_COUNT_RESYNCS,
	TID_COUNT_FLOW_WAITS,
	TID_COUNT_SLOT_WAITS,
	TID_COUNTER_END,
};

/*
 * A slot holds a key and an address rather than a pointer, so deregistering the memory withdraws
 * the grant. An unused second slot is empty.
 */
struct tid_pair {
	struct ib_sge slots[2];
};

struct tid_context {
	uint8_t number;
	uint32_t free_flows;                  /* a bit for each */
	uint32_t generations[TID_FLOW_COUNT]; /* the generation for each flow's next new user */
	struct list flow_queue;
	unsigned free_pair_count; /* neither mapped nor reserved */
	uint64_t mapped_pairs[TID_PAIR_COUNT / 64];
	struct list pair_queue;
	struct tid_pair pairs[TID_PAIR_COUNT];
};

/*
 * What one receiver of data holds or waits for. A QP has two: one for its peer's writes and one for
 * its own reads. A claim's generations only ever rise, whichever flows it has.
 */
struct tid_claim {
	struct tid_context *context;
	struct path *const *path; /* the QP's, which a new address can change */
	uint8_t flow;
	uint8_t last_flow;
	uint8_t wanted_pairs; /* while in the pair queue */
	uint8_t reserved_pairs;
	uint32_t generation; /* of the next packet; TID_IDLE_GENERATION before the first flow */
	uint32_t sequence;
	struct list in_queue;
	struct timer turn; /* expires once a wait is over */
};

/* `seed` picks the first generations. */
void tid_context_init(struct tid_context *context, uint8_t number, uint64_t seed);

void tid_claim_init(struct tid_claim *claim, struct tid_context *context, struct path *const *path,
		    void (*on_turn)(struct timer *turn, uint64_t now_ns));

/* Releases the flow and the reservation, and leaves the queue. The caller unmaps its pairs. */
void tid_claim_end(struct tid_claim *claim);

/* Both return false while the claim has to wait, and are harmless when repeated. */
bool tid_claim_flow(struct tid_claim *claim);
bool tid_claim_pairs(struct tid_claim *claim, unsigned count);

/* A waiting claim's place in line: 1 at the head. */
unsigned tid_claim_position(const struct tid_claim *claim);

/* Releases the flow. If it has numbered any packet, its generation advances. */
void tid_release_flow(struct tid_claim *claim);

/* Uses up one reserved pair, and returns its number. */
unsigned tid_map_pair(struct tid_claim *claim, const struct tid_pair *pair);
void tid_unmap_pair(struct tid_context *context, unsigned number);
