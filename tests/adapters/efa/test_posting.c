/* Requests that the provider refuses, so that the device never sees them. */
#include "adapters/efa/support/requests.h"
#include "adapters/efa/support/rings.h"

static void assert_nothing_was_posted(struct end *end)
{
	assert_cq_stays_empty(end->send_cq);
	if (provider_since(RELEASE_RINGS))
		assert_int_equal(*rings_of(end->qp).sq.doorbell, 0);
}

/* Its target has a receive waiting, so a send that got out would complete. */
static struct end *sender(struct efa_options options)
{
	struct end_pair pair = pair_of(efa_end_create(options), EFA_END());

	RECEIVE(pair.far, .length = MAX_MESSAGE);
	return pair.near;
}

TEST_CASE(a_send_needs_rts)
{
	struct end *end = sender(OPTIONS(.stay_in_reset = true));

	assert_int_equal(qp_to_init(end->qp), 0);
	assert_int_equal(qp_move(end->qp, IBV_QPS_RTR), 0);
	assert_int_equal(legacy_post(end, IBV_WR_SEND, 0), EINVAL);
	assert_int_equal(
		request_post(end, REQUEST(IBV_WR_SEND, .length = 8, .is_unsignaled = true)),
		EINVAL);
	assert_nothing_was_posted(end);
}

TEST_CASE(every_send_must_be_signaled)
{
	struct end *end = sender(OPTIONS(.selective_signals = true));

	assert_int_equal(legacy_post(end, IBV_WR_SEND, 0), EINVAL);
	assert_int_equal(
		request_post(end, REQUEST(IBV_WR_SEND, .length = 8, .is_unsignaled = true)),
		EINVAL);
	assert_nothing_was_posted(end);
	assert_int_equal(legacy_post(end, IBV_WR_SEND, IBV_SEND_SIGNALED), 0);
	cq_next_success(end->send_cq);
}

TEST_CASE(post_send_has_no_fences_and_no_rdma)
{
	struct end *end = sender(OPTIONS());

	assert_int_equal(legacy_post(end, IBV_WR_SEND, IBV_SEND_FENCE), EINVAL);
	assert_int_equal(legacy_post(end, IBV_WR_RDMA_WRITE, 0), EINVAL);
	assert_int_equal(legacy_post(end, IBV_WR_RDMA_READ, 0), EINVAL);
	assert_nothing_was_posted(end);
}

TEST_CASE(a_send_holds_its_place_until_it_is_polled)
{
	struct end *end = sender(OPTIONS(.send_depth = 32));

	for (int i = 0; i < 32; i++)
		POST(end, IBV_WR_RDMA_READ, .length = 8);
	assert_int_equal(request_post(end, REQUEST(IBV_WR_SEND, .length = 8)), ENOMEM);
	assert_int_equal(legacy_post(end, IBV_WR_SEND, 0), ENOMEM);
	cq_next_success(end->send_cq);
	POST(end, IBV_WR_SEND, .length = 8);
}

TEST_CASE(a_receive_holds_its_place_until_it_is_polled)
{
	struct end_pair pair = EFA_PAIR(.recv_depth = 32);

	for (int i = 0; i < 32; i++)
		RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	cq_next_success(pair.near->send_cq);
	assert_int_equal(receive_post(pair.far, BUFFER(.length = 8)), ENOMEM);
	cq_next_success(pair.far->recv_cq);
	RECEIVE(pair.far, .length = 8);
}

TEST_CASE(a_qp_in_reset_or_error_takes_no_receive)
{
	struct end *end = EFA_END(.stay_in_reset = true);

	assert_int_equal(receive_post(end, BUFFER(.length = 8)), EINVAL);
	end_advance(end, IBV_QPS_RTS);
	assert_int_equal(qp_move(end->qp, IBV_QPS_ERR), 0);
	assert_int_equal(receive_post(end, BUFFER(.length = 8)), EINVAL);
}

static void assert_spoils_its_batch(struct end *end, struct request spoiler)
{
	ibv_wr_start(end->qp_ex);
	request_stage(end, REQUEST(IBV_WR_SEND, .length = 8));
	request_stage(end, spoiler);
	request_stage(end, REQUEST(IBV_WR_SEND, .length = 8));
	assert_int_equal(ibv_wr_complete(end->qp_ex), EINVAL);
	assert_nothing_was_posted(end);
}

TEST_CASE(inline_data_over_the_limit_spoils_the_batch)
{
	assert_spoils_its_batch(sender(OPTIONS(.inline_size = 20)),
				REQUEST(IBV_WR_SEND, .is_inline = true, .length = 21));
}

TEST_CASE_SINCE(RELEASE_WIDE, inline_rdma_is_for_writes_on_a_qp_that_asked_for_it)
{
	assert_spoils_its_batch(
		sender(OPTIONS(.inline_size = 80, .qp_flags = EFADV_QP_FLAGS_INLINE_WRITE)),
		REQUEST(IBV_WR_RDMA_READ, .is_inline = true, .length = 8));
	assert_spoils_its_batch(sender(OPTIONS(.inline_size = 80)),
				REQUEST(IBV_WR_RDMA_WRITE, .is_inline = true, .length = 8));
}

TEST_CASE(rdma_takes_one_sge)
{
	struct end *end = sender(OPTIONS());
	struct ibv_sge sges[] = { sge_at(end, 0, 8), sge_at(end, 8, 8) };

	ibv_wr_start(end->qp_ex);
	request_stage(end, REQUEST(IBV_WR_SEND, .length = 8));
	ibv_wr_rdma_read(end->qp_ex, end->peer.rkey, end->peer.memory);
	ibv_wr_set_sge_list(end->qp_ex, ARRAY_SIZE(sges), sges);
	assert_int_equal(ibv_wr_complete(end->qp_ex), EINVAL);
	assert_nothing_was_posted(end);
}

TEST_CASE(an_aborted_batch_gives_its_places_back)
{
	struct end_pair pair = EFA_PAIR(.send_depth = 32);

	for (int batch = 0; batch < 3; batch++) {
		ibv_wr_start(pair.near->qp_ex);
		for (int i = 0; i < 20; i++)
			request_stage(pair.near, REQUEST(IBV_WR_RDMA_READ, .length = 8));
		ibv_wr_abort(pair.near->qp_ex);
	}
	assert_nothing_was_posted(pair.near);
	assert_send_works(pair.near, pair.far);
}
