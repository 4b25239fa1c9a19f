/*
 * Under `--check`: finds a producer that writes more than max_tx_batch between two send doorbells.
 *
 * The doorbell cannot show that, since the device may have missed any of its earlier values. The
 * ring can: a new WQE that lies more than a batch beyond the doorbell. A WQE is new if its slot's
 * mark, which includes the phase, differs from the one that the slot had when it was last fetched.
 */
#include "nic/efa/device/device.h"

static uint8_t read_mark(const struct efa_qp *qp, uint32_t index)
{
	const struct efa_wqe_header *header =
		(const void *)((const uint8_t *)qp->sq.ring.memory + (size_t)index * qp->wqe_size);

	return (__atomic_load_n(&header->ctrl1, __ATOMIC_ACQUIRE) & EFA_WQE_CTRL1_META_DESC) |
	       (__atomic_load_n(&header->ctrl2, __ATOMIC_ACQUIRE) & EFA_WQE_CTRL2_PHASE);
}

void efa_batch_note_fetched(struct efa_qp *qp, const void *slot)
{
	uint32_t index =
		((const uint8_t *)slot - (const uint8_t *)qp->sq.ring.memory) / qp->wqe_size;

	qp->slot_marks[index] = read_mark(qp, index);
}

void efa_batch_restart(struct efa_qp *qp)
{
	for (uint32_t index = 0; index < qp->sq.depth; index++)
		qp->slot_marks[index] = read_mark(qp, index);
}

void efa_batch_check(const struct efa_qp *qp)
{
	uint32_t limit = EFA_MAX_TX_BATCH * EFA_WQE_SIZE_NARROW / qp->wqe_size;
	uint32_t index = (qp->sq.fetched + limit) & (qp->sq.depth - 1);

	/* The doorbell is read after the ring, so it was not rung before that WQE was written. */
	if (qp->base.check && qp->state == IBV_QPS_RTS && limit < qp->sq.depth &&
	    read_mark(qp, index) != qp->slot_marks[index] &&
	    (uint16_t)efa_read_doorbell(&qp->sq.doorbell) == qp->sq.fetched)
		check_batch_too_long(qp->base.check, limit);
}
