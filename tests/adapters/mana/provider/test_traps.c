/* A provider on the real driver and device, which its calls have to drive. One QP talks to itself.
 */
#include <limits.h>

#include "support/bytes.h"
#include "support/suite.h"
#include "support/verbs.h"

struct loop {
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t sent[64];
	uint8_t received[64];
};

static void connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.ah_attr = { .is_global = true, .port_num = 1, .grh.hop_limit = 1 },
		.timeout = 14,
		.retry_cnt = 7,
	};
	static const int masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
	};

	assert_int_equal(ibv_query_gid(qp->context, 1, 0, &attr.ah_attr.grh.dgid), 0);
	for (size_t i = 0; i < ARRAY_SIZE(masks); i++, attr.qp_state++)
		assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[i]), 0);
}

static struct loop *loop_create(void)
{
	struct loop *loop = suite_alloc(sizeof(*loop));
	struct ibv_context *context = device_open("mana_0");
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_qp_init_attr attr = { .cap = { 4, 4, 1, 1, 0 }, .qp_type = IBV_QPT_RC };

	loop->channel = ibv_create_comp_channel(context);
	loop->cq = attr.send_cq = attr.recv_cq = ibv_create_cq(context, 8, NULL, loop->channel, 0);
	loop->mr = ibv_reg_mr(pd, loop, sizeof(*loop), IBV_ACCESS_LOCAL_WRITE);
	loop->qp = ibv_create_qp(pd, &attr);
	assert_non_null(loop->qp);
	connect_to_itself(loop->qp);
	return loop;
}

static void send_with_key(struct loop *loop, uint32_t lkey)
{
	struct ibv_sge to = { (uintptr_t)loop->received, sizeof(loop->received), loop->mr->lkey };
	struct ibv_sge from = { (uintptr_t)loop->sent, sizeof(loop->sent), lkey };
	struct ibv_recv_wr receive = { .sg_list = &to, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr send = { .sg_list = &from, .num_sge = 1, .opcode = IBV_WR_SEND },
			   *bad_send;

	pattern_fill(loop->sent, sizeof(loop->sent), 1);
	assert_int_equal(ibv_post_recv(loop->qp, &receive, &bad_receive), 0);
	assert_int_equal(ibv_post_send(loop->qp, &send, &bad_send), 0);
}

static void only_stock_libmana_goes_through_the_hooks(NO_STATE)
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
static void a_cq_armed_twice_still_gets_its_event(NO_STATE)
{
	struct loop *loop = loop_create();

	assert_int_equal(ibv_req_notify_cq(loop->cq, false), 0);
	assert_int_equal(ibv_req_notify_cq(loop->cq, false), 0);
	send_with_key(loop, loop->mr->lkey);
	assert_ptr_equal(channel_next(loop->channel), loop->cq);
	assert_int_equal(cq_next_success(loop->cq).opcode, IBV_WC_RECV);
	assert_pattern(loop->received, sizeof(loop->received), 1);
}

static void a_poll_can_move_the_qp_to_err_under_its_lock(NO_STATE)
{
	struct loop *loop = loop_create();

	send_with_key(loop, ~loop->mr->lkey);
	assert_int_equal(cq_next(loop->cq).status, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(loop->qp->state, IBV_QPS_ERR);
	assert_int_equal(cq_next(loop->cq).status, IBV_WC_WR_FLUSH_ERR);
}

static void the_driver_has_no_query_and_no_uc(NO_STATE)
{
	struct loop *loop = loop_create();
	struct ibv_qp_init_attr uc = { NULL, loop->cq, loop->cq, .qp_type = IBV_QPT_UC };
	struct ibv_qp_attr attr;

	assert_refused(ibv_create_qp(loop->qp->pd, &uc), EOPNOTSUPP);
	assert_int_equal(ibv_query_qp(loop->qp, &attr, IBV_QP_STATE, &uc), EOPNOTSUPP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_stock_libmana_goes_through_the_hooks),
		TEST(a_cq_armed_twice_still_gets_its_event),
		TEST(a_poll_can_move_the_qp_to_err_under_its_lock),
		TEST(the_driver_has_no_query_and_no_uc),
	};

	return RUN_SUITE(tests);
}
