#include "fuzz/live/side.h"

#include "fuzz/live/arena.h"
#include "kernel/doorbell.h"
#include "nic/efa/abi.h"
#include "nic/roce/abi.h"
#include "support/suite.h"
#include "transport/ud/address_vector.h"

enum {
	ATTRIBUTE_BITS = 26,
	RNR_FOREVER = 7,
};

void side_open(struct side *side, const struct kit *kit, const struct nic_config *config)
{
	struct nic_identity identity;

	*side = (struct side){ .kit = kit, .async_fd = -1, .channel = -1 };
	config->model->identify(config, &identity);
	node_open(&side->node, config, identity.driver_id);
	side->address.lid = identity.lid;
	config->model->read_gid(config, 0, &side->address.gid);
	for (unsigned kind = 0; kind < KIND_COUNT; kind++)
		side->items[kind][0] = (struct item){ .side = side, .peer = side->items[kind] };
}

struct item *side_pick(struct side *side, enum kind kind)
{
	unsigned count = side->counts[kind];

	return &side->items[kind][count ? count - 1 - fuzz_below(count) : 0];
}

/* The place for the next object, or NULL. */
static struct item *begin(struct side *side, enum kind kind)
{
	struct item *item = &side->items[kind][side->counts[kind]];

	if (side->counts[kind] == SIDE_OBJECT_LIMIT)
		return NULL;
	*item = (struct item){ .side = side, .peer = item };
	return item;
}

static struct item *finish(struct item *item, enum kind kind, bool has_worked)
{
	item->side->counts[kind] += has_worked;
	return has_worked ? item : NULL;
}

bool core_get_context(struct side *side, struct driver_data driver)
{
	struct ib_uverbs_get_context request = { 0 };
	struct ib_uverbs_get_context_resp reply;

	if (!node_command(&side->node, COMMAND(GET_CONTEXT), BOTH(request, reply), driver) ||
	    side->node.was_harmed)
		return false;
	side->async_fd = (int)reply.async_fd;
	side->reports = fuzz_below(2 * VERBSIM_REPORTS_RECEIVES);
	return verbsim_context_reports(side->node.fd, side->reports);
}

void side_create_channel(struct side *side)
{
	struct ib_uverbs_create_comp_channel request = { 0 };
	struct ib_uverbs_create_comp_channel_resp reply;

	if (node_command(&side->node, COMMAND(CREATE_COMP_CHANNEL), BOTH(request, reply),
			 NO_DATA) &&
	    !side->node.was_harmed)
		side->channel = (int)reply.fd;
}

struct item *side_alloc_pd(struct side *side)
{
	struct item *pd = begin(side, KIND_PD);
	struct ib_uverbs_alloc_pd request = { 0 };
	struct ib_uverbs_alloc_pd_resp reply;

	if (!pd || !node_command(&side->node, COMMAND(ALLOC_PD), BOTH(request, reply), NO_DATA))
		return NULL;
	pd->handle = reply.pd_handle;
	return finish(pd, KIND_PD, true);
}

struct item *side_reg_mr(struct side *side, const struct item *pd, struct iovec memory,
			 uint32_t access)
{
	struct item *mr = begin(side, KIND_MR);
	uint64_t start = (uintptr_t)memory.iov_base;
	/* The last is in the highest page, so that the region's addresses may wrap. */
	const uint64_t iovas[] = { start, start, start % ARENA_PAGE,
				   start | -(uint64_t)ARENA_PAGE };
	struct ib_uverbs_reg_mr request = { .start = start,
					    .length = memory.iov_len,
					    .hca_va = FUZZ_PICK(iovas),
					    .pd_handle = pd->handle,
					    .access_flags = access };
	struct ib_uverbs_reg_mr_resp reply;

	if (!mr || !node_command(&side->node, COMMAND(REG_MR), BOTH(request, reply), NO_DATA))
		return NULL;
	mr->handle = reply.mr_handle;
	mr->number = reply.lkey;
	mr->iova = request.hca_va;
	mr->ring = (struct ring){ .bytes = memory.iov_base, .size = memory.iov_len };
	return finish(mr, KIND_MR, true);
}

static struct ib_uverbs_qp_dest way_to(const struct side_address *peer)
{
	struct ib_uverbs_qp_dest dest = { .dlid = peer->lid,
					  .is_global = !peer->lid ||
						       peer->lid >= UD_FIRST_MULTICAST_LID ||
						       fuzz_one_in(8),
					  .port_num = 1 };

	memcpy(dest.dgid, peer->gid.raw, sizeof(dest.dgid));
	return dest;
}

struct item *side_create_ah(struct side *side, const struct side_address *peer)
{
	const struct ib_uverbs_qp_dest dest = way_to(peer);
	struct item *ah = begin(side, KIND_AH);
	struct ib_uverbs_create_ah request = {
		.pd_handle = side_pick(side, KIND_PD)->handle,
		.attr = { .dlid = dest.dlid, .is_global = dest.is_global, .port_num = 1 },
	};
	struct ib_uverbs_create_ah_resp reply;
	/* Each leaves the other's field zero, and the remaining adapters leave both. */
	union {
		struct efa_ah_reply efa;
		struct roce_create_ah_reply roce;
	} number;

	memcpy(request.attr.grh.dgid, dest.dgid, sizeof(dest.dgid));
	if (!ah ||
	    !node_command(&side->node, COMMAND(CREATE_AH), BOTH(request, reply), REPLY(number)))
		return NULL;
	ah->handle = reply.ah_handle;
	ah->number = number.efa.ahn | number.roce.number;
	return finish(ah, KIND_AH, true);
}

static bool prefers_extended(const struct side *side)
{
	return side->node.harm && fuzz_one_in(2);
}

bool core_create_cq(struct item *cq, uint32_t depth, struct driver_data driver)
{
	struct side *side = cq->side;
	int channel = fuzz_one_in(2) ? side->channel : -1;
	struct ib_uverbs_create_cq request = { .cqe = depth, .comp_channel = channel };
	struct ib_uverbs_ex_create_cq extended = { .cqe = depth, .comp_channel = channel };
	struct ib_uverbs_ex_create_cq_resp reply;
	bool has_worked = prefers_extended(side) ? node_command(&side->node, EXTENDED(CREATE_CQ),
								BOTH(extended, reply), driver)
						 : node_command(&side->node, COMMAND(CREATE_CQ),
								BOTH(request, reply.base), driver);

	cq->handle = reply.base.cq_handle;
	return has_worked;
}

struct item *side_create_cq(struct side *side)
{
	struct item *cq = begin(side, KIND_CQ);

	return cq ? finish(cq, KIND_CQ, side->kit->create_cq(cq)) : NULL;
}

struct item *side_create_srq(struct side *side)
{
	struct item *srq = begin(side, KIND_SRQ);

	return srq ? finish(srq, KIND_SRQ, side_full_kit(side)->create_srq(srq)) : NULL;
}

bool core_create_qp(struct item *qp, struct driver_data driver)
{
	struct side *side = qp->side;
	struct ib_uverbs_create_qp request = {
		.srq_handle = qp->srq ? qp->srq->handle : 0,
		.max_send_wr = qp->cap.max_send_wr,
		.max_recv_wr = qp->cap.max_recv_wr,
		.max_send_sge = qp->cap.max_send_sge,
		.max_recv_sge = qp->cap.max_recv_sge,
		.qp_type = qp->type,
		.is_srq = qp->srq != NULL,
	};
	struct ib_uverbs_ex_create_qp extended = { 0 };
	struct ib_uverbs_ex_create_qp_resp reply;
	bool has_worked;

	request.pd_handle = side_pick(side, KIND_PD)->handle;
	request.send_cq_handle = side_pick(side, KIND_CQ)->handle;
	request.recv_cq_handle = side_pick(side, KIND_CQ)->handle;
	memcpy(&extended, &request.user_handle, offsetof(struct ib_uverbs_ex_create_qp, comp_mask));
	has_worked = prefers_extended(side) ? node_command(&side->node, EXTENDED(CREATE_QP),
							   BOTH(extended, reply), driver)
					    : node_command(&side->node, COMMAND(CREATE_QP),
							   BOTH(request, reply.base), driver);
	qp->handle = reply.base.qp_handle;
	qp->number = reply.base.qpn;
	return has_worked;
}

struct item *side_create_qp(struct side *side, enum ibv_qp_type type)
{
	static const uint32_t depths[] = { 32, 8, 2, 1 };
	struct item *qp = begin(side, KIND_QP);

	if (!qp)
		return NULL;
	qp->type = type;
	qp->cap.max_send_wr = FUZZ_PICK(depths);
	qp->cap.max_recv_wr = FUZZ_PICK(depths);
	qp->cap.max_send_sge = 2;
	qp->cap.max_recv_sge = SIDE_SGE_LIMIT;
	if (side->counts[KIND_SRQ] && fuzz_one_in(2))
		qp->srq = side_pick(side, KIND_SRQ);
	return finish(qp, KIND_QP, side->kit->create_qp(qp));
}

static uint32_t attributes_for(const struct item *qp, enum ibv_qp_state state)
{
	bool is_rc = qp->type == IBV_QPT_RC;
	bool is_connected = is_rc || qp->type == IBV_QPT_UC;

	if (state == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (is_connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
	if (state == IBV_QPS_RTR && is_connected)
		return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		       (is_rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	if (state == IBV_QPS_SQD && qp->state == IBV_QPS_RTS)
		return IBV_QP_EN_SQD_ASYNC_NOTIFY;
	if (state != IBV_QPS_RTS || qp->state != IBV_QPS_RTR)
		return 0;
	return IBV_QP_SQ_PSN | (is_rc || qp->type == IBV_QPT_DRIVER ? IBV_QP_RNR_RETRY : 0) |
	       (is_rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_MAX_QP_RD_ATOMIC : 0);
}

bool side_modify_qp(struct item *qp, enum ibv_qp_state state)
{
	struct node *node = &qp->side->node;
	struct ib_uverbs_ex_modify_qp request = { .base = {
							  .dest = way_to(&qp->peer->side->address),
							  .qp_handle = qp->handle,
							  .attr_mask = IBV_QP_STATE |
								       attributes_for(qp, state),
							  .qkey = SIDE_QKEY,
							  .rq_psn = SIDE_FIRST_PSN,
							  .sq_psn = SIDE_FIRST_PSN,
							  .dest_qp_num = qp->peer->number,
							  .qp_access_flags =
								  IBV_ACCESS_REMOTE_WRITE |
								  IBV_ACCESS_REMOTE_READ |
								  IBV_ACCESS_REMOTE_ATOMIC,
							  .qp_state = state,
							  .cur_qp_state = qp->state,
							  .path_mtu = qp->side->mtu,
							  .en_sqd_async_notify = true,
							  .max_rd_atomic = 4,
							  .max_dest_rd_atomic = 4,
							  .min_rnr_timer = 1,
							  .port_num = 1,
							  .alt_port_num = 1,
							  .timeout = 10,
							  .retry_cnt = 2,
						  } };
	struct ib_uverbs_ex_modify_qp_resp reply;

	request.base.qp_access_flags |= qp->side->kit->qp_access;
	request.base.alt_dest = request.base.dest;
	request.base.rnr_retry = state == IBV_QPS_RTS && fuzz_one_in(4) ? 1 : RNR_FOREVER;
	while (node->harm && fuzz_one_in(4))
		request.base.attr_mask ^= 1U << fuzz_below(ATTRIBUTE_BITS);
	if (prefers_extended(qp->side)
		    ? !node_command(node, EXTENDED(MODIFY_QP), BOTH(request, reply), NO_DATA)
		    : !node_command(node, COMMAND(MODIFY_QP), REQUEST(request.base), NO_DATA))
		return false;
	qp->state = state;
	if (state == IBV_QPS_RESET)
		qp->ring.produced = qp->sends.produced = qp->reads.produced = 0;
	if (request.base.attr_mask & IBV_QP_SQ_PSN)
		qp->next_psn = SIDE_FIRST_PSN;
	return true;
}

bool side_destroy(const struct item *item, enum kind kind)
{
	static const uint32_t commands[KIND_COUNT] = {
		COMMAND(DEALLOC_PD), COMMAND(DEREG_MR),    COMMAND(DESTROY_AH),
		COMMAND(DESTROY_CQ), COMMAND(DESTROY_SRQ), COMMAND(DESTROY_QP),
	};
	/* Those of the three kinds of queue are alike, and the others are only a handle. */
	struct ib_uverbs_destroy_cq request = { .cq_handle = item->handle };
	struct ib_uverbs_destroy_cq_resp reply;

	return node_command(&item->side->node, commands[kind],
			    kind >= KIND_CQ ? BOTH(request, reply) : REQUEST(request.cq_handle),
			    NO_DATA);
}

void side_change_membership(struct side *side)
{
	uint8_t group = fuzz_below(2);
	struct ib_uverbs_attach_mcast request = { .gid = { 0xff, [15] = group },
						  .qp_handle = side_pick(side, KIND_QP)->handle,
						  .mlid = UD_FIRST_MULTICAST_LID + group };

	node_command(&side->node, fuzz_one_in(3) ? COMMAND(DETACH_MCAST) : COMMAND(ATTACH_MCAST),
		     REQUEST(request), NO_DATA);
}

void side_address_group(struct side *side)
{
	side_create_ah(
		side, &(struct side_address){ .lid = UD_FIRST_MULTICAST_LID, .gid.raw = { 0xff } });
}

void *side_share(struct side *side, void *bytes, size_t size)
{
	if (side->shared_count < SIDE_SHARED_LIMIT)
		side->shared[side->shared_count++] = (struct iovec){ bytes, size };
	return bytes;
}

void ring_put(const struct side *side, struct ring *ring, void *entry, size_t size)
{
	size_t start = ring->produced % ring->size;
	size_t fitting = MIN_OF(size, ring->size - start);

	for (unsigned odds = 4; side->harms_rings && fuzz_one_in(odds); odds = 3)
		fuzz_damage_fields(entry, size);
	memcpy(ring->bytes + start, entry, fitting);
	memcpy(ring->bytes, (uint8_t *)entry + fitting, size - fitting);
	ring->produced += size;
}
