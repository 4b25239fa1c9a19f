/*
 * Decoding a send WQE. Bytes that the WQE's operation does not use are ignored, because libfabric
 * leaves garbage there.
 */
#include "nic/efa/abi.h"
#include "nic/efa/device/device.h"

struct op_row {
	uint8_t srd_opcode;
	uint8_t refused_ctrl1;
	uint32_t needed_cap;
	uint32_t local_access;
	uint32_t length_limit;
};

static const struct op_row op_rows[] = {
	[EFA_OP_SEND] = { SRD_OP_SEND, 0, 0, 0, EFA_MAX_MSG_SIZE },
	[EFA_OP_RDMA_READ] = { SRD_OP_READ, EFA_WQE_CTRL1_INLINE | EFA_WQE_CTRL1_HAS_IMM,
			       EFA_CAP_RDMA_READ, IBV_ACCESS_LOCAL_WRITE, EFA_MAX_RDMA_SIZE },
	[EFA_OP_RDMA_WRITE] = { SRD_OP_WRITE, 0, EFA_CAP_RDMA_WRITE, 0, EFA_MAX_RDMA_SIZE },
};

static_assert((int)EFA_MAX_MSG_SIZE == (int)SRD_MTU, "a send is one packet");

static bool is_supported(const struct efa_qp *qp, uint8_t ctrl1)
{
	uint8_t op = ctrl1 & EFA_WQE_CTRL1_OP;
	bool is_narrow = qp->wqe_size == EFA_WQE_SIZE_NARROW;

	if ((ctrl1 & (EFA_WQE_CTRL1_META_DESC | EFA_WQE_CTRL1_META_EXTENSION)) !=
	    EFA_WQE_CTRL1_META_DESC)
		return false;
	if (likely(op == EFA_OP_SEND))
		return true;
	return op < ARRAY_SIZE(op_rows) && qp->is_srd && !(ctrl1 & op_rows[op].refused_ctrl1) &&
	       (qp->device->profile.caps & op_rows[op].needed_cap) &&
	       !(is_narrow && (ctrl1 & EFA_WQE_CTRL1_INLINE));
}

static enum efa_status take_inline(const struct efa_qp *qp, const struct efa_wqe *wqe,
				   struct efa_work *work)
{
	uint16_t length = wqe->header.length;

	if (length >
	    (qp->wqe_size == EFA_WQE_SIZE_NARROW ? EFA_WQE_INLINE_NARROW : EFA_WQE_INLINE_WIDE))
		return EFA_STATUS_LOCAL_BAD_LENGTH;
	if (work->op != EFA_OP_SEND)
		memcpy(work->inline_data, wqe->rdma.inline_data, EFA_WQE_INLINE_WIDE);
	else if (length > EFA_WQE_INLINE_NARROW)
		memcpy(work->inline_data, wqe->inline_data, EFA_WQE_INLINE_WIDE);
	else
		memcpy(work->inline_data, wqe->inline_data, EFA_WQE_INLINE_NARROW);
	work->request.parts[0] = (struct iovec){ work->inline_data, length };
	work->request.part_count = length ? 1 : 0;
	work->request.length = length;
	return EFA_STATUS_OK;
}

static enum efa_status take_buffers(const struct efa_qp *qp, const struct efa_wqe *wqe,
				    struct efa_work *work)
{
	const struct op_row *row = &op_rows[work->op];
	bool is_send = work->op == EFA_OP_SEND;
	const struct efa_buffer_desc *descs = is_send ? wqe->sges : &wqe->rdma.local;
	struct srd_request *request = &work->request;
	unsigned count = wqe->header.length;
	uint64_t length = 0;

	if (count > (is_send ? EFA_WQE_SEND_SGES : EFA_WQE_RDMA_SGES))
		return EFA_STATUS_LOCAL_BAD_LENGTH;
	for (unsigned i = 0; i < count; i++)
		length += descs[i].length;
	if (length > row->length_limit)
		return EFA_STATUS_LOCAL_BAD_LENGTH;
	request->length = (uint32_t)length;
	request->part_count = 0;
	for (unsigned i = 0; i < count; i++) {
		struct mr_span span = { descs[i].key & EFA_LKEY_MASK, descs[i].address,
					descs[i].length };
		void *bytes;

		if (!span.length)
			continue;
		bytes = mr_resolve(&qp->device->mrs, qp->base.pd, span, row->local_access);
		if (!bytes)
			return EFA_STATUS_LOCAL_INVALID_LKEY;
		work->lkeys[request->part_count] = span.key;
		request->parts[request->part_count++] = (struct iovec){ bytes, span.length };
	}
	return EFA_STATUS_OK;
}

static void fill_header(const struct efa_qp *qp, const struct efa_wqe *wqe, struct efa_work *work)
{
	struct srd_header *header = &work->request.header;
	bool has_immediate = wqe->header.ctrl1 & EFA_WQE_CTRL1_HAS_IMM;

	header->opcode = qp->is_srd ? op_rows[work->op].srd_opcode : SRD_OP_DATAGRAM;
	header->flags = (has_immediate ? SRD_FLAG_IMMEDIATE : 0) |
			(qp->takes_unsolicited ? SRD_FLAG_UNSOLICITED : 0);
	header->dest_qpn = wqe->header.dest_qp_num;
	header->src_qpn = (uint16_t)qp->base.qpn;
	header->qkey = wqe->header.qkey;
	header->immediate = has_immediate ? wqe->header.immediate : 0;
	if (work->op != EFA_OP_SEND) {
		header->rdma.address = wqe->rdma.remote.address;
		header->rdma.rkey = wqe->rdma.remote.key;
	}
	work->request.rnr_retry = qp->rnr_retry;
}

enum efa_status efa_decode_wqe(const struct efa_qp *qp, const void *slot, struct efa_work *work,
			       struct efa_host **host)
{
	struct efa_wqe wqe;
	const struct efa_ah *ah;
	uint64_t id_word;
	enum efa_status status;

	if (qp->wqe_size == EFA_WQE_SIZE_NARROW)
		memcpy(&wqe, slot, EFA_WQE_SIZE_NARROW);
	else
		memcpy(&wqe, slot, EFA_WQE_SIZE_WIDE);
	/*
	 * Stops the compiler from rereading the ring, which the program can change, instead of the
	 * copy.
	 */
	atomic_signal_fence(memory_order_seq_cst);
	work->req_id = wqe.header.req_id;
	memcpy(&id_word, (const uint8_t *)&wqe + EFA_WQE_ID_WORD, sizeof(id_word));
	work->req_id_high = id_word & qp->id_high_mask;
	work->op = wqe.header.ctrl1 & EFA_WQE_CTRL1_OP;
	work->ahn = wqe.header.ah;
	work->wants_completion = wqe.header.ctrl2 & EFA_WQE_CTRL2_COMP_REQ;
	memset(work->lkeys, 0, sizeof(work->lkeys));

	if (!is_supported(qp, wqe.header.ctrl1))
		return EFA_STATUS_LOCAL_UNSUPPORTED_OP;
	ah = id_table_find(&qp->device->ahs, work->ahn);
	if (!ah || ah->base.pd != qp->base.pd)
		return EFA_STATUS_LOCAL_INVALID_AH;
	status = wqe.header.ctrl1 & EFA_WQE_CTRL1_INLINE ? take_inline(qp, &wqe, work)
							 : take_buffers(qp, &wqe, work);
	if (status != EFA_STATUS_OK)
		return status;
	if (work->op != EFA_OP_SEND && wqe.rdma.remote.length != work->request.length)
		return EFA_STATUS_LOCAL_BAD_LENGTH;
	fill_header(qp, &wqe, work);
	*host = ah->host;
	return EFA_STATUS_OK;
}
