#include "support/requests.h"

#include <endian.h>

#include "support/fixture.h"
#include "support/qp_mask.h"

struct wr_with_sge {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

struct ibv_sge sge_at(const struct end *end, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)end->memory + offset, length, end->lkey };
}

static struct ibv_sge sge_of(const struct end *end, const struct request *request)
{
	struct ibv_sge sge = sge_at(end, request->offset, request->length);

	if (request->lkey)
		sge.lkey = request->lkey;
	return sge;
}

static uint32_t rkey_of(const struct end *end, const struct request *request)
{
	return request->rkey ? request->rkey : end->peer.rkey;
}

static uint32_t qkey_of(const struct end *end, const struct request *request)
{
	return request->qkey ? request->qkey : end->peer.qkey;
}

static unsigned flags_of(const struct request *request)
{
	return request->flags | (request->is_unsignaled ? 0 : IBV_SEND_SIGNALED);
}

static void fill_wr(struct wr_with_sge *built, const struct end *end, const struct request *request)
{
	uint64_t remote = end->peer.memory + request->remote_offset;
	struct ibv_send_wr *wr = &built->wr;

	built->sge = sge_of(end, request);
	*wr = (struct ibv_send_wr){
		.wr_id = request->id,
		.sg_list = &built->sge,
		.num_sge = !request->has_no_sge,
		.opcode = request->opcode,
		.send_flags = flags_of(request) | (request->is_inline ? IBV_SEND_INLINE : 0),
		.imm_data = request->opcode == IBV_WR_SEND_WITH_INV ? request->immediate
								    : htobe32(request->immediate),
	};
	if (is_datagram_type(end->qp->qp_type)) {
		wr->wr.ud.ah = end->ah;
		wr->wr.ud.remote_qpn = end->peer.qpn;
		wr->wr.ud.remote_qkey = qkey_of(end, request);
	} else if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		   wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr->wr.atomic.remote_addr = remote;
		wr->wr.atomic.compare_add = request->operand;
		wr->wr.atomic.swap = request->swap;
		wr->wr.atomic.rkey = rkey_of(end, request);
	} else {
		wr->wr.rdma.remote_addr = remote;
		wr->wr.rdma.rkey = rkey_of(end, request);
	}
}

struct ibv_send_wr *wr_build(const struct end *end, struct request request)
{
	struct wr_with_sge *built = suite_alloc(sizeof(*built));

	fill_wr(built, end, &request);
	return &built->wr;
}

int wr_post(const struct end *end, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(end->qp, wr, &bad);
}

static void stage_operation(const struct end *end, const struct request *request)
{
	uint64_t remote = end->peer.memory + request->remote_offset;
	struct ibv_qp_ex *qp = end->qp_ex;

	switch (request->opcode) {
	case IBV_WR_SEND:
		ibv_wr_send(qp);
		break;
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, htobe32(request->immediate));
		break;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, rkey_of(end, request), remote);
		break;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, rkey_of(end, request), remote);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, rkey_of(end, request), remote,
				      htobe32(request->immediate));
		break;
	default:
		fail_msg("the fixture has no ibv_wr_*() call for opcode %d", request->opcode);
	}
}

void request_stage(const struct end *end, struct request request)
{
	struct ibv_sge sge = sge_of(end, &request);
	struct ibv_qp_ex *qp = end->qp_ex;

	qp->wr_id = request.id;
	qp->wr_flags = flags_of(&request);
	stage_operation(end, &request);
	if (request.is_inline)
		ibv_wr_set_inline_data(qp, pointer_from(sge.addr), sge.length);
	else
		ibv_wr_set_sge(qp, sge.lkey, sge.addr, sge.length);
	ibv_wr_set_ud_addr(qp, end->ah, end->peer.qpn, qkey_of(end, &request));
}

int request_post(const struct end *end, struct request request)
{
	struct wr_with_sge built;

	if (end->qp_ex) {
		ibv_wr_start(end->qp_ex);
		request_stage(end, request);
		return ibv_wr_complete(end->qp_ex);
	}
	fill_wr(&built, end, &request);
	return wr_post(end, &built.wr);
}

int receive_post(const struct end *end, struct request request)
{
	struct ibv_sge sge = sge_of(end, &request);
	struct ibv_recv_wr wr = { .wr_id = request.id,
				  .sg_list = &sge,
				  .num_sge = !request.has_no_sge };
	struct ibv_recv_wr *bad;

	if (end->qp->srq)
		return ibv_post_srq_recv(end->qp->srq, &wr, &bad);
	return ibv_post_recv(end->qp, &wr, &bad);
}

void assert_sent_by(const struct end *receiver, const struct ibv_wc *wc, struct address sender)
{
	if (!is_datagram_type(receiver->qp->qp_type) && !adapter_does(NAMES_CONNECTED_SENDER))
		return;
	assert_int_equal(wc->src_qp, sender.qpn);
	if (adapter_has(HAS_LIDS))
		assert_int_equal(wc->slid, sender.lid);
}

struct ibv_wc assert_message_arrives(const struct end *from, const struct end *to, uint32_t length)
{
	static uint64_t messages;
	uint32_t before = to->qp->qp_type == IBV_QPT_UD ? GRH_SIZE : 0;
	uint64_t id = ++messages;
	struct ibv_wc wc;

	pattern_fill(from->memory + 1, length, id);
	RECEIVE(to, .id = id, .offset = MEMORY_SIZE / 2, .length = before + length);
	POST(from, IBV_WR_SEND, .id = id, .offset = 1, .length = length);
	wc = expect_completion(to->recv_cq, id, IBV_WC_SUCCESS);
	assert_int_equal(wc.opcode, IBV_WC_RECV);
	assert_int_equal(wc.byte_len, before + length);
	assert_int_equal(wc.qp_num, to->own.qpn);
	assert_sent_by(to, &wc, from->own);
	assert_pattern(to->memory + MEMORY_SIZE / 2 + before, length, id);
	assert_int_equal(expect_completion(from->send_cq, id, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
	return wc;
}
