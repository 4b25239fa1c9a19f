/* Making, modifying and destroying QPs. */
#include "nic/mana/provider/qp.h"

#include <stdlib.h>

#include "nic/mana/provider/cq.h"
#include "util/verb_names.h"

/* Creation */

static int check_kind(const struct ibv_qp_init_attr_ex *attr)
{
	if (attr->qp_type != IBV_QPT_RC && attr->qp_type != IBV_QPT_UC)
		return refuse(EOPNOTSUPP, "qp_type is %s, but only RC and UC are offered",
			      qp_type_name(attr->qp_type));
	if (attr->comp_mask != IBV_QP_INIT_ATTR_PD)
		return refuse(EOPNOTSUPP,
			      "comp_mask is %#x, but MANA has no extended QPs; use ibv_create_qp",
			      attr->comp_mask);
	if (!attr->send_cq || !attr->recv_cq)
		return refuse(EINVAL, "a QP needs both a send CQ and a receive CQ");
	return 0;
}

/*
 * Every WQE has at least one SGE, and a send WQE may have a slot for an immediate besides. A queue
 * that the QP's type lacks keeps a size of 0.
 */
static int size_queues(const struct ibv_qp_init_attr_ex *attr, uint32_t sizes[MANA_RC_QUEUES])
{
	const struct ibv_qp_cap *cap = &attr->cap;
	uint64_t send_units = mana_send_wqe_units((uint64_t)MAX_OF(cap->max_send_sge, 1) + 1);
	uint64_t recv_units = mana_recv_wqe_units(MAX_OF(cap->max_recv_sge, 1));
	uint32_t sends, receives;
	int error =
		mana_buffer_size("max_send_wr", cap->max_send_wr, send_units * MANA_UNIT, &sends);

	if (!error)
		error = mana_buffer_size("max_recv_wr", cap->max_recv_wr, recv_units * MANA_UNIT,
					 &receives);
	if (error)
		return error;
	if (attr->qp_type == IBV_QPT_UC) {
		sizes[MANA_UC_SQ] = sends;
		sizes[MANA_UC_RQ] = receives;
		return mana_buffer_size("max_send_wr", cap->max_send_wr,
					mana_send_wqe_units(2) * MANA_UNIT,
					&sizes[MANA_UC_MEMORY_SQ]);
	}
	sizes[MANA_REQUESTER_SQ] = sends + sizeof(struct mana_rollback);
	sizes[MANA_RESPONDER_SQ] = MANA_PAGE_SIZE;
	sizes[MANA_REQUESTER_RQ] = MANA_PAGE_SIZE;
	sizes[MANA_RESPONDER_RQ] = receives;
	return 0;
}

static int alloc_queues(struct mana_user_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	uint32_t sizes[MANA_RC_QUEUES] = { 0 };
	int error = size_queues(attr, sizes);

	for (int queue = 0; !error && queue < MANA_RC_QUEUES && sizes[queue]; queue++)
		error = mana_buffer_alloc(&qp->buffers[queue], sizes[queue]);
	if (!error)
		error = mana_shadow_init(&qp->requester.side.pending, attr->cap.max_send_wr);
	return error ? error : mana_shadow_init(&qp->responder.pending, attr->cap.max_recv_wr);
}

static void free_qp(struct mana_user_qp *qp)
{
	mana_shadow_free(&qp->responder.pending);
	mana_shadow_free(&qp->requester.side.pending);
	for (int queue = 0; queue < MANA_RC_QUEUES; queue++)
		verbsim_cmd_unmap(&qp->buffers[queue]);
	free(qp);
}

/* The rollback block is smaller than a unit, so the division leaves it out of the ring. */
static void init_ring(struct mana_work_queue *wq, const struct device_memory *buffer)
{
	wq->ring = buffer->start;
	wq->units = buffer->size / MANA_UNIT;
}

static void init_side(struct mana_qp_side *side, struct mana_user_qp *qp, unsigned queue)
{
	init_ring(&side->wq, &qp->buffers[queue]);
	list_init(&side->flushing);
	side->qp = &qp->core.base;
}

static void init_rc_queues(struct mana_user_qp *qp)
{
	struct mana_requester *requester = &qp->requester;
	const struct mana_work_queue *sends = &requester->side.wq;

	init_side(&requester->side, qp, MANA_REQUESTER_SQ);
	init_side(&qp->responder, qp, MANA_RESPONDER_RQ);
	init_ring(&requester->reads, &qp->buffers[MANA_REQUESTER_RQ]);
	requester->rollback = (void *)(sends->ring + sends->units * MANA_UNIT);
	requester->rollback->signature = MANA_ROLLBACK_SIGNATURE;
	requester->rollback->size = sizeof(struct mana_rollback);
}

static int create_rc_in_kernel(struct mana_user_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	struct mana_rc_qp_request request;
	struct mana_rc_qp_reply reply = { 0 };
	struct driver_data driver = { WITH_REQUEST(request), WITH_REPLY(reply) };
	int error;

	init_rc_queues(qp);
	for (int queue = 0; queue < MANA_RC_QUEUES; queue++) {
		request.buffers[queue] = (uintptr_t)qp->buffers[queue].start;
		request.sizes[queue] = qp->buffers[queue].size;
	}
	error = verbsim_cmd_create_qp(attr, &qp->core.base, &driver);
	if (error)
		return error;
	qp->requester.side.wq.id = reply.ids[MANA_REQUESTER_SQ];
	qp->requester.reads.id = reply.ids[MANA_REQUESTER_RQ];
	qp->responder.wq.id = reply.ids[MANA_RESPONDER_RQ];
	qp->core.base.qp_num = reply.ids[MANA_RESPONDER_RQ];
	return 0;
}

static int create_uc_in_kernel(struct mana_user_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	struct mana_uc_qp_request request = { 0 };
	struct mana_uc_qp_reply reply = { 0 };
	struct driver_data driver = { WITH_REQUEST(request), WITH_REPLY(reply) };
	int error;

	init_side(&qp->requester.side, qp, MANA_UC_SQ);
	init_side(&qp->responder, qp, MANA_UC_RQ);
	qp->requester.rollback = &qp->requester.unread_rollback;
	for (int queue = 0; queue < MANA_UC_QUEUES; queue++) {
		request.buffers[queue] = (uintptr_t)qp->buffers[queue].start;
		request.sizes[queue] = qp->buffers[queue].size;
	}
	error = verbsim_cmd_create_qp(attr, &qp->core.base, &driver);
	if (error)
		return error;
	qp->requester.side.wq.id = reply.ids[MANA_UC_SQ];
	qp->responder.wq.id = reply.ids[MANA_UC_RQ];
	qp->core.base.qp_num = reply.ids[MANA_UC_RQ];
	return 0;
}

/* The tables in which polls look up QPs */

static int enter_tables(struct mana_user_qp *qp)
{
	struct mana_user_context *context = to_mana_context(qp->core.base.context);
	int error = mana_qp_table_insert(&context->by_send_id, qp->requester.side.wq.id, qp);

	return error ? error : mana_qp_table_insert(&context->by_recv_id, qp->responder.wq.id, qp);
}

static void lock_cqs(struct ibv_qp *qp)
{
	struct mana_user_cq *first = to_mana_cq(MIN_OF(qp->send_cq, qp->recv_cq));
	struct mana_user_cq *second = to_mana_cq(MAX_OF(qp->send_cq, qp->recv_cq));

	lock_acquire(&first->lock);
	if (second != first)
		lock_acquire(&second->lock);
}

static void unlock_cqs(struct ibv_qp *qp)
{
	lock_release(&to_mana_cq(qp->send_cq)->lock);
	if (qp->recv_cq != qp->send_cq)
		lock_release(&to_mana_cq(qp->recv_cq)->lock);
}

static void stop_flushing(struct mana_user_qp *qp)
{
	list_remove(&qp->requester.side.flushing);
	list_remove(&qp->responder.flushing);
}

/* Afterwards no poll is using the QP, and none will find it. */
static void hide_from_polls(struct mana_user_qp *qp)
{
	struct mana_user_context *context = to_mana_context(qp->core.base.context);

	lock_cqs(&qp->core.base);
	mana_qp_table_remove(&context->by_send_id, qp->requester.side.wq.id, qp);
	mana_qp_table_remove(&context->by_recv_id, qp->responder.wq.id, qp);
	stop_flushing(qp);
	unlock_cqs(&qp->core.base);
}

int mana_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
		   struct ibv_qp **result)
{
	struct mana_user_qp *qp;
	int error = check_kind(attr);

	if (error)
		return error;
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return -ENOMEM;
	qp->doorbells = mana_doorbells_of(context);
	qp->requester.sq_sig_all = attr->sq_sig_all;
	error = alloc_queues(qp, attr);
	if (error)
		goto free_memory;
	error = attr->qp_type == IBV_QPT_UC ? create_uc_in_kernel(qp, attr)
					    : create_rc_in_kernel(qp, attr);
	if (error)
		goto free_memory;
	error = enter_tables(qp);
	if (error)
		goto destroy_in_kernel;
	*result = &qp->core.base;
	return 0;

destroy_in_kernel:
	hide_from_polls(qp);
	verbsim_cmd_destroy_qp(&qp->core.base);
free_memory:
	free_qp(qp);
	return error;
}

/* Hide the QP from polls first, since a poll may issue a modify command on the QP's handle. */
int mana_destroy_qp(struct ibv_qp *base)
{
	struct mana_user_qp *qp = to_mana_qp(base);
	int error;

	hide_from_polls(qp);
	error = verbsim_cmd_destroy_qp(base);
	if (error)
		enter_tables(qp); /* cannot fail: the ids are still ours, and their leaves exist */
	else
		free_qp(qp);
	return error;
}

/* Modification */

static void reset_side(struct mana_qp_side *side)
{
	mana_wq_reset(&side->wq);
	mana_shadow_reset(&side->pending);
}

/* Discards pending requests. CQEs already in the CQs stay there. */
static void reset_queues(struct mana_user_qp *qp)
{
	struct mana_requester *requester = &qp->requester;

	stop_flushing(qp);
	reset_side(&requester->side);
	reset_side(&qp->responder);
	mana_wq_reset(&requester->reads);
	atomic_store_explicit(&requester->rollback->left, 0, memory_order_release);
	atomic_store_explicit(&requester->rollback->right, 0, memory_order_release);
}

static void start_sending(struct mana_user_qp *qp, uint32_t psn)
{
	qp->requester.next_psn = psn & MANA_PSN_MASK;
	qp->requester.next_ssn = 1;
	if (qp->core.base.qp_type == IBV_QPT_RC)
		mana_ring_psn(qp->doorbells, &qp->requester.reads, psn);
}

static bool moves_to(const struct ibv_qp_attr *attr, int mask, enum ibv_qp_state state)
{
	return (mask & IBV_QP_STATE) && attr->qp_state == state;
}

static void apply_changes(struct mana_user_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	if (mask & IBV_QP_PATH_MTU)
		qp->requester.mtu = attr->path_mtu;
	if (moves_to(attr, mask, IBV_QPS_RESET))
		reset_queues(qp);
	if (moves_to(attr, mask, IBV_QPS_RTS) && (mask & IBV_QP_SQ_PSN))
		start_sending(qp, attr->sq_psn);
}

static int modify_between_posts(struct mana_user_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	int error;

	lock_acquire(&qp->requester.side.lock);
	lock_acquire(&qp->responder.lock);
	error = verbsim_cmd_modify_qp(&qp->core.base, attr, mask, NULL);
	if (!error)
		apply_changes(qp, attr, mask);
	lock_release(&qp->responder.lock);
	lock_release(&qp->requester.side.lock);
	return error;
}

int mana_modify_qp(struct ibv_qp *base, const struct ibv_qp_attr *attr, int mask)
{
	/* A reset also moves the queues' consumer ends, which the CQs' locks guard. */
	bool resets = moves_to(attr, mask, IBV_QPS_RESET);
	int error;

	if (resets)
		lock_cqs(base);
	error = modify_between_posts(to_mana_qp(base), attr, mask);
	if (resets)
		unlock_cqs(base);
	return error;
}

void mana_fail_qp(struct mana_user_qp *qp)
{
	static const struct ibv_qp_attr to_error = { .qp_state = IBV_QPS_ERR };

	modify_between_posts(qp, &to_error, IBV_QP_STATE);
}
