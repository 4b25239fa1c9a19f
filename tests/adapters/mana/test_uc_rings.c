/* A UC QP's command, and what the device writes for a program that fills its rings itself. */
#include <sys/mman.h>

#include "adapters/mana/bare.h"

static void post_write(struct bare *bare, uint32_t length, bool is_signaled)
{
	struct bare_send wqe = bare_send_wqe(bare, MANA_WQE_WRITE, length);

	wqe.head.request &= is_signaled ? UINT32_MAX : ~MANA_SEND_SIGNALED;
	bare_post_send(bare, wqe);
}

static void expect_sent(struct bare *bare)
{
	bare_next(bare, MANA_CQE_UC_SENT, MANA_REQUESTER_SQ);
}

static void ring_send_doorbell(const struct bare *bare)
{
	uint64_t *page = mmap(NULL, MANA_PAGE_SIZE, PROT_WRITE, MAP_SHARED,
			      bare->end->context->cmd_fd, MANA_DOORBELL_KEY);

	assert_ptr_not_equal(page, MAP_FAILED);
	__atomic_store_n(page,
			 (uint64_t)bare->produced[MANA_REQUESTER_SQ] * MANA_UNIT << 32 |
				 bare->ids[MANA_REQUESTER_SQ],
			 __ATOMIC_RELEASE);
	munmap(page, MANA_PAGE_SIZE);
}

TEST_CASE(the_request_has_three_plain_rings_and_no_comp_mask)
{
	struct mana_uc_qp_request good;
	struct bare *bare = bare_prepare_uc(&good);
	struct mana_uc_qp_request bad = good;

	assert_int_equal(bare_create_uc_qp(bare, &good, sizeof(good) - 8), EINVAL);
	bad.comp_mask = 1;
	assert_int_equal(bare_create_uc_qp(bare, &bad, sizeof(bad)), EOPNOTSUPP);
	bad = good;
	bad.sizes[MANA_UC_SQ] += sizeof(struct mana_rollback);
	assert_int_equal(bare_create_uc_qp(bare, &bad, sizeof(bad)), EINVAL);
	bad = good;
	bad.buffers[MANA_UC_MEMORY_SQ] = MANA_PAGE_SIZE;
	assert_int_equal(bare_create_uc_qp(bare, &bad, sizeof(bad)), EFAULT);
}

TEST_CASE(queue_ids_end_in_their_roles)
{
	struct bare *bare = bare_open_uc();

	assert_int_equal(bare->ids[MANA_REQUESTER_SQ] % 4, 0);
	assert_int_equal(bare->ids[MANA_RESPONDER_RQ], bare->end->own.qpn);
	assert_int_equal(bare->ids[MANA_RESPONDER_RQ] % 4, 0);
	assert_int_equal(bare->ids[MANA_RESPONDER_SQ], bare->ids[MANA_REQUESTER_SQ] + 2);
}

TEST_CASE(only_a_signaled_send_gets_a_cqe_lap_after_lap)
{
	struct bare *bare = bare_open_uc();
	const struct mana_rollback past_ring = *bare->rollback;

	for (uint32_t i = 0; i < BARE_RING_UNITS; i++) {
		pattern_fill(bare->end->memory, 2500, i);
		post_write(bare, 2500, false);
		post_write(bare, 2500, false);
		post_write(bare, 1, true);
		ring_send_doorbell(bare);
		expect_sent(bare);
	}
	assert_bare_stays_quiet(bare);
	RECEIVE(bare->peer, .length = 1);
	bare_post_send(bare, bare_send_wqe(bare, MANA_WQE_SEND, 1));
	cq_next_success(bare->peer->recv_cq);
	assert_pattern(bare->peer->memory, 2500, BARE_RING_UNITS - 1);
	assert_memory_equal(bare->rollback, &past_ring, sizeof(past_ring));
}

TEST_CASE(a_send_is_found_without_its_doorbell_even_if_it_looks_unfinished)
{
	struct bare *bare = bare_open_uc();

	post_write(bare, 8, true);
	expect_sent(bare);
	post_write(bare, 0, true);
	expect_sent(bare);
}

TEST_CASE(an_errors_psn_retires_nothing)
{
	struct bare *bare = bare_open_uc();
	struct bare_send wqe;
	struct mana_cqe cqe;

	post_write(bare, 2500, true);
	post_write(bare, 1, false);
	wqe = bare_send_wqe(bare, MANA_WQE_WRITE, 1);
	wqe.sges[0].key ^= 1;
	bare_post_send(bare, wqe);
	ring_send_doorbell(bare);
	expect_sent(bare);
	cqe = bare_next(bare, MANA_CQE_ERROR, MANA_REQUESTER_SQ);
	assert_int_equal(field_get(MANA_CQE_VENDOR_ERROR, cqe.kind), 0x208);
	assert_int_equal(cqe.psn, BARE_PSN + 3);
	assert_bare_stays_quiet(bare);
}

TEST_CASE(a_read_is_an_unknown_type)
{
	struct bare *bare = bare_open_uc();

	bare_post_send(bare, bare_send_wqe(bare, MANA_WQE_READ, 8));
	assert_bare_fails(bare, MANA_REQUESTER_SQ, 0x215);
}

TEST_CASE(a_malformed_receive_fails_only_its_own_end)
{
	struct bare *bare = bare_open_uc();
	struct bare_receive wqe = bare_receive_wqe(bare, 0, 8);
	uint64_t before = port_counter(bare->end->context, "responder_malformed_wqe");

	wqe.head.header.control |= MANA_WQE_SGES;
	bare_post_receive(bare, MANA_RESPONDER_RQ, wqe);
	POST(bare->peer, IBV_WR_SEND, .length = 8);
	assert_bare_fails(bare, MANA_RESPONDER_RQ, 0x109);
	cq_next_success(bare->peer->send_cq);
	wait_until(port_counter(bare->end->context, "responder_malformed_wqe") == before + 1);
}
