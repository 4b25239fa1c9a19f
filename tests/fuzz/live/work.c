#include "fuzz/live/work.h"

#include "fuzz/live/arena.h"

enum {
	PLAIN_LENGTH = 64,
	DATAGRAM_LIMIT = 4096,
};

static const struct item *pick_region(struct side *side)
{
	unsigned count = side->counts[KIND_MR];

	return !count || fuzz_one_in(8) ? side_pick(side, KIND_MR)
					: &side->items[KIND_MR][count - 1];
}

static uint32_t pick_length(uint32_t limit)
{
	switch (fuzz_below(4)) {
	case 0:
		return MIN_OF(PLAIN_LENGTH, limit);
	case 1:
		return fuzz_below(MIN_OF(limit, UINT8_MAX) + 1);
	case 2:
		return fuzz_below(limit + 1);
	default:
		return limit < ARENA_PAGE ? limit : limit - limit % ARENA_PAGE;
	}
}

/* At the region's start or its end; now and then, one byte beyond. */
static struct ibv_sge span_in(const struct item *mr, uint32_t length)
{
	uint64_t beyond = fuzz_one_in(32);
	uint64_t offset = fuzz_one_in(2) ? mr->ring.size - (uint64_t)length + beyond : -beyond;

	return (struct ibv_sge){ mr->iova + offset, length, mr->number };
}

static void cut_up(struct work *work, struct ibv_sge whole, unsigned count)
{
	work->length = whole.length;
	work->count = count;
	for (unsigned i = 0; i < count; i++) {
		work->sges[i] = whole;
		work->sges[i].length = whole.length / (count - i);
		whole.addr += work->sges[i].length;
		whole.length -= work->sges[i].length;
	}
}

struct work work_to_send(const struct item *qp)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND,          IBV_WR_SEND_WITH_IMM,        IBV_WR_RDMA_WRITE,
		IBV_WR_RDMA_READ,     IBV_WR_RDMA_WRITE_WITH_IMM,  IBV_WR_ATOMIC_CMP_AND_SWP,
		IBV_WR_SEND_WITH_INV, IBV_WR_ATOMIC_FETCH_AND_ADD,
	};
	const struct item *local = pick_region(qp->side);
	const struct item *remote = pick_region(qp->peer->side);
	uint32_t limit = MIN_OF(local->ring.size, remote->ring.size);
	struct work work = { .opcode = FUZZ_PICK(opcodes) };
	uint32_t length;

	if (qp->type == IBV_QPT_UD) {
		work.opcode = work.opcode % 2 ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
		limit = MIN_OF(limit, DATAGRAM_LIMIT);
	}
	if (work.opcode == IBV_WR_SEND || work.opcode == IBV_WR_SEND_WITH_IMM)
		limit = MIN_OF(limit, qp->side->kit->send_limit);
	work.flags = IBV_SEND_SIGNALED ^ (fuzz_one_in(2) ? fuzz_below(2 * IBV_SEND_INLINE) : 0);
	work.ah = side_pick(qp->side, KIND_AH);
	length = pick_length(limit);
	work.remote = span_in(remote, length);
	work.sges[0] = span_in(local, length);
	cut_up(&work, work.sges[0], 1 + fuzz_one_in(4));
	return work;
}

struct work work_to_receive(struct side *side)
{
	const struct item *mr = pick_region(side);
	struct ibv_sge whole =
		span_in(mr, fuzz_one_in(8) ? pick_length(mr->ring.size) : mr->ring.size);
	struct work work = { 0 };

	cut_up(&work, whole, 1 + fuzz_below(SIDE_SGE_LIMIT));
	return work;
}
