#include "adapters/mana/support/peer.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	MESSAGE_LIMIT = 20000,
	RDMA_OFFSET = 2 * MESSAGE_LIMIT,
	RDMA_LENGTH = 300001,
	PEER_TIMEOUT = 10,
};

struct greeting {
	struct address address;
	pid_t pid;
};

static void echo(const struct end *end, const struct ibv_wc *wc)
{
	assert_int_equal(wc->status, IBV_WC_SUCCESS);
	if (wc->opcode != IBV_WC_RECV)
		return;
	/* The next message cannot come before this one has got back. */
	RECEIVE(end, .length = MESSAGE_LIMIT);
	POST(end, IBV_WR_SEND, .length = wc->byte_len);
}

void peer_serve(void *unused)
{
	struct end *end = END(.has_one_cq = true, .timeout = PEER_TIMEOUT);
	struct greeting greeting = { end->address, getpid() };
	struct address test;
	struct ibv_wc wc;

	(void)unused;
	message_receive(STDIN_FILENO, &test, sizeof(test));
	end_connect(end, &test);
	RECEIVE(end, .length = MESSAGE_LIMIT);
	message_send(STDIN_FILENO, &greeting, sizeof(greeting));
	while (!becomes_readable(STDIN_FILENO, 1))
		while (ibv_poll_cq(end->recv_cq, 1, &wc) == 1 && wc.status != IBV_WC_RETRY_EXC_ERR)
			echo(end, &wc);
}

static struct peer meet(struct end *end, struct child *child)
{
	struct greeting greeting;

	message_send(child->socket, &end->address, sizeof(end->address));
	message_receive(child->socket, &greeting, sizeof(greeting));
	end_connect(end, &greeting.address);
	return (struct peer){ child, greeting.pid };
}

struct peer peer_fork(struct end *end)
{
	return meet(end, child_fork(peer_serve, NULL));
}

struct peer peer_run(struct end *end, const char *options)
{
	char command[3 * PATH_MAX];

	(void)snprintf(command, sizeof(command),
		       "exec '%s' \"$TEST_PROVIDER\" --device mana %s -- '%s'", WITH_PROVIDER_PATH,
		       options, PEER_PATH);
	return meet(end, child_run(command));
}

static void resume(void *object)
{
	const struct child *child = object;

	if (child->pid)
		kill(child->pid, SIGCONT);
}

void peer_stop(struct peer peer)
{
	assert_int_equal(kill(peer.child->pid, SIGSTOP), 0);
	assert_int_equal(waitpid(peer.child->pid, NULL, WUNTRACED), peer.pid);
	suite_defer(resume, peer.child);
}

void peer_exit(struct peer peer)
{
	shutdown(peer.child->socket, SHUT_WR);
	assert_int_equal(child_wait(peer.child), 0);
}

static void assert_echoes(const struct end *end, uint32_t length)
{
	pattern_fill(end->memory, length, length);
	RECEIVE(end, .offset = MESSAGE_LIMIT, .length = MESSAGE_LIMIT);
	POST(end, IBV_WR_SEND, .length = length);
	assert_int_equal(cq_next_success(end->recv_cq).byte_len, length);
	assert_pattern(end->memory + MESSAGE_LIMIT, length, length);
	cq_next_success(end->send_cq);
}

void assert_peer_answers(const struct end *end)
{
	static uint64_t seed;

	for (uint32_t length = 1; length < MESSAGE_LIMIT; length = 4 * length + 1)
		assert_echoes(end, length);
	pattern_fill(end->memory, RDMA_LENGTH, ++seed);
	POST(end, IBV_WR_RDMA_WRITE, .length = RDMA_LENGTH, .remote_offset = RDMA_OFFSET,
	     .is_unsignaled = true);
	POST(end, IBV_WR_RDMA_READ, .offset = RDMA_LENGTH, .length = RDMA_LENGTH,
	     .remote_offset = RDMA_OFFSET);
	assert_int_equal(cq_next_success(end->send_cq).opcode, IBV_WC_RDMA_READ);
	assert_pattern(end->memory + RDMA_LENGTH, RDMA_LENGTH, seed);
}
