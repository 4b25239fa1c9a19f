/* Sends and receives between two QPs of one process, on SRD and UD. */
#include "adapters/efa/support/requests.h"
#include "adapters/efa/support/rings.h"

TEST_CASE(sends_of_every_size_land_at_the_start_of_the_buffer)
{
	static const uint32_t lengths[] = { 0, 1, 63, 4096, 4097, MAX_MESSAGE };
	struct end_pair pair = EFA_PAIR();

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		assert_transfer(pair.near, pair.far,
				REQUEST(IBV_WR_SEND, .length = lengths[i], .offset = i));
		assert_transfer(pair.far, pair.near,
				REQUEST(IBV_WR_SEND_WITH_IMM, .length = lengths[i],
					.remote_offset = i, .immediate = 0x01020304));
	}
}

TEST_CASE(a_send_is_at_most_one_packet)
{
	struct end_pair pair = EFA_PAIR();

	POST(pair.near, IBV_WR_SEND, .length = MAX_MESSAGE + 1);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_LOC_LEN_ERR, 6);
	assert_send_works(pair.near, pair.far);
}

static void assert_inline_sends_work(uint32_t limit)
{
	struct end_pair pair = EFA_PAIR(.inline_size = limit);

	pair.near->lkey = 0;
	for (uint32_t length = 0; length <= limit; length++)
		assert_transfer(pair.near, pair.far,
				REQUEST(IBV_WR_SEND, .is_inline = true, .length = length));
	RECEIVE(pair.far, .offset = MIB, .length = 8);
	assert_int_equal(legacy_post(pair.near, IBV_WR_SEND, IBV_SEND_INLINE), 0);
	cq_next_success(pair.far->recv_cq);
	assert_memory_equal(pair.far->memory + MIB, pair.near->memory, 8);
}

TEST_CASE_SINCE(RELEASE_WIDE, inline_sends_need_no_key_in_either_wqe_size)
{
	assert_inline_sends_work(32);
	assert_inline_sends_work(80);
}

TEST_CASE(two_sges_are_gathered_and_scattered_over_three)
{
	struct end_pair pair = EFA_PAIR(.recv_sges = 3);
	struct ibv_sge from[] = { sge_at(pair.near, 5000, 700), sge_at(pair.near, 0, 300) };
	struct ibv_sge to[] = { sge_at(pair.far, 9000, 1), sge_at(pair.far, 0, 800),
				sge_at(pair.far, 2000, 500) };
	struct ibv_recv_wr receive = { .sg_list = to, .num_sge = ARRAY_SIZE(to) };
	struct ibv_recv_wr *bad;

	pattern_fill(pair.near->memory, 6000, 1);
	assert_int_equal(ibv_post_recv(pair.far->qp, &receive, &bad), 0);
	ibv_wr_start(pair.near->qp_ex);
	ibv_wr_send(pair.near->qp_ex);
	ibv_wr_set_sge_list(pair.near->qp_ex, ARRAY_SIZE(from), from);
	ibv_wr_set_ud_addr(pair.near->qp_ex, pair.near->ah, pair.far->own.qpn, QKEY);
	assert_int_equal(ibv_wr_complete(pair.near->qp_ex), 0);

	assert_int_equal(cq_next_success(pair.far->recv_cq).byte_len, 1000);
	assert_memory_equal(pair.far->memory + 9000, pair.near->memory + 5000, 1);
	assert_memory_equal(pair.far->memory, pair.near->memory + 5001, 699);
	assert_memory_equal(pair.far->memory + 699, pair.near->memory, 101);
	assert_memory_equal(pair.far->memory + 2000, pair.near->memory + 101, 199);
	assert_zeroed(pair.far->memory + 800, 1200);
	assert_zeroed(pair.far->memory + 2199, 301);
}

TEST_CASE(with_limited_retries_an_empty_rq_fails_only_that_send)
{
	for (uint8_t retries = 0; retries < 7; retries += 3) {
		struct end_pair pair = EFA_PAIR(.limit_rnr = true, .rnr_retry = retries);

		POST(pair.near, IBV_WR_SEND, .length = 8);
		assert_failure(cq_next(pair.near->send_cq), IBV_WC_RNR_RETRY_EXC_ERR, 10);
		assert_send_works(pair.near, pair.far);
	}
}

TEST_CASE(by_default_a_send_waits_for_a_receive_and_holds_up_no_other)
{
	struct end_pair pair = EFA_PAIR();
	struct end *ready = EFA_END();

	pattern_fill(pair.near->memory + MIB, 5000, 1);
	POST(pair.near, IBV_WR_SEND, .id = 1, .offset = MIB, .length = 5000);
	assert_cq_stays_empty(pair.near->send_cq);
	end_aim(pair.near, ready->own);
	assert_send_works(pair.near, ready);

	RECEIVE(pair.far, .length = 5000);
	assert_int_equal(cq_next_success(pair.near->send_cq).wr_id, 1);
	cq_next_success(pair.far->recv_cq);
	assert_pattern(pair.far->memory, 5000, 1);
}

TEST_CASE(a_send_to_an_absent_qp_fails_alone)
{
	struct end_pair pair = EFA_PAIR();
	const uint32_t absent[] = { pair.far->own.qpn ^ 0x80, pair.far->own.qpn ^ 0x8000, 0xffff };

	for (size_t i = 0; i < ARRAY_SIZE(absent); i++) {
		pair.near->peer.qpn = absent[i];
		POST(pair.near, IBV_WR_SEND, .length = 8);
		assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);
	}
	pair.near->peer = pair.far->own;
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(a_short_receive_buffer_fails_both_ends)
{
	struct end_pair pair = EFA_PAIR();

	pattern_fill(pair.near->memory, 101, 1);
	RECEIVE(pair.far, .length = 100);
	POST(pair.near, IBV_WR_SEND, .length = 101);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_INV_REQ_ERR, 11);
	assert_failure(cq_next(pair.far->recv_cq), IBV_WC_LOC_LEN_ERR, 6);
	assert_int_equal(pair.far->memory[100], 0);
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(a_send_must_lie_within_a_registered_region)
{
	struct end_pair pair = EFA_PAIR();

	POST(pair.near, IBV_WR_SEND, .offset = EFA_MEMORY_SIZE - 7, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_LOC_PROT_ERR, 5);
	pair.near->lkey = 0xabcdef;
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_LOC_PROT_ERR, 5);
	pair.near->lkey = pair.near->mr->lkey;
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(a_key_is_valid_only_in_its_own_pd)
{
	struct end_pair pair = EFA_PAIR();

	pair.near->lkey =
		ibv_reg_mr(ibv_alloc_pd(pair.near->context), pair.near->memory, 8, 0)->lkey;
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_LOC_PROT_ERR, 5);
}

TEST_CASE(a_receive_buffer_must_be_writable)
{
	struct end_pair pair = EFA_PAIR();

	pattern_fill(pair.near->memory, 8, 1);
	pair.far->lkey = mr_add(pair.far, 8, 0)->lkey;
	RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(pair.far->recv_cq), IBV_WC_LOC_PROT_ERR, 5);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_ACCESS_ERR, 7);
	assert_zeroed(pair.far->memory, 8);
}

/* Returns what efadv_wc_read_sgid() does. */
static int learn_sender(struct end_pair pair, uint32_t *slid, union ibv_gid *gid)
{
	struct ibv_cq_ex *cq = recv_cq_ex(pair.far);
	uint32_t qpn;
	int result;

	RECEIVE(pair.far, .length = 8);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	cq_start_next(cq);
	qpn = ibv_wc_read_src_qp(cq);
	*slid = ibv_wc_read_slid(cq);
	result = efadv_wc_read_sgid(efadv_cq_from_ibv_cq_ex(cq), gid);
	ibv_end_poll(cq);
	assert_int_equal(qpn, pair.near->own.qpn);
	return result;
}

TEST_CASE(a_sender_is_named_by_its_gid_until_it_has_an_address_handle)
{
	struct end_pair pair = { EFA_END(), EFA_END() };
	union ibv_gid gid;
	uint32_t slid;

	end_aim(pair.near, pair.far->own);
	assert_int_equal(learn_sender(pair, &slid, &gid), 0);
	assert_int_equal(slid, 0xffff);
	assert_memory_equal(&gid, &pair.near->own.gid, sizeof(gid));

	end_aim(pair.far, pair.near->own);
	assert_int_equal(learn_sender(pair, &slid, &gid), -ENOENT);
	assert_int_equal(slid, ah_number(pair.far->ah));
}

TEST_CASE(traffic_goes_on_when_the_doorbells_wrap)
{
	struct end_pair pair = EFA_PAIR(.send_depth = 64, .recv_depth = 64);

	for (int sent = 0; sent < 65536; sent += 64) {
		for (int i = 0; i < 64; i++) {
			RECEIVE(pair.far, .length = 8);
			POST(pair.near, IBV_WR_SEND, .length = 8);
		}
		for (int i = 0; i < 64; i++) {
			cq_next_success(pair.far->recv_cq);
			cq_next_success(pair.near->send_cq);
		}
	}
	if (provider_since(RELEASE_RINGS))
		assert_int_equal(*rings_of(pair.near->qp).sq.doorbell & 0xffff, 0);
	assert_send_works(pair.near, pair.far);
}

TEST_CASE(a_datagram_lands_after_40_bytes_that_are_no_grh)
{
	struct end_pair pair = EFA_PAIR(.ud = true);
	struct ibv_wc wc;

	pattern_fill(pair.near->memory, 100, 1);
	RECEIVE(pair.far, .length = 140);
	POST(pair.near, IBV_WR_SEND, .length = 100);
	cq_next_success(pair.near->send_cq);
	wc = cq_next_success(pair.far->recv_cq);
	assert_int_equal(wc.byte_len, 140);
	assert_int_equal(wc.wc_flags, 0);
	assert_int_equal(wc.src_qp, pair.near->own.qpn);
	assert_pattern(pair.far->memory + 40, 100, 1);
}

TEST_CASE(an_undeliverable_datagram_is_dropped_in_silence)
{
	struct end_pair pair = EFA_PAIR(.ud = true);
	uint64_t drops = port_counter(pair.far->context, "rx_drops");

	POST(pair.near, IBV_WR_SEND, .length = 8);
	cq_next_success(pair.near->send_cq);
	wait_until(port_counter(pair.far->context, "rx_drops") == drops + 1);

	RECEIVE(pair.far, .length = 140);
	pair.near->peer.qkey++;
	POST(pair.near, IBV_WR_SEND, .length = 8);
	cq_next_success(pair.near->send_cq);
	wait_until(port_counter(pair.far->context, "rx_drops") == drops + 2);
	assert_cq_stays_empty(pair.far->recv_cq);
}

TEST_CASE(srd_and_ud_do_not_reach_each_other)
{
	struct end_pair pair = pair_of(EFA_END(), EFA_END(.ud = true));

	RECEIVE(pair.near, .length = 100);
	RECEIVE(pair.far, .length = 100);
	POST(pair.near, IBV_WR_SEND, .length = 8);
	POST(pair.far, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(pair.near->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);
	assert_cq_stays_empty(pair.near->recv_cq);
	assert_cq_stays_empty(pair.far->recv_cq);
}
