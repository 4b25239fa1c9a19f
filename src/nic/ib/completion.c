/*
 * Completions and their events. A completion that finds its CQ full is lost, and its QP goes into
 * error. The CQ then stays in error, and accepts no more completions.
 */
#include <endian.h>

#include "nic/ib/device.h"
#include "util/flush_verb.h"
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
	[IB_MW_BIND_ERR] = IBV_WC_MW_BIND_ERR,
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
	[IB_ATOMIC_WRITE] = IBV_WC_ATOMIC_WRITE,
	[IB_FLUSH] = WC_FLUSH,
	[IB_BIND_MW] = IBV_WC_BIND_MW,
	[IB_LOCAL_INV] = IBV_WC_LOCAL_INV,
};

static NOINLINE void overrun(struct ib_qp *qp, struct ib_cq *cq)
{
	qp->must_fail = true;
	qp->has_lost_completion = true;
	if (cq->has_overrun)
		return;
	cq->has_overrun = true;
	if (qp->base.check)
		check_cq_overran(qp->base.check, cq->base.check);
	ib_device_count(qp->device, IB_COUNT_CQ_OVERRUNS);
	log_debug("a CQ of %u entries has overrun; poll it sooner or make it larger",
		  cq->base.depth);
	ib_raise(cq->listener, IBV_EVENT_CQ_ERR);
}

/*
 * A ring looks full too if its consumer has moved one past the producer, as rxe's provider did
 * before rdma-core 55. That entry is then skipped.
 */
static NOINLINE struct ib_uverbs_wc *reserve_in_full_ring(struct ib_qp *qp, struct ib_cq *cq,
							  uint32_t tail)
{
	struct ib_queue *queue = &cq->queue;

	if (cq->has_overrun || tail == queue->oldest) {
		overrun(qp, cq);
		return NULL;
	}
	queue->index = tail;
	queue->oldest = tail;
	return ib_queue_entry(queue, tail);
}

/* Returns the next CQE, for the caller to fill in and publish, or NULL if the CQ has overrun. */
static inline struct ib_uverbs_wc *reserve_cqe(struct ib_qp *qp, struct ib_cq *cq)
{
	struct ib_queue *queue = &cq->queue;
	uint32_t tail = atomic_load_explicit(queue->tail, memory_order_acquire);

	if (unlikely(cq->has_overrun || ib_queue_next(queue, queue->index) == tail))
		return reserve_in_full_ring(qp, cq, tail);
	queue->oldest = tail;
	return ib_queue_entry(queue, queue->index);
}

/* `is_urgent` marks a solicited receive or an error, which wake a CQ armed for solicited only. */
static inline void publish(struct ib_cq *cq, bool is_urgent)
{
	struct ib_queue *queue = &cq->queue;

	queue->index = ib_queue_next(queue, queue->index);
	/* The release publishes the CQE and its received data to the poller. */
	atomic_store_explicit(queue->head, queue->index, memory_order_release);
	if (likely(cq->arming == IB_UNARMED) ||
	    (cq->arming == IB_ARMED_FOR_SOLICITED && !is_urgent))
		return;
	cq->arming = IB_UNARMED;
	cq->listener->on_completion(cq->listener);
}

/* As on hardware, a send ring's entries return to the program only with a completion. */
static void retire_from_ring(struct ib_queue *ring, bool has_completion)
{
	ring->oldest = ib_queue_next(ring, ring->oldest);
	if (has_completion)
		atomic_store_explicit(ring->tail, ring->oldest, memory_order_release);
}

void ib_complete_send(struct ib_qp *qp, const struct ib_request *request, enum ib_status status)
{
	const struct ib_traits *traits = qp->device->traits;
	bool has_completion = request->is_signaled || unlikely(status != IB_OK);
	struct ib_uverbs_wc *wc;

	ib_request_end(&qp->base, request, status);
	ib_device_count(qp->device, IB_COUNT_SENDS);
	qp->sends_queued--;
	if (qp->sends.slots)
		retire_from_ring(&qp->sends, has_completion);
	wc = has_completion ? reserve_cqe(qp, qp->send_cq) : NULL;
	if (!wc)
		return;
	*wc = (struct ib_uverbs_wc){
		.wr_id = request->cookie,
		.status = send_statuses[status],
		.opcode = send_opcodes[request->operation],
		.byte_len = request->length,
		.qp_num = qp->base.qpn,
	};
	if (traits->amend_cqe)
		traits->amend_cqe(qp->send_cq, wc, request);
	publish(qp->send_cq, status != IB_OK);
}

static inline void describe_arrival(struct ib_uverbs_wc *wc,
				    const struct ib_recv_completion *recv_completion,
				    const struct ib_origin *origin)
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

void ib_complete_receive(struct ib_qp *qp, const struct ib_recv_completion *recv_completion,
			 const struct ib_origin *origin)
{
	struct ib_uverbs_wc *wc = reserve_cqe(qp, qp->recv_cq);

	if (unlikely(recv_completion->status != IB_OK) && qp->base.check &&
	    qp->base.type != IBV_QPT_RC)
		check_ib_arrival_failed(qp->base.check, recv_completion->status, origin->qpn);
	if (unlikely(!wc))
		return;
	*wc = (struct ib_uverbs_wc){ .wr_id = recv_completion->cookie,
				     .opcode = IBV_WC_RECV,
				     .qp_num = qp->base.qpn };
	if (likely(recv_completion->status == IB_OK)) {
		ib_device_count(qp->device, IB_COUNT_RECEIVES);
		describe_arrival(wc, recv_completion, origin);
	} else {
		wc->status = qp->device->traits->receive_status(recv_completion->status);
	}
	if (qp->device->traits->amend_cqe)
		qp->device->traits->amend_cqe(qp->recv_cq, wc, NULL);
	publish(qp->recv_cq, recv_completion->is_solicited || recv_completion->status != IB_OK);
}

void ib_complete_message(struct ib_qp *qp, const struct ib_recv_completion *recv_completion,
			 unsigned flags)
{
	const struct ib_origin peer = {
		.qpn = qp->attr.dest_qp_num,
		.flags = flags,
		.lid = qp->attr.dest.dlid,
		.service_level = qp->attr.dest.sl,
	};

	ib_complete_receive(qp, recv_completion, &peer);
}
