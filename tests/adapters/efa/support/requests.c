#include "adapters/efa/support/requests.h"

#include <endian.h>
#include <stdatomic.h>

int legacy_post(struct end *end, enum ibv_wr_opcode opcode, unsigned flags)
{
	struct ibv_send_wr *wr =
		BUILD_WR(end, opcode, .length = 8, .flags = flags, .is_unsignaled = true);
	struct ibv_send_wr *bad = NULL;
	int err = ibv_post_send(end->qp, wr, &bad);

	assert_ptr_equal(bad, err ? wr : NULL);
	return err;
}

void assert_failure(struct ibv_wc wc, enum ibv_wc_status status, uint32_t vendor_err)
{
	/* Until these releases, libefa reported the status as a general error. */
	static const unsigned known_since[] = { [7] = 52, [14] = 52, [15] = 55, [18] = 62 };

	assert_int_equal(wc.vendor_err, vendor_err);
	assert_int_equal(wc.status,
			 provider_since(known_since[vendor_err]) ? status : IBV_WC_GENERAL_ERR);
}

static void assert_received(struct end *to, struct request request)
{
	struct ibv_wc wc = cq_next_success(to->recv_cq);

	assert_int_equal(wc.wr_id, request.id);
	assert_int_equal(wc.qp_num, to->own.qpn);
	assert_int_equal(wc.opcode, request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM
					    ? IBV_WC_RECV_RDMA_WITH_IMM
					    : IBV_WC_RECV);
	assert_int_equal(wc.byte_len, request.length);
	assert_int_equal(wc.wc_flags, request.opcode == IBV_WR_SEND ? 0 : IBV_WC_WITH_IMM);
	if (request.opcode != IBV_WR_SEND)
		assert_int_equal(be32toh(wc.imm_data), request.immediate);
}

void assert_transfer(struct end *from, struct end *to, struct request request)
{
	static atomic_uint transfers;
	bool is_write =
		request.opcode == IBV_WR_RDMA_WRITE || request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	bool takes_receive =
		request.opcode != IBV_WR_RDMA_READ && request.opcode != IBV_WR_RDMA_WRITE;
	uint8_t *local = from->memory + request.offset;
	uint8_t *remote = to->memory + request.remote_offset;
	uint8_t *destination = request.opcode == IBV_WR_RDMA_READ ? local : remote;
	struct ibv_wc wc;

	request.id = ++transfers;
	pattern_fill(request.opcode == IBV_WR_RDMA_READ ? remote : local, request.length,
		     request.id);
	destination[request.length] = 0;
	if (takes_receive)
		RECEIVE(to, .id = request.id, .offset = request.remote_offset,
			.length = MAX_MESSAGE);
	assert_int_equal(request_post(from, request), 0);
	wc = cq_next_success(from->send_cq);
	assert_int_equal(wc.wr_id, request.id);
	assert_int_equal(wc.opcode, is_write ? IBV_WC_RDMA_WRITE : IBV_WC_SEND);
	if (takes_receive)
		assert_received(to, request);
	assert_pattern(destination, request.length, request.id);
	assert_int_equal(destination[request.length], 0);
}

void assert_send_works(struct end *from, struct end *to)
{
	assert_transfer(from, to, REQUEST(IBV_WR_SEND, .length = 100));
}
