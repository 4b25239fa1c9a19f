/* What only hfi1 does with opcodes, MTUs, timeouts, partitions and QP numbers. */
#include "nic/hfi1/address.h"
#include "support/peer.h"

TEST_CASE(the_drivers_internal_opcodes_are_refused)
{
	struct end *near = PAIR().near;

	for (unsigned opcode = 0xf0; opcode <= 0xf2; opcode++)
		assert_int_equal(TRY_POST(near, opcode, .length = MIB), EINVAL);
}

TEST_CASE(an_mtu_of_10240_is_cut_to_8192)
{
	struct end_pair pair = UNCONNECTED_PAIR(.type = IBV_QPT_UC);

	pair.near->attr.path_mtu = 7;
	pair.far->attr.path_mtu = 6;
	pair_connect(pair);
	assert_message_arrives(pair.near, pair.far, 3 * 8192);
	assert_int_equal(qp_query(pair.far->qp, IBV_QP_RQ_PSN).rq_psn, 3);
}

static void assert_write_times_out(const struct end *end)
{
	pattern_fill(end->memory, 8, 1);
	POST(end, IBV_WR_RDMA_WRITE, .id = 1, .length = 8, .is_unsignaled = true);
	expect_failure(end->send_cq, 1, IBV_WC_RETRY_EXC_ERR, 0);
	assert_int_equal(end_state(end), IBV_QPS_ERR);
}

TEST_CASE(a_timeout_of_zero_is_short_rather_than_endless)
{
	const struct address nobody[] = { { .lid = 9, .qpn = 2 },
					  { .lid = 2, .qpn = 0x800002 },
					  { .lid = 1, .qpn = 999 } };

	for (size_t i = 0; i < ARRAY_SIZE(nobody); i++) {
		struct end *end = END();

		end->attr.timeout = 0;
		end_connect(end, nobody[i]);
		assert_write_times_out(end);
	}
}

TEST_CASE(a_timeout_beyond_five_bits_is_kept)
{
	struct end *end = END();

	end->attr.timeout = 200;
	end_connect(end, end->own);
	assert_int_equal(qp_query(end->qp, IBV_QP_TIMEOUT).timeout, 200);
}

TEST_CASE(a_qp_hears_only_its_own_partition)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	pair.far->attr.pkey_index = 1;
	assert_write_times_out(pair_connect(pair).near);
	assert_zeroed(pair.far->memory, 8);
}

TEST_CASE(a_dest_qp_num_beyond_24_bits_is_refused)
{
	struct end *end = END();

	end_advance(end, IBV_QPS_INIT);
	end->attr.dest_qp_num = 1 << 24;
	assert_int_equal(end_step(end, IBV_QPS_RTR), EINVAL);
	assert_int_equal(end_state(end), IBV_QPS_INIT);
}

TEST_CASE(each_process_takes_the_next_slot)
{
	struct end *end = END();

	assert_int_equal(hfi1_slot_of_qpn(end->own.qpn), 0);
	assert_int_equal(hfi1_slot_of_qpn(peer_fork()->own.qpn), 1);
}

TEST_CASE(no_slot_has_a_reserved_qp_number)
{
	for (unsigned slot = 0; slot < HFI1_SLOTS; slot++) {
		uint32_t first = hfi1_first_qpn_of_slot(slot);
		uint32_t last = first + 32767;

		assert_in_range(first, 2, 0xfffffe - 32767);
		assert_true(last < 0x800000 || first > 0x81ffff);
		assert_int_equal(hfi1_slot_of_qpn(first), slot);
		assert_int_equal(hfi1_slot_of_qpn(last), slot);
	}
}
