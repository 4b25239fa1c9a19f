/* Flushing, resetting, destroying and deregistering, with requests in flight. */
#include "adapters/efa/support/requests.h"
#include "support/pages.h"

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

TEST_CASE(error_flushes_every_pending_request)
{
	struct end_pair pair = EFA_PAIR();

	for (uint32_t id = 0; id < 32; id++) {
		RECEIVE(pair.near, .id = id, .length = 8);
		POST(pair.near, IBV_WR_SEND, .id = id, .length = 8);
	}
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_ERR), 0);
	assert_flushed(pair.near->send_cq, 32);
	assert_flushed(pair.near->recv_cq, 32);
	assert_cq_stays_empty(pair.near->send_cq);
}

TEST_CASE(a_qp_in_error_reset_or_destroyed_is_absent)
{
	struct end_pair pair = EFA_PAIR();

	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_ERR), 0);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);

	assert_int_equal(qp_move(pair.far->qp, IBV_QPS_RESET), 0);
	POST(pair.near, IBV_WR_RDMA_READ, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);

	end_destroy_qp(pair.far);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);
}

/* The counts of requests differ, so that RESET finds the rings at several places and phases. */
TEST_CASE(a_qp_can_be_reset_and_used_again)
{
	struct end_pair pair = EFA_PAIR();

	for (int requests = 1; requests < 100; requests += 19) {
		for (int i = 0; i < requests; i++) {
			assert_send_works(pair.near, pair.far);
			assert_send_works(pair.far, pair.near);
		}
		RECEIVE(pair.near, .length = 8);
		assert_int_equal(qp_move(pair.near->qp, IBV_QPS_ERR), 0);
		assert_flushed(pair.near->recv_cq, 1);
		assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RESET), 0);
		end_advance(pair.near, IBV_QPS_RTS);
	}
}

TEST_CASE(reset_discards_pending_requests_without_completions)
{
	struct end_pair pair = EFA_PAIR();

	RECEIVE(pair.near, .offset = MIB, .length = 100);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_int_equal(qp_move(pair.near->qp, IBV_QPS_RESET), 0);
	end_advance(pair.near, IBV_QPS_RTS);
	assert_cq_stays_empty(pair.near->send_cq);
	assert_send_works(pair.near, pair.far);
	assert_send_works(pair.far, pair.near);
	assert_zeroed(pair.near->memory + MIB, 100);
}

TEST_CASE(destroying_a_qp_cancels_its_sends)
{
	struct end_pair pair = EFA_PAIR();

	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_cq_stays_empty(pair.near->send_cq);
	end_destroy_qp(pair.near);
	assert_cq_stays_empty(pair.far->recv_cq);
	RECEIVE(pair.far, .length = 8);
	assert_cq_stays_empty(pair.far->recv_cq);
}

TEST_CASE(destroying_an_address_handle_flushes_its_sends)
{
	struct end_pair pair = EFA_PAIR();

	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_cq_stays_empty(pair.near->send_cq);
	assert_int_equal(ibv_destroy_ah(pair.near->ah), 0);
	assert_flushed(pair.near->send_cq, 1);
	end_aim(pair.near, pair.far->own);
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(a_receive_whose_region_is_gone_writes_nothing)
{
	struct end_pair pair = EFA_PAIR();

	RECEIVE(pair.far, .length = 8);
	end_deregister(pair.far);
	pages_set_writable(pages_around(pair.far->memory, EFA_MEMORY_SIZE), false);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(pair.far->recv_cq), IBV_WC_LOC_PROT_ERR, 5);
}

TEST_CASE(a_stale_key_does_not_open_a_new_region)
{
	struct end_pair pair = EFA_PAIR();

	end_deregister(pair.far);
	assert_non_null(mr_add(pair.far, EFA_MEMORY_SIZE, IBV_ACCESS_REMOTE_READ));
	POST(pair.near, IBV_WR_RDMA_READ, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_ACCESS_ERR, 7);
}

static void make_inaccessible(struct end *end)
{
	assert_int_equal(mprotect(end->memory, EFA_MEMORY_SIZE, PROT_NONE), 0);
}

TEST_CASE(a_target_region_is_left_alone_once_deregistered)
{
	for (size_t n = 0; n < one_sided_opcode_count(); n++) {
		struct end *end = EFA_END();
		struct peer *peer = peer_meet(peer_fork(), end);

		for (int i = 0; i < 16; i++)
			peer_post(peer, REQUEST(rdma_opcodes[n], .length = EFA_MEMORY_SIZE));
		end_deregister(end);
		make_inaccessible(end);
		for (int i = 0; i < 16; i++) {
			struct ibv_wc wc = peer_next_send(peer);

			if (wc.status != IBV_WC_SUCCESS)
				assert_failure(wc, IBV_WC_REM_ACCESS_ERR, 7);
		}
	}
}

TEST_CASE(a_local_region_is_left_alone_once_deregistered)
{
	for (size_t n = 0; n < one_sided_opcode_count(); n++) {
		struct end *end = EFA_END();
		struct peer *peer = peer_meet(peer_fork(), end);

		assert_peer_talks(peer, end);
		peer_stop(peer);
		POST(end, rdma_opcodes[n], .length = EFA_MEMORY_SIZE);
		end_deregister(end);
		make_inaccessible(end);
		peer_continue(peer);
		assert_failure(cq_next(end->send_cq), IBV_WC_LOC_PROT_ERR, 5);
	}
}

/* The peer may get the message as it was when posted, or not at all, but never what came after. */
static void assert_later_bytes_are_never_delivered(void (*withdraw)(struct end *end))
{
	struct request message = { IBV_WR_SEND, .id = 1, .length = MAX_MESSAGE };
	struct end *end = EFA_END();
	struct peer *peer = peer_meet(peer_fork(), end);
	struct ibv_wc wc;

	assert_peer_talks(peer, end);
	pattern_fill(end->memory, message.length, message.id);
	peer_receive(peer, message);
	peer_stop(peer);
	assert_int_equal(request_post(end, message), 0);
	withdraw(end);
	pattern_fill(end->memory, message.length, message.id + 1);
	peer_continue(peer);
	assert_true(!peer_poll_receive(peer, &wc) || wc.status != IBV_WC_SUCCESS ||
		    peer_holds(peer, message));
}

static void flush(struct end *end)
{
	assert_int_equal(qp_move(end->qp, IBV_QPS_ERR), 0);
	assert_failure(cq_next(end->send_cq), IBV_WC_WR_FLUSH_ERR, 1);
}

TEST_CASE(a_withdrawn_send_buffer_may_be_reused_at_once)
{
	assert_later_bytes_are_never_delivered(flush);
	assert_later_bytes_are_never_delivered(end_destroy_qp);
	assert_later_bytes_are_never_delivered(end_deregister);
}
