/* Polling a CQ. A poll that finds nothing takes no lock, and runs the device on its thread. */
#include "nic/efa/provider/cq.h"
#include "nic/efa/provider/cqe.h"
#include "nic/efa/provider/qp.h"
#include "verbs/doorbell_calls.h"

/* Increments a count that has one writer at a time, and so needs no locked instruction. */
static inline void count_one(_Atomic uint32_t *count)
{
	atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
			      memory_order_relaxed);
}

/* The sub-CQ's next CQE, or NULL. The device writes a CQE's first word last, with release. */
static inline const struct efa_cqe *peek(const struct efa_user_cq *cq, const struct efa_sub_cq *sub)
{
	uint32_t consumed = atomic_load_explicit(&sub->consumed, memory_order_relaxed);
	const struct efa_cqe *cqe = &sub->ring[consumed & (cq->depth - 1)];
	uint32_t head = __atomic_load_n((const uint32_t *)cqe, __ATOMIC_ACQUIRE);
	bool phase = (head >> 8 * offsetof(struct efa_cqe, flags)) & EFA_CQE_PHASE;
	bool is_even_lap = !(consumed & cq->depth);

	return phase == is_even_lap ? cqe : NULL;
}

static inline bool has_cqe(const struct efa_user_cq *cq)
{
	for (unsigned i = 0; i < cq->sub_cq_count; i++)
		if (peek(cq, &cq->sub_cqs[i]))
			return true;
	return false;
}

static inline bool has_cqe_after_driving(const struct efa_user_cq *cq)
{
	return has_cqe(cq) || (verbsim_drive(cq->base.handle) && has_cqe(cq));
}

static inline const struct efa_cqe *consume(struct efa_user_cq *cq)
{
	for (unsigned tried = 0; tried < cq->sub_cq_count; tried++) {
		struct efa_sub_cq *sub = &cq->sub_cqs[cq->next_sub_cq];
		const struct efa_cqe *cqe = peek(cq, sub);

		if (++cq->next_sub_cq == cq->sub_cq_count)
			cq->next_sub_cq = 0;
		if (cqe) {
			count_one(&sub->consumed);
			count_one(&cq->consumed);
			return cqe;
		}
	}
	return NULL;
}

static int refuse_stale(const struct efa_cqe *cqe)
{
	return refuse(EINVAL, "a completion outlived its QP, %u; drain a CQ before destroying QPs",
		      cqe->qp_num);
}

/* Makes the next CQE the current one. -ENOENT if there is none, -EINVAL if its QP has gone. */
static inline int advance(struct efa_user_cq *cq, uint64_t *wr_id)
{
	const struct efa_cqe *cqe = consume(cq);
	struct efa_request_ids *ids;
	struct efa_user_qp *qp;

	cq->current = cqe;
	if (!cqe)
		return -ENOENT;
	qp = atomic_load_explicit(&efa_slot_of(to_efa_context(cq->base.context), cqe->qp_num)->qp,
				  memory_order_acquire);
	if (unlikely(!qp || qp->core.base.qp_num != cqe->qp_num))
		return refuse_stale(cqe);
	if (efa_cqe_is_unsolicited(cqe)) {
		*wr_id = 0;
		return 0;
	}
	ids = efa_cqe_is_send(cqe) ? &qp->sq.queue.ids : &qp->rq.ids;
	if (ids->are_64_bit)
		*wr_id = efa_cqe_64_bit_id(cqe);
	else if (likely(efa_ids_is_current(ids, cqe->req_id)))
		*wr_id = efa_ids_wr_id(ids, cqe->req_id);
	else
		return refuse_stale(cqe);
	cq->current_ids = ids;
	cq->current_id = cqe->req_id;
	return 0;
}

/* The program is done with the current CQE, so its request id can be reused. */
static inline void retire(struct efa_user_cq *cq)
{
	if (cq->current_ids)
		efa_ids_give_back(cq->current_ids, cq->current_id);
	cq->current_ids = NULL;
}

int efa_poll_cq(struct ibv_cq *base, int limit, struct ibv_wc *wcs)
{
	struct efa_user_cq *cq = to_efa_cq(base);
	int error = 0;
	int count;

	if (!has_cqe_after_driving(cq))
		return 0;
	queue_lock(&cq->lock);
	for (count = 0; count < limit; count++) {
		error = advance(cq, &wcs[count].wr_id);
		if (error)
			break;
		efa_cqe_to_wc(cq->current, &wcs[count]);
		retire(cq);
	}
	if (count)
		efa_cq_ring_doorbell(cq, false);
	queue_unlock(&cq->lock);
	return count || error == -ENOENT ? count : error;
}

/* Extended polling: ibv_start_poll() and the related calls */

static inline struct efa_user_cq *cq_of(struct ibv_cq_ex *ex)
{
	return container_of(ex, struct efa_user_cq, ex);
}

static inline int load_next_cqe(struct efa_user_cq *cq)
{
	int error = advance(cq, &cq->ex.wr_id);

	if (!error)
		cq->ex.status = efa_cqe_status(cq->current);
	return -error;
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	struct efa_user_cq *cq = cq_of(ex);
	int status;

	if (unlikely(attr->comp_mask))
		return -efa_check_unset("a poll's comp_mask", attr->comp_mask);
	if (!has_cqe_after_driving(cq))
		return ENOENT;
	queue_lock(&cq->lock);
	status = load_next_cqe(cq);
	if (unlikely(status))
		queue_unlock(&cq->lock);
	return status;
}

static int next_poll(struct ibv_cq_ex *ex)
{
	struct efa_user_cq *cq = cq_of(ex);

	/*
	 * Most programs stop at the first ENOENT, so that call does not run the device. A program
	 * that calls again is waiting for a completion, so the device runs then.
	 */
	if (!cq->current)
		verbsim_drive(cq->base.handle);
	retire(cq);
	return load_next_cqe(cq);
}

static void end_poll(struct ibv_cq_ex *ex)
{
	struct efa_user_cq *cq = cq_of(ex);

	retire(cq);
	efa_cq_ring_doorbell(cq, false);
	queue_unlock(&cq->lock);
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *ex)
{
	return efa_cqe_opcode(cq_of(ex)->current);
}

static uint32_t read_vendor_err(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current->status;
}

static unsigned read_wc_flags(struct ibv_cq_ex *ex)
{
	return efa_cqe_wc_flags(cq_of(ex)->current);
}

static uint32_t read_byte_len(struct ibv_cq_ex *ex)
{
	const struct efa_cqe *cqe = cq_of(ex)->current;

	return efa_cqe_is_send(cqe) ? 0 : efa_cqe_length(cqe);
}

static __be32 read_imm_data(struct ibv_cq_ex *ex)
{
	return htobe32(cq_of(ex)->current->immediate);
}

static uint32_t read_qp_num(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current->qp_num;
}

static uint32_t read_src_qp(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current->src_qp_num;
}

/* EFA has no LIDs. The slid is the number of the receiver's AH for the sender. */
static uint32_t read_slid(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current->ah;
}

/* The service level and the path bits, which a CQE does not carry. */
static uint8_t read_zero(struct ibv_cq_ex *ex)
{
	(void)ex;
	return 0;
}

static const struct efa_cqe *current_of(struct efadv_cq *direct)
{
	return container_of(direct, struct efa_user_cq, direct)->current;
}

static int read_sgid(struct efadv_cq *direct, union ibv_gid *sgid)
{
	const struct efa_cqe *cqe = current_of(direct);

	if (cqe->ah != EFA_AH_UNKNOWN)
		return -ENOENT;
	memcpy(sgid->raw, cqe->src_addr, sizeof(sgid->raw));
	return 0;
}

static bool is_unsolicited(struct efadv_cq *direct)
{
	return efa_cqe_is_unsolicited(current_of(direct));
}

void efa_set_poll_ops(struct efa_user_cq *cq, uint64_t wc_flags, uint64_t direct_wc_flags)
{
	struct ibv_cq_ex *ex = &cq->ex;

	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_wc_flags = read_wc_flags;

	if (wc_flags & IBV_WC_EX_WITH_BYTE_LEN)
		ex->read_byte_len = read_byte_len;
	if (wc_flags & IBV_WC_EX_WITH_IMM)
		ex->read_imm_data = read_imm_data;
	if (wc_flags & IBV_WC_EX_WITH_QP_NUM)
		ex->read_qp_num = read_qp_num;
	if (wc_flags & IBV_WC_EX_WITH_SRC_QP)
		ex->read_src_qp = read_src_qp;
	if (wc_flags & IBV_WC_EX_WITH_SLID)
		ex->read_slid = read_slid;
	if (wc_flags & IBV_WC_EX_WITH_SL)
		ex->read_sl = read_zero;
	if (wc_flags & IBV_WC_EX_WITH_DLID_PATH_BITS)
		ex->read_dlid_path_bits = read_zero;
	if (direct_wc_flags & EFADV_WC_EX_WITH_SGID)
		cq->direct.wc_read_sgid = read_sgid;
	if (direct_wc_flags & EFADV_WC_EX_WITH_IS_UNSOLICITED)
		cq->direct.wc_is_unsolicited = is_unsolicited;
}
