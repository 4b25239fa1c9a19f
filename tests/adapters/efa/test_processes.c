/* Many processes on one adapter, and fork. */
#include <endian.h>
#include <pthread.h>
#include <unistd.h>

#include "adapters/efa/support/requests.h"

enum {
	MANY = 12
};

TEST_CASE(one_sided_operations_complete_while_the_target_sleeps_in_read)
{
	static const uint32_t lengths[] = { 1, 8929, EFA_MEMORY_SIZE };
	struct end *end = EFA_END();
	struct peer *peer = peer_meet(peer_fork(), end);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		assert_peer_is_a_target(peer, end, lengths[i]);
}

TEST_CASE(a_send_goes_out_while_its_poster_sleeps_in_read)
{
	struct end *end = EFA_END();
	struct peer *peer = peer_meet(peer_fork(), end);

	peer_post(peer, REQUEST(IBV_WR_SEND, .length = 8));
	assert_cq_stays_empty(end->recv_cq);
	RECEIVE(end, .length = 8);
	cq_next_success(end->recv_cq);
}

TEST_CASE_SINCE(RELEASE_WRITE, a_write_reaches_a_target_that_spins_on_its_memory)
{
	struct end *end = EFA_END();
	struct peer *peer = peer_meet(peer_fork(), end);

	for (uint32_t id = 0; id < 20; id++) {
		struct request write = { IBV_WR_RDMA_WRITE, .id = id, .length = 8 };

		peer_fill(peer, write);
		peer_post(peer, write);
		wait_until(pattern_matches(end->memory, write.length, id));
	}
}

TEST_CASE(processes_share_a_gid_but_no_qp_number)
{
	struct end *end = EFA_END();
	struct peer *peers[MANY];

	for (int i = 0; i < MANY; i++) {
		peers[i] = i % 4 ? peer_fork() : peer_run("--seed %d", i);
		assert_memory_equal(&peers[i]->own.gid, &end->own.gid, sizeof(union ibv_gid));
		assert_int_not_equal(peers[i]->own.qpn, end->own.qpn);
		for (int earlier = 0; earlier < i; earlier++)
			assert_int_not_equal(peers[i]->own.qpn, peers[earlier]->own.qpn);
	}
	for (int i = 0; i < MANY; i++)
		assert_peer_talks(peer_meet(peers[i], end), end);
}

TEST_CASE(many_senders_share_one_short_rq)
{
	struct end *end = EFA_END(.recv_depth = 2);
	unsigned received[MANY] = { 0 };

	for (uint32_t sender = 0; sender < MANY; sender++) {
		struct request message = { IBV_WR_SEND_WITH_IMM, .id = sender, .length = 3000,
					   .immediate = sender };
		struct peer *peer = peer_meet(peer_fork(), end);

		peer_fill(peer, message);
		for (int i = 0; i < 8; i++)
			peer_post(peer, message);
	}
	for (int i = 0; i < 8 * MANY; i++) {
		uint32_t sender;

		RECEIVE(end, .length = 3000);
		sender = be32toh(cq_next_success(end->recv_cq).imm_data);
		assert_in_range(sender, 0, MANY - 1);
		assert_pattern(end->memory, 3000, sender);
		assert_in_range(++received[sender], 1, 8);
	}
}

TEST_CASE(a_receiver_that_exits_at_once_has_still_acknowledged)
{
	struct end *end = EFA_END();

	for (int i = 0; i < 20; i++) {
		struct peer *peer = peer_meet(peer_fork(), end);

		peer_receive(peer, BUFFER(.length = MAX_MESSAGE));
		peer_exit_on_receive(peer);
		POST(end, IBV_WR_SEND, .length = i % 2 ? MAX_MESSAGE : 8);
		assert_int_equal(child_wait(peer->child), 0);
		cq_next_success(end->send_cq);
	}
}

static void do_nothing(void *unused)
{
	(void)unused;
}

TEST_CASE(a_child_that_exits_or_execs_leaves_its_parents_traffic_alone)
{
	struct end *end = EFA_END();
	struct peer *peer = peer_meet(peer_fork(), end);

	assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
	POST(end, IBV_WR_SEND, .id = 1, .length = 8);
	assert_int_equal(child_wait(child_fork(do_nothing, NULL)), 0);
	assert_int_equal(child_wait(child_run("exit 3")), 3);
	peer_receive(peer, BUFFER(.length = 8));
	assert_int_equal(cq_next_success(end->send_cq).wr_id, 1);
	assert_int_equal(peer_next_receive(peer).status, IBV_WC_SUCCESS);
	assert_peer_talks(peer, end);
}

static void leave_an_orphan(void *unused)
{
	struct end *end = EFA_END();
	char nothing;

	(void)unused;
	message_send(STDIN_FILENO, &end->own, sizeof(end->own));
	if (fork() == 0)
		_exit(read(STDIN_FILENO, &nothing, 1) != 0);
}

TEST_CASE(an_orphan_does_not_keep_its_parents_qp_alive)
{
	struct end *end = EFA_END();
	struct child *parent = child_fork(leave_an_orphan, NULL);
	struct address address;

	message_receive(parent->socket, &address, sizeof(address));
	end_aim(end, address);
	POST(end, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(end->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);
}

static void leave_by_pthread_exit(void *unused)
{
	(void)EFA_END();
	pthread_exit(unused);
}

TEST_CASE(a_process_ends_with_its_last_thread_though_its_adapter_is_open)
{
	assert_int_equal(child_wait(child_fork(leave_by_pthread_exit, NULL)), 0);
}
