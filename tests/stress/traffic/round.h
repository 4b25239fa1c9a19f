/* Carries out one plan from each process at once, and checks all that comes of them. */
#pragma once

#include "arena.h"

enum receive_timing {
	RECEIVES_FIRST,
	RECEIVES_LATE, /* only after the peer has posted what they are for */
};

/* A wr_id holds the round and the queue too, so that a stale or cut one is noticed. */
enum queue {
	SEND_QUEUE = 0xa5,
	RECEIVE_QUEUE = 0xc3,
};

enum {
	QUEUE_SHIFT = 56
};

/* The steps that depend on the peer. They do as pair_sync() and the endpoint's calls, or never
 * return. */
struct round_ops {
	void (*meet)(struct endpoint *endpoint);
	void (*post)(struct endpoint *endpoint, struct ibv_send_wr *chain);
	void (*post_receive)(struct endpoint *endpoint, uint64_t id, struct ibv_sge *sges,
			     int count);
	int (*wait)(struct endpoint *endpoint, struct ibv_wc *completions, int limit);
};

struct round {
	const struct round_ops *ops;
	unsigned number;
	struct endpoint *endpoint;
	struct arena *arena;
	const struct plan *outgoing;
	const struct plan *incoming;
	enum receive_timing timing;
};

/* Ends the process at the first thing that is wrong. */
void round_run(const struct round *round);

const char *opcode_name(enum ibv_wr_opcode opcode);
