/* Flushing, resetting, destroying and deregistering, with requests in flight. */
#include "support/pages.h"
#include "support/peer.h"

/* The requests have the ids from 0 up, and may complete in any order. */
static void assert_flushed(struct ibv_cq *cq, unsigned count)
{
	uint64_t ids = 0;

	for (unsigned i = 0; i < count; i++) {
		struct ibv_wc wc = cq_next(cq);

		assert_failure(wc, IBV_WC_WR_FLUSH_ERR, 1);
		ids |= UINT64_C(1) << wc.wr_id;
	}
	assert_int_equal(ids, (UINT64_C(1) << count) - 1);
}

static void error_flushes_every_pending_request(NO_STATE)
{
	struct pair pair = PAIR();

	for (uint32_t id = 0; id < 32; id++) {
		RECEIVE(pair.a, .id = id, .length = 8);
		POST(pair.a, .id = id, .length = 8);
	}
	assert_int_equal(qp_move(pair.a->qp, IBV_QPS_ERR), 0);
	assert_flushed(pair.a->send_cq, 32);
	assert_flushed(pair.a->recv_cq, 32);
	assert_cq_stays_empty(pair.a->send_cq);
}

static void a_qp_in_error_reset_or_destroyed_is_absent(NO_STATE)
{
	struct pair pair = PAIR();

	POST(pair.a, .length = 8);
	assert_int_equal(qp_move(pair.b->qp, IBV_QPS_ERR), 0);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);

	assert_int_equal(qp_move(pair.b->qp, IBV_QPS_RESET), 0);
	POST(pair.a, .op = OP_READ, .length = 8);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);

	endpoint_destroy_qp(pair.b);
	POST(pair.a, .length = 8);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);
}

/* The counts of requests differ, so that RESET finds the rings at several places and phases. */
static void a_qp_can_be_reset_and_used_again(NO_STATE)
{
	struct pair pair = PAIR();

	for (int requests = 1; requests < 100; requests += 19) {
		for (int i = 0; i < requests; i++) {
			assert_send_works(pair.a, pair.b);
			assert_send_works(pair.b, pair.a);
		}
		RECEIVE(pair.a, .length = 8);
		assert_int_equal(qp_move(pair.a->qp, IBV_QPS_ERR), 0);
		assert_flushed(pair.a->recv_cq, 1);
		assert_int_equal(qp_move(pair.a->qp, IBV_QPS_RESET), 0);
		endpoint_bring_up(pair.a);
	}
}

static void reset_discards_pending_requests_without_completions(NO_STATE)
{
	struct pair pair = PAIR();

	RECEIVE(pair.a, .offset = MIB, .length = 100);
	POST(pair.a, .length = 8);
	assert_int_equal(qp_move(pair.a->qp, IBV_QPS_RESET), 0);
	endpoint_bring_up(pair.a);
	assert_cq_stays_empty(pair.a->send_cq);
	assert_send_works(pair.a, pair.b);
	assert_send_works(pair.b, pair.a);
	assert_zeroed(pair.a->memory + MIB, 100);
}

static void destroying_a_qp_cancels_its_sends(NO_STATE)
{
	struct pair pair = PAIR();

	POST(pair.a, .length = 8);
	assert_cq_stays_empty(pair.a->send_cq);
	endpoint_destroy_qp(pair.a);
	assert_cq_stays_empty(pair.b->recv_cq);
	RECEIVE(pair.b, .length = 8);
	assert_cq_stays_empty(pair.b->recv_cq);
}

static void destroying_an_address_handle_flushes_its_sends(NO_STATE)
{
	struct pair pair = PAIR();

	POST(pair.a, .length = 8);
	assert_cq_stays_empty(pair.a->send_cq);
	assert_int_equal(ibv_destroy_ah(pair.a->ah), 0);
	assert_flushed(pair.a->send_cq, 1);
	endpoint_aim(pair.a, &pair.b->address);
	assert_send_works(pair.a, pair.b);
}

static void a_receive_whose_region_is_gone_writes_nothing(NO_STATE)
{
	struct pair pair = PAIR();

	RECEIVE(pair.b, .length = 8);
	endpoint_deregister(pair.b);
	pages_set_writable(pages_around(pair.b->memory, MEMORY_SIZE), false);
	POST(pair.a, .length = 8);
	assert_failure(cq_next(pair.b->recv_cq), IBV_WC_LOC_PROT_ERR, 5);
}

static void a_stale_key_does_not_open_a_new_region(NO_STATE)
{
	struct pair pair = PAIR();

	endpoint_deregister(pair.b);
	assert_non_null(mr_add(pair.b, MEMORY_SIZE, IBV_ACCESS_REMOTE_READ));
	POST(pair.a, .op = OP_READ, .length = 8);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_REM_ACCESS_ERR, 7);
}

static void make_inaccessible(struct endpoint *endpoint)
{
	assert_int_equal(mprotect(endpoint->memory, MEMORY_SIZE, PROT_NONE), 0);
}

static void a_target_region_is_left_alone_once_deregistered(NO_STATE)
{
	for (enum op op = OP_READ; op <= last_one_sided_op(); op++) {
		struct endpoint *endpoint = ENDPOINT();
		struct peer *peer = peer_meet(peer_fork(), endpoint);

		for (int i = 0; i < 16; i++)
			peer_post(peer, REQUEST(.op = op, .length = MEMORY_SIZE));
		endpoint_deregister(endpoint);
		make_inaccessible(endpoint);
		for (int i = 0; i < 16; i++) {
			struct ibv_wc wc = peer_next_send(peer);

			if (wc.status != IBV_WC_SUCCESS)
				assert_failure(wc, IBV_WC_REM_ACCESS_ERR, 7);
		}
	}
}

static void a_local_region_is_left_alone_once_deregistered(NO_STATE)
{
	for (enum op op = OP_READ; op <= last_one_sided_op(); op++) {
		struct endpoint *endpoint = ENDPOINT();
		struct peer *peer = peer_meet(peer_fork(), endpoint);

		assert_peer_talks(peer, endpoint);
		peer_stop(peer);
		POST(endpoint, .op = op, .length = MEMORY_SIZE);
		endpoint_deregister(endpoint);
		make_inaccessible(endpoint);
		peer_continue(peer);
		assert_failure(cq_next(endpoint->send_cq), IBV_WC_LOC_PROT_ERR, 5);
	}
}

/* The peer may get the message as it was when posted, or not at all, but never what came after. */
static void assert_later_bytes_are_never_delivered(void (*withdraw)(struct endpoint *endpoint))
{
	struct request message = { .id = 1, .length = MAX_MESSAGE };
	struct endpoint *endpoint = ENDPOINT();
	struct peer *peer = peer_meet(peer_fork(), endpoint);
	struct ibv_wc wc;

	assert_peer_talks(peer, endpoint);
	pattern_fill(endpoint->memory, message.length, message.id);
	peer_receive(peer, message);
	peer_stop(peer);
	assert_int_equal(request_post(endpoint, message), 0);
	withdraw(endpoint);
	pattern_fill(endpoint->memory, message.length, message.id + 1);
	peer_continue(peer);
	assert_true(!peer_poll_receive(peer, &wc) || wc.status != IBV_WC_SUCCESS ||
		    peer_holds(peer, message));
}

static void flush(struct endpoint *endpoint)
{
	assert_int_equal(qp_move(endpoint->qp, IBV_QPS_ERR), 0);
	assert_failure(cq_next(endpoint->send_cq), IBV_WC_WR_FLUSH_ERR, 1);
}

static void a_withdrawn_send_buffer_may_be_reused_at_once(NO_STATE)
{
	assert_later_bytes_are_never_delivered(flush);
	assert_later_bytes_are_never_delivered(endpoint_destroy_qp);
	assert_later_bytes_are_never_delivered(endpoint_deregister);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(error_flushes_every_pending_request),
		TEST(a_qp_in_error_reset_or_destroyed_is_absent),
		TEST(a_qp_can_be_reset_and_used_again),
		TEST(reset_discards_pending_requests_without_completions),
		TEST(destroying_a_qp_cancels_its_sends),
		TEST(destroying_an_address_handle_flushes_its_sends),
		TEST(a_receive_whose_region_is_gone_writes_nothing),
		TEST(a_stale_key_does_not_open_a_new_region),
		TEST(a_target_region_is_left_alone_once_deregistered),
		TEST(a_local_region_is_left_alone_once_deregistered),
		TEST(a_withdrawn_send_buffer_may_be_reused_at_once),
	};

	return RUN_SUITE(tests);
}
