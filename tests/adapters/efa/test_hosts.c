/* Several adapters in one host, several hosts on one fabric, and several fabrics. */
#include "adapters/efa/support/requests.h"

static void assert_other_gid(const struct address *one, const struct address *other)
{
	assert_memory_not_equal(&one->gid, &other->gid, sizeof(one->gid));
}

TEST_CASE(two_adapters_of_one_host_reach_each_other)
{
	struct end_pair pair = pair_of(EFA_END(.device = "efa_0"), EFA_END(.device = "efa_1"));

	assert_other_gid(&pair.near->own, &pair.far->own);
	assert_send_works(pair.near, pair.far);
	assert_transfer(pair.far, pair.near, REQUEST(last_one_sided_opcode(), .length = MIB));
}

TEST_CASE(two_hosts_exchange_every_operation)
{
	struct end *end = EFA_END();
	struct peer *peer = peer_meet(peer_run("--addr 127.0.0.2"), end);

	assert_other_gid(&peer->own, &end->own);
	assert_peer_talks(peer, end);
	assert_peer_is_a_target(peer, end, EFA_MEMORY_SIZE);
}

TEST_CASE(the_gid_tells_equal_qp_numbers_apart)
{
	struct peer *peers[] = { peer_run("--addr 127.0.0.12"), peer_run("--addr 127.0.0.13") };
	struct end *end = EFA_END();

	assert_int_equal(peers[0]->own.qpn, peers[1]->own.qpn);
	for (int i = 0; i < 4; i++)
		assert_peer_talks(peer_meet(peers[i % 2], end), end);
}

TEST_CASE(an_address_handle_for_one_host_does_not_admit_another)
{
	struct end *end = EFA_END();
	struct peer *outsider = peer_run("--addr 127.0.0.3");

	peer_meet(peer_run("--addr 127.0.0.2"), end);
	peer_aim(outsider, &end->own);
	peer_post(outsider, REQUEST(IBV_WR_RDMA_READ, .length = 8));
	assert_failure(peer_next_send(outsider), IBV_WC_REM_OP_ERR, 14);
}

TEST_CASE(a_host_on_another_fabric_is_out_of_reach)
{
	struct end *end = EFA_END();
	struct peer *peer = peer_meet(peer_run_elsewhere("other", "--addr 127.0.0.4"), end);
	struct ibv_wc wc;

	peer_receive(peer, BUFFER(.length = 8));
	POST(end, IBV_WR_SEND, .length = 8);
	assert_int_not_equal(cq_next(end->send_cq).status, IBV_WC_SUCCESS);
	assert_false(peer_poll_receive(peer, &wc));
}
