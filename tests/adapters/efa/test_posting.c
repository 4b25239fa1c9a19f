/* Requests that the provider refuses, so that the device never sees them. */
#include "adapters/efa/support/requests.h"
#include "adapters/efa/support/rings.h"

static void assert_nothing_was_posted(struct endpoint *endpoint)
{
	assert_cq_stays_empty(endpoint->send_cq);
	if (provider_since(RELEASE_RINGS))
		assert_int_equal(*rings_of(endpoint->qp).sq.doorbell, 0);
}

/* Its target has a receive waiting, so a send that got out would complete. */
static struct endpoint *sender(struct endpoint_options options)
{
	struct pair pair = pair_of(endpoint_open(options), ENDPOINT());

	RECEIVE(pair.b, .length = MAX_MESSAGE);
	return pair.a;
}

static void a_send_needs_rts(NO_STATE)
{
	struct endpoint *endpoint = sender(OPTIONS(.stay_in_reset = true));

	assert_int_equal(qp_to_init(endpoint->qp), 0);
	assert_int_equal(qp_move(endpoint->qp, IBV_QPS_RTR), 0);
	assert_int_equal(legacy_post(endpoint, IBV_WR_SEND, 0), EINVAL);
	assert_int_equal(request_post(endpoint, REQUEST(.length = 8)), EINVAL);
	assert_nothing_was_posted(endpoint);
}

static void every_send_must_be_signaled(NO_STATE)
{
	struct endpoint *endpoint = sender(OPTIONS(.selective_signals = true));

	assert_int_equal(legacy_post(endpoint, IBV_WR_SEND, 0), EINVAL);
	assert_int_equal(request_post(endpoint, REQUEST(.length = 8)), EINVAL);
	assert_nothing_was_posted(endpoint);
	assert_int_equal(legacy_post(endpoint, IBV_WR_SEND, IBV_SEND_SIGNALED), 0);
	cq_next_success(endpoint->send_cq);
}

static void post_send_has_no_fences_and_no_rdma(NO_STATE)
{
	struct endpoint *endpoint = sender(OPTIONS());

	assert_int_equal(legacy_post(endpoint, IBV_WR_SEND, IBV_SEND_FENCE), EINVAL);
	assert_int_equal(legacy_post(endpoint, IBV_WR_RDMA_WRITE, 0), EINVAL);
	assert_int_equal(legacy_post(endpoint, IBV_WR_RDMA_READ, 0), EINVAL);
	assert_nothing_was_posted(endpoint);
}

static void a_send_holds_its_place_until_it_is_polled(NO_STATE)
{
	struct endpoint *endpoint = sender(OPTIONS(.send_depth = 32));

	for (int i = 0; i < 32; i++)
		POST(endpoint, .op = OP_READ, .length = 8);
	assert_int_equal(request_post(endpoint, REQUEST(.length = 8)), ENOMEM);
	assert_int_equal(legacy_post(endpoint, IBV_WR_SEND, 0), ENOMEM);
	cq_next_success(endpoint->send_cq);
	POST(endpoint, .length = 8);
}

static void a_receive_holds_its_place_until_it_is_polled(NO_STATE)
{
	struct pair pair = PAIR(.recv_depth = 32);

	for (int i = 0; i < 32; i++)
		RECEIVE(pair.b, .length = 8);
	POST(pair.a, .length = 8);
	cq_next_success(pair.a->send_cq);
	assert_int_equal(receive_post(pair.b, REQUEST(.length = 8)), ENOMEM);
	cq_next_success(pair.b->recv_cq);
	RECEIVE(pair.b, .length = 8);
}

static void a_qp_in_reset_or_error_takes_no_receive(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT(.stay_in_reset = true);

	assert_int_equal(receive_post(endpoint, REQUEST(.length = 8)), EINVAL);
	endpoint_bring_up(endpoint);
	assert_int_equal(qp_move(endpoint->qp, IBV_QPS_ERR), 0);
	assert_int_equal(receive_post(endpoint, REQUEST(.length = 8)), EINVAL);
}

static void assert_spoils_its_batch(struct endpoint *endpoint, struct request spoiler)
{
	ibv_wr_start(endpoint->qp_ex);
	request_stage(endpoint, REQUEST(.length = 8));
	request_stage(endpoint, spoiler);
	request_stage(endpoint, REQUEST(.length = 8));
	assert_int_equal(ibv_wr_complete(endpoint->qp_ex), EINVAL);
	assert_nothing_was_posted(endpoint);
}

static void inline_data_over_the_limit_spoils_the_batch(NO_STATE)
{
	assert_spoils_its_batch(sender(OPTIONS(.inline_size = 20)),
				REQUEST(.is_inline = true, .length = 21));
}

static void inline_rdma_is_for_writes_on_a_qp_that_asked_for_it(NO_STATE)
{
	assert_spoils_its_batch(
		sender(OPTIONS(.inline_size = 80, .qp_flags = EFADV_QP_FLAGS_INLINE_WRITE)),
		REQUEST(.op = OP_READ, .is_inline = true, .length = 8));
	assert_spoils_its_batch(sender(OPTIONS(.inline_size = 80)),
				REQUEST(.op = OP_WRITE, .is_inline = true, .length = 8));
}

static void rdma_takes_one_sge(NO_STATE)
{
	struct endpoint *endpoint = sender(OPTIONS());
	struct ibv_sge sges[] = { sge_at(endpoint, 0, 8), sge_at(endpoint, 8, 8) };

	ibv_wr_start(endpoint->qp_ex);
	request_stage(endpoint, REQUEST(.length = 8));
	ibv_wr_rdma_read(endpoint->qp_ex, endpoint->target.rkey, endpoint->target.memory);
	ibv_wr_set_sge_list(endpoint->qp_ex, ARRAY_SIZE(sges), sges);
	assert_int_equal(ibv_wr_complete(endpoint->qp_ex), EINVAL);
	assert_nothing_was_posted(endpoint);
}

static void an_aborted_batch_gives_its_places_back(NO_STATE)
{
	struct pair pair = PAIR(.send_depth = 32);

	for (int batch = 0; batch < 3; batch++) {
		ibv_wr_start(pair.a->qp_ex);
		for (int i = 0; i < 20; i++)
			request_stage(pair.a, REQUEST(.op = OP_READ, .length = 8));
		ibv_wr_abort(pair.a->qp_ex);
	}
	assert_nothing_was_posted(pair.a);
	assert_send_works(pair.a, pair.b);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_send_needs_rts),
		TEST(every_send_must_be_signaled),
		TEST(post_send_has_no_fences_and_no_rdma),
		TEST(a_send_holds_its_place_until_it_is_polled),
		TEST(a_receive_holds_its_place_until_it_is_polled),
		TEST(a_qp_in_reset_or_error_takes_no_receive),
		TEST(inline_data_over_the_limit_spoils_the_batch),
		TEST_SINCE(inline_rdma_is_for_writes_on_a_qp_that_asked_for_it, RELEASE_WIDE),
		TEST(rdma_takes_one_sge),
		TEST(an_aborted_batch_gives_its_places_back),
	};

	return RUN_SUITE(tests);
}
