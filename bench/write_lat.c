/*
 * Usage: write_lat KIND
 *
 * Prints the median one-way latency of 8-byte RDMA writes in nanoseconds. It stands in for
 * ib_write_lat where perftest cannot write, and runs the same loop: spin on memory, answer, and
 * poll for that answer's completion.
 */
#include <stdio.h>

#include "median.h"
#include "pair/endpoint.h"
#include "pair/must.h"
#include "util/clock.h"

enum {
	ROUNDS = 20000,
	LANDING_OFFSET = 4096,
};

static void answer(struct endpoint *endpoint, uint64_t round)
{
	struct ibv_sge sge = endpoint_sge(endpoint, 0, sizeof(round));
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_RDMA_WRITE,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma.remote_addr = LANDING_OFFSET,
	};
	struct ibv_wc wc;

	memcpy(endpoint->memory, &round, sizeof(round));
	endpoint_post(endpoint, &wr);
	endpoint_wait(endpoint, &wc, 1);
}

static void await(const struct endpoint *endpoint, uint64_t round)
{
	while (*(volatile uint64_t *)(endpoint->memory + LANDING_OFFSET) != round)
		continue;
}

int main(int argc, char **argv)
{
	static uint64_t trips_ns[ROUNDS];
	struct endpoint endpoint;
	struct pair pair;

	if (argc != 2)
		errx(EXIT_FAILURE, "usage: write_lat KIND");
	const struct qp_kind *kind = qp_kind_find(argv[1]);
	pair_fork(&pair);
	pair_pin(&pair);
	endpoint_open(&endpoint, kind, 1, LANDING_OFFSET + sizeof(uint64_t));
	endpoint_connect(&endpoint, &pair);

	for (uint64_t round = 1; round <= ROUNDS; round++) {
		uint64_t began_ns = clock_now_ns();

		if (pair.leads)
			answer(&endpoint, round);
		await(&endpoint, round);
		if (!pair.leads)
			answer(&endpoint, round);
		trips_ns[round - 1] = clock_now_ns() - began_ns;
	}
	if (pair.leads)
		printf("%.0f\n", median(trips_ns, ROUNDS) / 2);
	endpoint_close(&endpoint);
	return pair_finish(&pair);
}
