/*
 * BUG: it takes the first completion for that of its request, and the second for the reply. But the
 * reply can arrive before the request's ACK. Run it under `verbsim hunt`.
 */
#include "bug_example.h"

enum {
	CALLS = 10
};

static void serve(const struct channel *requests, const struct channel *replies)
{
	await_success(requests->receiver->recv_cq);
	CHECK(channel_send(replies, 0) == 0);
	await_success(replies->sender->send_cq);
}

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel requests = channel_open(64);
	struct channel replies = channel_reversed(requests);
	struct ibv_cq *cq = requests.sender->send_cq; /* which has the client's receives too */

	for (unsigned i = 0; i < CALLS; i++) {
		channel_expect(&requests);
		channel_expect(&replies);
		CHECK(channel_send(&requests, i) == 0);
		serve(&requests, &replies);

		struct ibv_wc first = await_success(cq);
		struct ibv_wc second = await_success(cq);
		struct ibv_wc reply = fixed && first.opcode == IBV_WC_RECV ? first : second;

		if (reply.opcode != IBV_WC_RECV)
			errx(EXIT_FAILURE, "what should be reply %u is a send's completion", i);
	}
	printf("%d calls answered\n", CALLS);
	channel_close(&requests);
	return EXIT_SUCCESS;
}
