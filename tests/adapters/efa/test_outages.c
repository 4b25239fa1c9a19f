/* Peers that exit, are killed, are stopped or never answer. */
#include <glob.h>
#include <signal.h>

#include "adapters/efa/support/requests.h"
#include "support/hang_ups.h"

enum {
	/* Longer than a sender waits for a silent host. */
	LONG_STOP_MS = 3000,
};

static void assert_qp_survives(struct end *end)
{
	assert_peer_talks(peer_meet(peer_fork(), end), end);
}

TEST_CASE(a_process_that_has_exited_is_an_absent_qp)
{
	struct end *end = EFA_END();
	struct peer *acquaintance = peer_meet(peer_fork(), end);
	struct peer *outsider = peer_run("--addr 127.0.0.2");

	assert_peer_talks(acquaintance, end);
	peer_exit(acquaintance);
	POST(end, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(end->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);

	peer_exit(outsider);
	end_aim(end, outsider->own);
	POST(end, IBV_WR_SEND, .length = 8);
	assert_failure(cq_next(end->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);
	assert_qp_survives(end);
}

TEST_CASE(killing_a_target_fails_what_it_had_not_answered)
{
	struct end *end = EFA_END();
	struct peer *peer = peer_meet(peer_fork(), end);

	assert_peer_talks(peer, end);
	peer_stop(peer);
	for (int i = 0; i < 32; i++)
		POST(end, i % 2 ? last_one_sided_opcode() : IBV_WR_SEND,
		     .length = i % 2 ? EFA_MEMORY_SIZE : 8);
	peer_kill(peer);
	for (int i = 0; i < 32; i++)
		assert_failure(cq_next(end->send_cq), IBV_WC_REM_INV_RD_REQ_ERR, 9);
	assert_qp_survives(end);
}

/* Each peer takes the slot of the one before, and is killed at another point in its transfers. */
TEST_CASE(killing_a_peer_in_mid_transfer_wedges_nobody)
{
	struct end *end = EFA_END();
	struct peer *bystander = peer_fork();

	for (int round = 0; round < 8; round++) {
		struct peer *victim = peer_meet(peer_fork(), end);
		enum ibv_wr_opcode opcode = round % 2 ? last_one_sided_opcode() : IBV_WR_RDMA_READ;

		peer_flood(victim, REQUEST(opcode, .length = MIB, .remote_offset = 4 * MIB));
		for (int i = 0; i < 16; i++)
			POST(end, opcode, .length = MIB, .offset = MIB);
		for (int i = 0; i < round; i++)
			cq_next_success(end->send_cq);
		peer_kill(victim);
		for (int i = round; i < 16; i++) {
			struct ibv_wc wc = cq_next(end->send_cq);

			if (wc.status != IBV_WC_SUCCESS)
				assert_failure(wc, IBV_WC_REM_INV_RD_REQ_ERR, 9);
		}
		assert_peer_talks(peer_meet(bystander, end), end);
	}
}

/*
 * Returns the process that has taken the slot of a killed one. This process has not yet noticed the
 * death.
 */
static struct peer *replace_unnoticed(struct end *end)
{
	struct peer *victim = peer_meet(peer_fork(), end);
	struct peer *successor;

	assert_peer_talks(victim, end);
	hang_ups_hide();
	peer_kill(victim);
	hang_ups_await_hidden();
	successor = peer_meet(peer_fork(), end);
	assert_takes_slot_of(&successor->own, &victim->own);
	return successor;
}

TEST_CASE(a_send_reaches_the_heir_of_a_peer_whose_death_is_unread)
{
	struct request message = { IBV_WR_SEND, .id = 1, .length = MAX_MESSAGE };
	struct end *end = EFA_END();
	struct peer *successor = replace_unnoticed(end);

	pattern_fill(end->memory, message.length, message.id);
	peer_receive(successor, message);
	assert_int_equal(request_post(end, message), 0);
	hang_ups_reveal();
	cq_next_success(end->send_cq);
	assert_int_equal(peer_next_receive(successor).status, IBV_WC_SUCCESS);
	assert_true(peer_holds(successor, message));
	assert_peer_talks(successor, end);
}

TEST_CASE(the_heir_of_a_peer_whose_death_is_unread_may_send_first)
{
	struct end *end = EFA_END();
	struct peer *successor = replace_unnoticed(end);

	RECEIVE(end, .length = 8);
	peer_post(successor, REQUEST(IBV_WR_SEND, .length = 8));
	cq_next_success(end->recv_cq);
	assert_int_equal(peer_next_send(successor).status, IBV_WC_SUCCESS);
	assert_peer_talks(successor, end);
}

static size_t count_files(const char *pattern)
{
	glob_t found;
	size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;

	globfree(&found);
	return count;
}

TEST_CASE(a_killed_run_leaves_nothing_for_the_next)
{
	struct peer *victim = peer_run_elsewhere("spare", "");
	struct peer *successor;

	peer_aim(victim, &victim->own);
	peer_flood(victim, REQUEST(IBV_WR_RDMA_READ, .length = MIB, .remote_offset = MIB));
	assert_int_not_equal(count_files("spare/private/state/*/*"), 0);
	/* This is `verbsim run` itself, which takes its program along and cannot tidy up. */
	assert_int_equal(kill(victim->child->pid, SIGKILL), 0);
	assert_int_equal(child_wait(victim->child), 128 + SIGKILL);

	successor = peer_run_elsewhere("spare", "");
	assert_int_equal(successor->own.qpn, victim->own.qpn);
	peer_aim(successor, &successor->own);
	peer_post(successor, REQUEST(IBV_WR_RDMA_READ, .length = MIB, .remote_offset = MIB));
	assert_int_equal(peer_next_send(successor).status, IBV_WC_SUCCESS);
	peer_exit(successor);
	assert_int_equal(count_files("spare/private/state/*/*"), 0);
}

/* One wait serves both halves: by the time the silent host is given up, so would the other be. */
TEST_CASE(a_silent_host_is_given_up_but_a_stopped_process_is_waited_for)
{
	struct request read = { IBV_WR_RDMA_READ, .id = 1, .length = MIB };
	struct end *waiting = EFA_END();
	struct end *ignored = EFA_END();
	struct peer *stopped = peer_meet(peer_fork(), waiting);
	struct ibv_wc wc;

	peer_meet(peer_run("--addr 127.0.0.5 --fault loss=100%%"), ignored);
	peer_fill(stopped, read);
	peer_stop(stopped);
	assert_int_equal(request_post(waiting, read), 0);
	POST(ignored, IBV_WR_SEND, .length = 8);
	assert_false(becomes_readable(stopped->child->socket, LONG_STOP_MS));
	assert_failure(cq_next(ignored->send_cq), IBV_WC_RESP_TIMEOUT_ERR, 15);
	assert_qp_survives(ignored);

	assert_int_equal(ibv_poll_cq(waiting->send_cq, 1, &wc), 0);
	peer_continue(stopped);
	cq_next_success(waiting->send_cq);
	assert_pattern(waiting->memory, read.length, read.id);
}

TEST_CASE(a_stopped_process_holds_up_no_traffic_to_others)
{
	struct end *end = EFA_END();
	struct peer *stopped = peer_meet(peer_fork(), end);

	peer_stop(stopped);
	for (int i = 0; i < 8; i++)
		POST(end, last_one_sided_opcode(), .length = 4 * MIB, .offset = MIB);
	assert_qp_survives(end);
	peer_continue(stopped);
	for (int i = 0; i < 8; i++)
		cq_next_success(end->send_cq);
}
