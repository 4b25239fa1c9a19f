/* The test's side of a peer. */
#include "support/peer.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "support/peer_commands.h"

static struct peer *greet(struct child *child)
{
	struct peer *peer = suite_alloc(sizeof(*peer));
	struct greeting greeting;

	message_receive(child->socket, &greeting, sizeof(greeting));
	*peer = (struct peer){ child, greeting.pid, greeting.address };
	return peer;
}

struct peer *peer_fork(void)
{
	return greet(child_fork(peer_serve, NULL));
}

struct peer *peer_run_elsewhere(const char *fabric_name, const char *options)
{
	char command[3 * PATH_MAX];

	(void)snprintf(command, sizeof(command),
		       "export TEST_FABRIC=\"$TEST_DIR/%s\"; "
		       "exec '%s' \"$TEST_PROVIDER\" --device efa %s -- '%s'",
		       fabric_name, WITH_PROVIDER_PATH, options, PEER_PATH);
	return greet(child_run(command));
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

static struct answer ask(struct peer *peer, struct order order)
{
	struct answer answer;

	message_send(peer->child->socket, &order, sizeof(order));
	message_receive(peer->child->socket, &answer, sizeof(answer));
	return answer;
}

static struct answer ask_about(struct peer *peer, enum order_kind kind, struct request request)
{
	return ask(peer, (struct order){ .kind = kind, .request = request });
}

void peer_aim(struct peer *peer, const struct address *target)
{
	ask(peer, (struct order){ .kind = ORDER_AIM, .target = *target });
}

struct peer *peer_meet(struct peer *peer, struct endpoint *endpoint)
{
	peer_aim(peer, &endpoint->address);
	endpoint_aim(endpoint, &peer->address);
	return peer;
}

void peer_post(struct peer *peer, struct request request)
{
	ask_about(peer, ORDER_POST, request);
}

void peer_post_both(struct peer *peer, struct request first, struct request second)
{
	ask(peer, (struct order){ .kind = ORDER_POST_BOTH, .request = first, .second = second });
}

void peer_receive(struct peer *peer, struct request request)
{
	ask_about(peer, ORDER_RECEIVE, request);
}

struct ibv_wc peer_next_send(struct peer *peer)
{
	return ask_about(peer, ORDER_NEXT_SEND, REQUEST()).wc;
}

struct ibv_wc peer_next_receive(struct peer *peer)
{
	return ask_about(peer, ORDER_NEXT_RECEIVE, REQUEST()).wc;
}

bool peer_poll_receive(struct peer *peer, struct ibv_wc *wc)
{
	struct answer answer = ask_about(peer, ORDER_POLL_RECEIVE, REQUEST());

	*wc = answer.wc;
	return answer.yes;
}

void peer_fill(struct peer *peer, struct request request)
{
	ask_about(peer, ORDER_FILL, request);
}

bool peer_holds(struct peer *peer, struct request request)
{
	return ask_about(peer, ORDER_COMPARE, request).yes;
}

void peer_overrun_cq(struct peer *peer)
{
	ask_about(peer, ORDER_OVERRUN_CQ, REQUEST());
}

void peer_flood(struct peer *peer, struct request request)
{
	ask_about(peer, ORDER_FLOOD, request);
}

void peer_exit_on_receive(struct peer *peer)
{
	ask_about(peer, ORDER_EXIT_ON_RECEIVE, REQUEST());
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

static void wake(void *object)
{
	struct peer *peer = object;

	if (peer->child->pid)
		peer_continue(peer);
}

void peer_stop(struct peer *peer)
{
	int status;

	assert_int_equal(kill(peer->pid, SIGSTOP), 0);
	suite_defer(wake, peer);
	assert_int_equal(waitpid(peer->pid, &status, WUNTRACED), peer->pid);
}

void peer_continue(struct peer *peer)
{
	assert_int_equal(kill(peer->pid, SIGCONT), 0);
}

void assert_peer_talks(struct peer *peer, struct endpoint *endpoint)
{
	static uint64_t conversations;
	struct request message = { .id = ++conversations, .length = MAX_MESSAGE };
	struct ibv_wc wc;

	pattern_fill(endpoint->memory, message.length, message.id);
	peer_receive(peer, message);
	assert_int_equal(request_post(endpoint, message), 0);
	assert_int_equal(cq_next_success(endpoint->send_cq).wr_id, message.id);
	assert_int_equal(peer_next_receive(peer).status, IBV_WC_SUCCESS);
	assert_true(peer_holds(peer, message));

	memset(endpoint->memory, 0, message.length);
	assert_int_equal(receive_post(endpoint, message), 0);
	peer_post(peer, message);
	wc = cq_next_success(endpoint->recv_cq);
	assert_int_equal(wc.src_qp, peer->address.qpn);
	assert_pattern(endpoint->memory, message.length, message.id);
	assert_int_equal(peer_next_send(peer).status, IBV_WC_SUCCESS);
}

void assert_peer_is_a_target(struct peer *peer, struct endpoint *endpoint, uint32_t length)
{
	static uint64_t transfers;
	struct request read = { .op = OP_READ, .id = ++transfers, .length = length };
	struct request write = { .op = OP_WRITE, .id = ++transfers, .length = length };

	peer_fill(peer, read);
	assert_int_equal(request_post(endpoint, read), 0);
	assert_int_equal(cq_next_success(endpoint->send_cq).wr_id, read.id);
	assert_pattern(endpoint->memory, length, read.id);
	if (!provider_since(RELEASE_WRITE))
		return;

	pattern_fill(endpoint->memory, length, write.id);
	assert_int_equal(request_post(endpoint, write), 0);
	assert_int_equal(cq_next_success(endpoint->send_cq).wr_id, write.id);
	assert_true(peer_holds(peer, write));
}
