#include "fuzz/live/roce_memory.h"

#include <rdma/ib_user_ioctl_cmds.h>

#include "fuzz/live/arena.h"
#include "support/suite.h"

struct windows {
	unsigned count;
	struct window list[WINDOW_LIMIT];
};

static struct windows *windows_of(struct side *side)
{
	if (!side->kit_state)
		side->kit_state = suite_alloc(sizeof(struct windows));
	return side->kit_state;
}

struct window *window_pick(struct side *side)
{
	struct windows *windows = windows_of(side);

	return &windows->list[windows->count ? windows->count - 1 - fuzz_below(windows->count) : 0];
}

void window_alloc(struct side *side)
{
	struct windows *windows = windows_of(side);
	struct ib_uverbs_alloc_mw request = { .pd_handle = side_pick(side, KIND_PD)->handle };
	struct ib_uverbs_alloc_mw_resp reply;

	request.mw_type = IBV_MW_TYPE_1 + fuzz_below(2);
	if (windows->count < WINDOW_LIMIT &&
	    node_command(&side->node, COMMAND(ALLOC_MW), BOTH(request, reply), NO_DATA))
		windows->list[windows->count++] = (struct window){ reply.mw_handle, reply.rkey };
}

void window_dealloc(struct side *side)
{
	struct ib_uverbs_dealloc_mw request = { .mw_handle = window_pick(side)->handle };

	node_command(&side->node, COMMAND(DEALLOC_MW), REQUEST(request), NO_DATA);
}

static uint32_t pick_changes(const struct side *side, const struct item *mr)
{
	uint32_t changes = 1 + fuzz_below(IBV_REREG_MR_FLAGS_SUPPORTED);

	/* The first region's memory must not be touched, so it must stay in a PD that has no QP. */
	if (mr == side->items[KIND_MR] || side->node.harm)
		changes &= ~IBV_REREG_MR_CHANGE_PD;
	return arena_has_room() ? changes : changes & ~IBV_REREG_MR_CHANGE_TRANSLATION;
}

/* A region that moves must leave its old memory alone from then on. */
void region_reregister(struct side *side)
{
	enum {
		RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
			 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND,
	};
	static const uint32_t rights[] = { RIGHTS, RIGHTS | IBV_ACCESS_ON_DEMAND,
					   RIGHTS | IBV_ACCESS_ZERO_BASED, 0 };
	struct item *mr = side_pick(side, KIND_MR);
	struct ib_uverbs_rereg_mr request = { .mr_handle = mr->handle,
					      .flags = pick_changes(side, mr) };
	bool moves = request.flags & IBV_REREG_MR_CHANGE_TRANSLATION;
	struct ib_uverbs_rereg_mr_resp reply;

	request.pd_handle = side_pick(side, KIND_PD)->handle;
	request.access_flags = FUZZ_PICK(rights);
	if (moves) {
		request.length = 1 + fuzz_below(4 * ARENA_PAGE);
		request.start = request.hca_va = (uintptr_t)arena_take(request.length, 0);
	}
	if (!node_command(&side->node, COMMAND(REREG_MR), BOTH(request, reply), NO_DATA))
		return;
	mr->number = reply.lkey;
	if (moves) {
		if (!side->node.harm)
			arena_withdraw(mr->ring.bytes);
		mr->ring = (struct ring){ .bytes = pointer_from(request.start),
					  .size = request.length };
		mr->iova = request.hca_va;
	}
	if ((request.flags & IBV_REREG_MR_CHANGE_ACCESS) &&
	    (request.access_flags & IBV_ACCESS_ZERO_BASED))
		mr->iova = 0;
}

void region_advise(struct side *side)
{
	const struct item *mr = side_pick(side, KIND_MR);
	struct ibv_sge range = { mr->iova, mr->ring.size, mr->number };
	struct ib_uverbs_attr attrs[] = {
		{ .attr_id = UVERBS_ATTR_ADVISE_MR_PD_HANDLE,
		  .data = side_pick(side, KIND_PD)->handle },
		{ .attr_id = UVERBS_ATTR_ADVISE_MR_ADVICE },
		{ .attr_id = UVERBS_ATTR_ADVISE_MR_FLAGS },
		{ .attr_id = UVERBS_ATTR_ADVISE_MR_SGE_LIST,
		  .len = sizeof(range),
		  .data = (uintptr_t)side->node.reply },
	};

	attrs[UVERBS_ATTR_ADVISE_MR_ADVICE].data = fuzz_below(4);
	attrs[UVERBS_ATTR_ADVISE_MR_FLAGS].data = fuzz_below(2);
	if (fuzz_one_in(2))
		fuzz_damage_fields(&range, sizeof(range));
	memcpy(side->node.reply, &range, sizeof(range));
	node_method(&side->node, UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR, attrs,
		    ARRAY_SIZE(attrs));
}
