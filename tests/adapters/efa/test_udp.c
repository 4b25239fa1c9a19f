/* EFA's hosts and processes coming and going, across the UDP link. This process is 127.0.0.2. */
#include "adapters/efa/support/requests.h"

static struct peer *far_peer(void)
{
	return peer_run("--addr 127.0.0.3");
}

TEST_CASE(two_adapters_of_one_host_reach_each_other)
{
	struct end_pair pair = pair_of(EFA_END(.device = "efa_0"), EFA_END(.device = "efa_1"));

	assert_send_works(pair.near, pair.far);
	assert_transfer(pair.far, pair.near, REQUEST(IBV_WR_RDMA_WRITE, .length = MIB));
}

TEST_CASE(each_process_of_a_far_host_is_reached_while_it_sleeps)
{
	struct peer *peers[] = { far_peer(), far_peer(), far_peer(), far_peer() };
	struct end *end = EFA_END();

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		assert_peer_talks(peer_meet(peers[i], end), end);
	/* The kernel now moves the last one's socket into the first one's place. */
	peer_kill(peers[0]);
	for (size_t i = 1; i < ARRAY_SIZE(peers); i++)
		assert_peer_is_a_target(peer_meet(peers[i], end), end, EFA_MEMORY_SIZE);
}

TEST_CASE(a_killed_peers_successor_is_reached_at_the_first_attempt)
{
	struct end *end = EFA_END();
	struct address last;

	for (int i = 0; i < 4; i++) {
		struct peer *peer = peer_meet(far_peer(), end);

		if (i)
			assert_takes_slot_of(&peer->own, &last);
		last = peer->own;
		if (i % 2)
			assert_peer_is_a_target(peer, end, EFA_MEMORY_SIZE);
		assert_peer_talks(peer, end);
		peer_kill(peer);
	}
}

TEST_CASE(a_request_to_a_killed_peer_takes_none_to_its_successor_with_it)
{
	const struct timespec delay = timespec_from_ns(200 * NS_PER_MS);
	struct end *earlier = EFA_END();
	struct end *end = EFA_END();
	struct peer *peer = peer_meet(far_peer(), earlier);

	assert_peer_talks(peer, earlier);
	peer_kill(peer);
	POST(earlier, IBV_WR_SEND, .length = 8);
	nanosleep(&delay, NULL);
	/* Otherwise its next resend would reach the successor first. */
	assert_int_equal(qp_move(earlier->qp, IBV_QPS_ERR), 0);
	assert_peer_is_a_target(peer_meet(far_peer(), end), end, EFA_MEMORY_SIZE);
}

TEST_CASE(a_host_with_no_process_is_silent)
{
	struct end *end = EFA_END();
	struct peer *peer = peer_meet(far_peer(), end);

	assert_peer_talks(peer, end);
	peer_exit(peer);
	POST(end, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(end->send_cq), IBV_WC_RESP_TIMEOUT_ERR, 13);
}

TEST_CASE(a_receiver_that_exits_at_once_makes_up_for_its_lost_ack)
{
	struct end *end = EFA_END();
	struct peer *peer =
		peer_meet(peer_run("--addr 127.0.0.3 --fault loss=100%% --seed 1"), end);

	peer_receive(peer, BUFFER(.length = 8));
	POST(end, IBV_WR_SEND, .length = 8);
	assert_int_equal(peer_next_receive(peer).status, IBV_WC_SUCCESS);
	peer_exit(peer);
	cq_next_success(end->send_cq);
}
