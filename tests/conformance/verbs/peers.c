/* Peers in other processes and on other hosts, and those that stop, die or lose packets. */
#include <signal.h>

#include "adapters/mana/support/peer.h"
#include "support/stats_file.h"

enum {
	SHORT_TIMEOUT = 8, /* 1 ms */
	LOSSY_TIMEOUT = 10,
};

static void assert_send_times_out(const struct end *end)
{
	POST(end, IBV_WR_SEND, .id = 1, .length = 8);
	assert_next_fails(end->send_cq, 1, IBV_WC_RETRY_EXC_ERR, 0x1c6);
}

static void processes_share_an_adapter_with_qp_numbers_of_their_own(NO_STATE)
{
	struct end *end = END();

	peer_fork(end);
	assert_memory_equal(&end->peer.gid, &end->address.gid, sizeof(end->peer.gid));
	assert_int_not_equal(end->peer.qpn >> 16, end->address.qpn >> 16);
	assert_peer_answers(end);
}

static void another_host_answers(NO_STATE)
{
	struct end *end = END();

	peer_run(end, "--addr 127.0.0.2");
	assert_hex(end->peer.gid.raw, "00000000 00000000 0000ffff 7f000002");
	assert_peer_answers(end);
}

static void a_peer_that_has_exited_is_silent(NO_STATE)
{
	struct end *end = END(.timeout = SHORT_TIMEOUT);
	struct peer peer = peer_fork(end);

	assert_peer_answers(end);
	peer_exit(peer);
	assert_send_times_out(end);
}

static void a_peer_killed_under_a_request_fails_only_its_own_connection(NO_STATE)
{
	struct end *end = END(.timeout = SHORT_TIMEOUT);
	struct end *other = END(.beside = end);
	struct peer peer = peer_fork(end);

	peer_fork(other);
	peer_stop(peer);
	POST(end, IBV_WR_RDMA_WRITE, .id = 1, .length = END_MEMORY);
	assert_int_equal(kill(peer.pid, SIGKILL), 0);
	assert_next_fails(end->send_cq, 1, IBV_WC_RETRY_EXC_ERR, 0x1c6);
	assert_peer_answers(other);
}

static void a_stopped_peer_costs_no_retries(NO_STATE)
{
	struct end *end = END(.timeout = 1);
	struct peer peer = peer_fork(end);

	assert_peer_answers(end);
	peer_stop(peer);
	POST(end, IBV_WR_RDMA_WRITE, .length = 8);
	assert_cq_stays_empty(end->send_cq);
	assert_int_equal(kill(peer.pid, SIGCONT), 0);
	cq_next_success(end->send_cq);
}

static void nobody_answers_for_an_absent_host_or_qp(NO_STATE)
{
	for (uint32_t way = 0; way < 3; way++) {
		struct end *end = END(.timeout = SHORT_TIMEOUT);
		struct address nobody = end->address;

		if (way == 0)
			nobody.gid.raw[15] = 99;
		else
			nobody.qpn = way == 1 ? 0xfffffc : 4;
		end_connect(end, &nobody);
		assert_send_times_out(end);
	}
}

static void a_host_that_loses_everything_is_silent(NO_STATE)
{
	struct end *end = END(.timeout = SHORT_TIMEOUT);

	peer_run(end, "--addr 127.0.0.2 --fault loss=100%");
	assert_send_times_out(end);
}

static void assert_reliable_under(const char *options, const char *evidence)
{
	struct end *end = END(.timeout = LOSSY_TIMEOUT);
	struct peer peer = peer_run(end, options);

	for (int round = 0; round < 2; round++)
		assert_peer_answers(end);
	RECEIVE(end, .length = 8);
	assert_cq_stays_empty(end->recv_cq);
	peer_exit(peer);
	assert_int_not_equal(stats_counter("peer.json", evidence), 0);
}

#define FAULTY "--addr 127.0.0.2 --stats peer.json --seed 1 --fault "

static void faults_change_nothing_but_the_counters(NO_STATE)
{
	assert_reliable_under(FAULTY "loss=5%", "fault_lost");
	assert_reliable_under(FAULTY "dup=30%", "fault_duplicated");
	assert_reliable_under(FAULTY "reorder=10%", "fault_reordered");
	assert_reliable_under(FAULTY "delay=200us", "fault_delayed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(processes_share_an_adapter_with_qp_numbers_of_their_own),
		TEST(another_host_answers),
		TEST(a_peer_that_has_exited_is_silent),
		TEST(a_peer_killed_under_a_request_fails_only_its_own_connection),
		TEST(a_stopped_peer_costs_no_retries),
		TEST(nobody_answers_for_an_absent_host_or_qp),
		TEST(a_host_that_loses_everything_is_silent),
		TEST(faults_change_nothing_but_the_counters),
	};

	return RUN_SUITE(tests);
}
