/* Translating a CQE into the verbs' terms, for both ibv_poll_cq() and extended polling. */
#pragma once

#include <endian.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "nic/efa/rings.h"
#include "util/bits.h"

static inline bool efa_cqe_is_send(const struct efa_cqe *cqe)
{
	return field_get(EFA_CQE_QUEUE, cqe->flags) == EFA_QUEUE_SEND;
}

static inline uint64_t efa_cqe_64_bit_id(const struct efa_cqe *cqe)
{
	uint64_t word;

	memcpy(&word, (const uint8_t *)cqe + EFA_CQE_ID_WORD, sizeof(word));
	return (word & EFA_ID_HIGH_BITS) | cqe->req_id;
}

static inline bool efa_cqe_is_write(const struct efa_cqe *cqe)
{
	return field_get(EFA_CQE_OP, cqe->flags) == EFA_OP_RDMA_WRITE;
}

/* A write with immediate that took no receive request, and so has no id. */
static inline bool efa_cqe_is_unsolicited(const struct efa_cqe *cqe)
{
	return cqe->flags & EFA_CQE_UNSOLICITED;
}

/* A read completes as IBV_WC_SEND, as it does with rdma-core. */
static inline enum ibv_wc_opcode efa_cqe_opcode(const struct efa_cqe *cqe)
{
	if (efa_cqe_is_send(cqe))
		return efa_cqe_is_write(cqe) ? IBV_WC_RDMA_WRITE : IBV_WC_SEND;
	return efa_cqe_is_write(cqe) ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
}

/* The length of a receive. Only an RDMA write can need more than 16 bits. */
static inline uint32_t efa_cqe_length(const struct efa_cqe *cqe)
{
	return cqe->length | (efa_cqe_is_write(cqe) ? (uint32_t)cqe->length_hi << 16 : 0);
}

static inline unsigned efa_cqe_wc_flags(const struct efa_cqe *cqe)
{
	return cqe->flags & EFA_CQE_HAS_IMM ? IBV_WC_WITH_IMM : 0;
}

static inline enum ibv_wc_status efa_cqe_status(const struct efa_cqe *cqe)
{
	static const enum ibv_wc_status failures[] = {
		[EFA_STATUS_FLUSHED] = IBV_WC_WR_FLUSH_ERR,
		[EFA_STATUS_LOCAL_QP_INTERNAL_ERROR] = IBV_WC_LOC_QP_OP_ERR,
		[EFA_STATUS_LOCAL_UNSUPPORTED_OP] = IBV_WC_LOC_QP_OP_ERR,
		[EFA_STATUS_LOCAL_INVALID_AH] = IBV_WC_LOC_QP_OP_ERR,
		[EFA_STATUS_LOCAL_INVALID_LKEY] = IBV_WC_LOC_PROT_ERR,
		[EFA_STATUS_LOCAL_BAD_LENGTH] = IBV_WC_LOC_LEN_ERR,
		[EFA_STATUS_REMOTE_BAD_ADDRESS] = IBV_WC_REM_ACCESS_ERR,
		[EFA_STATUS_REMOTE_ABORT] = IBV_WC_REM_ABORT_ERR,
		[EFA_STATUS_REMOTE_BAD_DEST_QPN] = IBV_WC_REM_INV_RD_REQ_ERR,
		[EFA_STATUS_REMOTE_RNR] = IBV_WC_RNR_RETRY_EXC_ERR,
		[EFA_STATUS_REMOTE_BAD_LENGTH] = IBV_WC_REM_INV_REQ_ERR,
		[EFA_STATUS_REMOTE_BAD_STATUS] = IBV_WC_BAD_RESP_ERR,
		[EFA_STATUS_LOCAL_UNRESPONSIVE_REMOTE] = IBV_WC_RESP_TIMEOUT_ERR,
		[EFA_STATUS_REMOTE_UNKNOWN_PEER] = IBV_WC_REM_OP_ERR,
		[EFA_STATUS_LOCAL_UNREACHABLE_REMOTE] = IBV_WC_RESP_TIMEOUT_ERR,
		[EFA_STATUS_REMOTE_FEATURE_MISMATCH] = IBV_WC_REM_INV_REQ_ERR,
	};
	uint8_t status = cqe->status;

	if (likely(status == EFA_STATUS_OK))
		return IBV_WC_SUCCESS;
	if (status >= ARRAY_SIZE(failures) || !failures[status])
		return IBV_WC_GENERAL_ERR;
	return failures[status];
}

/* Fills in all but wr_id. For a send, the receive-only fields are left unchanged. */
static inline void efa_cqe_to_wc(const struct efa_cqe *cqe, struct ibv_wc *wc)
{
	wc->status = efa_cqe_status(cqe);
	wc->vendor_err = cqe->status;
	wc->opcode = efa_cqe_opcode(cqe);
	wc->qp_num = cqe->qp_num;
	wc->wc_flags = 0;
	if (efa_cqe_is_send(cqe))
		return;
	wc->wc_flags = efa_cqe_wc_flags(cqe);
	wc->byte_len = efa_cqe_length(cqe);
	wc->src_qp = cqe->src_qp_num;
	wc->slid = cqe->ah;
	wc->sl = 0;
	if (wc->wc_flags & IBV_WC_WITH_IMM)
		wc->imm_data = htobe32(cqe->immediate);
}
