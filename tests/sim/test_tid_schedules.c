/*
 * Seeded mixes of TID and ordinary requests. The rig checks the order, the bytes and the status of
 * everything, and at the end that no flow or slot is still held.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "sim/schedule.h"
#include "sim/tid_rig.h"

struct workload {
	unsigned pairs;
	unsigned jobs;
	bool is_crowded; /* every QP starts with a long transfer, all at once */
	bool has_flaws;
};

static struct {
	unsigned connections;
	unsigned broken_connections;
	struct counters counters;
} totals;

/* A request may fail for no flaw of its own only when there was cause. */
static void check_fault(const struct rc_node *node, enum ib_status fault)
{
	if (fault == IB_FLUSHED) {
		assert_true(node->qp.error_side == RC_RESPONDER || !node->qp.status);
		return;
	}
	assert_int_equal(fault, IB_RETRY_EXC_ERR);
	assert_true(node->peer->qp.state != RC_RUNNING ||
		    node->rig->network.mishaps > node->qp.attr.retry_count);
}

static void connect_at_random(struct tid_rig *rig, struct workload workload)
{
	struct sim_network *network = &rig->rc.network;
	struct rc_attr attr = tid_rig_attr();
	struct rc_node *node;

	attr.mtu = sim_one_in(network, 2) ? MTU_4096 : MTU_8192;
	attr.timeout_ns = ib_timeout_ns(8 + sim_below(network, 4));
	attr.max_rd_atomic = (uint8_t)(1U << sim_below(network, 5));
	attr.max_dest_rd_atomic = RC_READ_DEPTH_LIMIT;
	if (workload.has_flaws)
		attr.retry_count = (uint8_t)sim_below(network, 8);
	if (rig->rc.is_under_garbage)
		attr.rnr_retry = 2;
	node = rc_rig_connect(&rig->rc, attr, attr.psn_mask - sim_below(network, 200),
			      2 + sim_below(network, 40));
	tid_node_attach(node);
	tid_node_attach(node->peer);
	post(node, IB_SEND, 8);
}

static struct job_plan plan_large(struct sim_network *network)
{
	return (struct job_plan){
		.operation = sim_one_in(network, 3) ? IB_READ : IB_WRITE,
		.length = SEGMENT + PAGE * sim_below(network, sim_one_in(network, 6) ? 400 : 8),
		.sge_unit = PAGE,
	};
}

static void post_at_random(struct rc_node *node, struct workload workload)
{
	struct sim_network *network = network_of(node);
	struct job_plan plan = { .operation = sim_below(network, JOB_HFI1_OPERATIONS),
				 .length = sim_awkward_length(network, PAGE, 8) };

	if (sim_one_in(network, 2))
		plan = plan_large(network);
	plan.extra_sges = sim_below(network, JOB_SGE_LIMIT);
	plan.is_fenced = sim_one_in(network, 8);
	if (workload.has_flaws && plan.length && sim_one_in(network, 8))
		plan.flaw = sim_below(network, FLAW_COUNT);
	rc_node_post(node, plan);
}

static void disturb(struct rc_node *node, struct workload workload)
{
	struct sim_network *network = network_of(node);

	if (sim_one_in(network, 10))
		rc_pause(&node->qp, sim_one_in(network, 3));
	if (workload.has_flaws && sim_one_in(network, 40))
		rc_flush(&node->qp);
	while (node->rig->is_under_garbage && !sim_one_in(network, 8))
		sim_forge_garbage(network);
}

/* Few flows or slots are left, and the generations are about to wrap. */
static void make_scarce(struct rc_node *node, struct workload workload)
{
	struct sim_network *network = network_of(node);
	struct tid_context *context = context_of(node);

	if (!workload.is_crowded && sim_one_in(network, 2))
		hold_flows(node, TID_FLOW_COUNT - 1 - sim_below(network, 2));
	if (sim_one_in(network, 3))
		hold_pairs(node, TID_PAIR_COUNT - 16 - sim_below(network, 4));
	for (unsigned flow = 0; flow < TID_FLOW_COUNT; flow += 1 + sim_below(network, 2))
		context->generations[flow] = TID_IDLE_GENERATION - 1 - sim_below(network, 4);
}

static void add_to_totals(const struct rc_rig *rig)
{
	for (unsigned i = 0; i < rig->pair_count; i++, totals.connections++)
		totals.broken_connections += rig->pairs[i][0].failure || rig->pairs[i][1].failure;
	for (unsigned counter = 0; counter < TID_COUNTER_END; counter++)
		totals.counters.value[counter] +=
			sim_count(&rig->network, 0, counter) + sim_count(&rig->network, 1, counter);
}

static void run(struct tid_rig *rig, uint64_t seed, struct workload workload)
{
	struct sim_network *network = &rig->rc.network;
	struct rc_node(*pairs)[2] = rig->rc.pairs;

	sim_shuffle(network, seed);
	rig->rc.check_fault = check_fault;
	while (rig->rc.pair_count < workload.pairs)
		connect_at_random(rig, workload);
	make_scarce(&pairs[0][0], workload);
	make_scarce(&pairs[0][1], workload);
	sim_run_for(network, workload.is_crowded ? NS_PER_S : sim_below(network, 10 * NS_PER_MS));
	for (unsigned i = 0; workload.is_crowded && i < workload.pairs; i++) {
		struct job_plan plan = plan_large(network);

		rc_node_post(&pairs[i][plan.operation == IB_READ], plan);
	}
	for (unsigned left = 1 + sim_below(network, workload.jobs); left; left--) {
		struct rc_node *node =
			&pairs[sim_below(network, workload.pairs)][sim_one_in(network, 3)];

		post_at_random(node, workload);
		sim_wander(network);
		disturb(node, workload);
	}
	sim_run_for(network, sim_below(network, 100 * NS_PER_MS));
	sim_heal(network);
	for (unsigned i = 0; i < 2 * workload.pairs; i++)
		rc_pause(&pairs[i / 2][i % 2].qp, false);
	tid_rig_finish(rig);
	add_to_totals(&rig->rc);
}

static void run_sound_schedules(unsigned count, void (*schedule)(uint64_t seed))
{
	const uint64_t *value = totals.counters.value;

	memset(&totals, 0, sizeof(totals));
	sim_for_each_seed(count, schedule);
	print_message("%" PRIu64 " TID writes, %" PRIu64 " reads, %" PRIu64 " resyncs, %" PRIu64
		      " waits for flows, %" PRIu64 " for slots; %u of %u connections gave up\n",
		      value[TID_COUNT_WRITE_REQUESTS], value[TID_COUNT_READ_REQUESTS],
		      value[TID_COUNT_RESYNCS], value[TID_COUNT_FLOW_WAITS],
		      value[TID_COUNT_SLOT_WAITS], totals.broken_connections, totals.connections);
	if (getenv("VERBSIM_SIM_SEED"))
		return;
	/* Eight losses running may end a connection, but giving up must stay the exception. */
	assert_in_range(totals.broken_connections, 0, totals.connections / 20);
	for (unsigned counter = COUNTER_MODEL_FIRST; counter < TID_COUNTER_END; counter++)
		assert_true(value[counter]);
}

static void busy_schedule(uint64_t seed)
{
	run(tid_rig_create(), seed, (struct workload){ .pairs = 1 + seed % 4, .jobs = 30 });
}

static void a_few_busy_qps_complete_everything_once_and_in_order(NO_STATE)
{
	run_sound_schedules(150, busy_schedule);
}

static void crowded_schedule(uint64_t seed)
{
	run(tid_rig_create(), seed,
	    (struct workload){ .pairs = RC_RIG_PAIRS, .jobs = 60, .is_crowded = true });
}

static void more_qps_than_flows_all_get_their_turn(NO_STATE)
{
	run_sound_schedules(20, crowded_schedule);
}

static void flawed_schedule(uint64_t seed)
{
	run(tid_rig_create(), seed, (struct workload){ .pairs = 3, .jobs = 20, .has_flaws = true });
}

static void the_first_error_has_the_right_status_and_leaks_nothing(NO_STATE)
{
	sim_for_each_seed(100, flawed_schedule);
}

static void garbage_schedule(uint64_t seed)
{
	struct tid_rig *rig = tid_rig_create();

	rig->rc.is_under_garbage = true;
	run(rig, seed, (struct workload){ .pairs = 2, .jobs = 20 });
}

static void garbage_stays_within_grants_and_wedges_nothing(NO_STATE)
{
	sim_for_each_seed(100, garbage_schedule);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_few_busy_qps_complete_everything_once_and_in_order),
		TEST(more_qps_than_flows_all_get_their_turn),
		TEST(the_first_error_has_the_right_status_and_leaks_nothing),
		TEST(garbage_stays_within_grants_and_wedges_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
