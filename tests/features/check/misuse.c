/*
 * Usage: misuse KIND SCENARIO buggy|fixed
 *        misuse KIND stray-read initiator|target DIRECTORY
 * Plays one scenario, and exits 0 if the adapter did what it should, whatever the checker thought.
 */

#include "rig.h"
#include "support/pair_meet.h"

static const struct scenario *find_scenario(const char *name)
{
	const struct scenario *const tables[] = { key_scenarios,   buffer_scenarios,
						  queue_scenarios, request_scenarios,
						  srq_scenarios,   mapping_scenarios,
						  end_scenarios,   wait_scenarios };

	for (size_t i = 0; i < sizeof(tables) / sizeof(tables[0]); i++)
		for (const struct scenario *scenario = tables[i]; scenario->name; scenario++)
			if (strcmp(scenario->name, name) == 0)
				return scenario;
	errx(EXIT_FAILURE, "there is no scenario '%s'", name);
}

/* One end of a read past the end of a region, for the other end to run elsewhere. */
static void stray_read(const struct qp_kind *kind, bool initiates, const char *directory)
{
	struct endpoint end;
	struct pair pair;

	pair_meet(&pair, directory, initiates);
	endpoint_open(&end, kind, DEPTH, MEMORY_BYTES);
	endpoint_connect(&end, &pair);
	if (initiates) {
		struct ibv_sge sge = sge_in(end.mr, 0, LENGTH);
		struct ibv_send_wr wr = { .sg_list = &sge,
					  .num_sge = 1,
					  .opcode = IBV_WR_RDMA_READ,
					  .wr.rdma.remote_addr = MEMORY_BYTES };

		endpoint_post(&end, &wr);
		if (rig_await(&end) == IBV_WC_SUCCESS)
			errx(EXIT_FAILURE, "the read did not fail");
	}
	endpoint_close(&end);
}

int main(int argc, char **argv)
{
	struct rig rig = { 0 };

	if (argc < 4)
		errx(EXIT_FAILURE, "usage: misuse KIND SCENARIO buggy|fixed");
	rig.kind = qp_kind_find(argv[1]);
	if (argc > 4) {
		stray_read(rig.kind, strcmp(argv[3], "initiator") == 0, argv[4]);
		return EXIT_SUCCESS;
	}
	rig.is_buggy = strcmp(argv[3], "buggy") == 0;
	rig_open(&rig);
	find_scenario(argv[2])->play(&rig);
	rig_close(&rig);
	return EXIT_SUCCESS;
}
