/* Lays requests out in memory. */
#include "plan.h"

#include "pair/must.h"
#include "util/bits.h"

enum {
	GUARD_BYTES = 64
};

const enum ibv_wr_opcode plan_opcodes[] = {
	IBV_WR_SEND,       IBV_WR_SEND_WITH_IMM,       IBV_WR_RDMA_READ,
	IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
};

static uint32_t draw_below(struct plan *plan, uint32_t bound)
{
	return (uint32_t)random_below(plan->random, bound);
}

static struct piece place_piece(struct plan *plan, struct area *area, uint32_t length)
{
	uint32_t gap = GUARD_BYTES + draw_below(plan, GUARD_BYTES);
	uint32_t start = (uint32_t)align_up(area->used + gap, plan->grain);
	struct piece piece = { area->start + start, length };

	area->used = start + length + GUARD_BYTES;
	if (area->used > plan_area_bytes(plan->endpoint))
		errx(EXIT_FAILURE, "a round needs over %u bytes; give the endpoint more memory",
		     plan_area_bytes(plan->endpoint));
	return piece;
}

/* Only an empty buffer has an empty piece. */
static struct buffer place_buffer(struct plan *plan, struct area *area, uint32_t length,
				  uint32_t piece_limit)
{
	uint32_t grains = length / plan->grain;
	uint32_t most_pieces = grains ? MIN_OF(grains, piece_limit) : 1;
	struct buffer buffer = { .length = length,
				 .piece_count = 1 + draw_below(plan, most_pieces) };

	for (unsigned i = 0; i < buffer.piece_count; i++) {
		unsigned to_come = buffer.piece_count - 1 - i;
		uint32_t share = to_come ? 1 + draw_below(plan, grains - to_come) : grains;

		buffer.pieces[i] = place_piece(plan, area, share * plan->grain);
		grains -= share;
	}
	return buffer;
}

void plan_begin(struct plan *plan, const struct endpoint *endpoint, struct random *random)
{
	plan->endpoint = endpoint;
	plan->random = random;
	plan->initiator = (struct area){ .start = 0 };
	plan->target = (struct area){ .start = plan_area_bytes(endpoint) };
	plan->grain = 1;
	plan->request_count = 0;
	plan->read_count = 0;
	plan->receive_count = 0;
}

bool plan_has_room(const struct plan *plan, enum ibv_wr_opcode opcode)
{
	uint32_t read_limit = plan->endpoint->kind->read_limit;

	return plan->request_count < PLAN_REQUEST_LIMIT &&
	       (opcode != IBV_WR_RDMA_READ || !read_limit || plan->read_count < read_limit);
}

void plan_add(struct plan *plan, enum ibv_wr_opcode opcode, bool is_inline, uint32_t length)
{
	const struct qp_limits *limits = &plan->endpoint->limits;
	bool is_send = opcode_is_send(opcode);

	assert(plan_has_room(plan, opcode));
	plan->read_count += opcode == IBV_WR_RDMA_READ;
	struct request *request = &plan->requests[plan->request_count++];
	*request = (struct request){ .opcode = opcode, .is_inline = is_inline };
	request->immediate = (uint32_t)random_next(plan->random);
	request->seed = random_next(plan->random);
	request->local = place_buffer(plan, &plan->initiator, length,
				      is_send || is_inline ? limits->send_sges : limits->rdma_sges);
	if (!is_send)
		request->remote = place_buffer(plan, &plan->target, length, 1);
	else if (length == 0 && random_chance(plan->random, 0.5))
		request->local.piece_count = 0;
}

void plan_add_random(struct plan *plan, unsigned length_bits)
{
	const struct qp_limits *limits = &plan->endpoint->limits;
	enum ibv_wr_opcode opcode;
	bool is_inline;

	do {
		opcode = plan_opcodes[random_below(plan->random, ARRAY_SIZE(plan_opcodes))];
		is_inline = random_chance(plan->random, 0.25);
	} while (!qp_limits_allow(limits, opcode, is_inline) || !plan_has_room(plan, opcode));

	uint64_t scale = UINT64_C(1) << random_below(plan->random, length_bits);
	uint64_t limit = qp_limits_length(limits, opcode, is_inline);
	uint64_t length = random_below(plan->random, MIN_OF(scale, limit) + 1);
	plan_add(plan, opcode, is_inline, (uint32_t)length);
}

void plan_add_pages(struct plan *plan, enum ibv_wr_opcode opcode, uint32_t pages)
{
	plan->grain = PLAN_PAGE_BYTES;
	plan_add(plan, opcode, false, pages * PLAN_PAGE_BYTES);
	plan->grain = 1;
}

void plan_end(struct plan *plan)
{
	const struct endpoint *endpoint = plan->endpoint;
	uint32_t longest = 0;

	for (unsigned i = 0; i < plan->request_count; i++) {
		const struct request *request = &plan->requests[i];

		plan->receive_count += opcode_takes_receive(request->opcode);
		if (opcode_is_send(request->opcode))
			longest = MAX_OF(longest, request->local.length);
	}
	for (unsigned i = 0; i < plan->receive_count; i++) {
		uint32_t spare = random_chance(plan->random, 0.5) ? draw_below(plan, 100) : 0;

		plan->receives[i] = place_buffer(plan, &plan->target,
						 endpoint->kind->receive_prefix + longest + spare,
						 endpoint->limits.receive_sges);
	}
}
