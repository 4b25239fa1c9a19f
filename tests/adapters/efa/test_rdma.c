/* RDMA read and write between two QPs of one process. */
#include <endian.h>

#include "adapters/efa/support/requests.h"

static void assert_every_size_works(enum op op)
{
	static const uint32_t lengths[] = { 0, 1, 8928, 8929, 65536, 100000, 4 * MIB + 3 };
	struct pair pair = PAIR();

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		assert_transfer(pair.a, pair.b,
				REQUEST(.op = op, .length = lengths[i], .offset = i,
					.remote_offset = 3 * i, .immediate = 0xa0b0c0d0 + i));
	assert_cq_stays_empty(pair.b->recv_cq);
}

static void reads_of_every_size_leave_the_target_no_completion(NO_STATE)
{
	assert_every_size_works(OP_READ);
}

static void writes_of_every_size_leave_the_target_no_completion(NO_STATE)
{
	assert_every_size_works(OP_WRITE);
}

static void writes_with_immediate_report_their_full_length(NO_STATE)
{
	assert_every_size_works(OP_WRITE_IMM);
}

static void a_write_with_immediate_takes_one_receive_and_leaves_its_buffer_alone(NO_STATE)
{
	struct pair pair = PAIR();

	pattern_fill(pair.a->memory, 100000, 1);
	RECEIVE(pair.b, .id = 1, .offset = MIB, .length = 8);
	RECEIVE(pair.b, .id = 2, .offset = 2 * MIB, .length = 8);
	POST(pair.a, .op = OP_WRITE_IMM, .length = 100000);
	assert_int_equal(cq_next_success(pair.b->recv_cq).wr_id, 1);
	assert_pattern(pair.b->memory, 100000, 1);
	assert_zeroed(pair.b->memory + MIB, 8);
	POST(pair.a, .length = 8);
	assert_int_equal(cq_next_success(pair.b->recv_cq).wr_id, 2);
}

static void a_write_with_immediate_meets_rnr_like_a_send(NO_STATE)
{
	struct pair limited = PAIR(.limit_rnr = true, .rnr_retry = 2);
	struct pair patient = PAIR();

	POST(limited.a, .op = OP_WRITE_IMM, .length = 100000);
	assert_failure(cq_next(limited.a->send_cq), IBV_WC_RNR_RETRY_EXC_ERR, 10);
	assert_transfer(limited.a, limited.b, REQUEST(.op = OP_WRITE_IMM, .length = 100000));

	POST(patient.a, .op = OP_WRITE_IMM, .length = 100000);
	assert_cq_stays_empty(patient.a->send_cq);
	RECEIVE(patient.b, .length = 8);
	cq_next_success(patient.a->send_cq);
	assert_int_equal(cq_next_success(patient.b->recv_cq).byte_len, 100000);
}

static void inline_writes_carry_up_to_80_bytes(NO_STATE)
{
	struct pair pair;

	pair = PAIR(.inline_size = 80, .qp_flags = EFADV_QP_FLAGS_INLINE_WRITE);
	for (uint32_t length = 0; length <= 80; length++)
		assert_transfer(pair.a, pair.b,
				REQUEST(.op = length % 2 ? OP_WRITE : OP_WRITE_IMM,
					.is_inline = true, .length = length, .immediate = length));
	assert_transfer(pair.a, pair.b, REQUEST(.op = OP_WRITE, .length = 100000));
	assert_transfer(pair.a, pair.b, REQUEST(.op = OP_READ, .length = 100000));
}

static void an_unsolicited_write_needs_no_receive(NO_STATE)
{
	struct ibv_cq_ex *cq;
	struct pair pair;

	pair = PAIR(.qp_flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV, .limit_rnr = true);
	cq = pair.b->recv_cq_ex;
	pattern_fill(pair.a->memory, 100000, 1);
	POST(pair.a, .op = OP_WRITE_IMM, .length = 100000, .immediate = 7);
	cq_next_success(pair.a->send_cq);

	cq_start_next(cq);
	assert_int_equal(cq->status, IBV_WC_SUCCESS);
	assert_int_equal(cq->wr_id, 0);
	assert_true(efadv_wc_is_unsolicited(efadv_cq_from_ibv_cq_ex(cq)));
	assert_int_equal(ibv_wc_read_byte_len(cq), 100000);
	assert_int_equal(be32toh(ibv_wc_read_imm_data(cq)), 7);
	ibv_end_poll(cq);
	assert_pattern(pair.b->memory, 100000, 1);

	POST(pair.a, .length = 8);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_RNR_RETRY_EXC_ERR, 10);
}

static void both_ends_must_agree_on_unsolicited_receives(NO_STATE)
{
	struct pair pair;

	pair = pair_of(ENDPOINT(.qp_flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV), ENDPOINT());
	POST(pair.a, .op = OP_WRITE_IMM, .length = 8);
	POST(pair.b, .op = OP_WRITE_IMM, .length = 8);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_REM_INV_REQ_ERR, 18);
	assert_failure(cq_next(pair.b->send_cq), IBV_WC_REM_INV_REQ_ERR, 18);
}

static void assert_access_denied(struct endpoint *from, struct request request)
{
	assert_int_equal(request_post(from, request), 0);
	assert_failure(cq_next(from->send_cq), IBV_WC_REM_ACCESS_ERR, 7);
}

static void the_target_checks_key_range_and_permission(NO_STATE)
{
	for (enum op op = OP_READ; op <= last_one_sided_op(); op++) {
		unsigned other = op == OP_READ ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ;
		struct pair pair = PAIR();

		pattern_fill(pair.a->memory, MIB, 1);
		assert_access_denied(pair.a, REQUEST(.op = op, .length = MIB,
						     .remote_offset = MEMORY_SIZE - MIB + 1));
		assert_access_denied(pair.a,
				     REQUEST(.op = op, .length = 8, .remote_offset = SIZE_MAX));
		pair.a->target.rkey = 0xabcdef;
		assert_access_denied(pair.a, REQUEST(.op = op, .length = MIB));
		pair.a->target.rkey = mr_add(pair.b, MIB, IBV_ACCESS_LOCAL_WRITE | other)->rkey;
		assert_access_denied(pair.a, REQUEST(.op = op, .length = 8));
		assert_pattern(pair.a->memory, MIB, 1);
		assert_zeroed(pair.b->memory, MEMORY_SIZE);

		pair.a->target = pair.b->address;
		assert_transfer(pair.a, pair.b, REQUEST(.op = op, .length = MIB));
	}
}

static void a_read_needs_a_writable_local_buffer(NO_STATE)
{
	struct pair pair = PAIR();

	pair.a->lkey = mr_add(pair.a, 8, 0)->lkey;
	POST(pair.a, .op = OP_READ, .length = 8);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_LOC_PROT_ERR, 5);
}

static void an_empty_transfer_needs_no_keys(NO_STATE)
{
	struct pair pair = PAIR();

	pair.a->lkey = pair.a->target.rkey = 0xabcdef;
	for (enum op op = OP_READ; op <= last_one_sided_op(); op++)
		assert_transfer(pair.a, pair.b, REQUEST(.op = op));
}

static void a_transfer_is_at_most_max_rdma_size(NO_STATE)
{
	struct pair pair = PAIR();

	POST(pair.a, .op = OP_READ, .length = pair.a->device.max_rdma_size + 1);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_LOC_LEN_ERR, 6);
}

static void the_target_needs_an_address_handle_for_the_initiator(NO_STATE)
{
	enum op last = provider_since(RELEASE_WRITE) ? OP_WRITE_IMM : OP_READ;

	for (enum op op = OP_READ; op <= last; op++) {
		struct pair pair = { ENDPOINT(), ENDPOINT() };

		endpoint_aim(pair.a, &pair.b->address);
		POST(pair.a, .op = op, .length = 100000);
		assert_failure(cq_next(pair.a->send_cq), IBV_WC_REM_OP_ERR, 14);
		endpoint_aim(pair.b, &pair.a->address);
		assert_transfer(pair.a, pair.b, REQUEST(.op = op, .length = 100000));
	}
}

static uint32_t status_of_a_write(struct endpoint *from)
{
	POST(from, .op = OP_WRITE_IMM, .length = 8);
	return cq_next(from->send_cq).vendor_err;
}

static void the_target_reports_the_first_of_several_faults(NO_STATE)
{
	struct endpoint *from = ENDPOINT(.limit_rnr = true);
	struct endpoint *to = ENDPOINT();
	struct endpoint *mismatched;

	mismatched = ENDPOINT(.qp_flags = EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV);
	endpoint_aim(from, &mismatched->address);
	from->target.rkey = 0xabcdef;
	from->target.qkey++;
	assert_int_equal(status_of_a_write(from), 9);
	from->target.qkey--;
	assert_int_equal(status_of_a_write(from), 18);
	from->target.qpn = to->address.qpn;
	assert_int_equal(status_of_a_write(from), 14);
	endpoint_aim(to, &from->address);
	assert_int_equal(status_of_a_write(from), 7);
	from->target = to->address;
	assert_int_equal(status_of_a_write(from), 10);
}

static void a_qp_can_target_itself(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();

	endpoint_aim(endpoint, &endpoint->address);
	assert_transfer(endpoint, endpoint, REQUEST(.length = 100, .remote_offset = MIB));
	for (enum op op = OP_READ; op <= last_one_sided_op(); op++)
		assert_transfer(endpoint, endpoint,
				REQUEST(.op = op, .length = MIB, .remote_offset = 2 * MIB));
}

static void a_region_is_addressed_by_its_iova(NO_STATE)
{
	struct pair pair = PAIR();
	struct ibv_mr *mr =
		ibv_reg_mr_iova(pair.b->pd, pair.b->memory, MIB, 0x10000, IBV_ACCESS_REMOTE_READ);

	assert_non_null(mr);
	pair.a->target.rkey = mr->rkey;
	pair.a->target.memory = 0x10000;
	assert_transfer(pair.a, pair.b,
			REQUEST(.op = OP_READ, .length = 100000, .remote_offset = 5));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(reads_of_every_size_leave_the_target_no_completion),
		TEST_SINCE(writes_of_every_size_leave_the_target_no_completion, RELEASE_WRITE),
		TEST_SINCE(writes_with_immediate_report_their_full_length, RELEASE_WRITE),
		TEST_SINCE(a_write_with_immediate_takes_one_receive_and_leaves_its_buffer_alone,
			   RELEASE_WRITE),
		TEST_SINCE(a_write_with_immediate_meets_rnr_like_a_send, RELEASE_WRITE),
		TEST_SINCE(inline_writes_carry_up_to_80_bytes, RELEASE_WIDE),
		TEST_SINCE(an_unsolicited_write_needs_no_receive, RELEASE_UNSOLICITED),
		TEST_SINCE(both_ends_must_agree_on_unsolicited_receives, RELEASE_UNSOLICITED),
		TEST(the_target_checks_key_range_and_permission),
		TEST(a_read_needs_a_writable_local_buffer),
		TEST(an_empty_transfer_needs_no_keys),
		TEST(a_transfer_is_at_most_max_rdma_size),
		TEST(the_target_needs_an_address_handle_for_the_initiator),
		TEST_SINCE(the_target_reports_the_first_of_several_faults, RELEASE_UNSOLICITED),
		TEST(a_qp_can_target_itself),
		TEST(a_region_is_addressed_by_its_iova),
	};

	return RUN_SUITE(tests);
}
