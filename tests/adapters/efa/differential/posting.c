/* Random sends through both interfaces, and random receives. */
#include "adapters/efa/differential/session.h"

static const struct ibv_qp_cap *cap_of(const struct session *session)
{
	return &session->description.core.cap;
}

static uint32_t draw_batch_size(struct session *session)
{
	return 1 + draw_up_to(session, draw_flag(session) ? 2 : MAX_BATCH - 1);
}

/* Nothing reads these buffers, so any address and key will do. */
static uint32_t draw_sges(struct session *session, struct ibv_sge *sges, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		sges[i].addr = draw(session);
		sges[i].length = draw(session) >> draw_up_to(session, 63);
		sges[i].lkey = draw(session);
	}
	return count;
}

static uint32_t draw_inline_sges(struct session *session, struct ibv_sge *sges, uint32_t count)
{
	uint32_t left = draw_within(session, cap_of(session)->max_inline_data);

	for (uint32_t i = 0; i < count; i++) {
		sges[i].addr = (uintptr_t)session->end->memory + draw_up_to(session, 1000);
		sges[i].length = i + 1 == count ? left : draw_up_to(session, left);
		left -= sges[i].length;
	}
	return count;
}

static unsigned draw_send_flags(struct session *session)
{
	bool is_signaled = !session->description.core.sq_sig_all || draw_flag(session);
	unsigned flags = is_signaled ? IBV_SEND_SIGNALED : 0;

	return makes_mistake(session) ? flags ^ 1U << draw_up_to(session, 2) : flags;
}

static void draw_send_wr(struct session *session, struct ibv_send_wr *wr)
{
	wr->wr_id = draw(session);
	wr->opcode = draw_flag(session) ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM;
	if (makes_mistake(session))
		wr->opcode = draw_up_to(session, IBV_WR_TSO);
	wr->send_flags = draw_send_flags(session);
	wr->imm_data = draw(session);
	wr->wr.ud.ah = session->end->ah;
	wr->wr.ud.remote_qpn = draw(session);
	wr->wr.ud.remote_qkey = draw(session);
	if (draw_flag(session)) {
		wr->send_flags |= IBV_SEND_INLINE;
		wr->num_sge = draw_inline_sges(session, wr->sg_list, draw_up_to(session, MAX_SGES));
	} else {
		wr->num_sge = draw_sges(session, wr->sg_list,
					draw_within(session, cap_of(session)->max_send_sge));
	}
}

void post_send_list(struct session *session)
{
	struct ibv_sge sges[MAX_BATCH][MAX_SGES] = { 0 };
	struct ibv_send_wr wrs[MAX_BATCH] = { 0 };
	uint32_t count = draw_batch_size(session);
	struct ibv_send_wr *bad = wrs + count;
	int err;

	for (uint32_t i = 0; i < count; i++) {
		wrs[i].next = i + 1 < count ? &wrs[i + 1] : NULL;
		wrs[i].sg_list = sges[i];
		draw_send_wr(session, &wrs[i]);
	}
	err = ibv_post_send(session->qp, wrs, &bad);
	RECORD(session, "post_send %d after %td of %u", err, bad - wrs, count);
}

/* Picks only an operation that the QP was created with, as the others have no function to call. */
static uint64_t stage_operation(struct session *session, struct ibv_qp_ex *qp)
{
	uint32_t rkey = draw(session);
	uint64_t address = draw(session);
	uint32_t immediate = draw(session);
	uint64_t operation;

	do
		operation = UINT64_C(1) << draw_up_to(session, 4);
	while (!(operation & session->description.core.send_ops_flags));

	if (operation == IBV_QP_EX_WITH_SEND)
		ibv_wr_send(qp);
	else if (operation == IBV_QP_EX_WITH_SEND_WITH_IMM)
		ibv_wr_send_imm(qp, immediate);
	else if (operation == IBV_QP_EX_WITH_RDMA_READ)
		ibv_wr_rdma_read(qp, rkey, address);
	else if (operation == IBV_QP_EX_WITH_RDMA_WRITE)
		ibv_wr_rdma_write(qp, rkey, address);
	else
		ibv_wr_rdma_write_imm(qp, rkey, address, immediate);
	return operation;
}

static void stage_inline_data(struct session *session, struct ibv_qp_ex *qp)
{
	struct ibv_data_buf buffers[MAX_SGES] = { 0 };
	struct ibv_sge sges[MAX_SGES] = { 0 };
	uint32_t count = draw_inline_sges(session, sges, draw_up_to(session, MAX_SGES));

	for (uint32_t i = 0; i < count; i++)
		buffers[i] = (struct ibv_data_buf){ pointer_from(sges[i].addr), sges[i].length };
	if (count == 1)
		ibv_wr_set_inline_data(qp, buffers[0].addr, buffers[0].length);
	else
		ibv_wr_set_inline_data_list(qp, count, buffers);
}

static void stage_data(struct session *session, struct ibv_qp_ex *qp, uint64_t operation)
{
	bool is_send = operation & (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM);
	bool may_be_inline =
		is_send || (operation != IBV_QP_EX_WITH_RDMA_READ &&
			    session->description.efa.flags & EFADV_QP_FLAGS_INLINE_WRITE);
	struct ibv_sge sges[MAX_SGES] = { 0 };
	uint32_t count;

	if (may_be_inline ? draw_flag(session) : makes_mistake(session)) {
		stage_inline_data(session, qp);
		return;
	}
	count = draw_within(session, is_send ? cap_of(session)->max_send_sge : 1);
	draw_sges(session, sges, count);
	if (count == 1 && draw_flag(session))
		ibv_wr_set_sge(qp, sges[0].lkey, sges[0].addr, sges[0].length);
	else
		ibv_wr_set_sge_list(qp, count, sges);
}

static void stage_request(struct session *session, struct ibv_qp_ex *qp)
{
	uint32_t qpn = draw(session);
	uint32_t qkey = draw(session);
	bool address_comes_first = draw_flag(session);
	uint64_t operation;

	qp->wr_id = draw(session);
	qp->wr_flags = draw_send_flags(session);
	operation = stage_operation(session, qp);
	if (address_comes_first)
		ibv_wr_set_ud_addr(qp, session->end->ah, qpn, qkey);
	stage_data(session, qp, operation);
	if (!address_comes_first)
		ibv_wr_set_ud_addr(qp, session->end->ah, qpn, qkey);
	if (session->description.efa.wr_flags && draw_flag(session))
		efadv_wr_set_processing_hints(efadv_qp_from_ibv_qp_ex(qp), draw_up_to(session, 7));
}

void post_wr_batch(struct session *session)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(session->qp);
	uint32_t count = draw_batch_size(session);

	ibv_wr_start(qp);
	for (uint32_t i = 0; i < count; i++)
		stage_request(session, qp);
	if (draw_up_to(session, 9)) {
		RECORD(session, "wr_complete %d of %u", ibv_wr_complete(qp), count);
	} else {
		ibv_wr_abort(qp);
		RECORD(session, "wr_abort of %u", count);
	}
}

/* Each has an SGE: libefa would accept a receive with none, and never complete it. */
void post_recv_list(struct session *session)
{
	struct ibv_sge sges[MAX_BATCH][MAX_SGES];
	struct ibv_recv_wr wrs[MAX_BATCH];
	uint32_t count = draw_batch_size(session);
	struct ibv_recv_wr *bad = wrs + count;
	int err;

	for (uint32_t i = 0; i < count; i++) {
		wrs[i].wr_id = draw(session);
		wrs[i].next = i + 1 < count ? &wrs[i + 1] : NULL;
		wrs[i].sg_list = sges[i];
		wrs[i].num_sge =
			draw_sges(session, sges[i],
				  1 + draw_within(session, cap_of(session)->max_recv_sge - 1));
	}
	err = ibv_post_recv(session->qp, wrs, &bad);
	RECORD(session, "post_recv %d after %td of %u", err, bad - wrs, count);
}
