/* TID RDMA and its negotiation. Every request must still end, and no flow or slot may leak. */
#include "fuzz/jobs.h"
#include "fuzz/packet_damage.h"
#include "sim/tid_rig.h"

enum {
	/* Large jobs are what makes a run slow. */
	LARGE_JOB_LIMIT = 3
};

static struct rc_node *nodes;
static unsigned large_jobs;

static void act(unsigned side)
{
	struct job_plan plan = { .sge_unit = PAGE };

	if (fuzz_one_in(4) || large_jobs++ >= LARGE_JOB_LIMIT) {
		plan = fuzz_job_plan(JOB_HFI1_OPERATIONS, PAGE, 3);
	} else {
		plan.operation = fuzz_one_in(2) ? IB_READ : IB_WRITE;
		plan.length = SEGMENT + PAGE * fuzz_below(4);
		plan.extra_sges = fuzz_below(JOB_SGE_LIMIT);
	}
	fuzz_use_connection(&nodes[side], plan);
}

void fuzz_target(void)
{
	struct tid_rig *rig = tid_rig_create();
	struct rc_attr attr = tid_rig_attr();

	attr.mtu = fuzz_one_in(2) ? MTU_8192 : MTU_4096;
	attr.rnr_retry = 2;
	nodes = tid_rig_connect(rig, attr);
	large_jobs = 0;
	if (fuzz_one_in(8)) {
		tid_node_attach(&nodes[0]);
		tid_node_attach(&nodes[1]);
	} else {
		tid_node_negotiate(nodes);
	}
	rig->rc.is_under_garbage = true;
	damage_packets(&rig->rc.network, act);
	tid_rig_finish(rig);
}
