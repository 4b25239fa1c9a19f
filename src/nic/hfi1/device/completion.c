/* Completions and their events. A full CQ loses the entry, stays failed, and fails the QP too. */
#include <endian.h>

#include "nic/hfi1/device/device.h"
#include "util/log.h"

static const uint8_t send_statuses[IB_STATUS_COUNT] = {
	[IB_OK] = IBV_WC_SUCCESS,
	[IB_FLUSHED] = IBV_WC_WR_FLUSH_ERR,
	[IB_LOCAL_KEY] = IBV_WC_LOC_PROT_ERR,
	[IB_LOCAL_RANGE] = IBV_WC_LOC_PROT_ERR,
	[IB_LOCAL_RIGHTS] = IBV_WC_LOC_PROT_ERR,
	[IB_LOCAL_LENGTH] = IBV_WC_LOC_LEN_ERR,
	[IB_MALFORMED_WORK] = IBV_WC_LOC_QP_OP_ERR,
	[IB_BAD_RESPONSE] = IBV_WC_LOC_QP_OP_ERR,
	[IB_REM_INV_REQ_ERR] = IBV_WC_REM_INV_REQ_ERR,
	[IB_REM_ACCESS_ERR] = IBV_WC_REM_ACCESS_ERR,
	[IB_REM_OP_ERR] = IBV_WC_REM_OP_ERR,
	[IB_RETRY_EXC_ERR] = IBV_WC_RETRY_EXC_ERR,
	[IB_RNR_RETRY_EXC_ERR] = IBV_WC_RNR_RETRY_EXC_ERR,
};

static const uint8_t send_opcodes[IB_OPERATION_COUNT] = {
	[IB_SEND] = IBV_WC_SEND,
	[IB_SEND_WITH_IMM] = IBV_WC_SEND,
	[IB_SEND_WITH_INV] = IBV_WC_SEND,
	[IB_WRITE] = IBV_WC_RDMA_WRITE,
	[IB_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
	[IB_READ] = IBV_WC_RDMA_READ,
	[IB_COMPARE_SWAP] = IBV_WC_COMP_SWAP,
	[IB_FETCH_ADD] = IBV_WC_FETCH_ADD,
};

/* To rdmavt, a message that is too long for its receive is one more invalid request. */
static enum ibv_wc_status receive_status(enum ib_status fault)
{
	switch (fault) {
	case IB_FLUSHED:
		return IBV_WC_WR_FLUSH_ERR;
	case IB_LOCAL_LENGTH:
	case IB_MALFORMED_WORK:
	case IB_INVALID_REQUEST:
		return IBV_WC_LOC_QP_OP_ERR;
	default:
		return IBV_WC_LOC_PROT_ERR;
	}
}

static OFF_PATH void overrun(struct hfi1_qp *qp, struct hfi1_cq *cq)
{
	qp->must_fail = true;
	qp->has_lost_completion = true;
	if (cq->has_overrun)
		return;
	cq->has_overrun = true;
	if (qp->base.check)
		check_cq_overran(qp->base.check, cq->base.check);
	hfi1_count(qp->device, HFI1_COUNT_CQ_OVERRUNS, 1);
	log_debug("a CQ of %u entries has overrun; poll it sooner or make it larger",
		  cq->base.depth);
	hfi1_raise(cq->listener, IBV_EVENT_CQ_ERR);
}

/* The next entry, to be filled in place and published. NULL if the completion is lost. */
static inline struct ib_uverbs_wc *claim(struct hfi1_qp *qp, struct hfi1_cq *cq)
{
	const struct hfi1_ring_view *ring = &cq->queue.ring;
	uint32_t tail = atomic_load_explicit(&ring->shared->tail, memory_order_acquire);

	if (likely(!cq->has_overrun && hfi1_ring_next(ring, cq->queue.index) != tail))
		return hfi1_ring_entry(ring, cq->queue.index);
	overrun(qp, cq);
	return NULL;
}

/* An error is as urgent as a solicited receive. */
static inline void publish(struct hfi1_cq *cq, bool is_urgent)
{
	struct hfi1_queue *queue = &cq->queue;

	queue->index = hfi1_ring_next(&queue->ring, queue->index);
	/* Publishes the entry, and the bytes that it reports, to the poller. */
	atomic_store_explicit(&queue->ring.shared->head, queue->index, memory_order_release);
	if (likely(cq->arming == HFI1_UNARMED) ||
	    (cq->arming == HFI1_ARMED_FOR_SOLICITED && !is_urgent))
		return;
	cq->arming = HFI1_UNARMED;
	cq->listener->on_completion(cq->listener);
}

void hfi1_complete_send(struct hfi1_qp *qp, const struct ib_request *request, enum ib_status fault)
{
	struct ib_uverbs_wc *wc;

	if (unlikely(qp->base.check))
		check_ib_ended(qp->base.check, request, fault);
	qp->sends_queued--;
	wc = request->is_signaled || unlikely(fault != IB_OK) ? claim(qp, qp->send_cq) : NULL;
	if (!wc)
		return;
	*wc = (struct ib_uverbs_wc){
		.wr_id = request->cookie,
		.status = send_statuses[fault],
		.opcode = send_opcodes[request->operation],
		.byte_len = request->length,
		.qp_num = qp->base.qpn,
	};
	publish(qp->send_cq, fault != IB_OK);
}

static void describe_arrival(struct ib_uverbs_wc *wc,
			     const struct ib_recv_completion *recv_completion,
			     const struct hfi1_origin *origin)
{
	bool is_write = recv_completion->operation == IB_WRITE_WITH_IMM;
	bool has_immediate = is_write || recv_completion->operation == IB_SEND_WITH_IMM;

	wc->opcode = is_write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
	wc->byte_len = recv_completion->length;
	wc->src_qp = origin->qpn;
	wc->wc_flags = origin->flags | (has_immediate ? IBV_WC_WITH_IMM : 0);
	wc->slid = origin->lid;
	wc->sl = origin->service_level;
	wc->port_num = origin->port_number;
	if (has_immediate)
		wc->ex.imm_data = htobe32(recv_completion->immediate);
	else if (origin->flags & IBV_WC_WITH_INV)
		wc->ex.invalidate_rkey = recv_completion->immediate;
}

void hfi1_complete_receive(struct hfi1_qp *qp, const struct ib_recv_completion *recv_completion,
			   const struct hfi1_origin *origin)
{
	struct ib_uverbs_wc *wc = claim(qp, qp->recv_cq);

	if (unlikely(recv_completion->fault != IB_OK) && qp->base.check &&
	    qp->base.type != IBV_QPT_RC)
		check_ib_arrival_failed(qp->base.check, recv_completion->fault, origin->qpn);
	if (unlikely(!wc))
		return;
	*wc = (struct ib_uverbs_wc){ .wr_id = recv_completion->cookie,
				     .opcode = IBV_WC_RECV,
				     .qp_num = qp->base.qpn };
	if (likely(recv_completion->fault == IB_OK))
		describe_arrival(wc, recv_completion, origin);
	else
		wc->status = receive_status(recv_completion->fault);
	publish(qp->recv_cq, recv_completion->is_solicited || recv_completion->fault != IB_OK);
}

void hfi1_complete_message(struct hfi1_qp *qp, const struct ib_recv_completion *recv_completion,
			   unsigned flags)
{
	const struct hfi1_origin peer = {
		.qpn = qp->attr.dest_qp_num,
		.flags = flags,
		.lid = qp->attr.dest.dlid,
		.service_level = qp->attr.dest.sl,
	};

	hfi1_complete_receive(qp, recv_completion, &peer);
}
