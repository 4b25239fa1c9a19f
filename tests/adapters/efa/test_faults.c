/* A peer whose packets are lost, duplicated, reordered or delayed. The test's own are not. */
#include <endian.h>

#include "support/peer.h"
#include "support/stats_file.h"

enum {
	BURST = 32,
	SLOT = 10000,
};

static struct peer *faulty_peer(struct endpoint *endpoint, const char *faults, int seed)
{
	return peer_meet(
		peer_run("--addr 127.0.0.2 --stats peer.json --fault %s --seed %d", faults, seed),
		endpoint);
}

static void assert_each_send_arrives_once(struct peer *peer, struct endpoint *endpoint)
{
	uint64_t arrived = 0;

	for (uint32_t id = 0; id < BURST; id++) {
		struct request message = { OP_SEND_IMM, .id = id, .offset = id * SLOT,
					   .length = 1 + id * 280, .immediate = id };

		RECEIVE(endpoint, .id = id, .offset = id * SLOT, .length = SLOT);
		peer_fill(peer, message);
		peer_post(peer, message);
	}
	for (int i = 0; i < BURST; i++) {
		struct ibv_wc wc = cq_next_success(endpoint->recv_cq);
		uint32_t id = be32toh(wc.imm_data);

		assert_int_equal(wc.byte_len, 1 + id * 280);
		assert_pattern(endpoint->memory + wc.wr_id * SLOT, wc.byte_len, id);
		arrived |= UINT64_C(1) << id;
		assert_int_equal(peer_next_send(peer).status, IBV_WC_SUCCESS);
	}
	assert_int_equal(arrived, (UINT64_C(1) << BURST) - 1);
}

static void assert_reliable_under(const char *faults, const char *evidence)
{
	struct endpoint *endpoint = ENDPOINT();
	struct peer *peer = faulty_peer(endpoint, faults, 1);

	for (int round = 0; round < 3; round++) {
		assert_each_send_arrives_once(peer, endpoint);
		assert_peer_talks(peer, endpoint);
		assert_peer_is_a_target(peer, endpoint, MIB + round);
	}
	RECEIVE(endpoint, .length = SLOT);
	assert_cq_stays_empty(endpoint->recv_cq);
	peer_exit(peer);
	assert_int_not_equal(stats_counter("peer.json", evidence), 0);
}

static void lost_packets_are_sent_again(NO_STATE)
{
	assert_reliable_under("loss=10%", "retrans_pkts");
}

static void duplicates_are_delivered_once(NO_STATE)
{
	assert_reliable_under("dup=30%", "fault_duplicated");
}

static void reordered_packets_land_in_their_places(NO_STATE)
{
	assert_reliable_under("reorder=30%", "fault_reordered");
}

static void all_faults_at_once_change_nothing_but_the_time(NO_STATE)
{
	assert_reliable_under("loss=5%,dup=5%,reorder=20%,delay=50us", "fault_lost");
}

static void a_delayed_answer_comes_no_sooner_than_the_delay(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();
	uint64_t earliest_ns;

	faulty_peer(endpoint, "delay=30ms", 1);
	earliest_ns = deadline_in_ms(30);
	POST(endpoint, .op = OP_READ, .length = 8);
	cq_next_success(endpoint->send_cq);
	assert_true(clock_now_ns() >= earliest_ns);
}

/* Returns whether the send came first. */
static bool race_a_send_against_a_write(int seed)
{
	struct request write = { .op = OP_WRITE_IMM, .id = seed, .length = MIB };
	struct endpoint *endpoint = ENDPOINT();
	struct peer *peer = faulty_peer(endpoint, "reorder=30%", seed);
	struct ibv_wc first;
	struct ibv_wc second;

	for (int i = 0; i < 3; i++)
		RECEIVE(endpoint, .offset = 2 * MIB, .length = 8);
	peer_fill(peer, write);
	peer_post_both(peer, write, REQUEST(.length = 8));
	first = cq_next_success(endpoint->recv_cq);
	second = cq_next_success(endpoint->recv_cq);
	assert_int_equal(first.byte_len + second.byte_len, MIB + 8);
	assert_pattern(endpoint->memory, write.length, write.id);
	assert_cq_stays_empty(endpoint->recv_cq);
	peer_exit(peer);
	return first.opcode == IBV_WC_RECV;
}

static void a_short_send_can_overtake_a_long_write(NO_STATE)
{
	int seed = 1;

	while (!race_a_send_against_a_write(seed))
		assert_in_range(++seed, 1, 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(lost_packets_are_sent_again),
		TEST(duplicates_are_delivered_once),
		TEST(reordered_packets_land_in_their_places),
		TEST(all_faults_at_once_change_nothing_but_the_time),
		TEST(a_delayed_answer_comes_no_sooner_than_the_delay),
		TEST_SINCE(a_short_send_can_overtake_a_long_write, RELEASE_WRITE),
	};

	return RUN_SUITE(tests);
}
