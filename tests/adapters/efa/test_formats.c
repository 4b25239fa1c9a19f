/*
 * The bytes that a provider writes and reads, with the test standing in for the device. Request ids
 * have 16 bits here; test_request_ids.c has the other width.
 */
#include <endian.h>

#include "adapters/efa/support/requests.h"
#include "adapters/efa/support/rings.h"
#include "support/doorbell_trace.h"

struct bench {
	struct end *end;
	struct rings rings;
};

static struct bench bench_open(struct efa_options options)
{
	struct address target = { .qpn = 9, .qkey = QKEY, .rkey = 0xaabb, .memory = 0x1000 };
	struct end *end;

	end = efa_end_create(options);
	target.gid = end->own.gid;
	end_aim(end, target);
	return (struct bench){ end, rings_detached(end->qp) };
}

static uint16_t word_at(const uint8_t *bytes)
{
	return bytes[0] | bytes[1] << 8;
}

/* The QP number, which the test cannot choose, goes over bytes 4 and 5. */
static void complete(struct bench bench, const struct efadv_cq_attr *cq, uint32_t number,
		     uint16_t req_id, const char *hex_from_status)
{
	uint16_t qpn = bench.end->own.qpn;
	uint8_t *cqe = cq_entry(cq, number);

	memcpy(cqe, &req_id, sizeof(req_id));
	bytes_from_hex(cqe + 2, hex_from_status);
	memcpy(cqe + 4, &qpn, sizeof(qpn));
}

static void complete_send(struct bench bench, uint32_t number, const char *status_and_flags)
{
	complete(bench, &bench.rings.send_cq, number, word_at(wq_entry(&bench.rings.sq, number)),
		 status_and_flags);
}

TEST_CASE(a_send_fills_a_header_and_one_descriptor)
{
	struct bench bench = bench_open(OPTIONS());
	struct end *end = bench.end;
	const uint8_t *wqe = bench.rings.sq.buffer;

	ibv_wr_start(end->qp_ex);
	ibv_wr_send(end->qp_ex);
	ibv_wr_set_sge(end->qp_ex, 0x12, 0x2000, 100);
	ibv_wr_set_ud_addr(end->qp_ex, end->ah, 9, QKEY);
	assert_int_equal(ibv_wr_complete(end->qp_ex), 0);

	assert_hex(wqe, "2000 80 1c 0900 0100 00000000");
	assert_int_equal(word_at(wqe + 12), ah_number(end->ah));
	assert_hex(wqe + 14, "0000 44332211");
	assert_zeroed(wqe + 20, 12);
	assert_hex(wqe + 32, "64000000 12000000 00200000 00000000");
	assert_zeroed(wqe + 48, 16);
}

TEST_CASE(an_inline_write_follows_its_remote_descriptor)
{
	struct bench bench =
		bench_open(OPTIONS(.inline_size = 80, .qp_flags = EFADV_QP_FLAGS_INLINE_WRITE));
	const uint8_t *wqe = bench.rings.sq.buffer;

	memcpy(bench.end->memory, "hello", sizeof("hello"));
	POST(bench.end, IBV_WR_RDMA_WRITE_WITH_IMM, .is_inline = true, .length = 5,
	     .immediate = 0x01020304);
	assert_hex(wqe, "2000 b2 1c 0900 0500 04030201");
	assert_hex(wqe + 32, "05000000 bbaa0000 00100000 00000000 68656c6c6f");
	assert_zeroed(wqe + 53, 128 - 53);
	assert_int_equal(*bench.rings.sq.doorbell, 1);
}

TEST_CASE(a_long_batch_rings_after_every_16_wqes)
{
	static const uint32_t expected[] = { 16, 32, 40 };
	struct bench bench = bench_open(OPTIONS(.send_depth = 64));
	struct doorbell_trace trace;

	doorbell_trace_start(bench.rings.sq.doorbell, bench.rings.sq.buffer, 64 * 64);
	ibv_wr_start(bench.end->qp_ex);
	for (int i = 0; i < 40; i++)
		request_stage(bench.end, REQUEST(IBV_WR_SEND, .length = 8));
	assert_int_equal(ibv_wr_complete(bench.end->qp_ex), 0);
	trace = doorbell_trace_stop();
	assert_int_equal(trace.count, ARRAY_SIZE(expected));
	assert_memory_equal(trace.values, expected, sizeof(expected));
}

TEST_CASE(the_sq_phase_flips_on_the_second_lap)
{
	struct bench bench = bench_open(OPTIONS(.send_depth = 64));

	for (int i = 0; i < 64; i++)
		POST(bench.end, IBV_WR_SEND, .length = 8);
	assert_hex(wq_entry(&bench.rings.sq, 63) + 3, "1c");
	complete_send(bench, 0, "00 03");
	cq_next_success(bench.end->send_cq);
	POST(bench.end, IBV_WR_SEND, .length = 8);
	assert_hex(bench.rings.sq.buffer + 3, "1d");
	assert_int_equal(*bench.rings.sq.doorbell, 65);
}

TEST_CASE(a_receive_is_a_run_of_descriptors_with_clamped_lengths)
{
	struct bench bench = bench_open(OPTIONS());
	struct ibv_sge sges[] = { { 0x2000, 65536, 0x12 }, { 0x3000, 16, 0x13 } };
	struct ibv_recv_wr wr = { .sg_list = sges, .num_sge = ARRAY_SIZE(sges) };
	struct ibv_recv_wr *bad;

	assert_int_equal(ibv_post_recv(bench.end->qp, &wr, &bad), 0);
	assert_hex(bench.rings.rq.buffer, "00200000 00000000 2000 ffff 12000040"
					  "00300000 00000000 0000 1000 13000080");
	assert_int_equal(*bench.rings.rq.doorbell, 2);
}

TEST_CASE(a_read_completes_as_a_send_and_a_write_as_a_write)
{
	struct bench bench = bench_open(OPTIONS());

	POST(bench.end, IBV_WR_RDMA_READ, .length = 8);
	POST(bench.end, IBV_WR_RDMA_WRITE, .length = 8);
	complete_send(bench, 0, "00 13");
	assert_int_equal(cq_next_success(bench.end->send_cq).opcode, IBV_WC_SEND);
	assert_int_equal(*bench.rings.send_cq.doorbell, 1);
	complete_send(bench, 1, "00 23");
	assert_int_equal(cq_next_success(bench.end->send_cq).opcode, IBV_WC_RDMA_WRITE);
}

TEST_CASE(an_unsolicited_write_has_a_32_bit_length_and_no_id)
{
	struct bench bench = bench_open(OPTIONS(.qp_flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV));
	struct ibv_wc wc;

	complete(bench, &bench.rings.recv_cq, 0, 0x7777, "00 ad 0000 4523 0300 0900 04030201 0100");
	wc = cq_next_success(bench.end->recv_cq);
	assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(wc.byte_len, 0x12345);
	assert_int_equal(wc.wr_id, 0);
	assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM);
	assert_int_equal(be32toh(wc.imm_data), 0x01020304);
	assert_int_equal(wc.slid, 3);
	assert_int_equal(wc.src_qp, 9);
}

TEST_CASE(a_cqe_of_another_generation_is_consumed_and_reported)
{
	struct bench bench = bench_open(OPTIONS());
	struct ibv_wc wc;

	POST(bench.end, IBV_WR_SEND, .length = 8);
	complete(bench, &bench.rings.send_cq, 0, 0x40, "00 03");
	assert_int_equal(ibv_poll_cq(bench.end->send_cq, 1, &wc), -EINVAL);
	assert_int_equal(ibv_poll_cq(bench.end->send_cq, 1, &wc), 0);
}

TEST_CASE(arming_stores_the_consumer_index)
{
	struct bench bench = bench_open(OPTIONS(.has_channel = true));

	for (uint32_t i = 0; i < 3; i++) {
		POST(bench.end, IBV_WR_SEND, .length = 8);
		complete_send(bench, i, "00 03");
		cq_next_success(bench.end->send_cq);
	}
	assert_int_equal(ibv_req_notify_cq(bench.end->send_cq, 0), 0);
	assert_int_equal(*bench.rings.send_cq.doorbell, 0x80000003);
}
