/* ibv_post_send() and ibv_bind_mw(). */
#include <inttypes.h>

#include "nic/roce/provider/wqe.h"
#include "util/flush_verb.h"
#include "verbs/doorbell_calls.h"

static int set_atomic(struct roce_send_wqe *wqe, const struct ibv_send_wr *wr)
{
	uint64_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	if (length < sizeof(uint64_t) || wr->wr.atomic.remote_addr % sizeof(uint64_t))
		return refuse(EINVAL,
			      "an atomic needs 8 bytes at a multiple of 8, not %" PRIu64
			      " at %#" PRIx64,
			      length, wr->wr.atomic.remote_addr);
	wqe->request.atomic.address = wr->wr.atomic.remote_addr;
	wqe->request.atomic.compare_add = wr->wr.atomic.compare_add;
	wqe->request.atomic.swap = wr->wr.atomic.swap;
	wqe->request.atomic.rkey = wr->wr.atomic.rkey;
	return 0;
}

static NOINLINE int set_uncommon(const struct ibv_qp *qp, struct roce_send_wqe *wqe,
				 const struct ibv_send_wr *wr)
{
	switch ((int)wr->opcode) {
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return set_atomic(wqe, wr);
	case IBV_WR_BIND_MW:
		if (qp->qp_type == IBV_QPT_UD || wr->num_sge || !wr->bind_mw.mw)
			return refuse(EINVAL,
				      "a bind needs an RC or UC QP and a window, and has no SGEs");
		roce_set_bind(wqe, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
		return 0;
	case IBV_WR_ATOMIC_WRITE:
	case WR_FLUSH:
		return refuse(EINVAL,
			      "an atomic write or a flush can be posted only with ibv_wr_*()");
	default:
		return 0;
	}
}

static inline int write_wqe(struct roce_user_qp *qp, struct roce_send_wqe *wqe,
			    const struct ibv_send_wr *wr)
{
	int error = 0;

	roce_begin_wqe(wqe, wr->wr_id, wr->opcode, wr->send_flags);
	wqe->request.immediate = wr->imm_data;
	if (!(wr->send_flags & IBV_SEND_INLINE) ||
	    unlikely((uint32_t)wr->num_sge > qp->cap.max_send_sge))
		error = roce_set_sges(qp, wqe, wr->sg_list, (uint32_t)wr->num_sge, EINVAL);
	else
		for (int i = 0; !error && i < wr->num_sge; i++)
			error = roce_add_inline_data(qp, wqe, pointer_from(wr->sg_list[i].addr),
						     wr->sg_list[i].length, EINVAL);
	if (unlikely(error))
		return error;
	if (unlikely(wr->opcode > IBV_WR_RDMA_READ))
		return set_uncommon(&qp->core.base, wqe, wr);
	if (qp->core.base.qp_type == IBV_QPT_UD) {
		/* For any other opcode the AH's place holds a remote address. */
		bool is_send = wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM;

		roce_set_datagram_address(wqe, is_send ? wr->wr.ud.ah : NULL, wr->wr.ud.remote_qpn,
					  wr->wr.ud.remote_qkey);
	} else {
		wqe->request.rdma.address = wr->wr.rdma.remote_addr;
		wqe->request.rdma.rkey = wr->wr.rdma.rkey;
	}
	return 0;
}

int roce_user_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct roce_user_qp *own = to_roce_qp(qp);
	struct roce_user_ring *ring = &own->sends;
	int error = roce_check_may_send(qp);
	uint32_t index;

	queue_lock(&ring->lock);
	for (index = roce_producer(ring); wr && !error;
	     wr = wr->next, index = roce_next(ring, index)) {
		error = write_wqe(own, roce_slot(ring, index), wr);
		if (likely(!error))
			error = roce_check_room(own, index, ENOMEM);
		if (unlikely(error))
			break;
	}
	roce_produce(ring, index);
	queue_unlock(&ring->lock);
	verbsim_sq_doorbell(qp->handle);
	if (unlikely(error) && bad)
		*bad = wr;
	return -error;
}

int roce_user_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw = { mw, ibv_inc_rkey(mw->rkey), bind->bind_info },
	};
	int status;

	if (bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED)
		return verb_status(refuse(EINVAL, "only a type 2 window can be zero-based"));
	status = roce_user_post_send(qp, &wr, NULL);
	if (!status)
		mw->rkey = wr.bind_mw.rkey;
	return verb_status(-status);
}
