#include "adapters/hfi1/support/requests.h"

#include <endian.h>

struct ibv_sge sge_at(const struct endpoint *endpoint, uint32_t offset, uint32_t length)
{
	return (struct ibv_sge){ endpoint->own.memory + offset, length, endpoint->own.rkey };
}

static struct ibv_sge sge_of(const struct endpoint *endpoint, const struct request *request)
{
	struct ibv_sge sge = sge_at(endpoint, request->offset, request->length);

	if (request->lkey)
		sge.lkey = request->lkey;
	return sge;
}

static void aim(struct ibv_send_wr *wr, const struct endpoint *endpoint,
		const struct request *request)
{
	uint64_t address = endpoint->peer.memory + request->remote_offset;
	uint32_t rkey = request->rkey ? request->rkey : endpoint->peer.rkey;

	if (endpoint->qp->qp_type == IBV_QPT_UD) {
		wr->wr.ud.ah = endpoint->ah;
		wr->wr.ud.remote_qpn = endpoint->peer.qpn;
		wr->wr.ud.remote_qkey = request->qkey ? request->qkey : QKEY;
	} else if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		   wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr->wr.atomic.remote_addr = address;
		wr->wr.atomic.compare_add = request->operand;
		wr->wr.atomic.swap = request->swap;
		wr->wr.atomic.rkey = rkey;
	} else {
		wr->wr.rdma.remote_addr = address;
		wr->wr.rdma.rkey = rkey;
	}
}

struct ibv_send_wr *request_build(const struct endpoint *endpoint, enum ibv_wr_opcode opcode,
				  struct request request)
{
	struct ibv_send_wr *wr = suite_alloc(sizeof(*wr) + sizeof(struct ibv_sge));

	*wr = (struct ibv_send_wr){
		.wr_id = request.id,
		.sg_list = (struct ibv_sge *)(wr + 1),
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = request.flags | (request.is_unsignaled ? 0 : IBV_SEND_SIGNALED),
		.imm_data = opcode == IBV_WR_SEND_WITH_INV ? request.immediate
							   : htobe32(request.immediate),
	};
	wr->sg_list[0] = sge_of(endpoint, &request);
	aim(wr, endpoint, &request);
	return wr;
}

int request_post(const struct endpoint *endpoint, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(endpoint->qp, wr, &bad);
}

int receive_post(const struct endpoint *endpoint, struct request request)
{
	struct ibv_sge sge = sge_of(endpoint, &request);
	struct ibv_recv_wr wr = { .wr_id = request.id, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *bad;

	if (endpoint->qp->srq)
		return ibv_post_srq_recv(endpoint->qp->srq, &wr, &bad);
	return ibv_post_recv(endpoint->qp, &wr, &bad);
}

struct ibv_wc expect_completion(struct ibv_cq *cq, uint64_t id, enum ibv_wc_status status)
{
	struct ibv_wc wc = cq_next(cq);

	assert_string_equal(ibv_wc_status_str(wc.status), ibv_wc_status_str(status));
	assert_int_equal(wc.wr_id, id);
	return wc;
}

struct ibv_wc assert_message_arrives(struct endpoint *from, struct endpoint *to, uint32_t length)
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
	assert_int_equal(wc.src_qp, from->own.qpn);
	assert_int_equal(wc.slid, from->own.lid);
	assert_pattern(to->memory + MEMORY_SIZE / 2 + before, length, id);
	assert_int_equal(expect_completion(from->send_cq, id, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
	return wc;
}
