#include "figures.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "pair/must.h"
#include "util/bits.h"
#include "util/clock.h"

enum {
	/* The quickest round counts, since polls yield the core while others want it. */
	POLL_ROUNDS = 50,
	POLLS_PER_ROUND = 256,
};

static uint64_t accounted_ns;
static uint64_t all_steps_ns;

static uint64_t unaccounted_cpu_ns(void)
{
	uint64_t before_ns = accounted_ns;
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	accounted_ns = (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
	return accounted_ns - before_ns;
}

static void print_figure(const char *name, const char *unit, uint64_t value)
{
	printf("figure %s_%s %" PRIu64 "\n", name, unit, value);
}

void figures_end_step(const char *name)
{
	uint64_t step_ns = unaccounted_cpu_ns();

	all_steps_ns += step_ns;
	print_figure(name, "us", step_ns / NS_PER_US);
}

void figures_skip_step(void)
{
	unaccounted_cpu_ns();
}

void figures_time_empty_poll(struct endpoint *endpoint)
{
	uint64_t least_ns = UINT64_MAX;
	struct ibv_wc wc;

	all_steps_ns += unaccounted_cpu_ns();
	for (unsigned round = 0; round < POLL_ROUNDS; round++) {
		uint64_t round_ns;

		for (unsigned i = 0; i < POLLS_PER_ROUND; i++)
			if (endpoint_poll(endpoint, &wc, 1))
				errx(EXIT_FAILURE, "request %#" PRIx64 " completed unasked",
				     wc.wr_id);
		round_ns = unaccounted_cpu_ns();
		least_ns = MIN_OF(least_ns, round_ns);
	}
	print_figure("poll", "ns", least_ns / POLLS_PER_ROUND);
}

void figures_finish(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	print_figure("cpu", "us", (all_steps_ns + unaccounted_cpu_ns()) / NS_PER_US);
	print_figure("peak", "kib", (uint64_t)usage.ru_maxrss);
}
