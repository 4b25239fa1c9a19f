/* The peer's side: carries out orders until the test hangs up. */
#include <stdlib.h>
#include <unistd.h>

#include "support/peer.h"
#include "support/peer_commands.h"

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
	struct pair pair = pair_of(ENDPOINT(), ENDPOINT(.cq_depth = 4));

	for (int i = 0; i < 5; i++) {
		RECEIVE(pair.b, .length = 8);
		POST(pair.a, .length = 8);
		cq_next_success(pair.a->send_cq);
	}
}

static struct answer carry_out(struct endpoint *endpoint, const struct order *order)
{
	struct request request = order->request;
	struct answer answer = { .yes = true };

	switch (order->kind) {
	case ORDER_AIM:
		endpoint_aim(endpoint, &order->target);
		break;
	case ORDER_POST:
	case ORDER_FLOOD:
		assert_int_equal(request_post(endpoint, request), 0);
		break;
	case ORDER_POST_BOTH:
		ibv_wr_start(endpoint->qp_ex);
		request_stage(endpoint, request);
		request_stage(endpoint, order->second);
		assert_int_equal(ibv_wr_complete(endpoint->qp_ex), 0);
		break;
	case ORDER_RECEIVE:
		assert_int_equal(receive_post(endpoint, request), 0);
		break;
	case ORDER_NEXT_SEND:
		answer.wc = cq_next(endpoint->send_cq);
		break;
	case ORDER_NEXT_RECEIVE:
		answer.wc = cq_next(endpoint->recv_cq);
		break;
	case ORDER_POLL_RECEIVE:
		answer.yes = poll_briefly(endpoint->recv_cq, &answer.wc);
		break;
	case ORDER_FILL:
		pattern_fill(endpoint->memory + request.offset, request.length, request.id);
		break;
	case ORDER_COMPARE:
		answer.yes = pattern_matches(endpoint->memory + request.offset, request.length,
					     request.id);
		break;
	case ORDER_OVERRUN_CQ:
		overrun_cq();
		break;
	case ORDER_EXIT_ON_RECEIVE:
		break;
	}
	return answer;
}

static void flood(struct endpoint *endpoint, struct request request)
{
	while (!becomes_readable(STDIN_FILENO, 0))
		if (request_post(endpoint, request) == ENOMEM)
			cq_next(endpoint->send_cq);
}

void peer_serve(void *unused)
{
	struct endpoint *endpoint = ENDPOINT();
	struct greeting greeting = { getpid(), endpoint->address };
	struct order order;

	(void)unused;
	message_send(STDIN_FILENO, &greeting, sizeof(greeting));
	while (read(STDIN_FILENO, &order, sizeof(order)) == sizeof(order)) {
		struct answer answer = carry_out(endpoint, &order);

		message_send(STDIN_FILENO, &answer, sizeof(answer));
		if (order.kind == ORDER_FLOOD)
			flood(endpoint, order.request);
		if (order.kind == ORDER_EXIT_ON_RECEIVE) {
			cq_next_success(endpoint->recv_cq);
			return;
		}
	}
}
