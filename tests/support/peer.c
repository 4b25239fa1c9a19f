/* The test's side of a peer. */
#include "support/peer.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "support/peer_commands.h"

enum {
	SRD_MAX_MESSAGE = 8928
};

static struct peer *await_hello(struct child *child)
{
	struct peer *peer = suite_alloc(sizeof(*peer));
	struct hello hello;

	message_receive(child->socket, &hello, sizeof(hello));
	*peer = (struct peer){ child, hello.pid, hello.address };
	return peer;
}

struct peer *peer_fork_on(unsigned adapter)
{
	return await_hello(child_fork(peer_serve, &adapter));
}

struct peer *peer_fork(void)
{
	return peer_fork_on(0);
}

struct peer *peer_run_elsewhere(const char *fabric_name, const char *options)
{
	char command[1024];

	(void)snprintf(command, sizeof(command),
		       "export TEST_FABRIC=\"$TEST_DIR/%s\"; "
		       "exec \"$VERBSIM_SOURCE/tests/support/with-provider\" \"$TEST_PROVIDER\" "
		       "--device \"$TEST_MODEL\" %s -- \"$VERBSIM_BUILD/tests/support/test_peer\"",
		       fabric_name, options);
	return await_hello(child_run(command));
}

struct peer *peer_run(const char *options_format, ...)
{
	char options[256];
	va_list arguments;

	va_start(arguments, options_format);
	(void)vsnprintf(options, sizeof(options), options_format, arguments);
	va_end(arguments);
	return peer_run_elsewhere("fabric", options);
}

static struct reply ask(struct peer *peer, struct command command)
{
	struct reply reply;

	message_send(peer->child->socket, &command, sizeof(command));
	message_receive(peer->child->socket, &reply, sizeof(reply));
	return reply;
}

static struct reply ask_about(struct peer *peer, enum command_kind kind, struct request request)
{
	return ask(peer, (struct command){ .kind = kind, .request = request });
}

void peer_aim(struct peer *peer, const struct address *target)
{
	ask(peer, (struct command){ .kind = COMMAND_AIM, .target = *target });
}

struct peer *peer_meet(struct peer *peer, struct end *end)
{
	peer_aim(peer, &end->own);
	end_connect(end, peer->own);
	return peer;
}

void peer_post(struct peer *peer, struct request request)
{
	ask_about(peer, COMMAND_POST, request);
}

void peer_post_both(struct peer *peer, struct request first, struct request second)
{
	ask(peer,
	    (struct command){ .kind = COMMAND_POST_BOTH, .request = first, .second = second });
}

void peer_receive(struct peer *peer, struct request request)
{
	ask_about(peer, COMMAND_RECEIVE, request);
}

struct ibv_wc peer_next_send(struct peer *peer)
{
	return ask_about(peer, COMMAND_NEXT_SEND, BUFFER(0)).wc;
}

struct ibv_wc peer_next_receive(struct peer *peer)
{
	return ask_about(peer, COMMAND_NEXT_RECEIVE, BUFFER(0)).wc;
}

bool peer_poll_receive(struct peer *peer, struct ibv_wc *wc)
{
	struct reply reply = ask_about(peer, COMMAND_POLL_RECEIVE, BUFFER(0));

	*wc = reply.wc;
	return reply.yes;
}

void peer_fill(struct peer *peer, struct request request)
{
	ask_about(peer, COMMAND_FILL, request);
}

bool peer_holds(struct peer *peer, struct request request)
{
	return ask_about(peer, COMMAND_COMPARE, request).yes;
}

void peer_overrun_cq(struct peer *peer)
{
	ask_about(peer, COMMAND_OVERRUN_CQ, BUFFER(0));
}

void peer_flood(struct peer *peer, struct request request)
{
	ask_about(peer, COMMAND_FLOOD, request);
}

void peer_exit_on_receive(struct peer *peer)
{
	ask_about(peer, COMMAND_EXIT_ON_RECEIVE, BUFFER(0));
}

void peer_exit(struct peer *peer)
{
	shutdown(peer->child->socket, SHUT_WR);
	assert_int_equal(child_wait(peer->child), 0);
}

void peer_kill(struct peer *peer)
{
	assert_int_equal(kill(peer->pid, SIGKILL), 0);
	assert_int_equal(child_wait(peer->child), 128 + SIGKILL);
}

static void continue_if_running(void *object)
{
	struct peer *peer = object;

	if (peer->child->pid)
		peer_continue(peer);
}

void peer_stop(struct peer *peer)
{
	int status;

	assert_int_equal(kill(peer->pid, SIGSTOP), 0);
	suite_defer(continue_if_running, peer);
	assert_int_equal(waitpid(peer->pid, &status, WUNTRACED), peer->pid);
}

void peer_continue(struct peer *peer)
{
	assert_int_equal(kill(peer->pid, SIGCONT), 0);
}

void assert_peer_exchanges(struct peer *peer, struct end *end, uint32_t length)
{
	static uint64_t messages;
	struct request message = { IBV_WR_SEND, .id = ++messages, .length = length };
	struct ibv_wc wc;

	pattern_fill(end->memory, message.length, message.id);
	peer_receive(peer, message);
	assert_int_equal(request_post(end, message), 0);
	assert_int_equal(cq_next_success(end->send_cq).wr_id, message.id);
	assert_int_equal(peer_next_receive(peer).status, IBV_WC_SUCCESS);
	assert_true(peer_holds(peer, message));

	memset(end->memory, 0, message.length);
	assert_int_equal(receive_post(end, message), 0);
	peer_post(peer, message);
	wc = cq_next_success(end->recv_cq);
	assert_int_equal(wc.byte_len, length);
	assert_sent_by(end, &wc, peer->own);
	assert_pattern(end->memory, message.length, message.id);
	assert_int_equal(peer_next_send(peer).status, IBV_WC_SUCCESS);
}

void assert_peer_talks(struct peer *peer, struct end *end)
{
	assert_peer_exchanges(peer, end, SRD_MAX_MESSAGE);
}

void assert_peer_is_a_target(struct peer *peer, struct end *end, uint32_t length)
{
	static uint64_t transfers;
	struct request read = { IBV_WR_RDMA_READ, .id = ++transfers, .length = length };
	struct request write = { IBV_WR_RDMA_WRITE, .id = ++transfers, .length = length };

	peer_fill(peer, read);
	assert_int_equal(request_post(end, read), 0);
	assert_int_equal(cq_next_success(end->send_cq).wr_id, read.id);
	assert_pattern(end->memory, length, read.id);
	if (end->qp_ex && !(srd_operations(end->context) & IBV_QP_EX_WITH_RDMA_WRITE))
		return;

	pattern_fill(end->memory, length, write.id);
	assert_int_equal(request_post(end, write), 0);
	assert_int_equal(cq_next_success(end->send_cq).wr_id, write.id);
	assert_true(peer_holds(peer, write));
}
