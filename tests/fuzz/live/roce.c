/* roce's commands, and its rings. A struct ring's size is in slots here. */
#include "fuzz/live/roce_memory.h"
#include "kernel/doorbell.h"
#include "nic/roce/abi.h"
#include "nic/roce/limits.h"
#include "support/suite.h"
#include "transport/ib/work.h"
#include "util/flush_verb.h"

static bool get_context(struct side *side)
{
	return core_get_context(side, NO_DATA);
}

static struct roce_ring *header_of(const struct ring *ring)
{
	return (struct roce_ring *)ring->bytes;
}

/* The shape is kept here, because stray stores may change the header's copy. */
static void map_ring(struct side *side, struct ring *ring, struct roce_map_record record)
{
	struct roce_ring *header;

	*ring = (struct ring){ 0 };
	if (side->node.was_harmed)
		return;
	header = side_share(side, node_map(&side->node, record.offset, record.size), record.size);
	side_share(side, (void *)&header->producer, sizeof(header->producer));
	side_share(side, (void *)&header->consumer, sizeof(header->consumer));
	*ring = (struct ring){ .bytes = (uint8_t *)header,
			       .size = header->index_mask + 1,
			       .entry_size = 1U << header->slot_shift };
}

static bool create_cq(struct item *cq)
{
	struct roce_map_record record;

	if (!core_create_cq(cq, 64 >> fuzz_below(7), REPLY(record)))
		return false;
	map_ring(cq->side, &cq->ring, record);
	return true;
}

static bool create_srq(struct item *srq)
{
	struct ib_uverbs_create_srq request = { .pd_handle = side_pick(srq->side, KIND_PD)->handle,
						.max_sge = SIDE_SGE_LIMIT };
	struct ib_uverbs_create_srq_resp reply;
	struct roce_create_srq_reply driver;

	request.max_wr = 1 + fuzz_below(8);
	if (!node_command(&srq->side->node, COMMAND(CREATE_SRQ), BOTH(request, reply),
			  REPLY(driver)))
		return false;
	srq->handle = reply.srq_handle;
	map_ring(srq->side, &srq->ring, driver.ring);
	return true;
}

static bool create_qp(struct item *qp)
{
	struct roce_create_qp_reply reply;

	if (!core_create_qp(qp, REPLY(reply)))
		return false;
	map_ring(qp->side, &qp->sends, reply.sends);
	if (!qp->srq)
		map_ring(qp->side, &qp->ring, reply.receives);
	return true;
}

/* Only a side that harms rings overfills one. */
static void produce(const struct side *side, const struct ring *ring, void *wqe, size_t size)
{
	struct roce_ring *header = header_of(ring);
	uint32_t index;
	uint32_t next;

	if (!header)
		return;
	index = header->producer % ring->size;
	next = (index + 1) % ring->size;
	if (next == header->consumer && !(side->harms_rings && fuzz_one_in(4)))
		return;
	for (unsigned odds = 4; side->harms_rings && fuzz_one_in(odds); odds = 3)
		fuzz_damage_fields(wqe, size);
	memcpy(&header->slots[(size_t)index * ring->entry_size], wqe,
	       MIN_OF(size, ring->entry_size));
	header->producer = next;
}

static void set_target(struct roce_work_request *request, const struct item *qp,
		       const struct work *work)
{
	uint32_t rkey = fuzz_one_in(4) ? window_pick(qp->peer->side)->key : work->remote.lkey;

	request->invalidate_rkey = rkey;
	if (qp->type == IBV_QPT_UD) {
		request->ud.qpn = qp->peer->number;
		request->ud.qkey = SIDE_QKEY;
		request->ud.ah_number = work->ah->number;
	} else if (work->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		   work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		request->atomic.address = work->remote.addr;
		request->atomic.rkey = rkey;
	} else {
		request->rdma.address = work->remote.addr;
		request->rdma.rkey = rkey;
	}
}

/* Over a whole region, so that the peer's requests may use either key; or over the work's bytes. */
static void set_bind(struct roce_work_request *request, struct side *side, const struct work *work)
{
	const struct item *mr = side_pick(side, KIND_MR);
	struct ibv_sge span = { mr->iova, mr->ring.size, mr->number };
	struct window *window;

	if (!window_pick(side)->key)
		window_alloc(side);
	window = window_pick(side);
	if (fuzz_one_in(4))
		span = work->sges[0];
	request->bind.address = span.addr;
	request->bind.length = span.length;
	request->bind.lkey = span.lkey;
	request->bind.window_key = window->key;
	request->bind.new_key = window->key = ibv_inc_rkey(window->key);
	request->bind.access =
		(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC) ^
		(fuzz_one_in(4) ? fuzz_below(2 * IBV_ACCESS_ZERO_BASED) : 0);
}

/* Turns the request into one that only roce has. */
static void set_uncommon(struct roce_send_wqe *wqe, struct side *side, const struct work *work)
{
	static const uint32_t opcodes[] = { IBV_WR_BIND_MW, IBV_WR_BIND_MW, IBV_WR_LOCAL_INV,
					    IBV_WR_ATOMIC_WRITE, WR_FLUSH };
	struct roce_work_request *request = &wqe->request;

	request->opcode = FUZZ_PICK(opcodes);
	if (request->opcode == IBV_WR_BIND_MW) {
		set_bind(request, side, work);
	} else if (request->opcode == IBV_WR_LOCAL_INV) {
		request->invalidate_rkey =
			fuzz_one_in(4) ? work->sges[0].lkey : window_pick(side)->key;
	} else if (request->opcode == WR_FLUSH) {
		request->flush.rkey = work->remote.lkey;
		request->flush.placement = 1 + fuzz_one_in(8);
		request->flush.selectivity = fuzz_below(2);
		wqe->buffers.length = work->length;
	}
}

static void post_send(struct item *qp, const struct work *work)
{
	union {
		struct roce_send_wqe head;
		uint8_t bytes[sizeof(struct roce_send_wqe) + sizeof(work->sges)];
	} wqe = { .bytes = { 0 } };
	struct ib_uverbs_post_send doorbell = { .qp_handle = qp->handle,
						.wqe_size = sizeof(struct ib_uverbs_send_wr) };
	struct ib_uverbs_post_send_resp reply;

	wqe.head.request.opcode = work->opcode;
	wqe.head.request.flags = work->flags;
	set_target(&wqe.head.request, qp, work);
	memcpy(wqe.head.buffers.sges, work->sges, sizeof(work->sges));
	/* The SGEs' own bytes serve as inline data, of which there may be one byte too many. */
	if (work->flags & IBV_SEND_INLINE)
		wqe.head.buffers.length = MIN_OF(work->length, ROCE_LEAST_INLINE + fuzz_below(2));
	else
		wqe.head.buffers.sge_count = work->count;
	if (work->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	    work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wqe.head.buffers.sge_count = 1;
		wqe.head.buffers.sges[0].length = sizeof(uint64_t);
	}
	if (qp->type != IBV_QPT_UD && fuzz_one_in(3))
		set_uncommon(&wqe.head, qp->side, work);
	produce(qp->side, &qp->sends, &wqe, sizeof(wqe));
	/* Soft-RoCE's provider rings with a command that has no requests. */
	if (!(qp->side->reports & VERBSIM_REPORTS_POSTS) || fuzz_one_in(4))
		node_command(&qp->side->node, COMMAND(POST_SEND), BOTH(doorbell, reply), NO_DATA);
}

static void post_receive(struct item *qp, const struct work *work)
{
	union {
		struct roce_receive_wqe head;
		uint8_t bytes[sizeof(struct roce_receive_wqe) + sizeof(work->sges)];
	} wqe = { .bytes = { 0 } };

	wqe.head.buffers.sge_count = work->count;
	memcpy(wqe.head.buffers.sges, work->sges, sizeof(work->sges));
	produce(qp->side, qp->srq ? &qp->srq->ring : &qp->ring, &wqe, sizeof(wqe));
}

static void poll_cq(struct item *cq, bool arms)
{
	struct ib_uverbs_req_notify_cq arming = { cq->handle, fuzz_one_in(4) };
	struct roce_ring *header = header_of(&cq->ring);

	if (header)
		header->consumer = header->producer;
	if (arms)
		node_command(&cq->side->node, COMMAND(REQ_NOTIFY_CQ), REQUEST(arming), NO_DATA);
}

static void resize_cq(struct side *side)
{
	struct item *cq = side_pick(side, KIND_CQ);
	struct ib_uverbs_resize_cq request = { .cq_handle = cq->handle, .cqe = fuzz_below(64) };
	struct ib_uverbs_resize_cq_resp reply;
	struct roce_map_record record;

	if (node_command(&side->node, COMMAND(RESIZE_CQ), BOTH(request, reply), REPLY(record)))
		map_ring(side, &cq->ring, record);
}

static void modify_srq(struct side *side)
{
	struct item *srq = side_pick(side, KIND_SRQ);
	struct roce_modify_srq_request answer = { (uintptr_t)side->node.reply };
	struct ib_uverbs_modify_srq request = { .srq_handle = srq->handle };

	request.attr_mask = fuzz_below(2 * IBV_SRQ_LIMIT);
	request.max_wr = fuzz_below(8);
	request.srq_limit = fuzz_below(4);
	if (node_command(&side->node, COMMAND(MODIFY_SRQ), REQUEST(request), REQUEST(answer)) &&
	    (request.attr_mask & IBV_SRQ_MAX_WR))
		map_ring(side, &srq->ring, *(struct roce_map_record *)side->node.reply);
}

static void use_extras(struct side *side)
{
	static void (*const extras[])(struct side *) = {
		resize_cq,          modify_srq,        side_change_membership,
		side_address_group, window_alloc,      window_dealloc,
		region_reregister,  region_reregister, region_advise,
	};

	FUZZ_PICK(extras)(side);
}

const struct kit roce_kit = {
	.model = "roce",
	.qp_types = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD },
	.send_limit = UINT32_MAX,
	.mr_access = IBV_ACCESS_MW_BIND | IB_ACCESS_FLUSH_GLOBAL,
	.qp_access = IB_ACCESS_FLUSH_GLOBAL,
	.get_context = get_context,
	.create_cq = create_cq,
	.create_srq = create_srq,
	.create_qp = create_qp,
	.post_send = post_send,
	.post_receive = post_receive,
	.poll = poll_cq,
	.use_extras = use_extras,
};
