/* TID RDMA as a program sees it, also when packets are lost, repeated and reordered. */
#include "adapters/hfi1/negotiated.h"
#include <unistd.h>

enum {
	MANY = 40, /* more QPs than there are flows */
	SLICE = 256 * 1024,
};

TEST_CASE(a_converted_write_and_read_complete_like_any_others)
{
	struct end_pair pair = pair_negotiate(PAIR());
	uint64_t written = port_counter(pair.near->context, "tid_write_bytes");
	uint64_t read = port_counter(pair.near->context, "tid_read_bytes");
	struct ibv_wc wc;

	pattern_fill(pair.near->memory + 1, MIB, 1);
	POST(pair.near, IBV_WR_RDMA_WRITE, .id = 1, .offset = 1, .length = MIB);
	POST(pair.near, IBV_WR_RDMA_READ, .id = 2, .offset = 2 * MIB, .length = MIB);
	wc = expect_completion(pair.near->send_cq, 1, IBV_WC_SUCCESS);
	assert_int_equal(wc.opcode, IBV_WC_RDMA_WRITE);
	assert_int_equal(wc.byte_len, MIB);
	wc = expect_completion(pair.near->send_cq, 2, IBV_WC_SUCCESS);
	assert_int_equal(wc.opcode, IBV_WC_RDMA_READ);
	assert_int_equal(wc.byte_len, MIB);
	assert_pattern(pair.far->memory, MIB, 1);
	assert_pattern(pair.near->memory + 2 * MIB, MIB, 1);
	assert_int_equal(port_counter(pair.near->context, "tid_write_bytes") - written, MIB);
	assert_int_equal(port_counter(pair.near->context, "tid_read_bytes") - read, MIB);
	assert_cq_stays_empty(pair.far->recv_cq);
	assert_cq_stays_empty(pair.far->send_cq);
}

TEST_CASE(a_send_announces_the_write_before_it)
{
	struct end_pair pair = pair_negotiate(PAIR());

	for (uint64_t round = 0; round < 4; round++) {
		pattern_fill(pair.near->memory, MIB, round);
		RECEIVE(pair.far, .id = round);
		POST(pair.near, IBV_WR_RDMA_WRITE, .length = MIB, .is_unsignaled = true);
		POST(pair.near, IBV_WR_SEND, .id = round);
		expect_completion(pair.far->recv_cq, round, IBV_WC_SUCCESS);
		assert_pattern(pair.far->memory, MIB, round);
		expect_completion(pair.near->send_cq, round, IBV_WC_SUCCESS);
	}
}

static bool converts(struct end_pair pair)
{
	uint64_t before = port_counter(pair.near->context, "tid_write_requests");

	pattern_fill(pair.near->memory, SLICE, before);
	POST(pair.near, IBV_WR_RDMA_WRITE, .length = SLICE, .remote_offset = MIB);
	expect_completion(pair.near->send_cq, 0, IBV_WC_SUCCESS);
	assert_pattern(pair.far->memory + MIB, SLICE, before);
	return port_counter(pair.near->context, "tid_write_requests") != before;
}

static bool converts_once_connected(struct end_pair pair)
{
	pair_connect(pair);
	return converts(pair_negotiate(pair));
}

TEST_CASE(only_the_two_largest_mtus_convert)
{
	for (enum ibv_mtu mtu = IBV_MTU_2048; mtu <= IBV_MTU_4096 + 1; mtu++) {
		struct end_pair pair = UNCONNECTED_PAIR();

		pair.near->attr.path_mtu = mtu;
		pair.far->attr.path_mtu = mtu;
		assert_int_equal(converts_once_connected(pair), mtu >= IBV_MTU_4096);
	}
}

TEST_CASE(traffic_to_the_own_lid_stays_ordinary)
{
	assert_false(converts_once_connected((struct end_pair){ END(), END() }));
}

TEST_CASE(a_grh_at_either_end_keeps_it_ordinary)
{
	for (unsigned is_far = 0; is_far <= 1; is_far++) {
		struct end_pair pair = UNCONNECTED_PAIR();

		(is_far ? pair.far : pair.near)->attr.ah_attr.is_global = 1;
		assert_false(converts_once_connected(pair));
	}
}

TEST_CASE(a_responder_in_rtr_grants)
{
	struct end_pair pair = UNCONNECTED_PAIR();

	end_aim(pair.far, pair.near->own);
	end_advance(pair.far, IBV_QPS_RTR);
	end_connect(pair.near, pair.far->own);
	assert_true(converts(pair_negotiate(pair)));
	assert_int_equal(end_step(pair.far, IBV_QPS_RTS), 0);
	assert_true(converts((struct end_pair){ pair.far, pair.near }));
}

TEST_CASE(negotiation_takes_no_room_in_the_send_queue)
{
	assert_true(converts_once_connected(
		(struct end_pair){ END(.depth = 1), END(.adapter = 1, .depth = 1) }));
}

TEST_CASE(a_reset_forgets_the_negotiation)
{
	struct end_pair pair = pair_negotiate(PAIR());

	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RESET), 0);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_RESET), 0);
	/* A late packet of the first connection would start a negotiation, so let them arrive. */
	usleep(100000);
	pair.near->attr.sq_psn = pair.far->attr.rq_psn = 1000;
	pair.far->attr.sq_psn = pair.near->attr.rq_psn = 1000;
	pair_connect(pair);
	assert_false(converts(pair));
	assert_true(converts(pair_negotiate(pair)));
}

TEST_CASE(more_qps_than_flows_all_get_through)
{
	struct end_pair pairs[MANY];

	for (unsigned i = 0; i < MANY; i++) {
		pairs[i] = pair_negotiate(PAIR());
		pattern_fill(pairs[i].near->memory, SLICE, i);
	}
	for (unsigned i = 0; i < MANY; i++)
		POST(pairs[i].near, IBV_WR_RDMA_WRITE, .id = i, .length = SLICE);
	for (unsigned i = 0; i < MANY; i++) {
		expect_completion(pairs[i].near->send_cq, i, IBV_WC_SUCCESS);
		assert_pattern(pairs[i].far->memory, SLICE, i);
	}
}
