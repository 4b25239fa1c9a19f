/*
 * What one process asks of the adapter in one round, and where each buffer lies. Both processes
 * draw the same plans from the same seed, so each knows what must arrive without being told.
 */
#pragma once

#include "pair/endpoint.h"
#include "util/random.h"

enum {
	PLAN_REQUEST_LIMIT = 256,
	PLAN_PAGE_BYTES = 4096,
};

extern const enum ibv_wr_opcode plan_opcodes[5];

/* Pieces of memory, each with guard bytes on both sides. */
struct buffer {
	uint32_t length;
	unsigned piece_count;
	struct piece {
		uint32_t offset;
		uint32_t length;
	} pieces[ENDPOINT_SGE_LIMIT];
};

struct request {
	enum ibv_wr_opcode opcode;
	bool is_inline;
	uint32_t immediate;
	uint64_t seed;        /* of the payload */
	struct buffer local;  /* at the initiator */
	struct buffer remote; /* at the target, for RDMA */
};

/* Half of a process's memory. The first is for its own plan, and the second for its peer's. */
struct area {
	uint32_t start;
	uint32_t used;
};

struct plan {
	const struct endpoint *endpoint;
	struct random *random;
	struct area initiator;
	struct area target;
	uint32_t grain; /* the next pieces start and end at multiples of it */
	unsigned request_count;
	unsigned read_count;
	unsigned receive_count;
	struct request requests[PLAN_REQUEST_LIMIT];
	struct buffer receives[PLAN_REQUEST_LIMIT]; /* at the target */
};

static inline uint32_t plan_area_bytes(const struct endpoint *endpoint)
{
	return (uint32_t)(endpoint->memory_bytes / 2);
}

void plan_begin(struct plan *plan, const struct endpoint *endpoint, struct random *random);
bool plan_has_room(const struct plan *plan, enum ibv_wr_opcode opcode);
/* Its pieces have odd alignments. */
void plan_add(struct plan *plan, enum ibv_wr_opcode opcode, bool is_inline, uint32_t length);
/* Any sort that the QP has and the plan has room for, of a length below 2^`length_bits`. */
void plan_add_random(struct plan *plan, unsigned length_bits);
/* A read or a write whose pieces are all whole pages. */
void plan_add_pages(struct plan *plan, enum ibv_wr_opcode opcode, uint32_t pages);

/* Adds the receives that the requests need. Any of them can hold any of the sends. */
void plan_end(struct plan *plan);
