/*
 * Usage: write_bw KIND
 *
 * Prints the bandwidth of 1 MiB RDMA writes in bytes a second. It stands in for ib_write_bw where
 * perftest cannot write, and works as that does: one buffer, a full queue, a sleeping target.
 */
#include <stdio.h>

#include "pair/measure.h"
#include "pair/must.h"
#include "util/clock.h"

int main(int argc, char **argv)
{
	struct workload writes = { .opcode = IBV_WR_RDMA_WRITE, .length = MEASURE_LENGTH_LIMIT };
	struct endpoint endpoint;
	struct pair pair;

	if (argc != 2)
		errx(EXIT_FAILURE, "usage: write_bw KIND");
	const struct qp_kind *kind = qp_kind_find(argv[1]);
	pair_fork(&pair);
	pair_pin(&pair);
	measure_open(&endpoint, kind, &pair);

	writes.duration_ns = 50 * NS_PER_MS;
	measure_stream(&endpoint, &writes, TARGET_SLEEPS);
	writes.duration_ns = 500 * NS_PER_MS;
	struct measurement result = measure_stream(&endpoint, &writes, TARGET_SLEEPS);
	if (pair.leads)
		printf("%.0f\n", (double)result.messages * writes.length * NS_PER_S /
					 (double)result.elapsed_ns);
	endpoint_close(&endpoint);
	return pair_finish(&pair);
}
