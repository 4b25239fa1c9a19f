/*
 * Posting to a receive queue. No doorbell call is needed, because the device reads the ring when a
 * message arrives.
 */
#include "nic/efa/provider/qp.h"

static inline int check_may_post(const struct efa_user_qp *qp, const struct ibv_recv_wr *wr)
{
	const struct ibv_qp *base = &qp->core.base;

	if (unlikely(base->state == IBV_QPS_RESET || base->state == IBV_QPS_ERR))
		return refuse(EINVAL, "QP %u takes no receives in the states RESET and ERR",
			      base->qp_num);
	if (unlikely((uint32_t)wr->num_sge > qp->max_recv_sges))
		return refuse(EINVAL, "a receive has %d SGEs, but the QP's max_recv_sge is %u",
			      wr->num_sge, qp->max_recv_sges);
	if (unlikely(efa_ids_exhausted(&qp->rq.ids)))
		return refuse(ENOMEM, "QP %u has all its %u receives outstanding; poll its CQ",
			      base->qp_num, qp->rq.ids.depth);
	return 0;
}

/* One descriptor for each SGE. Only the first carries the id. */
static inline void push(struct efa_work_queue *rq, const struct ibv_recv_wr *wr)
{
	uint16_t id = efa_ids_take(&rq->ids, wr->wr_id);
	int last = wr->num_sge - 1;

	for (int i = 0; i <= last; i++) {
		struct efa_rx_desc *slot = efa_work_queue_head(rq, sizeof(*slot));
		const struct ibv_sge *sge = &wr->sg_list[i];

		*slot = (struct efa_rx_desc){
			.address = sge->addr,
			.req_id = i == 0 ? id : 0,
			.length = MIN_OF(sge->length, UINT16_MAX),
			.lkey_ctrl = (sge->lkey & EFA_LKEY_MASK) | (i == 0 ? EFA_RX_FIRST : 0) |
				     (i == last ? EFA_RX_LAST : 0),
		};
		rq->produced++;
	}
}

int efa_post_recv(struct ibv_qp *base, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct efa_user_qp *qp = to_efa_qp(base);
	int error = 0;

	efa_work_queue_enter(&qp->rq);
	for (; wr; wr = wr->next) {
		error = check_may_post(qp, wr);
		if (error) {
			*bad = wr;
			break;
		}
		push(&qp->rq, wr);
	}
	efa_work_queue_ring(&qp->rq);
	queue_unlock(&qp->rq.lock);
	return -error;
}
