/* Requests through both posting interfaces. */
#include "adapters/efa/support/requests.h"

#include <endian.h>
#include <stdatomic.h>

struct ibv_sge sge_at(const struct endpoint *endpoint, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)endpoint->memory + offset, length, endpoint->lkey };
}

static void stage_operation(struct endpoint *endpoint, struct request request)
{
	struct ibv_qp_ex *qp = endpoint->qp_ex;
	uint64_t remote = endpoint->target.memory + request.remote_offset;
	uint32_t rkey = endpoint->target.rkey;

	switch (request.op) {
	case OP_SEND:
		ibv_wr_send(qp);
		break;
	case OP_SEND_IMM:
		ibv_wr_send_imm(qp, htobe32(request.immediate));
		break;
	case OP_READ:
		ibv_wr_rdma_read(qp, rkey, remote);
		break;
	case OP_WRITE:
		ibv_wr_rdma_write(qp, rkey, remote);
		break;
	case OP_WRITE_IMM:
		ibv_wr_rdma_write_imm(qp, rkey, remote, htobe32(request.immediate));
		break;
	}
}

void request_stage(struct endpoint *endpoint, struct request request)
{
	struct ibv_sge sge = sge_at(endpoint, request.offset, request.length);
	struct ibv_qp_ex *qp = endpoint->qp_ex;

	qp->wr_id = request.id;
	qp->wr_flags = 0;
	stage_operation(endpoint, request);
	if (request.is_inline)
		ibv_wr_set_inline_data(qp, endpoint->memory + request.offset, request.length);
	else
		ibv_wr_set_sge(qp, sge.lkey, sge.addr, sge.length);
	ibv_wr_set_ud_addr(qp, endpoint->ah, endpoint->target.qpn, endpoint->target.qkey);
}

int request_post(struct endpoint *endpoint, struct request request)
{
	ibv_wr_start(endpoint->qp_ex);
	request_stage(endpoint, request);
	return ibv_wr_complete(endpoint->qp_ex);
}

int receive_post(struct endpoint *endpoint, struct request request)
{
	struct ibv_sge sge = sge_at(endpoint, request.offset, request.length);
	struct ibv_recv_wr wr = { .wr_id = request.id, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *bad;

	return ibv_post_recv(endpoint->qp, &wr, &bad);
}

int legacy_post(struct endpoint *endpoint, enum ibv_wr_opcode opcode, unsigned flags)
{
	struct ibv_sge sge = sge_at(endpoint, 0, 8);
	struct ibv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = flags,
		.wr.ud = { endpoint->ah, endpoint->target.qpn, endpoint->target.qkey },
	};
	struct ibv_send_wr *bad = NULL;
	int err = ibv_post_send(endpoint->qp, &wr, &bad);

	assert_ptr_equal(bad, err ? &wr : NULL);
	return err;
}

enum op last_one_sided_op(void)
{
	return provider_since(RELEASE_WRITE) ? OP_WRITE : OP_READ;
}

void assert_failure(struct ibv_wc wc, enum ibv_wc_status status, uint32_t vendor_err)
{
	/* Until these releases, libefa reported the status as a general error. */
	static const unsigned known_since[] = { [7] = 52, [14] = 52, [15] = 55, [18] = 62 };

	assert_int_equal(wc.vendor_err, vendor_err);
	assert_int_equal(wc.status,
			 provider_since(known_since[vendor_err]) ? status : IBV_WC_GENERAL_ERR);
}

static void assert_received(struct endpoint *to, struct request request)
{
	struct ibv_wc wc = cq_next_success(to->recv_cq);

	assert_int_equal(wc.wr_id, request.id);
	assert_int_equal(wc.qp_num, to->address.qpn);
	assert_int_equal(wc.opcode,
			 request.op == OP_WRITE_IMM ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
	assert_int_equal(wc.byte_len, request.length);
	assert_int_equal(wc.wc_flags, request.op == OP_SEND ? 0 : IBV_WC_WITH_IMM);
	if (request.op != OP_SEND)
		assert_int_equal(be32toh(wc.imm_data), request.immediate);
}

void assert_transfer(struct endpoint *from, struct endpoint *to, struct request request)
{
	static atomic_uint transfers;
	bool takes_receive = request.op != OP_READ && request.op != OP_WRITE;
	uint8_t *local = from->memory + request.offset;
	uint8_t *remote = to->memory + request.remote_offset;
	uint8_t *destination = request.op == OP_READ ? local : remote;
	struct ibv_wc wc;

	request.id = ++transfers;
	pattern_fill(request.op == OP_READ ? remote : local, request.length, request.id);
	destination[request.length] = 0;
	if (takes_receive)
		RECEIVE(to, .id = request.id, .offset = request.remote_offset,
			.length = MAX_MESSAGE);
	assert_int_equal(request_post(from, request), 0);
	wc = cq_next_success(from->send_cq);
	assert_int_equal(wc.wr_id, request.id);
	assert_int_equal(wc.opcode, request.op >= OP_WRITE ? IBV_WC_RDMA_WRITE : IBV_WC_SEND);
	if (takes_receive)
		assert_received(to, request);
	assert_pattern(destination, request.length, request.id);
	assert_int_equal(destination[request.length], 0);
}

void assert_send_works(struct endpoint *from, struct endpoint *to)
{
	assert_transfer(from, to, REQUEST(.length = 100));
}
