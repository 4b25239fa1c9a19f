/* Many processes on one adapter, and fork. */
#include <endian.h>
#include <pthread.h>
#include <unistd.h>

#include "support/peer.h"

enum {
	MANY = 12
};

static void one_sided_operations_complete_while_the_target_sleeps_in_read(NO_STATE)
{
	static const uint32_t lengths[] = { 1, 8929, MEMORY_SIZE };
	struct endpoint *endpoint = ENDPOINT();
	struct peer *peer = peer_meet(peer_fork(), endpoint);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		assert_peer_is_a_target(peer, endpoint, lengths[i]);
}

static void a_send_goes_out_while_its_poster_sleeps_in_read(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();
	struct peer *peer = peer_meet(peer_fork(), endpoint);

	peer_post(peer, REQUEST(.length = 8));
	assert_cq_stays_empty(endpoint->recv_cq);
	RECEIVE(endpoint, .length = 8);
	cq_next_success(endpoint->recv_cq);
}

static void a_write_reaches_a_target_that_spins_on_its_memory(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();
	struct peer *peer = peer_meet(peer_fork(), endpoint);

	for (uint32_t id = 0; id < 20; id++) {
		struct request write = { .op = OP_WRITE, .id = id, .length = 8 };

		peer_fill(peer, write);
		peer_post(peer, write);
		wait_until(pattern_matches(endpoint->memory, write.length, id));
	}
}

static void processes_share_a_gid_but_no_qp_number(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();
	struct peer *peers[MANY];

	for (int i = 0; i < MANY; i++) {
		peers[i] = i % 4 ? peer_fork() : peer_run("--seed %d", i);
		assert_memory_equal(&peers[i]->address.gid, &endpoint->address.gid,
				    sizeof(union ibv_gid));
		assert_int_not_equal(peers[i]->address.qpn, endpoint->address.qpn);
		for (int earlier = 0; earlier < i; earlier++)
			assert_int_not_equal(peers[i]->address.qpn, peers[earlier]->address.qpn);
	}
	for (int i = 0; i < MANY; i++)
		assert_peer_talks(peer_meet(peers[i], endpoint), endpoint);
}

static void many_senders_share_one_short_rq(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT(.recv_depth = 2);
	unsigned received[MANY] = { 0 };

	for (uint32_t sender = 0; sender < MANY; sender++) {
		struct request message = { OP_SEND_IMM, .id = sender, .length = 3000,
					   .immediate = sender };
		struct peer *peer = peer_meet(peer_fork(), endpoint);

		peer_fill(peer, message);
		for (int i = 0; i < 8; i++)
			peer_post(peer, message);
	}
	for (int i = 0; i < 8 * MANY; i++) {
		uint32_t sender;

		RECEIVE(endpoint, .length = 3000);
		sender = be32toh(cq_next_success(endpoint->recv_cq).imm_data);
		assert_in_range(sender, 0, MANY - 1);
		assert_pattern(endpoint->memory, 3000, sender);
		assert_in_range(++received[sender], 1, 8);
	}
}

static void a_receiver_that_exits_at_once_has_still_acknowledged(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();

	for (int i = 0; i < 20; i++) {
		struct peer *peer = peer_meet(peer_fork(), endpoint);

		peer_receive(peer, REQUEST(.length = MAX_MESSAGE));
		peer_exit_on_receive(peer);
		POST(endpoint, .length = i % 2 ? MAX_MESSAGE : 8);
		assert_int_equal(child_wait(peer->child), 0);
		cq_next_success(endpoint->send_cq);
	}
}

static void do_nothing(void *unused)
{
	(void)unused;
}

static void a_child_that_exits_or_execs_leaves_its_parents_traffic_alone(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();
	struct peer *peer = peer_meet(peer_fork(), endpoint);

	assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
	POST(endpoint, .id = 1, .length = 8);
	assert_int_equal(child_wait(child_fork(do_nothing, NULL)), 0);
	assert_int_equal(child_wait(child_run("exit 3")), 3);
	peer_receive(peer, REQUEST(.length = 8));
	assert_int_equal(cq_next_success(endpoint->send_cq).wr_id, 1);
	assert_int_equal(peer_next_receive(peer).status, IBV_WC_SUCCESS);
	assert_peer_talks(peer, endpoint);
}

static void leave_an_orphan(void *unused)
{
	struct endpoint *endpoint = ENDPOINT();
	char nothing;

	(void)unused;
	message_send(STDIN_FILENO, &endpoint->address, sizeof(endpoint->address));
	if (fork() == 0)
		_exit(read(STDIN_FILENO, &nothing, 1) != 0);
}

static void an_orphan_does_not_keep_its_parents_qp_alive(NO_STATE)
{
	struct endpoint *endpoint = ENDPOINT();
	struct child *parent = child_fork(leave_an_orphan, NULL);
	struct address address;

	message_receive(parent->socket, &address, sizeof(address));
	endpoint_aim(endpoint, &address);
	POST(endpoint, .length = 8);
	assert_failure(cq_next(endpoint->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);
}

static void leave_by_pthread_exit(void *unused)
{
	(void)ENDPOINT();
	pthread_exit(unused);
}

static void a_process_ends_with_its_last_thread_though_its_adapter_is_open(NO_STATE)
{
	assert_int_equal(child_wait(child_fork(leave_by_pthread_exit, NULL)), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(one_sided_operations_complete_while_the_target_sleeps_in_read),
		TEST(a_send_goes_out_while_its_poster_sleeps_in_read),
		TEST_SINCE(a_write_reaches_a_target_that_spins_on_its_memory, RELEASE_WRITE),
		TEST(processes_share_a_gid_but_no_qp_number),
		TEST(many_senders_share_one_short_rq),
		TEST(a_receiver_that_exits_at_once_has_still_acknowledged),
		TEST(a_child_that_exits_or_execs_leaves_its_parents_traffic_alone),
		TEST(an_orphan_does_not_keep_its_parents_qp_alive),
		TEST(a_process_ends_with_its_last_thread_though_its_adapter_is_open),
	};

	return RUN_SUITE(tests);
}
