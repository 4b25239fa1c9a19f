/* ibv_wr_*(). A batch holds the send queue's lock, and its first error makes all of it fail. */
#include "nic/roce/provider/wqe.h"
#include "util/flush_verb.h"
#include "verbs/doorbell_calls.h"

static struct roce_user_qp *qp_of(struct ibv_qp_ex *ex)
{
	return to_roce_qp(&ex->qp_base);
}

/* The ring's one empty slot takes a WQE that has no room, so that callers need no test. */
static struct roce_work_request *begin(struct ibv_qp_ex *ex, uint32_t opcode)
{
	struct roce_user_qp *qp = qp_of(ex);

	qp->wqe = roce_slot(&qp->sends, qp->next_index);
	if (likely(!qp->batch_error))
		qp->batch_error = roce_check_room(qp, qp->next_index, ENOSPC);
	if (likely(!qp->batch_error))
		qp->next_index = roce_next(&qp->sends, qp->next_index);
	/* The setter that follows says whether the data is inline. */
	roce_begin_wqe(qp->wqe, ex->wr_id, opcode, ex->wr_flags & ~IBV_SEND_INLINE);
	qp->wqe->request.ud.ah_number = 0;
	return &qp->wqe->request;
}

static struct roce_work_request *begin_rdma(struct ibv_qp_ex *ex, uint32_t opcode, uint32_t rkey,
					    uint64_t address)
{
	struct roce_work_request *request = begin(ex, opcode);

	request->rdma.address = address;
	request->rdma.rkey = rkey;
	return request;
}

static void wr_send(struct ibv_qp_ex *ex)
{
	begin(ex, IBV_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 immediate)
{
	begin(ex, IBV_WR_SEND_WITH_IMM)->immediate = immediate;
}

static void wr_send_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	begin(ex, IBV_WR_SEND_WITH_INV)->invalidate_rkey = rkey;
}

static void wr_local_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	begin(ex, IBV_WR_LOCAL_INV)->invalidate_rkey = rkey;
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
	begin_rdma(ex, IBV_WR_RDMA_READ, rkey, address);
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
	begin_rdma(ex, IBV_WR_RDMA_WRITE, rkey, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			      __be32 immediate)
{
	begin_rdma(ex, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address)->immediate = immediate;
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			      uint64_t compare, uint64_t swap)
{
	struct roce_work_request *request = begin(ex, IBV_WR_ATOMIC_CMP_AND_SWP);

	request->atomic = (__typeof__(request->atomic)){ address, compare, swap, rkey };
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address, uint64_t add)
{
	struct roce_work_request *request = begin(ex, IBV_WR_ATOMIC_FETCH_AND_ADD);

	request->atomic = (__typeof__(request->atomic)){ address, add, 0, rkey };
}

static void wr_atomic_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			    const void *bytes)
{
	begin_rdma(ex, IBV_WR_ATOMIC_WRITE, rkey, address);
	memcpy(qp_of(ex)->wqe->buffers.sges, bytes, sizeof(uint64_t));
}

static void wr_flush(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address, size_t length,
		     uint8_t placement, uint8_t selectivity)
{
	struct roce_work_request *request = begin(ex, WR_FLUSH);
	struct roce_user_qp *qp = qp_of(ex);

	request->flush = (__typeof__(request->flush)){ address, 0, rkey, placement, selectivity };
	qp->wqe->buffers.length = (uint32_t)length;
	if (length > UINT32_MAX && !selectivity)
		qp->batch_error = refuse(
			EINVAL, "a flush's range has %zu bytes, but must have under 4 GiB", length);
}

static void wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	begin(ex, IBV_WR_BIND_MW);
	roce_set_bind(qp_of(ex)->wqe, mw, rkey, info);
}

static bool may_set(struct roce_user_qp *qp)
{
	if (unlikely(!qp->wqe) && !qp->batch_error)
		qp->batch_error =
			refuse(EINVAL, "ibv_wr_set_*() must follow a call such as ibv_wr_send()");
	return !qp->batch_error;
}

static void wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	if (may_set(qp_of(ex)))
		roce_set_datagram_address(qp_of(ex)->wqe, ah, qpn, qkey);
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sges)
{
	struct roce_user_qp *qp = qp_of(ex);

	if (may_set(qp))
		qp->batch_error = roce_set_sges(qp, qp->wqe, sges, count, ENOSPC);
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t address, uint32_t length)
{
	wr_set_sge_list(ex, 1, &(struct ibv_sge){ address, length, lkey });
}

static void wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
				    const struct ibv_data_buf *buffers)
{
	struct roce_user_qp *qp = qp_of(ex);

	for (size_t i = 0; i < count && may_set(qp); i++) {
		qp->wqe->request.flags |= IBV_SEND_INLINE;
		qp->batch_error = roce_add_inline_data(qp, qp->wqe, buffers[i].addr,
						       buffers[i].length, ENOSPC);
	}
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *bytes, size_t length)
{
	wr_set_inline_data_list(ex, 1, &(struct ibv_data_buf){ bytes, length });
}

static void wr_start(struct ibv_qp_ex *ex)
{
	struct roce_user_qp *qp = qp_of(ex);

	queue_lock(&qp->sends.lock);
	qp->next_index = roce_producer(&qp->sends);
	qp->wqe = NULL;
	qp->batch_error = roce_check_may_send(&ex->qp_base);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct roce_user_qp *qp = qp_of(ex);
	int error = qp->batch_error;

	if (likely(!error))
		roce_produce(&qp->sends, qp->next_index);
	queue_unlock(&qp->sends.lock);
	if (likely(!error))
		verbsim_sq_doorbell(ex->qp_base.handle);
	return -error;
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	queue_unlock(&qp_of(ex)->sends.lock);
}

void roce_set_builders(struct ibv_qp_ex *qp)
{
	qp->wr_send = wr_send;
	qp->wr_send_imm = wr_send_imm;
	qp->wr_send_inv = wr_send_inv;
	qp->wr_local_inv = wr_local_inv;
	qp->wr_rdma_read = wr_rdma_read;
	qp->wr_rdma_write = wr_rdma_write;
	qp->wr_rdma_write_imm = wr_rdma_write_imm;
	qp->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	qp->wr_atomic_fetch_add = wr_atomic_fetch_add;
	qp->wr_atomic_write = wr_atomic_write;
	*wr_flush_of(qp) = wr_flush;
	qp->wr_bind_mw = wr_bind_mw;
	qp->wr_set_ud_addr = wr_set_ud_addr;
	qp->wr_set_sge = wr_set_sge;
	qp->wr_set_sge_list = wr_set_sge_list;
	qp->wr_set_inline_data = wr_set_inline_data;
	qp->wr_set_inline_data_list = wr_set_inline_data_list;
	qp->wr_start = wr_start;
	qp->wr_complete = wr_complete;
	qp->wr_abort = wr_abort;
	verbsim_wrap_qp(qp, IBV_QP_EX_WITH_ATOMIC_WRITE | QP_EX_WITH_FLUSH);
}
