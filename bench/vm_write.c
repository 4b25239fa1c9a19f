/*
 * Prints the median time of one 8-byte process_vm_writev in nanoseconds, to a process that sleeps:
 * the least that a write from outside a process can cost.
 */
#include <stdio.h>
#include <sys/uio.h>

#include "median.h"
#include "pair/must.h"
#include "pair/pair.h"
#include "util/clock.h"

enum {
	SAMPLES = 2000,
	CALLS_PER_SAMPLE = 100,
};

int main(void)
{
	static uint64_t samples_ns[SAMPLES];
	static uint64_t word = 1;
	const struct iovec place = { &word, sizeof(word) };
	struct pair pair;

	pair_fork(&pair);
	pair_pin(&pair);
	for (unsigned sample = 0; pair.leads && sample < SAMPLES; sample++) {
		uint64_t began_ns = clock_now_ns();

		for (unsigned call = 0; call < CALLS_PER_SAMPLE; call++)
			if (process_vm_writev(pair.child, &place, 1, &place, 1, 0) < 0)
				err(EXIT_FAILURE, "process_vm_writev");
		samples_ns[sample] = clock_now_ns() - began_ns;
	}
	if (pair.leads)
		printf("%.0f\n", median(samples_ns, SAMPLES) / CALLS_PER_SAMPLE);
	pair_sync(&pair);
	return pair_finish(&pair);
}
