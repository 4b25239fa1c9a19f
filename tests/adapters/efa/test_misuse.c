/* Calls that crash stock libefa. The built-in provider refuses them, and the QP goes on working. */
#include "adapters/efa/support/requests.h"

TEST_CASE(a_request_needs_an_address_handle)
{
	struct end_pair pair = EFA_PAIR(0);
	struct ibv_ah *ah = pair.near->ah;

	pair.near->ah = NULL;
	assert_int_equal(request_post(pair.near, REQUEST(IBV_WR_SEND, .length = 8)), EINVAL);
	assert_int_equal(legacy_post(pair.near, IBV_WR_SEND, 0), EINVAL);
	pair.near->ah = ah;
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(a_setter_needs_a_request)
{
	struct end_pair pair = EFA_PAIR(0);

	ibv_wr_start(pair.near->qp_ex);
	ibv_wr_set_sge(pair.near->qp_ex, pair.near->lkey, pair.near->own.memory, 8);
	assert_int_equal(ibv_wr_complete(pair.near->qp_ex), EINVAL);
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(a_count_of_sges_cannot_be_negative)
{
	struct end_pair pair = EFA_PAIR(.inline_size = 32);
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND,
				    .num_sge = -1,
				    .wr.ud.ah = pair.near->ah };
	struct ibv_recv_wr receive = { .num_sge = -1 };
	struct ibv_send_wr *bad_send;
	struct ibv_recv_wr *bad_receive;

	assert_int_equal(ibv_post_send(pair.near->qp, &send, &bad_send), EINVAL);
	send.send_flags = IBV_SEND_INLINE;
	assert_int_equal(ibv_post_send(pair.near->qp, &send, &bad_send), EINVAL);
	assert_int_equal(ibv_post_recv(pair.far->qp, &receive, &bad_receive), EINVAL);
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(inline_lengths_cannot_wrap_round)
{
	struct end_pair pair = EFA_PAIR(.inline_size = 32);
	struct ibv_data_buf pieces[] = { { pair.near->memory, 8 },
					 { pair.near->memory, SIZE_MAX - 7 } };

	ibv_wr_start(pair.near->qp_ex);
	ibv_wr_send(pair.near->qp_ex);
	ibv_wr_set_inline_data_list(pair.near->qp_ex, ARRAY_SIZE(pieces), pieces);
	assert_int_equal(ibv_wr_complete(pair.near->qp_ex), EINVAL);
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(a_poll_can_wait_for_its_next_completion)
{
	struct end_pair pair = EFA_PAIR(0);
	struct ibv_cq_ex *cq = recv_cq_ex(pair.far);

	RECEIVE(pair.far, .id = 1, .length = 8);
	RECEIVE(pair.far, .id = 2, .length = 8);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	cq_start_next(cq);
	assert_int_equal(ibv_next_poll(cq), ENOENT);
	assert_int_equal(ibv_next_poll(cq), ENOENT);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	wait_until(ibv_next_poll(cq) == 0);
	assert_int_equal(cq->wr_id, 2);
	ibv_end_poll(cq);
}
