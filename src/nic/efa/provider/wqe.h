/*
 * Building one WQE. efa_request_open() alone knows the WQE's size and where each operation keeps
 * its parts, and records where those parts are in a struct efa_request. The setters see only that
 * structure, so the same ones serve sends, reads and writes, in 64 and 128 bytes, under
 * ibv_post_send() and ibv_wr_*().
 *
 * A setter that can fail returns 0 or -errno, and leaves a WQE that must not be posted.
 */
#pragma once

#include <endian.h>

#include "nic/efa/provider/context.h"
#include "nic/efa/rings.h"
#include "util/copy.h"

/* What all the WQEs of one send queue have in common. */
struct efa_wqe_format {
	uint8_t size; /* EFA_WQE_SIZE_* */
	uint8_t max_send_sges;
	uint8_t max_rdma_sges;
	uint8_t max_inline;
	bool inline_write;
};

/* The parts of the WQE being built. A part that its operation lacks is NULL. */
struct efa_request {
	struct efa_wqe_header *header;
	struct efa_buffer_desc *sges;
	struct efa_buffer_desc *remote;
	uint8_t *inline_data;
	uint8_t max_sges;
	uint8_t max_inline;
};

/* Each branch has a constant size, which compiles to a few vector moves. */
static inline void efa_wqe_copy(void *to, const struct efa_wqe *from,
				const struct efa_wqe_format *format)
{
	if (format->size == EFA_WQE_SIZE_NARROW)
		memcpy(to, from, EFA_WQE_SIZE_NARROW);
	else
		memcpy(to, from, EFA_WQE_SIZE_WIDE);
}

static inline void efa_wqe_clear(struct efa_wqe *wqe, const struct efa_wqe_format *format)
{
	memset(wqe, 0, EFA_WQE_SIZE_NARROW);
	if (format->size == EFA_WQE_SIZE_WIDE)
		memset((uint8_t *)wqe + EFA_WQE_SIZE_NARROW, 0,
		       EFA_WQE_SIZE_WIDE - EFA_WQE_SIZE_NARROW);
}

static inline void efa_request_open(struct efa_request *request, struct efa_wqe *wqe,
				    const struct efa_wqe_format *format, enum efa_op op)
{
	efa_wqe_clear(wqe, format);
	wqe->header.ctrl1 = EFA_WQE_CTRL1_META_DESC | op;
	wqe->header.ctrl2 = EFA_WQE_CTRL2_FIRST | EFA_WQE_CTRL2_LAST | EFA_WQE_CTRL2_COMP_REQ;

	request->header = &wqe->header;
	request->max_inline = format->max_inline;
	if (op == EFA_OP_SEND) {
		request->sges = wqe->sges;
		request->max_sges = format->max_send_sges;
		request->remote = NULL;
		request->inline_data = wqe->inline_data;
	} else {
		request->sges = &wqe->rdma.local;
		request->max_sges = format->max_rdma_sges;
		request->remote = &wqe->rdma.remote;
		request->inline_data = op == EFA_OP_RDMA_WRITE && format->inline_write
					       ? wqe->rdma.inline_data
					       : NULL;
	}
}

static inline int efa_request_set_destination(struct efa_request *request, struct ibv_ah *ah,
					      uint32_t qpn, uint32_t qkey)
{
	if (unlikely(!ah))
		return refuse(EINVAL, "a request to QP %u has no address handle", qpn);
	request->header->ah = efa_ah_number(ah);
	request->header->dest_qp_num = qpn;
	request->header->qkey = qkey;
	return 0;
}

static inline void efa_request_set_immediate(struct efa_request *request, __be32 immediate)
{
	request->header->ctrl1 |= EFA_WQE_CTRL1_HAS_IMM;
	request->header->immediate = be32toh(immediate);
}

/* Sets the remote buffer of a read or a write. Its length is set along with the local data. */
static inline void efa_request_set_remote(struct efa_request *request, uint32_t rkey,
					  uint64_t address)
{
	request->remote->key = rkey;
	request->remote->address = address;
}

static inline void efa_request_set_hints(struct efa_request *request, uint32_t hints)
{
	request->header->ctrl3 = hints & EFADV_WR_PROCESSING_HINT_BURST_PPS_SENSITIVE
					 ? EFA_HINT_BURST_PPS_SENSITIVE
					 : 0;
}

/* `count` is the number of SGEs or of inline bytes. The remote buffer's length is `bytes`. */
static inline void efa_request_set_lengths(struct efa_request *request, uint16_t count,
					   uint32_t bytes)
{
	request->header->length = count;
	if (request->remote)
		request->remote->length = bytes;
}

static inline struct efa_buffer_desc efa_local_buffer(const struct ibv_sge *sge)
{
	return (struct efa_buffer_desc){ sge->length, sge->lkey & EFA_LKEY_MASK, sge->addr };
}

/* Every WQE has room for one SGE, whatever the QP asked for. */
static inline void efa_request_set_sge(struct efa_request *request, const struct ibv_sge *sge)
{
	request->sges[0] = efa_local_buffer(sge);
	efa_request_set_lengths(request, 1, sge->length);
}

static inline int efa_request_set_sges(struct efa_request *request, const struct ibv_sge *sges,
				       size_t count)
{
	uint32_t bytes = 0;

	if (unlikely(count > request->max_sges))
		return refuse(EINVAL, "a request has %zu SGEs, but its kind takes %u on this QP",
			      count, request->max_sges);
	for (size_t i = 0; i < count; i++) {
		request->sges[i] = efa_local_buffer(&sges[i]);
		bytes += sges[i].length;
	}
	efa_request_set_lengths(request, count, bytes);
	return 0;
}

/* Makes the request inline and empty. efa_request_append_inline() then adds the data. */
static inline int efa_request_start_inline(struct efa_request *request)
{
	if (unlikely(!request->inline_data))
		return refuse(EINVAL, "only a send can carry inline data, or a write on a QP made "
				      "with EFADV_QP_FLAGS_INLINE_WRITE");
	request->header->ctrl1 |= EFA_WQE_CTRL1_INLINE;
	efa_request_set_lengths(request, 0, 0);
	return 0;
}

static inline int efa_request_append_inline(struct efa_request *request, const void *bytes,
					    size_t length)
{
	size_t used = request->header->length;

	if (unlikely(length > request->max_inline - used))
		return refuse(EINVAL, "%zu inline bytes exceed the QP's max_inline_data of %u",
			      used + length, request->max_inline);
	if (length)
		copy_small(request->inline_data + used, bytes, length);
	efa_request_set_lengths(request, used + length, used + length);
	return 0;
}
