/* InfiniBand's headers, with RC behind them. Every request must still end, once and in order. */
#include "fuzz/jobs.h"
#include "fuzz/packet_damage.h"
#include "transport/ib/psn.h"

static struct rc_node *nodes;

static void act(unsigned side)
{
	fuzz_use_connection(&nodes[side], fuzz_job_plan(JOB_OPERATIONS, RC_RIG_MTU, 8));
}

void fuzz_target(void)
{
	struct rc_rig *rig = rc_rig_create();
	struct rc_attr attr = rc_rig_attr();

	rig->is_under_garbage = true;
	attr.psn_mask = fuzz_one_in(2) ? PSN_MASK_31 : PSN_MASK_24;
	attr.max_dest_rd_atomic = attr.max_rd_atomic = 1 + fuzz_below(RC_READ_DEPTH_LIMIT);
	attr.takes_atomic_writes = !fuzz_one_in(8);
	/* A forged send can take the receive that a real one would then wait for without end. */
	attr.rnr_retry = 2;
	nodes = rc_rig_connect(rig, attr, attr.psn_mask - fuzz_below(16), RC_RIG_JOBS);
	damage_packets(&rig->network, act);
	rc_rig_finish(rig);
}
