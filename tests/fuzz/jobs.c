#include "fuzz/jobs.h"

#include <sanitizer/asan_interface.h>

#include "fuzz/packet_damage.h"

struct job_plan fuzz_job_plan(unsigned operations, uint32_t mtu, uint32_t packets)
{
	struct job_plan plan = { .operation = fuzz_below(operations) };

	plan.length = fuzz_length(mtu, packets);
	plan.extra_sges = fuzz_below(JOB_SGE_LIMIT);
	plan.is_fenced = fuzz_one_in(8);
	if (plan.length && fuzz_one_in(16))
		plan.flaw = fuzz_below(FLAW_COUNT);
	return plan;
}

void fuzz_deregister_target(struct sim_network *network, struct job_memory *memory,
			    const struct job *job)
{
	for (unsigned i = 0; i < job->target.count; i++) {
		const struct ib_sge *sge = &job->target.sges[i];

		for (unsigned side = 0; side < ARRAY_SIZE(network->ends); side++) {
			struct path *path = &network->ends[side].path;

			path->ops->revoke(path, job->target.bytes[i], sge->length);
		}
		memory->regions[sge->key].bytes = NULL;
		ASAN_POISON_MEMORY_REGION(job->target.bytes[i], sge->length);
	}
}

void fuzz_use_connection(struct rc_node *node, struct job_plan plan)
{
	struct rc_rig *rig = node->rig;

	if (node->posted && fuzz_one_in(8))
		fuzz_deregister_target(&rig->network, &rig->memory,
				       node->jobs[fuzz_below(node->posted)]);
	else
		rc_node_post(node, plan);
}
