/*
 * The data path's commands, with rdmavt's checks in rdmavt's order. A request that they refuse gets
 * no completion.
 */
#include <endian.h>
#include <inttypes.h>

#include "nic/hfi1/driver/driver.h"
#include "util/log.h"
#include "util/verb_names.h"

enum {
	RC = 1 << IBV_QPT_RC,
	CONNECTED = RC | 1 << IBV_QPT_UC,
	ANY = CONNECTED | 1 << IBV_QPT_UD,
};

static const struct opcode_row {
	uint8_t operation;
	uint8_t qp_types;
} opcodes[] = {
	[IBV_WR_SEND] = { IB_SEND, ANY },
	[IBV_WR_SEND_WITH_IMM] = { IB_SEND_WITH_IMM, ANY },
	[IBV_WR_SEND_WITH_INV] = { IB_SEND_WITH_INV, RC },
	[IBV_WR_RDMA_WRITE] = { IB_WRITE, CONNECTED },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { IB_WRITE_WITH_IMM, CONNECTED },
	[IBV_WR_RDMA_READ] = { IB_READ, RC },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { IB_COMPARE_SWAP, RC },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { IB_FETCH_ADD, RC },
};

static bool is_atomic(enum ib_operation operation)
{
	return operation == IB_COMPARE_SWAP || operation == IB_FETCH_ADD;
}

static int check_read_or_atomic(const struct ib_qp *qp, const struct ibv_send_wr *wr)
{
	if (is_atomic(opcodes[wr->opcode].operation) &&
	    (!wr->num_sge || wr->sg_list[0].length < sizeof(uint64_t) ||
	     wr->sg_list[0].addr % sizeof(uint64_t)))
		return refuse(EINVAL,
			      "an atomic's first SGE must be aligned to 8 bytes, and that long");
	if (!qp->attr.max_rd_atomic)
		return refuse(EINVAL, "reads and atomics need a max_rd_atomic above 0");
	return 0;
}

static int check_request(const struct ib_qp *qp, const struct ibv_send_wr *wr,
			 const struct nic_ah *ah)
{
	const struct ibv_qp_cap *cap = &qp->base.cap;

	if (unlikely(qp->state < IBV_QPS_RTS))
		return refuse(EINVAL, "QP %u takes no sends before RTS", qp->base.qpn);
	if (unlikely((uint32_t)wr->num_sge > cap->max_send_sge))
		return refuse(EINVAL, "a send has %d SGEs, but max_send_sge is %u", wr->num_sge,
			      cap->max_send_sge);
	if (unlikely((uint32_t)wr->opcode >= ARRAY_SIZE(opcodes) ||
		     !(opcodes[wr->opcode].qp_types & 1 << qp->base.type)))
		return refuse(EINVAL, "%s QPs have no opcode %#x", qp_type_name(qp->base.type),
			      wr->opcode);
	if (opcodes[wr->opcode].operation >= IB_READ && check_read_or_atomic(qp, wr))
		return -EINVAL;
	if (ah && unlikely(ah->pd != qp->base.pd))
		return refuse(EINVAL, "a datagram's AH must be of its QP's PD");
	if (unlikely(qp->sends_queued >= cap->max_send_wr))
		return refuse(ENOMEM, "the send queue is full, with %u requests", cap->max_send_wr);
	return 0;
}

/* The inline flag is ignored, so every byte needs a key. */
static int copy_sges(const struct ib_qp *qp, const struct ibv_send_wr *wr,
		     struct ib_request *request)
{
	uint32_t access = request->operation >= IB_READ ? IBV_ACCESS_LOCAL_WRITE : 0;
	uint32_t limit =
		qp->base.type == IBV_QPT_UD ? 1U << ib_mtu_shift(HFI1_MTU) : IB_MESSAGE_LIMIT;
	uint64_t length = 0;

	for (unsigned i = 0; i < request->sge_count; i++) {
		const struct ibv_sge sge = wr->sg_list[i];
		const struct mr_span span = { sge.lkey, sge.addr, sge.length };

		if (sge.length &&
		    unlikely(!mr_resolve(&qp->device->mrs, qp->base.pd, span, access)))
			return refuse(EINVAL,
				      "lkey %#x does not give this send the %u bytes at %#" PRIx64,
				      sge.lkey, sge.length, sge.addr);
		request->sges[i] = (struct ib_sge){ sge.addr, sge.length, sge.lkey };
		length += sge.length;
	}
	if (unlikely(length > limit))
		return refuse(EINVAL,
			      "a message of %" PRIu64 " bytes is over this QP's limit of %u",
			      length, limit);
	request->length = (uint32_t)length;
	return 0;
}

static void copy_target(const struct ibv_send_wr *wr, struct ib_request *request)
{
	if (likely(!is_atomic(request->operation))) {
		request->remote_address = wr->wr.rdma.remote_addr;
		request->rkey = wr->wr.rdma.rkey;
		return;
	}
	request->remote_address = wr->wr.atomic.remote_addr;
	request->rkey = wr->wr.atomic.rkey;
	request->length = sizeof(uint64_t);
	if (request->operation == IB_FETCH_ADD) {
		request->operand = wr->wr.atomic.compare_add;
	} else {
		request->operand = wr->wr.atomic.swap;
		request->compare = wr->wr.atomic.compare_add;
	}
}

static int fill(const struct ib_qp *qp, const struct ibv_send_wr *wr, struct ib_request *request)
{
	request->cookie = wr->wr_id;
	request->operation = opcodes[wr->opcode].operation;
	request->immediate = request->operation == IB_SEND_WITH_INV ? wr->invalidate_rkey
								    : be32toh(wr->imm_data);
	request->is_signaled = qp->sq_sig_all || (wr->send_flags & IBV_SEND_SIGNALED);
	request->is_fenced = wr->send_flags & IBV_SEND_FENCE;
	request->is_solicited = wr->send_flags & IBV_SEND_SOLICITED;
	return copy_sges(qp, wr, request);
}

int hfi1_post_send(struct nic_qp *base, const struct ibv_send_wr *wr, struct nic_ah *ah)
{
	struct ib_qp *qp = ib_qp_of(base);
	struct ib_request *request;
	int err = check_request(qp, wr, ah);

	if (unlikely(err))
		return err;
	request = ib_qp_reserve(qp, wr->num_sge);
	err = request ? fill(qp, wr, request) : -ENOMEM;
	if (unlikely(err))
		return err;
	if (ah)
		ib_request_set_ah(request, container_of(ah, struct ib_ah, base),
				  wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	else
		copy_target(wr, request);
	ib_qp_begin(qp, request, &(struct ib_request_details){ 0 });
	ib_qp_post(qp, request);
	return 0;
}

static struct hfi1_ring_view view_of(const struct ib_queue *queue)
{
	return (struct hfi1_ring_view){ queue->mapping.memory, queue->slots, queue->entry_size };
}

int hfi1_post_recv(struct nic_qp *base, const struct ibv_recv_wr *wr)
{
	struct ib_qp *qp = ib_qp_of(base);
	const struct hfi1_ring_view ring = view_of(&qp->receives);
	int err;

	if (qp->state == IBV_QPS_RESET || qp->srq)
		return refuse(EINVAL, "QP %u takes no receives: it is in RESET, or has an SRQ",
			      base->qpn);
	err = hfi1_ring_post_receive(&ring, wr);
	if (qp->state == IBV_QPS_ERR)
		ib_flush_receives(qp);
	return err;
}

int hfi1_post_srq_recv(struct nic_srq *srq, const struct ibv_recv_wr *wr)
{
	const struct hfi1_ring_view ring = view_of(&ib_srq_of(srq)->queue);

	return hfi1_ring_post_receive(&ring, wr);
}

int hfi1_poll_cq(struct nic_cq *base, uint32_t limit, struct ib_uverbs_wc *wcs)
{
	const struct ib_cq *cq = ib_cq_of(base);
	const struct hfi1_ring_view ring = view_of(&cq->queue);

	if (cq->is_mapped)
		return refuse(EINVAL,
			      "a CQ whose ring was offered for mapping is polled through that");
	return hfi1_ring_poll(&ring, (int)MIN_OF(limit, base->depth), wcs);
}
