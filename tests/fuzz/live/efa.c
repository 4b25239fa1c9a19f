/* EFA's commands, WQEs and doorbells. */
#include <rdma/ib_user_ioctl_cmds.h>

#include "fuzz/live/arena.h"
#include "fuzz/live/side.h"
#include "kernel/doorbell.h"
#include "kernel/later_abi.h"
#include "nic/efa/abi.h"
#include "nic/efa/rings.h"
#include "support/suite.h"
#include "transport/srd/wire.h"

struct efa_side {
	struct efa_context_reply context;
	uint32_t comp_cntr; /* the newest's handle */
};

static struct efa_side *efa_side_of(const struct side *side)
{
	static struct efa_side none;

	none = (struct efa_side){ 0 };
	return side->kit_state ? side->kit_state : &none;
}

static const struct efa_context_reply *context_of(const struct side *side)
{
	return &efa_side_of(side)->context;
}

static bool get_context(struct side *side)
{
	struct efa_context_request request = { .supported_caps = EFA_CONTEXT_OFFERS_TX_BATCH |
								 EFA_CONTEXT_OFFERS_MIN_SQ_WR };
	struct efa_side *state = suite_alloc(sizeof(*state));

	if (!core_get_context(side, BOTH(request, state->context)))
		return false;
	side->kit_state = state;
	return true;
}

static void *map_shared(struct side *side, uint64_t key, size_t size)
{
	return side_share(side, node_map(&side->node, key, size), size);
}

/* Its entries lie in a page of the program's, and it has no doorbell. */
static bool create_cq_in_page(struct item *cq, const struct efa_cq_request *request)
{
	void *copy = memcpy(arena_take(sizeof(*request), 0), request, sizeof(*request));
	const struct ib_uverbs_attr attrs[] = {
		{ .attr_id = UVERBS_ATTR_CREATE_CQ_HANDLE },
		{ .attr_id = UVERBS_ATTR_CREATE_CQ_CQE, .data = 64 >> fuzz_below(7) },
		{ .attr_id = UVERBS_ATTR_CREATE_CQ_USER_HANDLE },
		{ .attr_id = UVERBS_ATTR_CREATE_CQ_COMP_VECTOR },
		{ .attr_id = UVERBS_ATTR_CREATE_CQ_RESP_CQE, .len = sizeof(uint32_t) },
		{ .attr_id = ATTR_CQ_BUFFER_ADDRESS, .data = (uintptr_t)arena_take(ARENA_PAGE, 0) },
		{ .attr_id = ATTR_CQ_BUFFER_LENGTH, .data = ARENA_PAGE },
		{ .attr_id = UVERBS_ATTR_UHW_IN, .len = sizeof(*request), .data = (uintptr_t)copy },
	};

	cq->handle = node_method(&cq->side->node, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, attrs,
				 ARRAY_SIZE(attrs));
	return cq->handle != UINT32_MAX;
}

static bool create_cq(struct item *cq)
{
	struct side *side = cq->side;
	struct efa_cq_request request = { .cq_entry_size = sizeof(struct efa_cqe),
					  .num_sub_cqs = context_of(side)->sub_cqs_per_cq,
					  .flags = EFA_CQ_WITH_CHANNEL | EFA_CQ_WITH_SGID };
	struct efa_cq_reply reply;

	if (fuzz_one_in(2)) {
		request.cq_entry_size = EFA_CQE_SIZE_SHORT;
		request.flags = EFA_CQ_WITH_CHANNEL;
	}
	request.flags |= fuzz_one_in(4) ? 0 : EFA_CQ_WITH_64_BIT_REQ_ID;
	if (fuzz_one_in(8) && arena_has_room() && create_cq_in_page(cq, &request))
		return true;
	if (!core_create_cq(cq, 64 >> fuzz_below(7), BOTH(request, reply)))
		return false;
	if (!side->node.was_harmed)
		cq->ring.doorbell = map_shared(side, reply.db_mmap_key, sizeof(uint32_t));
	return true;
}

static void create_comp_cntr(struct side *side)
{
	struct {
		struct buffer_desc descs[2];
		uint64_t counts[2];
	} *memory = arena_take(sizeof(*memory), 0);
	struct ib_uverbs_attr attrs[3] = { { .attr_id = ATTR_COMP_CNTR_HANDLE } };

	for (unsigned i = 0; i < ARRAY_SIZE(memory->descs); i++) {
		memory->descs[i] = (struct buffer_desc){ .type = BUFFER_ADDRESS,
							 .fd = -1,
							 .start = (uintptr_t)&memory->counts[i],
							 .length = sizeof(uint64_t) };
		attrs[1 + i] = (struct ib_uverbs_attr){ .attr_id = ATTR_COMP_CNTR_FIRST_BUFFER + i,
							.len = sizeof(memory->descs[i]),
							.data = (uintptr_t)&memory->descs[i] };
	}
	if (side->node.harm && fuzz_one_in(4))
		fuzz_damage_fields(memory->descs, sizeof(memory->descs));
	efa_side_of(side)->comp_cntr = node_method(
		&side->node, OBJECT_COMP_CNTR, METHOD_COMP_CNTR_CREATE, attrs, ARRAY_SIZE(attrs));
}

static void attach_comp_cntr(struct side *side, const struct item *qp)
{
	const struct ib_uverbs_attr attrs[] = {
		{ .attr_id = ATTR_ATTACH_QP, .data = qp->handle },
		{ .attr_id = ATTR_ATTACH_COMP_CNTR, .data = efa_side_of(side)->comp_cntr },
		{ .attr_id = ATTR_ATTACH_OP_MASK, .data = 63 - fuzz_below(64) },
	};

	node_method(&side->node, UVERBS_OBJECT_QP, METHOD_QP_ATTACH_COMP_CNTR, attrs,
		    ARRAY_SIZE(attrs));
}

/* Any of the counter's own methods, with the attributes of the one that modifies it. */
static void call_comp_cntr_method(struct side *side)
{
	struct ib_uverbs_attr attrs[ATTR_COMP_CNTR_MODIFY_COUNT] = {
		{ .attr_id = ATTR_COMP_CNTR_HANDLE, .data = efa_side_of(side)->comp_cntr },
	};

	for (unsigned id = ATTR_COMP_CNTR_ENTRY; id < ARRAY_SIZE(attrs); id++)
		attrs[id] = (struct ib_uverbs_attr){ .attr_id = id, .data = fuzz_below(3) };
	node_method(&side->node, OBJECT_COMP_CNTR, fuzz_below(METHOD_COMP_CNTR_READ + 1), attrs,
		    ARRAY_SIZE(attrs));
}

static bool create_qp(struct item *qp)
{
	struct side *side = qp->side;
	bool is_wide =
		context_of(side)->inline_buf_size_ex > EFA_WQE_INLINE_NARROW && fuzz_one_in(2);
	uint32_t wqe_size = is_wide ? EFA_WQE_SIZE_WIDE : EFA_WQE_SIZE_NARROW;
	struct efa_qp_request request = {
		.rq_ring_size = qp->cap.max_recv_wr * 4 * sizeof(struct efa_rx_desc),
		.sq_ring_size = qp->cap.max_send_wr * wqe_size,
		.flags = is_wide && fuzz_one_in(2) ? EFA_QP_WITH_UNSOLICITED_WRITE_RECV : 0,
	};
	struct efa_qp_reply reply;

	/* Every profile that has 128-byte WQEs has 64-bit ids too. */
	request.flags |= is_wide && fuzz_one_in(2) ? EFA_QP_WITH_64_BIT_REQ_ID : 0;
	if (!core_create_qp(qp, BOTH(request, reply)))
		return false;
	if (side->node.was_harmed)
		return true;
	qp->sends = (struct ring){
		.bytes = map_shared(side, reply.llq_desc_mmap_key, request.sq_ring_size),
		.size = request.sq_ring_size,
		.entry_size = wqe_size,
		.doorbell = map_shared(side, reply.sq_db_mmap_key, sizeof(uint32_t)),
	};
	qp->ring = (struct ring){
		.bytes = map_shared(side, reply.rq_mmap_key, request.rq_ring_size),
		.size = request.rq_ring_size,
		.entry_size = sizeof(struct efa_rx_desc),
		.doorbell = map_shared(side, reply.rq_db_mmap_key, sizeof(uint32_t)),
	};
	if (fuzz_one_in(2) && arena_has_room()) {
		create_comp_cntr(side);
		attach_comp_cntr(side, qp);
	}
	return true;
}

static void ring_doorbell(const struct ring *ring)
{
	*ring->doorbell = ring->produced / ring->entry_size;
}

static struct efa_buffer_desc desc_for(struct ibv_sge sge)
{
	return (struct efa_buffer_desc){ sge.length, sge.lkey, sge.addr };
}

static void post_send(struct item *qp, const struct work *work)
{
	static const uint8_t ops[] = {
		[IBV_WR_SEND] = EFA_OP_SEND,
		[IBV_WR_SEND_WITH_IMM] = EFA_OP_SEND | EFA_WQE_CTRL1_HAS_IMM,
		[IBV_WR_RDMA_WRITE] = EFA_OP_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = EFA_OP_RDMA_WRITE | EFA_WQE_CTRL1_HAS_IMM,
		[IBV_WR_RDMA_READ] = EFA_OP_RDMA_READ,
	};
	struct efa_wqe wqe = { .header = {
				       .ctrl1 = EFA_WQE_CTRL1_META_DESC |
						ops[work->opcode % ARRAY_SIZE(ops)],
				       .ctrl2 = work->flags & IBV_SEND_SIGNALED
							? EFA_WQE_CTRL2_COMP_REQ
							: 0,
				       .dest_qp_num = qp->peer->number,
				       .length = MIN_OF(work->count, EFA_WQE_SEND_SGES),
				       .ah = work->ah->number,
				       .qkey = SIDE_QKEY,
			       } };

	if (!qp->sends.bytes)
		return;
	if ((wqe.header.ctrl1 & EFA_WQE_CTRL1_OP) == EFA_OP_SEND) {
		for (unsigned i = 0; i < wqe.header.length; i++)
			wqe.sges[i] = desc_for(work->sges[i]);
	} else {
		wqe.header.length = EFA_WQE_RDMA_SGES;
		wqe.rdma.local = desc_for(work->sges[0]);
		wqe.rdma.remote = desc_for(work->remote);
		wqe.rdma.remote.length = wqe.rdma.local.length;
	}
	if (work->flags & IBV_SEND_INLINE) {
		wqe.header.ctrl1 |= EFA_WQE_CTRL1_INLINE;
		wqe.header.length = fuzz_below(EFA_WQE_INLINE_WIDE + 2);
		wqe.rdma.remote.length = wqe.header.length;
	}
	ring_put(qp->side, &qp->sends, &wqe, qp->sends.entry_size);
	ring_doorbell(&qp->sends);
}

static void post_receive(struct item *qp, const struct work *work)
{
	if (!qp->ring.bytes)
		return;
	for (unsigned i = 0; i < work->count; i++) {
		struct efa_rx_desc desc = {
			.address = work->sges[i].addr,
			.length = MIN_OF(work->sges[i].length, UINT16_MAX),
			.lkey_ctrl = work->sges[i].lkey | (i + 1 == work->count ? EFA_RX_LAST : 0),
		};

		ring_put(qp->side, &qp->ring, &desc, sizeof(desc));
	}
	ring_doorbell(&qp->ring);
}

/* The device learns only from the doorbell how far the program has read. */
static void poll_cq(struct item *cq, bool arms)
{
	if (!cq->ring.doorbell)
		return;
	cq->ring.produced += fuzz_below(4);
	*cq->ring.doorbell = cq->ring.produced | field_prep(EFA_CQ_DOORBELL_CMD_SN, fuzz_below(4)) |
			     (arms ? EFA_CQ_DOORBELL_ARM : 0);
}

static void use_extras(struct side *side)
{
	if (fuzz_one_in(2)) {
		attach_comp_cntr(side, side_pick(side, KIND_QP));
		call_comp_cntr_method(side);
		return;
	}
	verbsim_qp_exposed(side_pick(side, KIND_QP)->handle);
	verbsim_cq_exposed(side_pick(side, KIND_CQ)->handle);
}

const struct kit efa_kit = {
	.model = "efa",
	.qp_types = { IBV_QPT_DRIVER, IBV_QPT_DRIVER, IBV_QPT_UD },
	.send_limit = SRD_MTU,
	.get_context = get_context,
	.create_cq = create_cq,
	.create_qp = create_qp,
	.post_send = post_send,
	.post_receive = post_receive,
	.poll = poll_cq,
	.use_extras = use_extras,
};
