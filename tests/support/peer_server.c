/* The peer's side: executes commands until the test hangs up. */
#include <stdlib.h>
#include <unistd.h>

#include "support/peer.h"
#include "support/peer_commands.h"
#include "support/qp_mask.h"

static bool poll_briefly(struct ibv_cq *cq, struct ibv_wc *wc)
{
	uint64_t deadline_ns = deadline_in_ms(QUIET_MS);

	while (ibv_poll_cq(cq, 1, wc) == 0)
		if (!yield_before(deadline_ns))
			return false;
	return true;
}

static void overrun_cq(void)
{
	struct end *near = END();
	struct end_pair pair = { near, end_join(near, END(.cq_depth = 4)) };

	for (int i = 0; i < 5; i++) {
		RECEIVE(pair.far, .length = 8);
		POST(pair.near, IBV_WR_SEND, .length = 8);
		cq_next_success(pair.near->send_cq);
	}
}

static struct reply execute(struct end *end, const struct command *command)
{
	struct request request = command->request;
	struct reply reply = { .yes = true };

	switch (command->kind) {
	case COMMAND_AIM:
		end_connect(end, command->target);
		break;
	case COMMAND_POST:
	case COMMAND_FLOOD:
		assert_int_equal(request_post(end, request), 0);
		break;
	case COMMAND_POST_BOTH:
		ibv_wr_start(end->qp_ex);
		request_stage(end, request);
		request_stage(end, command->second);
		assert_int_equal(ibv_wr_complete(end->qp_ex), 0);
		break;
	case COMMAND_RECEIVE:
		assert_int_equal(receive_post(end, request), 0);
		break;
	case COMMAND_NEXT_SEND:
		reply.wc = cq_next(end->send_cq);
		break;
	case COMMAND_NEXT_RECEIVE:
		reply.wc = cq_next(end->recv_cq);
		break;
	case COMMAND_POLL_RECEIVE:
		reply.yes = poll_briefly(end->recv_cq, &reply.wc);
		break;
	case COMMAND_FILL:
		pattern_fill(end->memory + request.offset, request.length, request.id);
		break;
	case COMMAND_COMPARE:
		reply.yes =
			pattern_matches(end->memory + request.offset, request.length, request.id);
		break;
	case COMMAND_OVERRUN_CQ:
		overrun_cq();
		break;
	case COMMAND_EXIT_ON_RECEIVE:
		break;
	}
	return reply;
}

static void flood(struct end *end, struct request request)
{
	while (!becomes_readable(STDIN_FILENO, 0))
		if (request_post(end, request) == ENOMEM)
			cq_next(end->send_cq);
}

void peer_serve(void *adapter)
{
	struct end *end = END(.adapter = *(unsigned *)adapter, .memory_size = PEER_MEMORY_SIZE);
	struct hello hello = { getpid(), end->own };
	struct command command;

	/* SRD receives from anyone, whether or not it has been aimed. */
	if (is_datagram_type(end->qp->qp_type))
		end_advance(end, IBV_QPS_RTS);
	message_send(STDIN_FILENO, &hello, sizeof(hello));
	while (read(STDIN_FILENO, &command, sizeof(command)) == sizeof(command)) {
		struct reply reply = execute(end, &command);

		message_send(STDIN_FILENO, &reply, sizeof(reply));
		if (command.kind == COMMAND_FLOOD)
			flood(end, command.request);
		if (command.kind == COMMAND_EXIT_ON_RECEIVE) {
			cq_next_success(end->recv_cq);
			return;
		}
	}
}
