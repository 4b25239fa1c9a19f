/* Completions and their events. A full CQ loses the entry, stays failed, and fails the QP too. */
#include <endian.h>

#include "nic/hfi1/device/device.h"
#include "util/log.h"

static const uint8_t send_statuses[IB_FAULT_COUNT] = {
	[IB_OK] = IBV_WC_SUCCESS,
	[IB_FLUSHED] = IBV_WC_WR_FLUSH_ERR,
	[IB_LOCAL_KEY] = IBV_WC_LOC_PROT_ERR,
	[IB_LOCAL_RANGE] = IBV_WC_LOC_PROT_ERR,
	[IB_LOCAL_RIGHTS] = IBV_WC_LOC_PROT_ERR,
	[IB_LOCAL_LENGTH] = IBV_WC_LOC_LEN_ERR,
	[IB_MALFORMED_WORK] = IBV_WC_LOC_QP_OP_ERR,
	[IB_BAD_RESPONSE] = IBV_WC_LOC_QP_OP_ERR,
	[IB_PEER_SAYS_INVALID] = IBV_WC_REM_INV_REQ_ERR,
	[IB_PEER_SAYS_ACCESS] = IBV_WC_REM_ACCESS_ERR,
	[IB_PEER_SAYS_OPERATION] = IBV_WC_REM_OP_ERR,
	[IB_RETRIES_SPENT] = IBV_WC_RETRY_EXC_ERR,
	[IB_RNR_RETRIES_SPENT] = IBV_WC_RNR_RETRY_EXC_ERR,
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
static enum ibv_wc_status receive_status(enum ib_fault fault)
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

static void overrun(struct hfi1_qp *qp, struct hfi1_cq *cq)
{
	qp->must_fail = true;
	qp->has_lost_completion = true;
	if (cq->has_overrun)
		return;
	cq->has_overrun = true;
	hfi1_count(qp->device, HFI1_COUNT_CQ_OVERRUNS, 1);
	log_debug("a CQ of %u entries has overrun; poll it sooner or make it larger",
		  cq->base.depth);
	hfi1_raise(cq->listener, IBV_EVENT_CQ_ERR);
}

static inline void enter(struct hfi1_qp *qp, struct hfi1_cq *cq, const struct ib_uverbs_wc *wc,
			 bool is_solicited)
{
	const struct hfi1_ring_view *ring = &cq->queue.ring;
	uint32_t next = hfi1_ring_next(ring, cq->queue.index);

	if (unlikely(cq->has_overrun ||
		     next == atomic_load_explicit(&ring->shared->tail, memory_order_acquire))) {
		overrun(qp, cq);
		return;
	}
	*(struct ib_uverbs_wc *)hfi1_ring_entry(ring, cq->queue.index) = *wc;
	cq->queue.index = next;
	/* Publishes the entry, and the bytes that it reports, to the poller. */
	atomic_store_explicit(&ring->shared->head, next, memory_order_release);
	if (likely(cq->arming == HFI1_UNARMED) || (cq->arming == HFI1_ARMED_FOR_SOLICITED &&
						   !is_solicited && wc->status == IBV_WC_SUCCESS))
		return;
	cq->arming = HFI1_UNARMED;
	cq->listener->on_completion(cq->listener);
}

void hfi1_complete_send(struct hfi1_qp *qp, const struct ib_request *request, enum ib_fault fault)
{
	qp->sends_queued--;
	if (!request->is_signalled && likely(fault == IB_OK))
		return;
	enter(qp, qp->send_cq,
	      &(struct ib_uverbs_wc){
		      .wr_id = request->cookie,
		      .status = send_statuses[fault],
		      .opcode = send_opcodes[request->operation],
		      .byte_len = request->length,
		      .qp_num = qp->base.qpn,
	      },
	      false);
}

void hfi1_complete_receive(struct hfi1_qp *qp, const struct ib_receipt *receipt,
			   struct ib_uverbs_wc wc)
{
	if (unlikely(receipt->fault != IB_OK)) {
		wc = (struct ib_uverbs_wc){ .status = receive_status(receipt->fault),
					    .opcode = IBV_WC_RECV };
	} else {
		wc.opcode = receipt->operation == IB_WRITE_WITH_IMM ? IBV_WC_RECV_RDMA_WITH_IMM
								    : IBV_WC_RECV;
		wc.byte_len = receipt->length;
		if (receipt->operation == IB_SEND_WITH_IMM ||
		    receipt->operation == IB_WRITE_WITH_IMM) {
			wc.wc_flags |= IBV_WC_WITH_IMM;
			wc.ex.imm_data = htobe32(receipt->immediate);
		} else if (wc.wc_flags & IBV_WC_WITH_INV) {
			wc.ex.invalidate_rkey = receipt->immediate;
		}
	}
	wc.wr_id = receipt->cookie;
	wc.qp_num = qp->base.qpn;
	enter(qp, qp->recv_cq, &wc, receipt->is_solicited);
}

void hfi1_complete_message(struct hfi1_qp *qp, const struct ib_receipt *receipt, unsigned flags)
{
	hfi1_complete_receive(qp, receipt,
			      (struct ib_uverbs_wc){
				      .src_qp = qp->attr.dest_qp_num,
				      .wc_flags = flags,
				      .slid = qp->attr.dest.dlid,
				      .sl = qp->attr.dest.sl,
			      });
}
