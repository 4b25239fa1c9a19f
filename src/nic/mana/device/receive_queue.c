/*
 * Taking posted receives, and completing them. The ring is read only when a message needs it.
 *
 * The built-in provider stores a WQE's control word last. Stock libmana stores it first, and is
 * ready for the completion only after writing the last SGE. Its post is known to be complete once a
 * doorbell points past the WQE, or the next WQE has been started. Failing that, we check that the
 * WQE looks complete, and allow for the post being still in progress.
 */
#include <sys/syscall.h>
#include <unistd.h>

#include "nic/mana/device/device.h"

#define HOLD_STEP_NS (50 * NS_PER_US)
#define COOKIE_MAY_RACE (UINT64_C(1) << 32)

void mana_rq_sample_doorbell(const struct mana_qp *qp)
{
	uint32_t index;
	struct mana_qp *named = mana_read_doorbell(qp, MANA_DOORBELL_RECV, &index);

	if (named && mana_ring_is_ahead(&named->rq.ring, index))
		named->rq.doorbell_index = index;
}

static bool is_known_complete(struct mana_qp *qp, uint32_t control)
{
	struct mana_receive_queue *rq = &qp->rq;
	unsigned count = mana_recv_sge_count(control);

	if (likely(rq->writes_control_last) ||
	    (count && mana_ring_control(&rq->ring, (uint32_t)mana_recv_wqe_units(count))))
		return true;
	mana_rq_sample_doorbell(qp);
	return mana_ring_is_ahead(&rq->ring, rq->doorbell_index);
}

/* With only one thread there is no race, since it cannot poll in the middle of its own post. */
bool mana_rq_may_race(struct mana_qp *qp)
{
	return !is_known_complete(qp, mana_ring_control(&qp->rq.ring, 0)) &&
	       engine_program_has_threads();
}

/* Returns the number of SGEs, or 0 for a malformed WQE. */
static unsigned copy_wqe(struct mana_receive_queue *rq)
{
	unsigned count = mana_recv_sge_count(mana_ring_control(&rq->ring, 0));

	mana_ring_copy_sges(&rq->ring, sizeof(struct mana_recv_wqe), rq->sges, count);
	return count;
}

/*
 * Waits for a WQE that may be half written. The packet is held meanwhile, because an RNR NAK could
 * fail its sender. The posting thread needs none of our locks, so it can finish.
 */
static NOINLINE unsigned copy_wqe_when_complete(struct mana_qp *qp)
{
	const struct timespec step = timespec_from_ns(HOLD_STEP_NS);
	uint64_t give_up_ns = clock_now_ns() + MANA_POST_GRACE_NS;

	for (;;) {
		bool is_final = is_known_complete(qp, mana_ring_control(&qp->rq.ring, 0)) ||
				clock_now_ns() >= give_up_ns;
		unsigned count = copy_wqe(&qp->rq);

		if (is_final || mana_sges_look_written(qp->rq.sges, count))
			return count;
		/* Not nanosleep(), which is a cancellation point. */
		(void)syscall(SYS_nanosleep, &step, NULL);
	}
}

enum ib_status mana_rq_take(struct rc_qp *rc, struct ib_receive *receive)
{
	struct mana_qp *qp = mana_qp_of_rc(rc);
	struct mana_receive_queue *rq = &qp->rq;
	uint32_t control = mana_ring_control(&rq->ring, 0);
	unsigned count;

	if (unlikely(!control))
		return IB_NO_RECEIVE;
	receive->cookie = rq->ring.next;
	if (likely(is_known_complete(qp, control))) {
		count = copy_wqe(rq);
	} else {
		count = copy_wqe_when_complete(qp);
		receive->cookie |= mana_rq_may_race(qp) ? COOKIE_MAY_RACE : 0;
	}
	if (unlikely(!count))
		return IB_MALFORMED_WORK;
	receive->buffers = (struct ib_sge_list){ rq->sges, count };
	if (unlikely(qp->base.check))
		check_receive_taken(qp->base.check, receive->buffers);
	mana_ring_erase(&rq->ring, (uint32_t)mana_recv_wqe_units(count));
	if (!mana_ring_is_ahead(&rq->ring, rq->doorbell_index))
		rq->doorbell_index = rq->ring.next;
	return IB_OK;
}

/*
 * Writes again a CQE that may have raced with its post. libmana drops a CQE that comes before the
 * post has finished, and also drops a duplicate, so exactly one copy takes effect.
 */
void mana_rq_repeat(struct mana_receive_queue *rq)
{
	if (likely(!rq->repeat_pending))
		return;
	rq->repeat_pending = false;
	mana_cq_post(rq->cq, &rq->repeat);
}

void mana_rq_on_received(struct rc_qp *rc, const struct ib_recv_completion *recv_completion)
{
	static const uint8_t types[IB_OPERATION_COUNT] = {
		[IB_SEND] = MANA_CQE_SEND,
		[IB_SEND_WITH_IMM] = MANA_CQE_SEND_IMM,
		[IB_WRITE_WITH_IMM] = MANA_CQE_WRITE_IMM,
	};
	struct mana_qp *qp = mana_qp_of_rc(rc);
	const struct mana_cqe cqe = {
		.kind = types[recv_completion->operation],
		.length = recv_completion->length,
		.psn = recv_completion->psn,
		.immediate = recv_completion->immediate,
		.wqe_offset = (uint32_t)recv_completion->cookie * MANA_UNIT,
		.owner = mana_queue_id(qp, MANA_ROLE_RESPONDER_RQ),
	};

	if (unlikely(recv_completion->status != IB_OK)) {
		mana_note_receive_error(qp, recv_completion->status);
		return;
	}
	count_event(nic_counters(&qp->device->base),
		    cqe.kind == MANA_CQE_WRITE_IMM ? COUNTER_RX_WRITES : COUNTER_RX_SENDS);
	mana_rq_repeat(&qp->rq);
	if (unlikely(qp->base.check))
		check_receive_reported(qp->base.check);
	mana_cq_post(qp->rq.cq, &cqe);
	if (unlikely(recv_completion->cookie & COOKIE_MAY_RACE)) {
		qp->rq.repeat = cqe;
		qp->rq.repeat_pending = true;
		mana_qp_recheck_after(qp, MANA_POST_GRACE_NS);
	}
}
