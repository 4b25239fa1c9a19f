/* The two widths of a send's request id. efa_0 has 64 bits, and efa_1 has 16. */
#include "adapters/efa/support/producer.h"

#define WIDE "efa_0"
#define NARROW "efa_1"
#define ID UINT64_C(0x8877665544332211)

TEST_CASE(only_a_send_queue_can_have_64_bit_ids)
{
	struct rings wide = rings_of(EFA_END(.device = WIDE)->qp);

	assert_int_equal(wide.sq.caps, EFADV_WQ_CAPS_64_BIT_REQ_ID);
	assert_int_equal(wide.rq.caps, 0);
	assert_int_equal(rings_of(EFA_END(.device = NARROW)->qp).sq.caps, 0);
}

TEST_CASE(the_wqe_and_the_cqe_hold_the_whole_wr_id)
{
	struct end_pair pair = EFA_PAIR(.device = WIDE);
	struct rings rings = rings_of(pair.near->qp);

	RECEIVE(pair.far, .id = ~ID, .length = 8);
	POST(pair.near, IBV_WR_SEND, .id = ID, .length = 8);
	assert_int_equal(cq_next_success(pair.near->send_cq).wr_id, ID);
	assert_int_equal(cq_next_success(pair.far->recv_cq).wr_id, ~ID);
	assert_hex(rings.sq.buffer, "1122");
	assert_hex(rings.sq.buffer + 24, "0000 3344 5566 7788");
	assert_hex(rings.send_cq.buffer, "1122 00 03");
	assert_hex(rings.send_cq.buffer + 6, "3344 5566 7788 00000000");
}

TEST_CASE(a_failed_request_keeps_its_wr_id_at_either_width)
{
	struct end_pair pair = pair_of(EFA_END(.device = WIDE), EFA_END(.device = NARROW));

	POST(pair.near, IBV_WR_RDMA_READ, .id = ID, .length = 8, .remote_offset = EFA_MEMORY_SIZE);
	POST(pair.far, IBV_WR_RDMA_READ, .id = ~ID, .length = 8, .remote_offset = EFA_MEMORY_SIZE);
	expect_completion(pair.near->send_cq, ID, IBV_WC_REM_ACCESS_ERR);
	expect_completion(pair.far->send_cq, ~ID, IBV_WC_REM_ACCESS_ERR);
}

static void assert_echo(const char *device, const char *hex)
{
	struct producer *producer = producer_of(EFA_PAIR(.device = device).near);
	struct efa_wqe wqe = producer_compose(producer, REQUEST(IBV_WR_RDMA_READ, .length = 8));
	struct efa_cqe cqe;

	bytes_from_hex((uint8_t *)&wqe + 24, "ffff 0102 0304 0506");
	cqe = producer_execute(producer, wqe);
	assert_hex((uint8_t *)&cqe + 6, hex);
}

TEST_CASE(the_device_echoes_the_high_bits_only_if_it_has_them)
{
	assert_echo(WIDE, "0102 0304 0506");
	assert_echo(NARROW, "0000 0000 0000");
}

/* Leaves a completion on the send CQ, and replaces its QP with one that has the same number. */
static struct end *outlive_qp(const char *device)
{
	struct end *end = EFA_PAIR(.device = device).near;
	struct producer *producer = producer_of(end);

	POST(end, IBV_WR_RDMA_READ, .id = ID, .length = 8);
	wait_until(reader_has_entry(&producer->sends));
	for (int tries = 0; tries == 0 || end->qp->qp_num != end->own.qpn; tries++) {
		struct qp_description description = qp_describe(end, OPTIONS());

		assert_in_range(tries, 0, 256);
		end_destroy_qp(end);
		end->qp = efadv_create_qp_ex(end->context, &description.core, &description.efa,
					     sizeof(description.efa));
		assert_non_null(end->qp);
	}
	return end;
}

TEST_CASE(a_completion_that_outlives_its_qp_is_noticed_only_with_16_bit_ids)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(outlive_qp(NARROW)->send_cq, 1, &wc), -EINVAL);
	assert_int_equal(ibv_poll_cq(outlive_qp(WIDE)->send_cq, 1, &wc), 1);
	assert_int_equal(wc.wr_id, ID);
}
