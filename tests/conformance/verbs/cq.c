/* Completion queues: overrunning and resizing. */
#include "conformance/verbs/cases.h"

/* Its datagrams go nowhere, and complete as they are posted. */
static struct end *lone_sender(int cq_depth)
{
	struct end *end = END(.cq_depth = cq_depth, .depth = 512);

	end_connect(end, on_absent_host(end->own));
	return end;
}

static void complete(struct end *end, int first, int limit)
{
	for (int id = first; id < limit; id++)
		POST(end, IBV_WR_SEND, .id = id, .length = 3);
}

static void collect(struct end *end, int first, int limit)
{
	for (int id = first; id < limit; id++)
		expect_completion(end->send_cq, id, IBV_WC_SUCCESS);
}

CASE_IF(adapter_has(HAS_CQ_OVERRUN_EVENTS), one_completion_too_many_is_a_cq_error, ON_UD)
{
	struct end *end = lone_sender(100);
	int size = end->send_cq->cqe;

	assert_granted(size, 100);
	complete(end, 0, size);
	assert_no_async_event(end->context);
	complete(end, size, size + 1);
	assert_ptr_equal(expect_async_event(end->context, IBV_EVENT_CQ_ERR), end->send_cq);
	assert_ptr_equal(expect_async_event(end->context, IBV_EVENT_QP_FATAL), end->qp);
	assert_state_if_known(end, IBV_QPS_ERR);

	collect(end, 0, size);
	complete(end, size + 1, size + 2);
	assert_cq_stays_empty(end->send_cq);
	assert_no_async_event(end->context);
}

CASE_IF(adapter_has(HAS_CQ_OVERRUN_EVENTS), rc_sends_overrun_a_cq_that_nobody_polls, ON_RC)
{
	struct end *near = END(.cq_depth = 4);

	end_join(near, END(.adapter = 1));
	for (int i = 0; i < DEPTH; i++)
		POST(near, IBV_WR_RDMA_WRITE, .length = 8);
	expect_async_event(near->context, IBV_EVENT_CQ_ERR);
	expect_async_event(near->context, IBV_EVENT_QP_FATAL);
}

CASE_IF(adapter_has(HAS_CQ_OVERRUN_EVENTS), receives_overrun_a_cq_too, ON_RC)
{
	struct end *near = END();
	struct end *far = END(.adapter = 1, .cq_depth = 2);

	end_join(near, far);
	for (int i = 0; i < 8; i++) {
		RECEIVE(far, .length = 8);
		POST(near, IBV_WR_SEND, .length = 8);
	}
	assert_ptr_equal(expect_async_event(far->context, IBV_EVENT_CQ_ERR), far->recv_cq);
	assert_state_if_known(far, IBV_QPS_ERR);
}

CASE_IF(adapter_has(HAS_CQ_RESIZE), resizing_keeps_what_has_not_been_polled, ON_UD)
{
	struct end *end = lone_sender(4);
	struct ibv_cq *cq = end->send_cq;

	complete(end, 0, 3);
	collect(end, 0, 3);
	complete(end, 3, 7);
	assert_int_equal(ibv_resize_cq(cq, 3), EINVAL);
	assert_int_equal(ibv_resize_cq(cq, end->limits.max_cqe + 1), EINVAL);
	assert_int_equal(ibv_resize_cq(cq, 300), 0);
	assert_granted(cq->cqe, 300);
	complete(end, 7, 303);
	collect(end, 3, 302);
	assert_int_equal(ibv_resize_cq(cq, 1), 0);
	collect(end, 302, 303);
	assert_int_equal(ibv_resize_cq(cq, 0), EINVAL);
	assert_no_async_event(end->context);
}
