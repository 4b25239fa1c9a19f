/* Several adapters in one host, several hosts on one fabric, and several fabrics. */
#include "support/peer.h"

static void assert_other_gid(const struct address *one, const struct address *other)
{
	assert_memory_not_equal(&one->gid, &other->gid, sizeof(one->gid));
}

static void two_adapters_of_one_host_reach_each_other(NO_STATE)
{
	struct pair pair = pair_of(ENDPOINT(.device = "efa_0"), ENDPOINT(.device = "efa_1"));

	assert_other_gid(&pair.a->address, &pair.b->address);
	assert_send_works(pair.a, pair.b);
	assert_transfer(pair.b, pair.a, REQUEST(.op = last_one_sided_op(), .length = MIB));
}

static void two_hosts_exchange_every_operation(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();
	struct peer *peer = peer_meet(peer_run("--addr 127.0.0.2"), endpoint);

	assert_other_gid(&peer->address, &endpoint->address);
	assert_peer_talks(peer, endpoint);
	assert_peer_is_a_target(peer, endpoint, MEMORY_SIZE);
}

static void the_gid_tells_equal_qp_numbers_apart(NO_STATE)
{
	struct peer *peers[] = { peer_run("--addr 127.0.0.12"), peer_run("--addr 127.0.0.13") };
	struct endpoint *endpoint = ENDPOINT();

	assert_int_equal(peers[0]->address.qpn, peers[1]->address.qpn);
	for (int i = 0; i < 4; i++)
		assert_peer_talks(peer_meet(peers[i % 2], endpoint), endpoint);
}

static void an_address_handle_for_one_host_does_not_admit_another(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();
	struct peer *stranger = peer_run("--addr 127.0.0.3");

	peer_meet(peer_run("--addr 127.0.0.2"), endpoint);
	peer_aim(stranger, &endpoint->address);
	peer_post(stranger, REQUEST(.op = OP_READ, .length = 8));
	assert_failure(peer_next_send(stranger), IBV_WC_REM_OP_ERR, 14);
}

static void a_host_on_another_fabric_is_out_of_reach(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();
	struct peer *peer = peer_meet(peer_run_elsewhere("other", "--addr 127.0.0.4"), endpoint);
	struct ibv_wc wc;

	peer_receive(peer, REQUEST(.length = 8));
	POST(endpoint, .length = 8);
	assert_int_not_equal(cq_next(endpoint->send_cq).status, IBV_WC_SUCCESS);
	assert_false(peer_poll_receive(peer, &wc));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(two_adapters_of_one_host_reach_each_other),
		TEST(two_hosts_exchange_every_operation),
		TEST(the_gid_tells_equal_qp_numbers_apart),
		TEST(an_address_handle_for_one_host_does_not_admit_another),
		TEST(a_host_on_another_fabric_is_out_of_reach),
	};

	return RUN_SUITE(tests);
}
