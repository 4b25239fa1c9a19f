/* Sends and receives between two QPs of one process, on SRD and UD. */
#include "adapters/efa/support/requests.h"
#include "adapters/efa/support/rings.h"

static void sends_of_every_size_land_at_the_start_of_the_buffer(NO_STATE)
{
	static const uint32_t lengths[] = { 0, 1, 63, 4096, 4097, MAX_MESSAGE };
	struct pair pair = PAIR();

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		assert_transfer(pair.a, pair.b, REQUEST(.length = lengths[i], .offset = i));
		assert_transfer(pair.b, pair.a,
				REQUEST(.op = OP_SEND_IMM, .length = lengths[i], .remote_offset = i,
					.immediate = 0x01020304));
	}
}

static void a_send_is_at_most_one_packet(NO_STATE)
{
	struct pair pair = PAIR();

	POST(pair.a, .length = MAX_MESSAGE + 1);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_LOC_LEN_ERR, 6);
	assert_send_works(pair.a, pair.b);
}

static void assert_inline_sends_work(uint32_t limit)
{
	struct pair pair = PAIR(.inline_size = limit);

	pair.a->lkey = 0;
	for (uint32_t length = 0; length <= limit; length++)
		assert_transfer(pair.a, pair.b, REQUEST(.is_inline = true, .length = length));
	RECEIVE(pair.b, .offset = MIB, .length = 8);
	assert_int_equal(legacy_post(pair.a, IBV_WR_SEND, IBV_SEND_INLINE), 0);
	cq_next_success(pair.b->recv_cq);
	assert_memory_equal(pair.b->memory + MIB, pair.a->memory, 8);
}

static void inline_sends_need_no_key_in_either_wqe_size(NO_STATE)
{
	assert_inline_sends_work(32);
	assert_inline_sends_work(80);
}

static void two_sges_are_gathered_and_scattered_over_three(NO_STATE)
{
	struct pair pair = PAIR(.recv_sges = 3);
	struct ibv_sge from[] = { sge_at(pair.a, 5000, 700), sge_at(pair.a, 0, 300) };
	struct ibv_sge to[] = { sge_at(pair.b, 9000, 1), sge_at(pair.b, 0, 800),
				sge_at(pair.b, 2000, 500) };
	struct ibv_recv_wr receive = { .sg_list = to, .num_sge = ARRAY_SIZE(to) };
	struct ibv_recv_wr *bad;

	pattern_fill(pair.a->memory, 6000, 1);
	assert_int_equal(ibv_post_recv(pair.b->qp, &receive, &bad), 0);
	ibv_wr_start(pair.a->qp_ex);
	ibv_wr_send(pair.a->qp_ex);
	ibv_wr_set_sge_list(pair.a->qp_ex, ARRAY_SIZE(from), from);
	ibv_wr_set_ud_addr(pair.a->qp_ex, pair.a->ah, pair.b->address.qpn, QKEY);
	assert_int_equal(ibv_wr_complete(pair.a->qp_ex), 0);

	assert_int_equal(cq_next_success(pair.b->recv_cq).byte_len, 1000);
	assert_memory_equal(pair.b->memory + 9000, pair.a->memory + 5000, 1);
	assert_memory_equal(pair.b->memory, pair.a->memory + 5001, 699);
	assert_memory_equal(pair.b->memory + 699, pair.a->memory, 101);
	assert_memory_equal(pair.b->memory + 2000, pair.a->memory + 101, 199);
	assert_zeroed(pair.b->memory + 800, 1200);
	assert_zeroed(pair.b->memory + 2199, 301);
}

static void with_limited_retries_an_empty_rq_fails_only_that_send(NO_STATE)
{
	for (uint8_t retries = 0; retries < 7; retries += 3) {
		struct pair pair = PAIR(.limit_rnr = true, .rnr_retry = retries);

		POST(pair.a, .length = 8);
		assert_failure(cq_next(pair.a->send_cq), IBV_WC_RNR_RETRY_EXC_ERR, 10);
		assert_send_works(pair.a, pair.b);
	}
}

static void by_default_a_send_waits_for_a_receive_and_holds_up_no_other(NO_STATE)
{
	struct pair pair = PAIR();
	struct endpoint *ready = ENDPOINT();

	pattern_fill(pair.a->memory + MIB, 5000, 1);
	POST(pair.a, .id = 1, .offset = MIB, .length = 5000);
	assert_cq_stays_empty(pair.a->send_cq);
	endpoint_aim(pair.a, &ready->address);
	assert_send_works(pair.a, ready);

	RECEIVE(pair.b, .length = 5000);
	assert_int_equal(cq_next_success(pair.a->send_cq).wr_id, 1);
	cq_next_success(pair.b->recv_cq);
	assert_pattern(pair.b->memory, 5000, 1);
}

static void a_send_to_an_absent_qp_fails_alone(NO_STATE)
{
	struct pair pair = PAIR();
	const uint32_t absent[] = { pair.b->address.qpn ^ 0x80, pair.b->address.qpn ^ 0x8000,
				    0xffff };

	for (size_t i = 0; i < ARRAY_SIZE(absent); i++) {
		pair.a->target.qpn = absent[i];
		POST(pair.a, .length = 8);
		assert_failure(cq_next(pair.a->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);
	}
	pair.a->target = pair.b->address;
	assert_send_works(pair.a, pair.b);
}

static void a_short_receive_buffer_fails_both_ends(NO_STATE)
{
	struct pair pair = PAIR();

	pattern_fill(pair.a->memory, 101, 1);
	RECEIVE(pair.b, .length = 100);
	POST(pair.a, .length = 101);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_REM_INV_REQ_ERR, 11);
	assert_failure(cq_next(pair.b->recv_cq), IBV_WC_LOC_LEN_ERR, 6);
	assert_int_equal(pair.b->memory[100], 0);
	assert_send_works(pair.a, pair.b);
}

static void a_send_must_lie_within_a_registered_region(NO_STATE)
{
	struct pair pair = PAIR();

	POST(pair.a, .offset = MEMORY_SIZE - 7, .length = 8);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_LOC_PROT_ERR, 5);
	pair.a->lkey = 0xabcdef;
	POST(pair.a, .length = 8);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_LOC_PROT_ERR, 5);
	pair.a->lkey = pair.a->mr->lkey;
	assert_send_works(pair.a, pair.b);
}

static void a_key_is_valid_only_in_its_own_pd(NO_STATE)
{
	struct pair pair = PAIR();

	pair.a->lkey = ibv_reg_mr(ibv_alloc_pd(pair.a->context), pair.a->memory, 8, 0)->lkey;
	POST(pair.a, .length = 8);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_LOC_PROT_ERR, 5);
}

static void a_receive_buffer_must_be_writable(NO_STATE)
{
	struct pair pair = PAIR();

	pattern_fill(pair.a->memory, 8, 1);
	pair.b->lkey = mr_add(pair.b, 8, 0)->lkey;
	RECEIVE(pair.b, .length = 8);
	POST(pair.a, .length = 8);
	assert_failure(cq_next(pair.b->recv_cq), IBV_WC_LOC_PROT_ERR, 5);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_REM_ACCESS_ERR, 7);
	assert_zeroed(pair.b->memory, 8);
}

/* Returns what efadv_wc_read_sgid() does. */
static int learn_sender(struct pair pair, uint32_t *slid, union ibv_gid *gid)
{
	struct ibv_cq_ex *cq = pair.b->recv_cq_ex;
	uint32_t qpn;
	int result;

	RECEIVE(pair.b, .length = 8);
	POST(pair.a, .length = 8);
	cq_start_next(cq);
	qpn = ibv_wc_read_src_qp(cq);
	*slid = ibv_wc_read_slid(cq);
	result = efadv_wc_read_sgid(efadv_cq_from_ibv_cq_ex(cq), gid);
	ibv_end_poll(cq);
	assert_int_equal(qpn, pair.a->address.qpn);
	return result;
}

static void a_sender_is_named_by_its_gid_until_it_has_an_address_handle(NO_STATE)
{
	struct pair pair = { ENDPOINT(), ENDPOINT() };
	union ibv_gid gid;
	uint32_t slid;

	endpoint_aim(pair.a, &pair.b->address);
	assert_int_equal(learn_sender(pair, &slid, &gid), 0);
	assert_int_equal(slid, 0xffff);
	assert_memory_equal(&gid, &pair.a->address.gid, sizeof(gid));

	endpoint_aim(pair.b, &pair.a->address);
	assert_int_equal(learn_sender(pair, &slid, &gid), -ENOENT);
	assert_int_equal(slid, ah_number(pair.b->ah));
}

static void traffic_goes_on_when_the_doorbells_wrap(NO_STATE)
{
	struct pair pair = PAIR(.send_depth = 64, .recv_depth = 64);

	for (int sent = 0; sent < 65536; sent += 64) {
		for (int i = 0; i < 64; i++) {
			RECEIVE(pair.b, .length = 8);
			POST(pair.a, .length = 8);
		}
		for (int i = 0; i < 64; i++) {
			cq_next_success(pair.b->recv_cq);
			cq_next_success(pair.a->send_cq);
		}
	}
	if (provider_since(RELEASE_RINGS))
		assert_int_equal(*rings_of(pair.a->qp).sq.doorbell & 0xffff, 0);
	assert_send_works(pair.a, pair.b);
}

static void a_datagram_lands_after_40_bytes_that_are_no_grh(NO_STATE)
{
	struct pair pair = PAIR(.ud = true);
	struct ibv_wc wc;

	pattern_fill(pair.a->memory, 100, 1);
	RECEIVE(pair.b, .length = 140);
	POST(pair.a, .length = 100);
	cq_next_success(pair.a->send_cq);
	wc = cq_next_success(pair.b->recv_cq);
	assert_int_equal(wc.byte_len, 140);
	assert_int_equal(wc.wc_flags, 0);
	assert_int_equal(wc.src_qp, pair.a->address.qpn);
	assert_pattern(pair.b->memory + 40, 100, 1);
}

static void an_undeliverable_datagram_is_dropped_in_silence(NO_STATE)
{
	struct pair pair = PAIR(.ud = true);
	uint64_t drops = port_counter(pair.b->context, "rx_drops");

	POST(pair.a, .length = 8);
	cq_next_success(pair.a->send_cq);
	wait_until(port_counter(pair.b->context, "rx_drops") == drops + 1);

	RECEIVE(pair.b, .length = 140);
	pair.a->target.qkey++;
	POST(pair.a, .length = 8);
	cq_next_success(pair.a->send_cq);
	wait_until(port_counter(pair.b->context, "rx_drops") == drops + 2);
	assert_cq_stays_empty(pair.b->recv_cq);
}

static void srd_and_ud_do_not_reach_each_other(NO_STATE)
{
	struct pair pair = pair_of(ENDPOINT(), ENDPOINT(.ud = true));

	RECEIVE(pair.a, .length = 100);
	RECEIVE(pair.b, .length = 100);
	POST(pair.a, .length = 8);
	POST(pair.b, .length = 8);
	assert_failure(cq_next(pair.a->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);
	assert_cq_stays_empty(pair.a->recv_cq);
	assert_cq_stays_empty(pair.b->recv_cq);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(sends_of_every_size_land_at_the_start_of_the_buffer),
		TEST(a_send_is_at_most_one_packet),
		TEST_SINCE(inline_sends_need_no_key_in_either_wqe_size, RELEASE_WIDE),
		TEST(two_sges_are_gathered_and_scattered_over_three),
		TEST(with_limited_retries_an_empty_rq_fails_only_that_send),
		TEST(by_default_a_send_waits_for_a_receive_and_holds_up_no_other),
		TEST(a_send_to_an_absent_qp_fails_alone),
		TEST(a_short_receive_buffer_fails_both_ends),
		TEST(a_send_must_lie_within_a_registered_region),
		TEST(a_key_is_valid_only_in_its_own_pd),
		TEST(a_receive_buffer_must_be_writable),
		TEST(a_sender_is_named_by_its_gid_until_it_has_an_address_handle),
		TEST(traffic_goes_on_when_the_doorbells_wrap),
		TEST(a_datagram_lands_after_40_bytes_that_are_no_grh),
		TEST(an_undeliverable_datagram_is_dropped_in_silence),
		TEST(srd_and_ud_do_not_reach_each_other),
	};

	return RUN_SUITE(tests);
}
