/* A peer whose packets are lost, duplicated, reordered or delayed. The test's own are not. */
#include <endian.h>

#include "adapters/efa/support/requests.h"
#include "support/stats_file.h"

enum {
	BURST = 32,
	SLOT = 10000,
};

static struct peer *faulty_peer(struct end *end, const char *faults, int seed)
{
	return peer_meet(
		peer_run("--addr 127.0.0.2 --stats peer.json --fault %s --seed %d", faults, seed),
		end);
}

static void assert_each_send_arrives_once(struct peer *peer, struct end *end)
{
	uint64_t arrived = 0;

	for (uint32_t id = 0; id < BURST; id++) {
		struct request message = { IBV_WR_SEND_WITH_IMM, .id = id, .offset = id * SLOT,
					   .length = 1 + id * 280, .immediate = id };

		RECEIVE(end, .id = id, .offset = id * SLOT, .length = SLOT);
		peer_fill(peer, message);
		peer_post(peer, message);
	}
	for (int i = 0; i < BURST; i++) {
		struct ibv_wc wc = cq_next_success(end->recv_cq);
		uint32_t id = be32toh(wc.imm_data);

		assert_int_equal(wc.byte_len, 1 + id * 280);
		assert_pattern(end->memory + wc.wr_id * SLOT, wc.byte_len, id);
		arrived |= UINT64_C(1) << id;
		assert_int_equal(peer_next_send(peer).status, IBV_WC_SUCCESS);
	}
	assert_int_equal(arrived, (UINT64_C(1) << BURST) - 1);
}

static void assert_reliable_under(const char *faults, const char *evidence)
{
	struct end *end = EFA_END();
	struct peer *peer = faulty_peer(end, faults, 1);

	for (int round = 0; round < 3; round++) {
		assert_each_send_arrives_once(peer, end);
		assert_peer_talks(peer, end);
		assert_peer_is_a_target(peer, end, MIB + round);
	}
	RECEIVE(end, .length = SLOT);
	assert_cq_stays_empty(end->recv_cq);
	peer_exit(peer);
	assert_int_not_equal(stats_counter("peer.json", evidence), 0);
}

TEST_CASE(lost_packets_are_sent_again)
{
	assert_reliable_under("loss=10%", "retrans_pkts");
}

TEST_CASE(duplicates_are_delivered_once)
{
	assert_reliable_under("dup=30%", "fault_duplicated");
}

TEST_CASE(reordered_packets_land_in_their_places)
{
	assert_reliable_under("reorder=30%", "fault_reordered");
}

TEST_CASE(all_faults_at_once_change_nothing_but_the_time)
{
	assert_reliable_under("loss=5%,dup=5%,reorder=20%,delay=50us", "fault_lost");
}

TEST_CASE(a_delayed_answer_comes_no_sooner_than_the_delay)
{
	struct end *end = EFA_END();
	uint64_t earliest_ns;

	faulty_peer(end, "delay=30ms", 1);
	earliest_ns = deadline_in_ms(30);
	POST(end, IBV_WR_RDMA_READ, .length = 8);
	cq_next_success(end->send_cq);
	assert_true(clock_now_ns() >= earliest_ns);
}

/* Returns whether the send came first. */
static bool race_a_send_against_a_write(int seed)
{
	struct request write = { IBV_WR_RDMA_WRITE_WITH_IMM, .id = seed, .length = MIB };
	struct end *end = EFA_END();
	struct peer *peer = faulty_peer(end, "reorder=30%", seed);
	struct ibv_wc first;
	struct ibv_wc second;

	for (int i = 0; i < 3; i++)
		RECEIVE(end, .offset = 2 * MIB, .length = 8);
	peer_fill(peer, write);
	peer_post_both(peer, write, REQUEST(IBV_WR_SEND, .length = 8));
	first = cq_next_success(end->recv_cq);
	second = cq_next_success(end->recv_cq);
	assert_int_equal(first.byte_len + second.byte_len, MIB + 8);
	assert_pattern(end->memory, write.length, write.id);
	assert_cq_stays_empty(end->recv_cq);
	peer_exit(peer);
	return first.opcode == IBV_WC_RECV;
}

TEST_CASE_SINCE(RELEASE_WRITE, a_short_send_can_overtake_a_long_write)
{
	int seed = 1;

	while (!race_a_send_against_a_write(seed))
		assert_in_range(++seed, 1, 40);
}
