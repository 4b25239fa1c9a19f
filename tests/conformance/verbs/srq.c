/* Shared receive queues: sharing, the limit, resizing, and what becomes of them in an error. */
#include "adapters/hfi1/support/requests.h"

/* `far` takes its receives from a new SRQ. */
static struct pair pair_on_srq(enum ibv_qp_type type, uint32_t depth)
{
	struct pair pair = pair_create(type);
	struct ibv_srq_init_attr attr = { .attr = { depth, 2, 0 } };
	struct ibv_srq *srq = ibv_create_srq(pair.far->pd, &attr);

	assert_non_null(srq);
	pair.far = ENDPOINT(.type = type, .beside = pair.far, .srq = srq);
	endpoints_connect(pair.near, pair.far);
	return pair;
}

static struct pair another_pair(struct pair first)
{
	struct pair pair = { ENDPOINT(.beside = first.near),
			     ENDPOINT(.beside = first.far, .srq = first.far->qp->srq) };

	endpoints_connect(pair.near, pair.far);
	return pair;
}

static void assert_takes(struct pair pair, uint64_t id)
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

static void every_type_of_qp_can_use_one(NO_STATE)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct pair pair = pair_on_srq(type, 4);

		assert_message_arrives(pair.near, pair.far, 4000);
		assert_int_equal(qp_query(pair.far->qp, IBV_QP_CAP).cap.max_recv_wr, 0);
		assert_int_equal(ibv_destroy_srq(pair.far->qp->srq), EBUSY);
	}
}

static void qps_take_receives_in_the_order_posted(NO_STATE)
{
	struct pair first = pair_on_srq(IBV_QPT_RC, 4);
	struct pair second = another_pair(first);

	for (int id = 0; id < 4; id++)
		RECEIVE(first.far, .id = id, .length = 8);
	assert_int_equal(TRY_RECEIVE(first.far, .length = 8), ENOMEM);
	for (int id = 0; id < 4; id++)
		assert_takes(id % 2 ? first : second, id);
}

static void its_buffers_are_of_its_own_pd(NO_STATE)
{
	struct pair pair = pair_create(IBV_QPT_RC);
	struct ibv_pd *pd = ibv_alloc_pd(pair.far->context);
	struct ibv_mr *mr = ibv_reg_mr(pd, pair.far->memory, 8, IBV_ACCESS_LOCAL_WRITE);

	pair.far = ENDPOINT(.beside = pair.far,
			    .srq = ibv_create_srq(
				    pd, &(struct ibv_srq_init_attr){ .attr = { 2, 1, 0 } }));
	endpoints_connect(pair.near, pair.far);
	RECEIVE(pair.far, .id = 1, .length = 8, .lkey = mr->lkey);
	RECEIVE(pair.far, .id = 2, .length = 8);
	assert_takes(pair, 1);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	expect_completion(pair.far->recv_cq, 2, IBV_WC_LOC_PROT_ERR);
	expect_event(pair.far->context, IBV_EVENT_QP_LAST_WQE_REACHED);
}

static void falling_below_the_limit_raises_one_event(NO_STATE)
{
	struct pair pair = pair_on_srq(IBV_QPT_RC, 4);
	struct ibv_srq *srq = pair.far->qp->srq;

	for (int id = 0; id < 4; id++)
		RECEIVE(pair.far, .id = id, .length = 8);
	assert_int_equal(set_limit(srq, 5), EINVAL);
	assert_int_equal(set_limit(srq, 3), 0);
	assert_takes(pair, 0);
	assert_no_event(pair.far->context);
	assert_int_equal(srq_query(srq).srq_limit, 3);
	assert_takes(pair, 1);
	assert_ptr_equal(expect_event(pair.far->context, IBV_EVENT_SRQ_LIMIT_REACHED), srq);
	assert_int_equal(srq_query(srq).srq_limit, 0);
	assert_takes(pair, 2);
	assert_no_event(pair.far->context);
}

static void resizing_keeps_what_was_posted(NO_STATE)
{
	struct pair pair = pair_on_srq(IBV_QPT_RC, 4);
	struct ibv_srq *srq = pair.far->qp->srq;

	for (int i = 0; i < 3; i++)
		assert_message_arrives(pair.near, pair.far, 8);
	for (int id = 0; id < 4; id++)
		RECEIVE(pair.far, .id = id, .length = 8);
	assert_int_equal(resize(srq, 3), EINVAL);
	assert_int_equal(resize(srq, 131072), EINVAL);
	assert_int_equal(resize(srq, 200), 0);
	assert_int_equal(srq_query(srq).max_wr, 200);
	assert_int_equal(srq_query(srq).max_sge, 2);
	for (int id = 4; id < 200; id++)
		RECEIVE(pair.far, .id = id, .length = 8);
	assert_int_equal(TRY_RECEIVE(pair.far, .length = 8), ENOMEM);
	for (int id = 0; id < 200; id++)
		assert_takes(pair, id);
	assert_int_equal(set_limit(srq, 2), 0);
	assert_int_equal(resize(srq, 1), EINVAL);
	assert_int_equal(resize(srq, 2), 0);
}

static void bad_sizes_are_refused(NO_STATE)
{
	static const struct ibv_srq_attr sizes[] = {
		{ 0, 1, 0 }, { 1, 0, 0 }, { 131072, 1, 0 }, { 1, 129, 0 }
	};
	struct ibv_pd *pd = ibv_alloc_pd(adapter_open(0));

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		assert_refused(ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = sizes[i] }),
			       EINVAL);
}

static void a_qp_in_error_reaches_its_last_wqe_and_leaves_the_rest(NO_STATE)
{
	struct pair first = pair_on_srq(IBV_QPT_RC, 4);
	struct pair second = another_pair(first);

	RECEIVE(first.far, .id = 1, .length = 8);
	assert_int_equal(qp_move(first.far->qp, IBV_QPS_ERR), 0);
	assert_int_equal(qp_move(first.far->qp, IBV_QPS_ERR), 0);
	assert_ptr_equal(expect_event(first.far->context, IBV_EVENT_QP_LAST_WQE_REACHED),
			 first.far->qp);
	assert_no_event(first.far->context);
	assert_takes(second, 1);
}

static void an_unread_event_goes_with_its_srq(NO_STATE)
{
	struct pair pair = pair_on_srq(IBV_QPT_RC, 4);
	struct ibv_srq *srq = pair.far->qp->srq;

	assert_int_equal(set_limit(srq, 1), 0);
	assert_message_arrives(pair.near, pair.far, 8);
	assert_true(becomes_readable(pair.far->context->async_fd, WAIT_LIMIT_MS));
	assert_int_equal(ibv_destroy_qp(pair.far->qp), 0);
	assert_int_equal(ibv_destroy_srq(srq), 0);
	assert_no_event(pair.far->context);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_type_of_qp_can_use_one),
		TEST(qps_take_receives_in_the_order_posted),
		TEST(its_buffers_are_of_its_own_pd),
		TEST(falling_below_the_limit_raises_one_event),
		TEST(resizing_keeps_what_was_posted),
		TEST(bad_sizes_are_refused),
		TEST(a_qp_in_error_reaches_its_last_wqe_and_leaves_the_rest),
		TEST(an_unread_event_goes_with_its_srq),
	};

	return RUN_SUITE(tests);
}
