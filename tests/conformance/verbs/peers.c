/* Peers in other processes and on other hosts, and those that stop, die or lose packets. */
#include "conformance/verbs/cases.h"
#include "support/peer.h"
#include "support/stats_file.h"

#define OTHER_HOST "--addr 127.0.0.4"

enum {
	SHORT_TIMEOUT = 8, /* 1 ms */
};

static struct end *end_with_timeout(uint8_t timeout)
{
	struct end *end = END();

	end->attr.timeout = timeout;
	return end;
}

static void assert_send_times_out(const struct end *end)
{
	POST(end, IBV_WR_SEND, .id = 1, .length = 8);
	expect_timeout(end, 1);
}

static void assert_peer_answers(struct peer *peer, struct end *end)
{
	for (uint32_t length = 1; length < 20000; length = 4 * length + 1)
		assert_peer_exchanges(peer, end, length);
	assert_peer_is_a_target(peer, end, 300001);
}

CASE(processes_share_an_adapter_with_qp_numbers_of_their_own, ON_RC)
{
	struct end *end = END();
	struct peer *peer = peer_meet(peer_fork(), end);

	assert_memory_equal(&peer->own.gid, &end->own.gid, sizeof(end->own.gid));
	assert_int_equal(peer->own.lid, end->own.lid);
	assert_int_not_equal(peer->own.qpn, end->own.qpn);
	assert_peer_answers(peer, end);
}

CASE(a_sleeping_process_is_written_and_read, ON_RC)
{
	for (unsigned adapter = 0; adapter <= 1; adapter++) {
		struct end *end = END();
		struct peer *peer = peer_meet(peer_fork_on(adapter), end);

		pattern_fill(end->memory, MIB, 5);
		for (int round = 0; round < 3; round++) {
			POST(end, IBV_WR_RDMA_WRITE, .length = MIB, .is_unsignaled = true);
			POST(end, IBV_WR_RDMA_READ, .offset = MIB, .length = MIB);
			assert_int_equal(cq_next_success(end->send_cq).opcode, IBV_WC_RDMA_READ);
		}
		assert_pattern(end->memory + MIB, MIB, 5);
		assert_true(peer_holds(peer, BUFFER(.id = 5, .length = MIB)));
		peer_exit(peer);
	}
}

CASE(another_host_answers, ON_RC)
{
	struct end *end = END();
	struct peer *peer = peer_meet(peer_run(OTHER_HOST), end);

	if (adapter_has(HAS_IP_GIDS))
		assert_hex(peer->own.gid.raw, "fe800000 00000000 00007fff fe000004");
	assert_peer_answers(peer, end);
}

CASE(a_peer_that_has_exited_is_silent, ON_RC)
{
	struct end *end = end_with_timeout(SHORT_TIMEOUT);
	struct peer *peer = peer_meet(peer_fork(), end);

	assert_peer_answers(peer, end);
	peer_exit(peer);
	assert_send_times_out(end);
}

CASE(a_killed_peer_exhausts_the_retries, ON_RC)
{
	struct end *end = END();
	struct peer *peer = peer_meet(peer_fork_on(1), end);

	assert_peer_is_a_target(peer, end, 8);
	peer_kill(peer);
	POST(end, IBV_WR_RDMA_WRITE, .id = 1, .length = MIB);
	expect_timeout(end, 1);
}

CASE(a_peer_killed_under_a_request_fails_only_its_own_connection, ON_RC)
{
	struct end *end = end_with_timeout(SHORT_TIMEOUT);
	struct end *other = END(.beside = end);
	struct peer *peer = peer_meet(peer_fork(), end);
	struct peer *survivor = peer_meet(peer_fork(), other);

	peer_stop(peer);
	POST(end, IBV_WR_RDMA_WRITE, .id = 1, .length = MEMORY_SIZE);
	peer_kill(peer);
	expect_timeout(end, 1);
	assert_peer_answers(survivor, other);
}

CASE(a_stopped_peer_costs_no_retries, ON_RC)
{
	struct end *end = end_with_timeout(1);
	struct peer *peer = peer_meet(peer_fork(), end);

	assert_peer_answers(peer, end);
	peer_stop(peer);
	POST(end, IBV_WR_RDMA_WRITE, .length = 8);
	assert_cq_stays_empty(end->send_cq);
	peer_continue(peer);
	cq_next_success(end->send_cq);
}

CASE(nobody_answers_for_an_absent_host_or_qp, ON_RC)
{
	for (uint32_t way = 0; way < 3; way++) {
		struct end *end = end_with_timeout(SHORT_TIMEOUT);
		struct address nobody = way == 0 ? on_absent_host(end->own) : end->own;

		/* In a slot that no process has, and in this process's own. */
		if (way)
			nobody.qpn = way == 1 ? 0xfffffc : end->own.qpn ^ 0x400;
		end_connect(end, nobody);
		assert_send_times_out(end);
	}
}

CASE(a_host_that_loses_everything_is_silent, ON_RC)
{
	struct end *end = end_with_timeout(SHORT_TIMEOUT);

	peer_meet(peer_run(OTHER_HOST " --fault loss=100%%"), end);
	assert_send_times_out(end);
}

static void assert_reliable_under(const char *fault, const char *counter)
{
	struct end *end = END();
	struct peer *peer = peer_meet(
		peer_run(OTHER_HOST " --stats peer.json --seed 1 --fault %s", fault), end);

	for (int round = 0; round < 2; round++)
		assert_peer_answers(peer, end);
	RECEIVE(end, .length = 8);
	assert_cq_stays_empty(end->recv_cq);
	peer_exit(peer);
	assert_int_not_equal(stats_counter("peer.json", counter), 0);
}

CASE(faults_change_nothing_but_the_counters, ON_RC)
{
	assert_reliable_under("loss=5%", "fault_lost");
	assert_reliable_under("dup=30%", "fault_duplicated");
	assert_reliable_under("reorder=10%", "fault_reordered");
	assert_reliable_under("delay=200us", "fault_delayed");
}
