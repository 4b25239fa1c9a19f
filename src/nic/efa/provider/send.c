/*
 * Posting to a send queue. ibv_post_send() can only send; RDMA read and write exist only as
 * ibv_wr_*(). Both build a WQE in private memory, so that the ring never holds a refused one.
 */
#include <stdlib.h>

#include "nic/efa/provider/qp.h"
#include "util/verb_names.h"
#include "verbs/doorbell_calls.h"

static inline int check_may_post(const struct efa_user_qp *qp, unsigned flags)
{
	const struct ibv_qp *base = &qp->core.base;

	if (unlikely(base->state != IBV_QPS_RTS && base->state != IBV_QPS_SQD))
		return refuse(EINVAL, "QP %u cannot send in %s; move it to RTS", base->qp_num,
			      qp_state_name(base->state));
	if (unlikely(!(flags & IBV_SEND_SIGNALED) && !qp->sq.signal_all))
		return refuse(EINVAL,
			      "EFA signals all requests; set IBV_SEND_SIGNALED or sq_sig_all");
	if (unlikely(flags & ~(IBV_SEND_SIGNALED | IBV_SEND_INLINE)))
		return refuse(EINVAL, "of the send flags %#x, EFA knows only SIGNALED and INLINE",
			      flags);
	if (unlikely(efa_ids_exhausted(&qp->sq.queue.ids)))
		return refuse(ENOMEM, "QP %u has all its %u sends outstanding; poll its CQ",
			      base->qp_num, qp->sq.queue.ids.depth);
	return 0;
}

static inline void ring_doorbell(struct efa_send_queue *sq)
{
	efa_work_queue_ring(&sq->queue);
	sq->pending_wqes = 0;
}

static inline void push(struct efa_send_queue *sq, struct efa_wqe *wqe)
{
	wqe->header.ctrl2 |= field_prep(EFA_WQE_CTRL2_PHASE, efa_sq_phase(sq));
	efa_wqe_copy(efa_work_queue_head(&sq->queue, sq->format.size), wqe, &sq->format);
	sq->queue.produced++;
	if (++sq->pending_wqes == sq->max_batch)
		ring_doorbell(sq);
}

/* Unlocks before the doorbell call, which runs the device, so that other threads can post. */
static inline void finish_posting(struct efa_user_qp *qp, bool pushed_any)
{
	if (qp->sq.pending_wqes)
		ring_doorbell(&qp->sq);
	queue_unlock(&qp->sq.queue.lock);
	if (pushed_any)
		verbsim_sq_doorbell(qp->core.base.handle);
}

/* ibv_post_send() */

static inline int set_data_from(struct efa_request *request, const struct ibv_send_wr *wr)
{
	int error;

	if (!(wr->send_flags & IBV_SEND_INLINE) || unlikely(wr->num_sge < 0))
		return efa_request_set_sges(request, wr->sg_list, wr->num_sge);
	error = efa_request_start_inline(request);
	for (int i = 0; i < wr->num_sge && !error; i++)
		error = efa_request_append_inline(request, pointer_from(wr->sg_list[i].addr),
						  wr->sg_list[i].length);
	return error;
}

static inline int post_one(struct efa_user_qp *qp, const struct ibv_send_wr *wr)
{
	struct efa_request request;
	struct efa_wqe wqe;
	int error = check_may_post(qp, wr->send_flags);

	if (error)
		return error;
	if (unlikely(wr->opcode != IBV_WR_SEND && wr->opcode != IBV_WR_SEND_WITH_IMM))
		return refuse(EINVAL, "on EFA, opcode %d cannot be posted; RDMA needs ibv_wr_*()",
			      wr->opcode);

	efa_request_open(&request, &wqe, &qp->sq.format, EFA_OP_SEND);
	if (wr->opcode == IBV_WR_SEND_WITH_IMM)
		efa_request_set_immediate(&request, wr->imm_data);
	error = set_data_from(&request, wr);
	if (!error)
		error = efa_request_set_destination(&request, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
						    wr->wr.ud.remote_qkey);
	if (error)
		return error;
	efa_ids_take_for_wqe(&qp->sq.queue.ids, wr->wr_id, request.header);
	push(&qp->sq, &wqe);
	return 0;
}

int efa_post_send(struct ibv_qp *base, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct efa_user_qp *qp = to_efa_qp(base);
	const struct ibv_send_wr *first = wr;
	int error = 0;

	efa_work_queue_enter(&qp->sq.queue);
	for (; wr; wr = wr->next) {
		error = post_one(qp, wr);
		if (error) {
			*bad = wr;
			break;
		}
	}
	finish_posting(qp, wr != first);
	return -error;
}

/* ibv_wr_*(): the batch */

static inline struct efa_user_qp *qp_of(struct ibv_qp_ex *ex)
{
	return to_efa_qp(&ex->qp_base);
}

static inline struct efa_batch *batch_of(struct ibv_qp_ex *ex)
{
	return &qp_of(ex)->sq.batch;
}

static void wr_start(struct ibv_qp_ex *ex)
{
	struct efa_send_queue *sq = &qp_of(ex)->sq;

	efa_work_queue_enter(&sq->queue);
	sq->batch.count = 0;
	sq->batch.error = 0;
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	struct efa_send_queue *sq = &qp_of(ex)->sq;

	efa_ids_untake(&sq->queue.ids, sq->batch.count);
	queue_unlock(&sq->queue.lock);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct efa_user_qp *qp = qp_of(ex);
	const struct efa_batch *batch = &qp->sq.batch;
	int error = batch->error;

	if (unlikely(error)) {
		wr_abort(ex);
		return -error;
	}
	for (uint32_t i = 0; i < batch->count; i++)
		push(&qp->sq, &batch->wqes[i]);
	finish_posting(qp, batch->count);
	return 0;
}

/* ibv_wr_*(): the operations */

/* Adds a request to the batch. NULL if the batch has failed. */
static inline struct efa_request *begin(struct ibv_qp_ex *ex, enum efa_op op)
{
	struct efa_send_queue *sq = &qp_of(ex)->sq;
	struct efa_batch *batch = &sq->batch;

	if (likely(!batch->error))
		batch->error = check_may_post(qp_of(ex), ex->wr_flags);
	if (unlikely(batch->error))
		return NULL;
	efa_request_open(&batch->request, &batch->wqes[batch->count++], &sq->format, op);
	efa_ids_take_for_wqe(&sq->queue.ids, ex->wr_id, batch->request.header);
	return &batch->request;
}

static inline struct efa_request *begin_rdma(struct ibv_qp_ex *ex, enum efa_op op, uint32_t rkey,
					     uint64_t address)
{
	struct efa_request *request = begin(ex, op);

	if (request)
		efa_request_set_remote(request, rkey, address);
	return request;
}

static void wr_send(struct ibv_qp_ex *ex)
{
	begin(ex, EFA_OP_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 immediate)
{
	struct efa_request *request = begin(ex, EFA_OP_SEND);

	if (request)
		efa_request_set_immediate(request, immediate);
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
	begin_rdma(ex, EFA_OP_RDMA_READ, rkey, address);
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
	begin_rdma(ex, EFA_OP_RDMA_WRITE, rkey, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			      __be32 immediate)
{
	struct efa_request *request = begin_rdma(ex, EFA_OP_RDMA_WRITE, rkey, address);

	if (request)
		efa_request_set_immediate(request, immediate);
}

/* ibv_wr_*(): the setters */

/* Whether the batch has a request for a setter to change, and has not failed. */
static inline bool is_building(struct efa_batch *batch)
{
	if (unlikely(!batch->count) && !batch->error)
		batch->error =
			refuse(EINVAL, "ibv_wr_set_*() must follow an operation's ibv_wr_*()");
	return likely(!batch->error);
}

static void wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct efa_batch *batch = batch_of(ex);

	if (is_building(batch))
		batch->error = efa_request_set_destination(&batch->request, ah, qpn, qkey);
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t address, uint32_t length)
{
	struct ibv_sge sge = { .addr = address, .length = length, .lkey = lkey };
	struct efa_batch *batch = batch_of(ex);

	if (is_building(batch))
		efa_request_set_sge(&batch->request, &sge);
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sges)
{
	struct efa_batch *batch = batch_of(ex);

	if (is_building(batch))
		batch->error = efa_request_set_sges(&batch->request, sges, count);
}

static inline void wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
					   const struct ibv_data_buf *pieces)
{
	struct efa_batch *batch = batch_of(ex);

	if (is_building(batch))
		batch->error = efa_request_start_inline(&batch->request);
	for (size_t i = 0; i < count && !batch->error; i++)
		batch->error = efa_request_append_inline(&batch->request, pieces[i].addr,
							 pieces[i].length);
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *bytes, size_t length)
{
	wr_set_inline_data_list(ex, 1, &(struct ibv_data_buf){ .addr = bytes, .length = length });
}

static void wr_set_processing_hints(struct efadv_qp *direct, uint32_t hints)
{
	struct efa_batch *batch = &container_of(direct, struct efa_user_qp, direct)->sq.batch;

	if (is_building(batch))
		efa_request_set_hints(&batch->request, hints);
}

int efa_set_wr_ops(struct efa_user_qp *qp, uint64_t send_ops, uint64_t wr_flags)
{
	struct ibv_qp_ex *ex = &qp->core.ex;

	qp->sq.batch.wqes =
		aligned_alloc(CACHE_LINE, qp->sq.queue.entries * sizeof(struct efa_wqe));
	if (!qp->sq.batch.wqes)
		return -ENOMEM;
	qp->core.has_builders = true;
	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;
	ex->wr_set_ud_addr = wr_set_ud_addr;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_set_inline_data = wr_set_inline_data;
	ex->wr_set_inline_data_list = wr_set_inline_data_list;

	if (send_ops & IBV_QP_EX_WITH_SEND)
		ex->wr_send = wr_send;
	if (send_ops & IBV_QP_EX_WITH_SEND_WITH_IMM)
		ex->wr_send_imm = wr_send_imm;
	if (send_ops & IBV_QP_EX_WITH_RDMA_READ)
		ex->wr_rdma_read = wr_rdma_read;
	if (send_ops & IBV_QP_EX_WITH_RDMA_WRITE)
		ex->wr_rdma_write = wr_rdma_write;
	if (send_ops & IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM)
		ex->wr_rdma_write_imm = wr_rdma_write_imm;
	if (wr_flags & EFADV_WR_EX_WITH_PROCESSING_HINTS)
		qp->direct.wr_set_processing_hints = wr_set_processing_hints;
	verbsim_wrap_qp(ex, 0);
	return 0;
}
