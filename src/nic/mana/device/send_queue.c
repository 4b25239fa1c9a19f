/* Turning send WQEs into the transport's requests. A malformed one fails when its turn comes. */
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

bool mana_sq_has_wqe(const struct mana_send_queue *sq)
{
	/*
	 * `right` is the start of the newest WQE. The acquire makes it and all earlier WQEs
	 * visible.
	 */
	uint32_t newest = atomic_load_explicit(&sq->rollback->right, memory_order_acquire);

	return sq->is_started && newest <= MANA_INDEX_MASK &&
	       mana_index_distance(sq->ring.next, newest) < sq->ring.units;
}

/* Whether the WQE `units` after the next one is fully written, and belongs to the read at `psn`. */
static bool is_for_read(const struct mana_ring *reads, uint32_t units, uint32_t psn)
{
	const struct mana_recv_wqe *wqe = mana_ring_at(reads, (size_t)units * MANA_UNIT);
	const struct mana_sge *first = (const struct mana_sge *)(wqe + 1);

	/*
	 * The provider writes the PSN before the address, so a nonzero address means a valid PSN.
	 */
	return __atomic_load_n(&first->address, __ATOMIC_ACQUIRE) &&
	       (wqe->psn_start & MANA_PSN_MASK) == psn;
}

/*
 * Advances `reads` to the scatter list of the read at `psn`. Returns its number of SGEs, or 0. A
 * read that the provider refused leaves a stale list in the ring, perhaps with the same PSN, so the
 * last match is the right one.
 */
static NOINLINE unsigned find_scatter_list(struct mana_ring *reads, uint32_t psn)
{
	for (uint32_t tries = reads->units; tries; tries--) {
		const struct mana_recv_wqe *wqe = mana_ring_at(reads, 0);
		unsigned count = mana_recv_sge_count(mana_ring_control(reads, 0));
		uint32_t units = (uint32_t)mana_recv_wqe_units(count);

		if (!count ||
		    ((wqe->psn_start & MANA_PSN_MASK) == psn && !is_for_read(reads, units, psn)))
			return count;
		mana_ring_erase(reads, units);
	}
	return 0;
}

/* Copies word by word, since a wider load would stall on the provider's recent stores. */
static void copy_head(struct mana_send_wqe *to, const volatile struct mana_send_wqe *from)
{
	to->header.padding = from->header.padding;
	to->header.control = from->header.control;
	to->request = from->request;
	to->rdma.address_high = from->rdma.address_high; /* or the immediate */
	to->rdma.address_low = from->rdma.address_low;
	to->rdma.rkey = from->rdma.rkey;
	to->rdma.length = from->rdma.length;
}

static enum mana_vendor_error read_head(struct mana_qp *qp, struct send_wqe *wqe)
{
	const struct mana_send_wqe *head = &wqe->head;
	struct format format;
	unsigned slots;
	unsigned padding;

	wqe->ring = &qp->sq.ring;
	copy_head(&wqe->head, mana_ring_at(wqe->ring, 0));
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
	if (unlikely(field_get(MANA_WQE_OOB_SIZE, head->header.control) != format.oob_size ||
		     (head->header.control & MANA_WQE_OOB_IN_SGL) ||
		     field_get(MANA_SEND_PSN, head->request) != qp->rc.requester.next_psn))
		return MANA_ERROR_SEND_WQE_FIELD;
	if (unlikely(field_get(MANA_WQE_MTU, head->header.control) !=
		     1U << ib_mtu_shift(qp->rc.attr.mtu)))
		return MANA_ERROR_SEND_MTU;
	if (wqe->operation != IB_READ)
		return MANA_ERROR_NONE;
	wqe->ring = &qp->sq.reads;
	wqe->sge_offset = sizeof(struct mana_recv_wqe);
	wqe->sge_count = find_scatter_list(wqe->ring, qp->rc.requester.next_psn);
	return wqe->sge_count ? MANA_ERROR_NONE : MANA_ERROR_RECV_MALFORMED;
}

static enum mana_vendor_error fill_request(const struct send_wqe *wqe, struct ib_request *request)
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
	request->remote_address = (uint64_t)head->rdma.address_high << 32 | head->rdma.address_low;
	request->rkey = head->rdma.rkey;
	if (wqe->operation == IB_WRITE_WITH_IMM)
		request->immediate =
			((struct mana_write_imm *)mana_ring_at(wqe->ring, sizeof(*head)))
				->immediate;
	else if (wqe->operation == IB_READ)
		mana_ring_erase(wqe->ring, (uint32_t)mana_recv_wqe_units(wqe->sge_count));
	return MANA_ERROR_NONE;
}

/* False if the transport has no room. */
static bool fetch_wqe(struct mana_qp *qp)
{
	struct mana_send_queue *sq = &qp->sq;
	struct send_wqe wqe;
	enum mana_vendor_error error = read_head(qp, &wqe);
	struct ib_request *request = rc_reserve(&qp->rc, error ? 0 : wqe.sge_count);

	if (unlikely(!request))
		return false;
	if (likely(!error))
		error = fill_request(&wqe, request);
	request->status = error ? IB_MALFORMED_WORK : IB_OK;
	error |= ib_request_begin(&qp->device->base, &qp->base, request,
				  &(struct ib_request_details){ .dest_qpn = qp->rc.attr.dest_qpn },
				  false);
	if (likely(!error)) {
		mana_ring_skip(&sq->ring, wqe.units);
		request->cookie = sq->ring.next;
		sq->signals_in_flight += request->is_signaled;
	} else {
		sq->malformed_code = (uint16_t)error;
		request->status = IB_MALFORMED_WORK;
	}
	rc_post(&qp->rc, request);
	return true;
}

bool mana_sq_fetch(struct mana_qp *qp)
{
	struct mana_send_queue *sq = &qp->sq;
	bool has_fetched = false;

	sq->is_backlogged = false;
	while (!sq->malformed_code && !sq->is_backlogged && mana_sq_has_wqe(sq)) {
		sq->is_backlogged = !fetch_wqe(qp);
		has_fetched |= !sq->is_backlogged;
	}
	if (has_fetched)
		rc_doorbell(&qp->rc);
	return has_fetched;
}
