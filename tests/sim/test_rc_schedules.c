/* RC under seeded schedules. The rig checks the order, the bytes and the status of everything. */
#include <limits.h>

#include "sim/rc_rig.h"
#include "sim/schedule.h"
#include "support/suite.h"
#include "transport/ib/psn.h"

enum {
	PAIR_LIMIT = 3
};

struct workload {
	unsigned jobs;
	bool has_flaws;
	bool lacks_receives;
};

/* A request may fail for no flaw of its own only when there was cause. */
static void check_fault(const struct rc_node *node, enum ib_status fault)
{
	const struct rc_attr *attr = &node->qp.attr;

	if (fault == IB_FLUSHED) {
		assert_true(node->qp.error_side == RC_RESPONDER || !node->qp.status);
	} else if (fault == IB_RNR_RETRY_EXC_ERR) {
		assert_int_not_equal(attr->rnr_retry, RC_RNR_FOREVER);
		assert_true(node->peer->qp.path->counters->value[COUNTER_DROP_NOT_READY]);
	} else {
		assert_int_equal(fault, IB_RETRY_EXC_ERR);
		assert_true(node->peer->qp.state != RC_RUNNING ||
			    node->rig->network.mishaps > attr->retry_count);
	}
}

static void connect_at_random(struct rc_rig *rig, struct workload workload)
{
	struct sim_network *network = &rig->network;
	struct rc_attr attr = rc_rig_attr();
	uint32_t first_psn;
	struct rc_node *node;

	attr.psn_mask = sim_one_in(network, 2) ? PSN_MASK_24 : PSN_MASK_31;
	attr.mtu = (uint8_t)(1 + sim_below(network, 6));
	attr.min_rnr_timer = (uint8_t)(5 + sim_below(network, 10));
	attr.max_rd_atomic = (uint8_t)(1U << sim_below(network, 5));
	attr.max_dest_rd_atomic = attr.max_rd_atomic;
	if (workload.has_flaws) {
		attr.retry_count = (uint8_t)sim_below(network, 8);
		attr.rnr_retry = (uint8_t)sim_below(network, 8);
	}
	if (rig->is_under_garbage)
		attr.rnr_retry = 2;
	first_psn = attr.psn_mask - sim_below(network, 30);
	node = rc_rig_connect(rig, attr, first_psn, 1 + sim_below(network, 40));
	if (workload.lacks_receives) {
		node->receives = 0;
		node->peer->receives = 0;
	}
}

static void post_at_random(struct rc_node *node, struct workload workload)
{
	struct sim_network *network = &node->rig->network;
	unsigned mtu_shift = ib_mtu_shift(node->qp.attr.mtu);
	struct job_plan plan = { .operation = sim_below(network, JOB_OPERATIONS + 1) };

	if ((int)plan.operation == JOB_OPERATIONS)
		plan.operation = IB_READ;
	plan.length = sim_awkward_length(network, 1U << mtu_shift, 64 * 1024 >> mtu_shift);
	plan.extra_sges = sim_below(network, JOB_SGE_LIMIT);
	plan.is_fenced = sim_one_in(network, 8);
	plan.is_solicited = sim_one_in(network, 2);
	if (workload.has_flaws && plan.length && sim_one_in(network, 12))
		plan.flaw = sim_below(network, FLAW_COUNT);
	rc_node_post(node, plan);
}

static void disturb(struct rc_node *node, struct workload workload)
{
	struct sim_network *network = &node->rig->network;

	if (workload.lacks_receives)
		node->peer->receives += sim_below(network, 2);
	if (sim_one_in(network, 10))
		rc_pause(&node->qp, sim_one_in(network, 3));
	if (workload.has_flaws && sim_one_in(network, 100))
		rc_flush(&node->qp);
	while (node->rig->is_under_garbage && sim_one_in(network, 2))
		sim_forge_garbage(network);
}

static void heal(struct rc_rig *rig)
{
	sim_heal(&rig->network);
	for (unsigned i = 0; i < 2 * rig->pair_count; i++) {
		struct rc_node *node = &rig->pairs[i / 2][i % 2];

		node->receives = UINT_MAX;
		rc_pause(&node->qp, false);
	}
}

static void run(struct rc_rig *rig, uint64_t seed, struct workload workload)
{
	struct sim_network *network = &rig->network;
	unsigned sides;

	sim_shuffle(network, seed);
	sides = 1 + sim_below(network, 2);
	workload.lacks_receives = sim_one_in(network, 3);
	rig->check_fault = check_fault;
	for (unsigned left = 1 + sim_below(network, PAIR_LIMIT); left; left--)
		connect_at_random(rig, workload);
	for (unsigned left = 1 + sim_below(network, workload.jobs); left; left--) {
		struct rc_node *pair = rig->pairs[sim_below(network, rig->pair_count)];
		struct rc_node *node = &pair[sim_below(network, sides)];

		post_at_random(node, workload);
		sim_wander(network);
		disturb(node, workload);
	}
	sim_run_for(network, sim_below(network, 20 * NS_PER_MS));
	heal(rig);
	rc_rig_finish(rig);
}

static unsigned connections;
static unsigned broken_connections;

static void sound_schedule(uint64_t seed)
{
	struct rc_rig *rig = rc_rig_create();

	run(rig, seed, (struct workload){ .jobs = 50 });
	for (unsigned i = 0; i < rig->pair_count; i++, connections++)
		broken_connections += rig->pairs[i][0].failure || rig->pairs[i][1].failure;
}

static void sound_requests_complete_once_and_in_order(NO_STATE)
{
	sim_for_each_seed(2000, sound_schedule);
	/* Eight losses running may end a connection, but giving up must stay the exception. */
	assert_in_range(broken_connections, 0, PAIR_LIMIT + connections / 50);
	print_message("%u of %u connections ran out of retries\n", broken_connections, connections);
}

static void flawed_schedule(uint64_t seed)
{
	run(rc_rig_create(), seed, (struct workload){ .jobs = 30, .has_flaws = true });
}

static void the_first_error_has_the_right_status_and_flushes_the_rest(NO_STATE)
{
	sim_for_each_seed(1000, flawed_schedule);
}

static void garbage_schedule(uint64_t seed)
{
	struct rc_rig *rig = rc_rig_create();

	rig->is_under_garbage = true;
	run(rig, seed, (struct workload){ .jobs = 30 });
}

/* Each SGE is an allocation of its own, so a sanitizer sees any stray access. */
static void garbage_stays_within_targets_and_wedges_nothing(NO_STATE)
{
	sim_for_each_seed(700, garbage_schedule);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(sound_requests_complete_once_and_in_order),
		TEST(the_first_error_has_the_right_status_and_flushes_the_rest),
		TEST(garbage_stays_within_targets_and_wedges_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
