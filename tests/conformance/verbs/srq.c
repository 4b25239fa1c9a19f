/* Shared receive queues: sharing, the limit, resizing, and QPs in error. */
#include "conformance/verbs/cases.h"

/* `far` takes its receives from a new SRQ. */
static struct end_pair pair_on_srq(uint32_t depth)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	struct ibv_srq_init_attr attr = { .attr = { depth, 2, 0 } };
	struct ibv_srq *srq = ibv_create_srq(pair.far->pd, &attr);

	assert_non_null(srq);
	pair.far = END(.beside = pair.far, .srq = srq);
	pair_connect(pair);
	return pair;
}

static struct end_pair another_pair(struct end_pair first)
{
	struct end_pair pair = { END(.beside = first.near),
				 END(.beside = first.far, .srq = first.far->qp->srq) };

	pair_connect(pair);
	return pair;
}

static void assert_takes(struct end_pair pair, uint64_t id)
{
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_int_equal(expect_completion(pair.far->recv_cq, id, IBV_WC_SUCCESS).qp_num,
			 pair.far->own.qpn);
	cq_next_success(pair.near->send_cq);
}

static struct ibv_srq_attr srq_query(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	assert_int_equal(ibv_query_srq(srq, &attr), 0);
	return attr;
}

static int resize(struct ibv_srq *srq, uint32_t depth)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = depth }, IBV_SRQ_MAX_WR);
}

static int set_limit(struct ibv_srq *srq, uint32_t limit)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = limit }, IBV_SRQ_LIMIT);
}

CASE_IF(adapter_has(HAS_SRQ | HAS_QUERY_QP), a_qp_receives_from_it_and_keeps_it_in_use,
	ON_EVERY_TYPE)
{
	struct end_pair pair = pair_on_srq(4);

	assert_message_arrives(pair.near, pair.far, 1000);
	assert_int_equal(qp_query(pair.far->qp, IBV_QP_CAP).cap.max_recv_wr, 0);
	assert_int_equal(ibv_destroy_srq(pair.far->qp->srq), EBUSY);
}

CASE_IF(adapter_has(HAS_SRQ), qps_take_receives_in_the_order_posted, ON_RC)
{
	struct end_pair first = pair_on_srq(4);
	struct end_pair second = another_pair(first);
	uint32_t depth = srq_query(first.far->qp->srq).max_wr;

	assert_granted(depth, 4);
	for (uint32_t id = 0; id < depth; id++)
		RECEIVE(first.far, .id = id, .length = 8);
	assert_int_equal(TRY_RECEIVE(first.far, .length = 8), ENOMEM);
	for (uint32_t id = 0; id < depth; id++)
		assert_takes(id % 2 ? first : second, id);
}

CASE_IF(adapter_has(HAS_SRQ), its_buffers_are_of_its_own_pd, ON_RC)
{
	struct end_pair pair = UNCONNECTED_PAIR();
	struct ibv_pd *pd = ibv_alloc_pd(pair.far->context);
	struct ibv_mr *mr = ibv_reg_mr(pd, pair.far->memory, 8, IBV_ACCESS_LOCAL_WRITE);

	pair.far =
		END(.beside = pair.far,
		    .srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = { 2, 1, 0 } }));
	pair_connect(pair);
	RECEIVE(pair.far, .id = 1, .length = 8, .lkey = mr->lkey);
	RECEIVE(pair.far, .id = 2, .length = 8);
	assert_takes(pair, 1);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	expect_completion(pair.far->recv_cq, 2, IBV_WC_LOC_PROT_ERR);
	expect_async_event(pair.far->context, IBV_EVENT_QP_LAST_WQE_REACHED);
}

CASE_IF(adapter_has(HAS_SRQ), falling_below_the_limit_raises_one_event, ON_RC)
{
	struct end_pair pair = pair_on_srq(4);
	struct ibv_srq *srq = pair.far->qp->srq;

	for (int id = 0; id < 4; id++)
		RECEIVE(pair.far, .id = id, .length = 8);
	assert_int_equal(set_limit(srq, srq_query(srq).max_wr + 1), EINVAL);
	assert_int_equal(set_limit(srq, 3), 0);
	assert_takes(pair, 0);
	assert_no_async_event(pair.far->context);
	assert_int_equal(srq_query(srq).srq_limit, 3);
	assert_takes(pair, 1);
	assert_ptr_equal(expect_async_event(pair.far->context, IBV_EVENT_SRQ_LIMIT_REACHED), srq);
	assert_int_equal(srq_query(srq).srq_limit, 0);
	assert_takes(pair, 2);
	assert_no_async_event(pair.far->context);
}

CASE_IF(adapter_has(HAS_SRQ | HAS_SRQ_RESIZE), resizing_keeps_what_was_posted, ON_RC)
{
	struct end_pair pair = pair_on_srq(4);
	struct ibv_srq *srq = pair.far->qp->srq;
	struct ibv_srq_attr resized;

	for (int i = 0; i < 3; i++)
		assert_message_arrives(pair.near, pair.far, 8);
	for (int id = 0; id < 4; id++)
		RECEIVE(pair.far, .id = id, .length = 8);
	assert_int_equal(resize(srq, 3), EINVAL);
	assert_int_equal(resize(srq, pair.far->limits.max_srq_wr + 1), EINVAL);
	assert_int_equal(resize(srq, 200), 0);
	resized = srq_query(srq);
	assert_granted(resized.max_wr, 200);
	assert_granted(resized.max_sge, 2);
	for (uint32_t id = 4; id < resized.max_wr; id++)
		RECEIVE(pair.far, .id = id, .length = 8);
	assert_int_equal(TRY_RECEIVE(pair.far, .length = 8), ENOMEM);
	for (uint32_t id = 0; id < resized.max_wr; id++)
		assert_takes(pair, id);
	assert_int_equal(set_limit(srq, 2), 0);
	assert_int_equal(resize(srq, 1), EINVAL);
	assert_int_equal(resize(srq, 2), 0);
}

CASE_IF(adapter_has(HAS_SRQ), bad_sizes_are_refused, ON_RC)
{
	struct end *end = END();
	const struct ibv_srq_attr sizes[] = { { 0, 1, 0 },
					      { end->limits.max_srq_wr + 1, 1, 0 },
					      { 1, end->limits.max_srq_sge + 1, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		assert_refused(
			ibv_create_srq(end->pd, &(struct ibv_srq_init_attr){ .attr = sizes[i] }),
			EINVAL);
}

CASE_IF(adapter_has(HAS_SRQ), it_needs_at_least_one_sge, ON_RC)
{
	struct ibv_srq_init_attr attr = { .attr = { 1, 0, 0 } };
	struct ibv_pd *pd = END()->pd;

	if (!adapter_does(GIVES_SRQS_AN_SGE)) {
		assert_refused(ibv_create_srq(pd, &attr), EINVAL);
		return;
	}
	assert_non_null(ibv_create_srq(pd, &attr));
	assert_int_equal(attr.attr.max_sge, 1);
}

CASE_IF(adapter_has(HAS_SRQ), a_qp_in_error_reaches_its_last_wqe_and_leaves_the_rest, ON_RC)
{
	struct end_pair first = pair_on_srq(4);
	struct end_pair second = another_pair(first);

	RECEIVE(first.far, .id = 1, .length = 8);
	assert_int_equal(qp_move(first.far->qp, IBV_QPS_ERR), 0);
	assert_int_equal(qp_move(first.far->qp, IBV_QPS_ERR), 0);
	assert_ptr_equal(expect_async_event(first.far->context, IBV_EVENT_QP_LAST_WQE_REACHED),
			 first.far->qp);
	assert_no_async_event(first.far->context);
	assert_takes(second, 1);
}

CASE_IF(adapter_has(HAS_SRQ), an_unread_event_goes_with_its_srq, ON_RC)
{
	struct end_pair pair = pair_on_srq(4);
	struct ibv_srq *srq = pair.far->qp->srq;

	assert_int_equal(set_limit(srq, 1), 0);
	assert_message_arrives(pair.near, pair.far, 8);
	assert_true(becomes_readable(pair.far->context->async_fd, WAIT_LIMIT_MS));
	assert_int_equal(ibv_destroy_qp(pair.far->qp), 0);
	assert_int_equal(ibv_destroy_srq(srq), 0);
	assert_no_async_event(pair.far->context);
}
