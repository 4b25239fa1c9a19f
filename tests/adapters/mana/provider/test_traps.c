/* A provider on the real driver and device, which its calls have to drive. One QP talks to itself.
 */
#include <limits.h>

#include "support/fixture.h"

static struct end *loop_create(void)
{
	struct end *loop = END(.has_one_cq = true, .has_channel = true);

	end_connect(loop, loop->own);
	return loop;
}

static void send_with_key(const struct end *loop, uint32_t lkey)
{
	pattern_fill(loop->memory, 64, 1);
	RECEIVE(loop, .offset = 64, .length = 64);
	POST(loop, IBV_WR_SEND, .length = 64, .lkey = lkey, .is_unsignaled = true);
}

TEST_CASE(only_stock_libmana_goes_through_the_hooks)
{
	const struct ibv_context_ops *ops = &device_open("mana_0")->ops;
	bool is_stock = !provider_since(UINT_MAX);

	assert_int_equal(is_hook(ops->post_send), is_stock);
	assert_int_equal(is_hook(ops->post_recv), is_stock);
	assert_int_equal(is_hook(ops->poll_cq), is_stock);
	assert_int_equal(is_hook(ops->req_notify_cq), is_stock);
	assert_false(is_hook(device_open("efa_0")->ops.post_recv));
}

/* The second arming rings no doorbell. */
TEST_CASE(a_cq_armed_twice_still_gets_its_event)
{
	struct end *loop = loop_create();

	assert_int_equal(ibv_req_notify_cq(loop->recv_cq, false), 0);
	assert_int_equal(ibv_req_notify_cq(loop->recv_cq, false), 0);
	send_with_key(loop, loop->mr->lkey);
	assert_ptr_equal(channel_next(loop->channel), loop->recv_cq);
	assert_int_equal(cq_next_success(loop->recv_cq).opcode, IBV_WC_RECV);
	assert_pattern(loop->memory + 64, 64, 1);
}

TEST_CASE(a_poll_can_move_the_qp_to_err_under_its_lock)
{
	struct end *loop = loop_create();

	send_with_key(loop, ~loop->mr->lkey);
	assert_int_equal(cq_next(loop->recv_cq).status, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(loop->qp->state, IBV_QPS_ERR);
	assert_int_equal(cq_next(loop->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE(the_driver_has_no_query)
{
	struct end *loop = loop_create();
	struct ibv_qp_init_attr made;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(loop->qp, &attr, IBV_QP_STATE, &made), EOPNOTSUPP);
}
