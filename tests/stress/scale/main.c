/* Loads an adapter with many of one thing, and prints what that cost. See ./run. */
#include "figures.h"
#include "pair/must.h"
#include "support/pair_meet.h"
#include "util/bits.h"
#include "workload.h"

static const struct {
	const char *name;
	void (*load)(const struct workload *workload);
	bool needs_pair;
} workloads[] = {
	{ "qps", load_qps, true },
	{ "cqs", load_cqs, true },
	{ "long-writes", load_long_writes, true },
	{ "connections", load_connections, true },
	{ "regions", load_regions, true },
	{ "write", load_write, true },
	{ "processes", load_processes, false },
	{ "all-slots", load_all_slots, false },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++) {
		if (argc != (workloads[i].needs_pair ? 6 : 4) ||
		    strcmp(argv[2], workloads[i].name) != 0)
			continue;
		struct workload workload = { .kind = qp_kind_find(argv[1]),
					     .count = (uint32_t)strtoul(argv[3], NULL, 0) };
		struct pair pair;

		if (workloads[i].needs_pair) {
			pair_meet(&pair, ".", strcmp(argv[4], "lead") == 0);
			workload.pair = &pair;
			workload.leader_ip = argv[5];
		}
		workloads[i].load(&workload);
		figures_finish();
		return EXIT_SUCCESS;
	}
	errx(EXIT_FAILURE, "usage: scale KIND WORKLOAD COUNT [lead|follow LEADER_IP]");
}
