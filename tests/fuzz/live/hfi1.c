/* hfi1's commands, those that post included, and the rings whose heads and tails it shares. */
#include "fuzz/live/side.h"
#include "nic/hfi1/abi.h"
#include "support/suite.h"

enum {
	POLL_LIMIT = 8,
};

static bool get_context(struct side *side)
{
	return core_get_context(side, NO_DATA);
}

static void map_ring(struct item *queue, uint64_t key, struct hfi1_ring_view shape)
{
	struct side *side = queue->side;
	size_t size = hfi1_ring_size(&shape);

	queue->ring = (struct ring){ .size = shape.slots, .entry_size = shape.entry_size };
	if (side->node.was_harmed)
		return;
	queue->ring.bytes = side_share(side, node_map(&side->node, key, size), size);
	side_share(side, queue->ring.bytes, sizeof(struct hfi1_ring));
}

static struct hfi1_ring_view view_of(const struct item *queue)
{
	return (struct hfi1_ring_view){ (void *)queue->ring.bytes, queue->ring.size,
					queue->ring.entry_size };
}

/* A CQ that is not offered for mapping is polled by a command. */
static bool create_cq(struct item *cq)
{
	uint32_t depth = 64 >> fuzz_below(7);
	struct hfi1_ring_reply reply;
	bool is_mapped = !fuzz_one_in(4);

	if (!core_create_cq(cq, depth, is_mapped ? REPLY(reply) : NO_DATA))
		return false;
	if (is_mapped)
		map_ring(cq, reply.key, hfi1_completion_ring(depth));
	return true;
}

static bool create_srq(struct item *srq)
{
	struct ib_uverbs_create_srq request = { .pd_handle = side_pick(srq->side, KIND_PD)->handle,
						.max_sge = SIDE_SGE_LIMIT };
	struct ib_uverbs_create_srq_resp reply;
	struct hfi1_ring_reply ring;

	request.max_wr = 1 + fuzz_below(8);
	if (!node_command(&srq->side->node, COMMAND(CREATE_SRQ), BOTH(request, reply), REPLY(ring)))
		return false;
	srq->handle = reply.srq_handle;
	map_ring(srq, ring.key, hfi1_receive_ring(request.max_wr, request.max_sge));
	return true;
}

static bool create_qp(struct item *qp)
{
	struct hfi1_ring_reply reply;

	if (!core_create_qp(qp, REPLY(reply)))
		return false;
	if (!qp->srq)
		map_ring(qp, reply.key,
			 hfi1_receive_ring(qp->cap.max_recv_wr, qp->cap.max_recv_sge));
	return true;
}

/* These commands are hfi1's work queues, so they are harmed as rings are. */
static void post(const struct item *queue, uint32_t number, const struct work *work,
		 struct iovec wr)
{
	struct node *node = &queue->side->node;
	enum node_harm harm = node->harm;
	struct ib_uverbs_post_send request = { .qp_handle = queue->handle,
					       .wr_count = 1,
					       .sge_count = work->count,
					       .wqe_size = wr.iov_len };
	struct ib_uverbs_post_send_resp reply;
	uint8_t list[sizeof(struct ib_uverbs_send_wr) + sizeof(work->sges)];
	uint8_t *end = mempcpy(mempcpy(list, wr.iov_base, wr.iov_len), work->sges,
			       work->count * sizeof(work->sges[0]));

	if (queue->side->harms_rings && !harm)
		node->harm = HARM_FIELDS;
	node_command(node, number, BOTH(request, reply),
		     (struct driver_data){ .request = list, .request_size = end - list });
	node->harm = harm;
}

static void post_send(struct item *qp, const struct work *work)
{
	struct ib_uverbs_send_wr wr = { .num_sge = work->count,
					.opcode = work->opcode,
					.send_flags = work->flags };

	wr.ex.invalidate_rkey = work->remote.lkey;
	if (qp->type == IBV_QPT_UD) {
		wr.wr.ud.ah = work->ah->handle;
		wr.wr.ud.remote_qpn = qp->peer->number;
		wr.wr.ud.remote_qkey = SIDE_QKEY;
	} else if (work->opcode > IBV_WR_RDMA_READ) {
		wr.wr.atomic.remote_addr = work->remote.addr;
		wr.wr.atomic.rkey = work->remote.lkey;
	} else {
		wr.wr.rdma.remote_addr = work->remote.addr;
		wr.wr.rdma.rkey = work->remote.lkey;
	}
	post(qp, COMMAND(POST_SEND), work, (struct iovec){ &wr, sizeof(wr) });
}

static void post_receive(struct item *qp, const struct work *work)
{
	const struct item *queue = qp->srq ? qp->srq : qp;
	const struct hfi1_ring_view view = view_of(queue);
	const struct ibv_recv_wr wr = { .sg_list = (struct ibv_sge *)work->sges,
					.num_sge = (int)work->count };
	struct ib_uverbs_recv_wr command = { .num_sge = work->count };
	uint32_t head;

	if (!view.shared || fuzz_one_in(4)) {
		post(queue, qp->srq ? COMMAND(POST_SRQ_RECV) : COMMAND(POST_RECV), work,
		     (struct iovec){ &command, sizeof(command) });
		return;
	}
	head = view.shared->head;
	if (!hfi1_ring_post_receive(&view, &wr) && qp->side->harms_rings && fuzz_one_in(4))
		fuzz_damage_fields(hfi1_ring_entry(&view, head), view.entry_size);
}

static void poll_cq(struct item *cq, bool arms)
{
	const struct hfi1_ring_view view = view_of(cq);
	struct ib_uverbs_poll_cq request = { .cq_handle = cq->handle, .ne = POLL_LIMIT };
	struct ib_uverbs_req_notify_cq arming = { cq->handle, fuzz_one_in(4) };
	struct ib_uverbs_poll_cq_resp reply;
	struct ib_uverbs_wc wcs[POLL_LIMIT];

	if (view.shared)
		hfi1_ring_poll(&view, POLL_LIMIT, wcs);
	else
		node_command(&cq->side->node, COMMAND(POLL_CQ), BOTH(request, reply), REPLY(wcs));
	if (arms)
		node_command(&cq->side->node, COMMAND(REQ_NOTIFY_CQ), REQUEST(arming), NO_DATA);
}

static void resize_cq(struct side *side)
{
	struct item *cq = side_pick(side, KIND_CQ);
	struct ib_uverbs_resize_cq request = { .cq_handle = cq->handle, .cqe = fuzz_below(64) };
	struct ib_uverbs_resize_cq_resp reply;
	struct hfi1_ring_reply ring;

	if (node_command(&side->node, COMMAND(RESIZE_CQ), BOTH(request, reply), REPLY(ring)) &&
	    cq->ring.bytes)
		map_ring(cq, ring.key, hfi1_completion_ring(request.cqe));
}

static void modify_srq(struct side *side)
{
	struct item *srq = side_pick(side, KIND_SRQ);
	struct hfi1_srq_request answer = { (uintptr_t)side->node.reply };
	struct ib_uverbs_modify_srq request = { .srq_handle = srq->handle };

	request.attr_mask = fuzz_below(2 * IBV_SRQ_LIMIT);
	request.max_wr = fuzz_below(8);
	request.srq_limit = fuzz_below(4);
	if (node_command(&side->node, COMMAND(MODIFY_SRQ), REQUEST(request), REQUEST(answer)) &&
	    (request.attr_mask & IBV_SRQ_MAX_WR) && srq->ring.bytes)
		map_ring(srq, *(uint64_t *)side->node.reply,
			 hfi1_receive_ring(request.max_wr, SIDE_SGE_LIMIT));
}

static void use_extras(struct side *side)
{
	static void (*const extras[])(struct side *) = { resize_cq, modify_srq,
							 side_change_membership,
							 side_address_group };

	FUZZ_PICK(extras)(side);
}

const struct kit hfi1_kit = {
	.model = "hfi1",
	.qp_types = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD },
	.send_limit = UINT32_MAX,
	.get_context = get_context,
	.create_cq = create_cq,
	.create_srq = create_srq,
	.create_qp = create_qp,
	.post_send = post_send,
	.post_receive = post_receive,
	.poll = poll_cq,
	.use_extras = use_extras,
};
