/* Copying and checking a send WQE, on RC and on UC. */
#pragma once

#include "nic/mana/device/device.h"

/* A WQE, as far as it has been copied and checked. */
struct send_wqe {
	struct mana_send_wqe head;
	enum ib_operation operation;
	uint32_t units;
	/* Where its SGEs are. A read's are in the requester's receive queue. */
	struct mana_ring *ring;
	size_t sge_offset;
	unsigned sge_count;
};

/* Copies word by word, since a wider load would stall on the provider's recent stores. */
static inline void send_wqe_copy_head(struct mana_send_wqe *to,
				      const volatile struct mana_send_wqe *from)
{
	to->header.padding = from->header.padding;
	to->header.control = from->header.control;
	to->request = from->request;
	to->rdma.address_high = from->rdma.address_high; /* or the immediate */
	to->rdma.address_low = from->rdma.address_low;
	to->rdma.rkey = from->rdma.rkey;
	to->rdma.length = from->rdma.length;
}

/* Reads the first unit of the ring's next WQE, which must start at `psn`. */
static inline enum mana_vendor_error send_wqe_read(struct mana_send_queue *sq, uint32_t psn,
						   struct send_wqe *wqe)
{
	static const struct format {
		uint8_t oob_size; /* 0: no such type */
		uint8_t operation;
	} formats[MANA_SEND_TYPE + 1] = {
		[MANA_WQE_SEND] = { MANA_OOB_SEND, IB_SEND },
		[MANA_WQE_SEND_IMM] = { MANA_OOB_SEND, IB_SEND_WITH_IMM },
		[MANA_WQE_WRITE] = { MANA_OOB_SEND, IB_WRITE },
		[MANA_WQE_WRITE_IMM] = { MANA_OOB_WRITE_IMM, IB_WRITE_WITH_IMM },
		[MANA_WQE_READ] = { MANA_OOB_SEND, IB_READ },
	};
	const struct mana_send_wqe *head = &wqe->head;
	struct format format;
	unsigned slots;
	unsigned padding;

	wqe->ring = &sq->ring;
	send_wqe_copy_head(&wqe->head, mana_ring_at(wqe->ring, 0));
	format = formats[field_get(MANA_SEND_TYPE, head->request)];
	slots = field_get(MANA_WQE_SGES, head->header.control);
	padding = field_get(MANA_WQE_PADDING_SGES, head->header.padding);
	wqe->operation = format.operation;
	wqe->sge_offset =
		sizeof(*head) +
		(format.oob_size == MANA_OOB_WRITE_IMM ? sizeof(struct mana_write_imm) : 0);
	wqe->sge_count = slots - padding;
	wqe->units =
		(uint32_t)(align_up(wqe->sge_offset + slots * sizeof(struct mana_sge), MANA_UNIT) /
			   MANA_UNIT);

	if (unlikely(!format.oob_size))
		return MANA_ERROR_SEND_WQE_TYPE;
	if (unlikely(slots <= padding || wqe->units > MANA_MAX_SEND_WQE / MANA_UNIT))
		return MANA_ERROR_SEND_WQE_SIZE;
	if (unlikely((head->header.control & (MANA_WQE_OOB_SIZE | MANA_WQE_OOB_IN_SGL)) !=
			     field_prep(MANA_WQE_OOB_SIZE, format.oob_size) ||
		     field_get(MANA_SEND_PSN, head->request) != psn))
		return MANA_ERROR_SEND_WQE_FIELD;
	if (unlikely((head->header.control & MANA_WQE_MTU) != sq->mtu_field))
		return MANA_ERROR_SEND_MTU;
	return MANA_ERROR_NONE;
}

static inline enum mana_vendor_error send_wqe_fill(const struct send_wqe *wqe,
						   struct ib_request *request)
{
	const struct mana_send_wqe *head = &wqe->head;
	uint64_t length =
		mana_ring_copy_sges(wqe->ring, wqe->sge_offset, request->sges, wqe->sge_count);
	bool is_rdma = wqe->operation >= IB_WRITE;

	if (unlikely(length > MANA_MAX_MSG_SIZE || (is_rdma && length != head->rdma.length)))
		return MANA_ERROR_SEND_LENGTH;
	request->operation = (uint8_t)wqe->operation;
	request->length = (uint32_t)length;
	request->is_signaled = head->request & MANA_SEND_SIGNALED;
	request->is_fenced = head->request & MANA_SEND_FENCE;
	request->is_solicited = head->request & MANA_SEND_SOLICITED;
	if (!is_rdma) {
		request->immediate = head->immediate;
		return MANA_ERROR_NONE;
	}
	/* Two loads, since one wide load would wait for the two stores that it spans. */
	request->remote_address =
		(uint64_t)__atomic_load_n(&head->rdma.address_high, __ATOMIC_RELAXED) << 32 |
		head->rdma.address_low;
	request->rkey = head->rdma.rkey;
	if (wqe->operation == IB_WRITE_WITH_IMM)
		request->immediate =
			((struct mana_write_imm *)mana_ring_at(wqe->ring, sizeof(*head)))
				->immediate;
	else if (wqe->operation == IB_READ)
		mana_ring_erase(wqe->ring, (uint32_t)mana_recv_wqe_units(wqe->sge_count));
	return MANA_ERROR_NONE;
}

/*
 * Shows the request to the checker and the faults. Returns false if it must fail, after which the
 * QP fetches no more.
 */
static inline bool send_wqe_begin(struct mana_qp *qp, const struct send_wqe *wqe,
				  enum mana_vendor_error error, struct ib_request *request)
{
	if (likely(!error))
		error = send_wqe_fill(wqe, request);
	request->status = error ? IB_MALFORMED_WORK : IB_OK;
	error |= ib_request_begin(&qp->device->base, &qp->base, request,
				  &(struct ib_request_details){ .dest_qpn = qp->rc.attr.dest_qpn },
				  false);
	if (likely(!error))
		return true;
	qp->sq.malformed_code = (uint16_t)error;
	request->status = IB_MALFORMED_WORK;
	return false;
}
