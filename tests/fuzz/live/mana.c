/* MANA's commands, queues, doorbells and rollback block. The queues lie in the program's memory. */
#include <rdma/ib_user_ioctl_cmds.h>

#include "fuzz/live/arena.h"
#include "fuzz/live/side.h"
#include "nic/mana/abi.h"
#include "nic/mana/rings.h"
#include "transport/ib/wire.h"

enum {
	CQ_DEPTH = MANA_PAGE_SIZE / sizeof(struct mana_cqe),
	/* Stray stores are aimed at the units that an input is likely to reach. */
	BUSY_BYTES = 16 * MANA_UNIT,
};

static bool get_context(struct side *side)
{
	static const enum mana_doorbell doorbells[] = { MANA_DOORBELL_SEND, MANA_DOORBELL_RECV,
							MANA_DOORBELL_PSN, MANA_DOORBELL_CQ };
	struct mana_context_reply reply;
	uint8_t *page;

	if (!core_get_context(side, REPLY(reply)))
		return false;
	side->kit_state = page = node_map(&side->node, MANA_DOORBELL_KEY, MANA_PAGE_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(doorbells); i++)
		side_share(side, page + doorbells[i], sizeof(uint64_t));
	return true;
}

static void ring_doorbell(const struct side *side, enum mana_doorbell doorbell, uint32_t id,
			  uint32_t value)
{
	uint64_t word = (uint64_t)value << 32 | id;

	if (side->harms_rings && fuzz_one_in(8))
		fuzz_damage_fields(&word, sizeof(word));
	if (side->kit_state)
		memcpy((uint8_t *)side->kit_state + doorbell, &word, sizeof(word));
}

static bool create_cq(struct item *cq)
{
	struct mana_cq_request request = { .buffer = (uintptr_t)arena_take(MANA_PAGE_SIZE, 0),
					   .comp_mask = MANA_CQ_RNIC };
	struct mana_cq_reply reply;

	if (!core_create_cq(cq, CQ_DEPTH, BOTH(request, reply)))
		return false;
	cq->number = reply.id;
	return true;
}

static struct ring ring_at(struct side *side, uint64_t address)
{
	return (struct ring){ .bytes = side_share(side, pointer_from(address), BUSY_BYTES),
			      .size = MANA_PAGE_SIZE };
}

static struct mana_rollback *rollback_of(const struct item *qp)
{
	return (struct mana_rollback *)(qp->sends.bytes + qp->sends.size);
}

static bool create_uc_qp(struct item *qp)
{
	struct mana_uc_qp_request request = { 0 };
	struct mana_uc_qp_reply reply;

	for (unsigned queue = 0; queue < MANA_UC_QUEUES; queue++) {
		request.sizes[queue] = MANA_PAGE_SIZE;
		request.buffers[queue] = (uintptr_t)arena_take(MANA_PAGE_SIZE, 0);
	}
	if (!core_create_qp(qp, BOTH(request, reply)))
		return false;
	qp->sends = ring_at(qp->side, request.buffers[MANA_UC_SQ]);
	qp->ring = ring_at(qp->side, request.buffers[MANA_UC_RQ]);
	return true;
}

static bool create_rc_qp(struct item *qp)
{
	struct mana_rc_qp_request request;
	struct mana_rc_qp_reply reply;

	for (unsigned queue = 0; queue < MANA_RC_QUEUES; queue++) {
		request.sizes[queue] =
			MANA_PAGE_SIZE +
			(queue == MANA_REQUESTER_SQ ? sizeof(struct mana_rollback) : 0);
		request.buffers[queue] = (uintptr_t)arena_take(request.sizes[queue], 0);
	}
	if (!core_create_qp(qp, BOTH(request, reply)))
		return false;
	qp->sends = ring_at(qp->side, request.buffers[MANA_REQUESTER_SQ]);
	qp->reads = ring_at(qp->side, request.buffers[MANA_REQUESTER_RQ]);
	qp->ring = ring_at(qp->side, request.buffers[MANA_RESPONDER_RQ]);
	side_share(qp->side, rollback_of(qp), sizeof(struct mana_rollback));
	return true;
}

static bool create_qp(struct item *qp)
{
	return qp->type == IBV_QPT_UC ? create_uc_qp(qp) : create_rc_qp(qp);
}

static void copy_sges(struct mana_sge *sges, const struct work *work)
{
	for (unsigned i = 0; i < work->count; i++)
		sges[i] = (struct mana_sge){ work->sges[i].addr, work->sges[i].lkey,
					     work->sges[i].length };
}

static void put_buffers(struct item *qp, struct ring *ring, const struct work *work, uint32_t psn)
{
	struct {
		struct mana_recv_wqe head;
		struct mana_sge sges[SIDE_SGE_LIMIT];
	} wqe = { .head = { .header.control =
				    work->count | field_prep(MANA_WQE_OOB_SIZE, MANA_OOB_RECV),
			    .psn_start = psn } };

	copy_sges(wqe.sges, work);
	ring_put(qp->side, ring, &wqe, mana_recv_wqe_units(work->count) * MANA_UNIT);
}

static void post_receive(struct item *qp, const struct work *work)
{
	if (!qp->ring.bytes)
		return;
	put_buffers(qp, &qp->ring, work, 0);
	ring_doorbell(qp->side, MANA_DOORBELL_RECV, qp->number, qp->ring.produced);
}

static void post_send(struct item *qp, const struct work *work)
{
	static const uint8_t types[] = {
		[IBV_WR_SEND] = MANA_WQE_SEND,
		[IBV_WR_SEND_WITH_IMM] = MANA_WQE_SEND_IMM,
		[IBV_WR_RDMA_WRITE] = MANA_WQE_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = MANA_WQE_WRITE_IMM,
		[IBV_WR_RDMA_READ] = MANA_WQE_READ,
	};
	uint8_t type = types[work->opcode % ARRAY_SIZE(types)];
	bool has_long_oob = type == MANA_WQE_WRITE_IMM;
	uint32_t count = type == MANA_WQE_READ ? 1 : work->count;
	uint32_t padding = (count + has_long_oob) % 2;
	uint32_t mtu = 1U << ib_mtu_shift(qp->side->mtu);
	uint32_t start = qp->sends.produced;
	struct {
		struct mana_send_wqe head;
		struct mana_sge slots[SIDE_SGE_LIMIT + 1];
	} wqe = { .head = {
			  .header = { padding, (count + padding) | field_prep(MANA_WQE_MTU, mtu) |
						       field_prep(MANA_WQE_OOB_SIZE,
								  has_long_oob ? MANA_OOB_WRITE_IMM
									       : MANA_OOB_SEND) },
			  .request = type | field_prep(MANA_SEND_PSN, qp->next_psn) |
				     (work->flags & IBV_SEND_SIGNALED ? MANA_SEND_SIGNALED : 0) |
				     (work->flags & IBV_SEND_FENCE ? MANA_SEND_FENCE : 0),
			  .rdma = { work->remote.addr >> 32, work->remote.addr, work->remote.lkey,
				    work->length },
		  } };

	if (!qp->sends.bytes)
		return;
	if (type == MANA_WQE_READ && qp->reads.bytes)
		put_buffers(qp, &qp->reads, work, qp->next_psn & MANA_PSN_MASK);
	else
		copy_sges(wqe.slots + has_long_oob, work);
	ring_put(qp->side, &qp->sends, &wqe, mana_send_wqe_units(count + has_long_oob) * MANA_UNIT);
	qp->next_psn += MAX_OF((work->length + mtu - 1) / mtu, 1);
	if (qp->type != IBV_QPT_UC)
		rollback_of(qp)->right = start / MANA_UNIT;
	ring_doorbell(qp->side, MANA_DOORBELL_SEND, qp->number, qp->sends.produced);
}

/* A provider retires what has completed, and asks to hear of a later PSN. */
static void poll_cq(struct item *cq, bool arms)
{
	struct item *qp = side_pick(cq->side, KIND_QP);

	if (qp->sends.bytes && qp->type != IBV_QPT_UC && fuzz_one_in(2))
		rollback_of(qp)->left = qp->sends.produced / MANA_UNIT;
	ring_doorbell(cq->side, MANA_DOORBELL_PSN, qp->number | MANA_ROLE_REQUESTER_RQ,
		      (qp->next_psn - 1) & MANA_PSN_MASK);
	cq->ring.produced += fuzz_below(4);
	ring_doorbell(cq->side, MANA_DOORBELL_CQ, cq->number,
		      (CQ_DEPTH + cq->ring.produced) | (arms ? MANA_DOORBELL_CQ_ARM : 0));
}

/* A method does not give its new handle back, so this guesses at those after the newest QP's. */
static uint64_t guess_handle(struct side *side)
{
	return side_pick(side, KIND_QP)->handle + fuzz_below(8);
}

static void use_device_memory(struct side *side)
{
	const struct ib_uverbs_attr alloc[] = {
		{ .attr_id = UVERBS_ATTR_ALLOC_DM_HANDLE },
		{ .attr_id = UVERBS_ATTR_ALLOC_DM_LENGTH,
		  .data = MANA_PAGE_SIZE + fuzz_below(100) },
		{ .attr_id = UVERBS_ATTR_ALLOC_DM_ALIGNMENT },
	};
	const struct ib_uverbs_attr reg[] = {
		{ .attr_id = UVERBS_ATTR_REG_DM_MR_HANDLE },
		{ .attr_id = UVERBS_ATTR_REG_DM_MR_OFFSET, .data = fuzz_below(100) },
		{ .attr_id = UVERBS_ATTR_REG_DM_MR_LENGTH, .data = MANA_PAGE_SIZE },
		{ .attr_id = UVERBS_ATTR_REG_DM_MR_PD_HANDLE,
		  .data = side_pick(side, KIND_PD)->handle },
		{ .attr_id = UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS,
		  .data = IBV_ACCESS_ZERO_BASED | fuzz_below(8) },
		{ .attr_id = UVERBS_ATTR_REG_DM_MR_DM_HANDLE, .data = guess_handle(side) },
		{ .attr_id = UVERBS_ATTR_REG_DM_MR_RESP_LKEY, .len = sizeof(uint32_t) },
		{ .attr_id = UVERBS_ATTR_REG_DM_MR_RESP_RKEY, .len = sizeof(uint32_t) },
	};
	const struct ib_uverbs_attr release = { .attr_id = UVERBS_ATTR_FREE_DM_HANDLE,
						.data = guess_handle(side) };

	node_method(&side->node, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC, alloc,
		    ARRAY_SIZE(alloc));
	node_method(&side->node, UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG, reg, ARRAY_SIZE(reg));
	node_method(&side->node, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE, &release, 1);
}

/* A window in a numbered PD. Either may be left for the context's end. */
static void use_window(struct side *side)
{
	struct mana_pd_request number = { .comp_mask = fuzz_below(3) };
	struct mana_pd_reply numbered;
	struct ib_uverbs_alloc_pd pd = { 0 };
	struct ib_uverbs_alloc_pd_resp pd_reply = { 0 };
	struct ib_uverbs_alloc_mw mw = { .mw_type = (uint8_t)fuzz_below(4) };
	struct ib_uverbs_alloc_mw_resp mw_reply = { 0 };
	struct ib_uverbs_dealloc_mw release = { 0 };

	node_command(&side->node, COMMAND(ALLOC_PD), BOTH(pd, pd_reply), BOTH(number, numbered));
	mw.pd_handle = pd_reply.pd_handle;
	node_command(&side->node, COMMAND(ALLOC_MW), BOTH(mw, mw_reply), NO_DATA);
	release.mw_handle = mw_reply.mw_handle;
	if (fuzz_one_in(2))
		node_command(&side->node, COMMAND(DEALLOC_MW), REQUEST(release), NO_DATA);
}

static void use_extras(struct side *side)
{
	if (fuzz_one_in(2))
		use_window(side);
	else
		use_device_memory(side);
}

const struct kit mana_kit = {
	.model = "mana",
	.qp_types = { IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC },
	.send_limit = UINT32_MAX,
	.get_context = get_context,
	.create_cq = create_cq,
	.create_qp = create_qp,
	.post_send = post_send,
	.post_receive = post_receive,
	.poll = poll_cq,
	.use_extras = use_extras,
};
