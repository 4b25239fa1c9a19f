/*
 * Usage: empty_poll KIND PEERS
 *
 * Prints the nanoseconds that a poll of an empty CQ takes, in a process that has exchanged a
 * message with each of PEERS other processes. They are asleep by then.
 */
#include <stdio.h>

#include "median.h"
#include "pair/endpoint.h"
#include "pair/must.h"
#include "util/clock.h"

enum {
	PEER_LIMIT = 250,
	TURNS = 101,
	POLLS_PER_TURN = 10000,
};

static void greet(struct endpoint *endpoint, const struct qp_kind *kind, const struct pair *pair)
{
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND };
	struct ibv_wc completion;

	endpoint_open(endpoint, kind, 1, sizeof(uint64_t));
	endpoint_connect(endpoint, pair);
	struct ibv_sge sge = endpoint_sge(endpoint, 0, sizeof(uint64_t));
	if (!pair->leads)
		endpoint_post_receive(endpoint, 0, &sge, 1);
	pair_sync(pair);
	if (pair->leads)
		endpoint_post(endpoint, &send);
	endpoint_wait(endpoint, &completion, 1);
}

static double time_polls(struct endpoint *endpoint)
{
	uint64_t turns_ns[TURNS];
	struct ibv_wc completion;

	for (unsigned turn = 0; turn < TURNS; turn++) {
		uint64_t began_ns = clock_now_ns();

		for (unsigned i = 0; i < POLLS_PER_TURN; i++)
			if (endpoint_poll(endpoint, &completion, 1))
				errx(EXIT_FAILURE, "a completion that nothing should have caused");
		turns_ns[turn] = clock_now_ns() - began_ns;
	}
	return median(turns_ns, TURNS) / POLLS_PER_TURN;
}

int main(int argc, char **argv)
{
	static struct endpoint endpoints[PEER_LIMIT];
	static struct pair pairs[PEER_LIMIT];
	long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
	int status = EXIT_SUCCESS;

	if (count < 1 || count > PEER_LIMIT)
		errx(EXIT_FAILURE, "usage: empty_poll KIND PEERS, with 1 to %d peers", PEER_LIMIT);
	const struct qp_kind *kind = qp_kind_find(argv[1]);

	for (long i = 0; i < count; i++) {
		pair_fork(&pairs[i]);
		if (pairs[i].leads)
			continue;
		greet(&endpoints[i], kind, &pairs[i]);
		endpoint_close(&endpoints[i]);
		return EXIT_SUCCESS;
	}
	for (long i = 0; i < count; i++)
		greet(&endpoints[i], kind, &pairs[i]);
	printf("%f\n", time_polls(&endpoints[0]));
	for (long i = 0; i < count; i++) {
		endpoint_close(&endpoints[i]);
		status |= pair_finish(&pairs[i]);
	}
	return status;
}
