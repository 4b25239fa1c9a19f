/* RDMA read and write between two QPs of one process. */
#include <endian.h>

#include "adapters/efa/support/requests.h"

static void assert_every_size_works(enum ibv_wr_opcode opcode)
{
	static const uint32_t lengths[] = { 0, 1, 8928, 8929, 65536, 100000, 4 * MIB + 3 };
	struct end_pair pair = EFA_PAIR();

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		assert_transfer(pair.near, pair.far,
				REQUEST(opcode, .length = lengths[i], .offset = i,
					.remote_offset = 3 * i, .immediate = 0xa0b0c0d0 + i));
	assert_cq_stays_empty(pair.far->recv_cq);
}

TEST_CASE(reads_of_every_size_leave_the_target_no_completion)
{
	assert_every_size_works(IBV_WR_RDMA_READ);
}

TEST_CASE_SINCE(RELEASE_WRITE, writes_of_every_size_leave_the_target_no_completion)
{
	assert_every_size_works(IBV_WR_RDMA_WRITE);
}

TEST_CASE_SINCE(RELEASE_WRITE, writes_with_immediate_report_their_full_length)
{
	assert_every_size_works(IBV_WR_RDMA_WRITE_WITH_IMM);
}

TEST_CASE_SINCE(RELEASE_WRITE, a_write_with_immediate_takes_one_receive_and_leaves_its_buffer_alone)
{
	struct end_pair pair = EFA_PAIR();

	pattern_fill(pair.near->memory, 100000, 1);
	RECEIVE(pair.far, .id = 1, .offset = MIB, .length = 8);
	RECEIVE(pair.far, .id = 2, .offset = 2 * MIB, .length = 8);
	POST(pair.near, IBV_WR_RDMA_WRITE_WITH_IMM, .length = 100000);
	assert_int_equal(cq_next_success(pair.far->recv_cq).wr_id, 1);
	assert_pattern(pair.far->memory, 100000, 1);
	assert_zeroed(pair.far->memory + MIB, 8);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_int_equal(cq_next_success(pair.far->recv_cq).wr_id, 2);
}

TEST_CASE_SINCE(RELEASE_WRITE, a_write_with_immediate_meets_rnr_like_a_send)
{
	struct end_pair limited = EFA_PAIR(.limit_rnr = true, .rnr_retry = 2);
	struct end_pair waiting = EFA_PAIR();

	POST(limited.near, IBV_WR_RDMA_WRITE_WITH_IMM, .length = 100000);
	assert_failure(cq_next(limited.near->send_cq), IBV_WC_RNR_RETRY_EXC_ERR, 10);
	assert_transfer(limited.near, limited.far,
			REQUEST(IBV_WR_RDMA_WRITE_WITH_IMM, .length = 100000));

	POST(waiting.near, IBV_WR_RDMA_WRITE_WITH_IMM, .length = 100000);
	assert_cq_stays_empty(waiting.near->send_cq);
	RECEIVE(waiting.far, .length = 8);
	cq_next_success(waiting.near->send_cq);
	assert_int_equal(cq_next_success(waiting.far->recv_cq).byte_len, 100000);
}

TEST_CASE_SINCE(RELEASE_WIDE, inline_writes_carry_up_to_80_bytes)
{
	struct end_pair pair;

	pair = EFA_PAIR(.inline_size = 80, .qp_flags = EFADV_QP_FLAGS_INLINE_WRITE);
	for (uint32_t length = 0; length <= 80; length++)
		assert_transfer(pair.near, pair.far,
				REQUEST(length % 2 ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_WRITE_WITH_IMM,
					.is_inline = true, .length = length, .immediate = length));
	assert_transfer(pair.near, pair.far, REQUEST(IBV_WR_RDMA_WRITE, .length = 100000));
	assert_transfer(pair.near, pair.far, REQUEST(IBV_WR_RDMA_READ, .length = 100000));
}

TEST_CASE_SINCE(RELEASE_UNSOLICITED, an_unsolicited_write_needs_no_receive)
{
	struct ibv_cq_ex *cq;
	struct end_pair pair;

	pair = EFA_PAIR(.qp_flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV, .limit_rnr = true);
	cq = recv_cq_ex(pair.far);
	pattern_fill(pair.near->memory, 100000, 1);
	POST(pair.near, IBV_WR_RDMA_WRITE_WITH_IMM, .length = 100000, .immediate = 7);
	cq_next_success(pair.near->send_cq);

	cq_start_next(cq);
	assert_int_equal(cq->status, IBV_WC_SUCCESS);
	assert_int_equal(cq->wr_id, 0);
	assert_true(efadv_wc_is_unsolicited(efadv_cq_from_ibv_cq_ex(cq)));
	assert_int_equal(ibv_wc_read_byte_len(cq), 100000);
	assert_int_equal(be32toh(ibv_wc_read_imm_data(cq)), 7);
	ibv_end_poll(cq);
	assert_pattern(pair.far->memory, 100000, 1);

	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_RNR_RETRY_EXC_ERR, 10);
}

TEST_CASE_SINCE(RELEASE_UNSOLICITED, both_ends_must_agree_on_unsolicited_receives)
{
	struct end_pair pair;

	pair = pair_of(EFA_END(.qp_flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV), EFA_END());
	POST(pair.near, IBV_WR_RDMA_WRITE_WITH_IMM, .length = 8);
	POST(pair.far, IBV_WR_RDMA_WRITE_WITH_IMM, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_INV_REQ_ERR, 18);
	assert_failure(cq_next(pair.far->send_cq), IBV_WC_REM_INV_REQ_ERR, 18);
}

static void assert_access_denied(struct end *from, struct request request)
{
	assert_int_equal(request_post(from, request), 0);
	assert_failure(cq_next(from->send_cq), IBV_WC_REM_ACCESS_ERR, 7);
}

TEST_CASE(the_target_checks_key_range_and_permission)
{
	for (size_t n = 0; n < one_sided_opcode_count(); n++) {
		unsigned other = rdma_opcodes[n] == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_WRITE
								     : IBV_ACCESS_REMOTE_READ;
		struct end_pair pair = EFA_PAIR();

		pattern_fill(pair.near->memory, MIB, 1);
		assert_access_denied(pair.near,
				     REQUEST(rdma_opcodes[n], .length = MIB,
					     .remote_offset = EFA_MEMORY_SIZE - MIB + 1));
		assert_access_denied(pair.near, REQUEST(rdma_opcodes[n], .length = 8,
							.remote_offset = SIZE_MAX));
		pair.near->peer.rkey = 0xabcdef;
		assert_access_denied(pair.near, REQUEST(rdma_opcodes[n], .length = MIB));
		pair.near->peer.rkey = mr_add(pair.far, MIB, IBV_ACCESS_LOCAL_WRITE | other)->rkey;
		assert_access_denied(pair.near, REQUEST(rdma_opcodes[n], .length = 8));
		assert_pattern(pair.near->memory, MIB, 1);
		assert_zeroed(pair.far->memory, EFA_MEMORY_SIZE);

		pair.near->peer = pair.far->own;
		assert_transfer(pair.near, pair.far, REQUEST(rdma_opcodes[n], .length = MIB));
	}
}

TEST_CASE(a_read_needs_a_writable_local_buffer)
{
	struct end_pair pair = EFA_PAIR();

	pair.near->lkey = mr_add(pair.near, 8, 0)->lkey;
	POST(pair.near, IBV_WR_RDMA_READ, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_LOC_PROT_ERR, 5);
}

TEST_CASE(an_empty_transfer_needs_no_keys)
{
	struct end_pair pair = EFA_PAIR();

	pair.near->lkey = pair.near->peer.rkey = 0xabcdef;
	for (size_t n = 0; n < one_sided_opcode_count(); n++)
		assert_transfer(pair.near, pair.far, REQUEST(rdma_opcodes[n]));
}

TEST_CASE(a_transfer_is_at_most_max_rdma_size)
{
	struct end_pair pair = EFA_PAIR();

	POST(pair.near, IBV_WR_RDMA_READ,
	     .length = efa_attributes(pair.near->context).max_rdma_size + 1);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_LOC_LEN_ERR, 6);
}

TEST_CASE(the_target_needs_an_address_handle_for_the_initiator)
{
	size_t count = provider_since(RELEASE_WRITE) ? ARRAY_SIZE(rdma_opcodes) : 1;

	for (size_t n = 0; n < count; n++) {
		struct end_pair pair = { EFA_END(), EFA_END() };

		end_aim(pair.near, pair.far->own);
		POST(pair.near, rdma_opcodes[n], .length = 100000);
		assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_OP_ERR, 14);
		end_aim(pair.far, pair.near->own);
		assert_transfer(pair.near, pair.far, REQUEST(rdma_opcodes[n], .length = 100000));
	}
}

static uint32_t status_of_a_write(struct end *from)
{
	POST(from, IBV_WR_RDMA_WRITE_WITH_IMM, .length = 8);
	return cq_next(from->send_cq).vendor_err;
}

TEST_CASE_SINCE(RELEASE_UNSOLICITED, the_target_reports_the_first_of_several_faults)
{
	struct end *from = EFA_END(.limit_rnr = true);
	struct end *to = EFA_END();
	struct end *mismatched;

	mismatched = EFA_END(.qp_flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV);
	end_aim(from, mismatched->own);
	from->peer.rkey = 0xabcdef;
	from->peer.qkey++;
	assert_int_equal(status_of_a_write(from), 9);
	from->peer.qkey--;
	assert_int_equal(status_of_a_write(from), 18);
	from->peer.qpn = to->own.qpn;
	assert_int_equal(status_of_a_write(from), 14);
	end_aim(to, from->own);
	assert_int_equal(status_of_a_write(from), 7);
	from->peer = to->own;
	assert_int_equal(status_of_a_write(from), 10);
}

TEST_CASE(a_qp_can_target_itself)
{
	struct end *end = EFA_END();

	end_aim(end, end->own);
	assert_transfer(end, end, REQUEST(IBV_WR_SEND, .length = 100, .remote_offset = MIB));
	for (size_t n = 0; n < one_sided_opcode_count(); n++)
		assert_transfer(end, end,
				REQUEST(rdma_opcodes[n], .length = MIB, .remote_offset = 2 * MIB));
}

TEST_CASE(a_region_is_addressed_by_its_iova)
{
	struct end_pair pair = EFA_PAIR();
	struct ibv_mr *mr = ibv_reg_mr_iova(pair.far->pd, pair.far->memory, MIB, 0x10000,
					    IBV_ACCESS_REMOTE_READ);

	assert_non_null(mr);
	pair.near->peer.rkey = mr->rkey;
	pair.near->peer.memory = 0x10000;
	assert_transfer(pair.near, pair.far,
			REQUEST(IBV_WR_RDMA_READ, .length = 100000, .remote_offset = 5));
}
