/* SRD under seeded schedules. The rig checks every delivery and every completion. */
#include "sim/schedule.h"
#include "sim/srd_rig.h"
#include "support/suite.h"

static struct transfer_plan random_plan(struct sim_network *network, unsigned sides)
{
	static const uint8_t opcodes[] = { SRD_OP_SEND,  SRD_OP_SEND, SRD_OP_WRITE,
					   SRD_OP_WRITE, SRD_OP_READ, SRD_OP_DATAGRAM };
	struct transfer_plan plan = { .opcode = opcodes[sim_below(network, ARRAY_SIZE(opcodes))] };

	plan.side = sim_below(network, sides);
	plan.length = sim_awkward_length(network, SRD_MTU, 12);
	if (!(srd_opcodes[plan.opcode].traits & SRD_IS_RDMA))
		plan.length = MIN_OF(plan.length, SRD_MTU);
	plan.address = sim_below(network, 4096);
	plan.has_immediate = plan.opcode != SRD_OP_READ && sim_one_in(network, 2);
	plan.rnr_retry = (uint8_t)sim_below(network, SRD_RNR_FOREVER + 1);
	plan.rnrs = sim_one_in(network, 5) ? sim_below(network, 10) : 0;
	if (sim_one_in(network, 10)) {
		plan.refusal = SRD_BAD_DEST_QPN + sim_below(network, SRD_BAD_LENGTH);
		plan.refused_from = sim_below(network, plan.length + 1);
	}
	return plan;
}

static void withdraw_one(struct srd_rig *rig)
{
	struct transfer *transfer = rig->transfers[sim_below(&rig->network, rig->transfer_count)];

	if (!transfer->is_complete && !transfer->is_withdrawn)
		srd_rig_withdraw(rig, transfer);
}

/* A new segment may leave only while the window has room. */
static bool check_window(struct sim_network *network, const struct sim_record *record)
{
	const struct srd_requester *requester =
		&container_of(network, struct srd_rig, network)->flows[record->side].requester;
	struct srd_header header;

	memcpy(&header, record->header, sizeof(header));
	if (!(srd_opcodes[header.opcode].traits & SRD_IS_ANSWERED))
		return false;
	assert_in_range(header.psn - header.oldest_psn, 0, SRD_WINDOW - 1);
	if (header.psn == requester->next_psn)
		assert_in_range(requester->bytes_in_flight, 0,
				MAX_OF(network->shape.window, SRD_MTU));
	return false;
}

/* Puts both flows up to a few dozen PSNs short of the wrap. */
static struct srd_rig *shuffled_rig(uint64_t seed)
{
	struct srd_rig *rig = srd_rig_create();

	sim_shuffle(&rig->network, seed);
	rig->network.drops = check_window;
	for (unsigned side = 0; side < ARRAY_SIZE(rig->flows); side++) {
		uint32_t psn = UINT32_MAX - sim_below(&rig->network, 40);

		rig->flows[side].requester.oldest_psn = psn;
		rig->flows[side].requester.next_psn = psn;
	}
	return rig;
}

static void run_mixed_traffic(struct srd_rig *rig)
{
	struct sim_network *network = &rig->network;
	unsigned sides = 1 + sim_below(network, 2);

	for (unsigned left = 1 + sim_below(network, 30); left; left--) {
		srd_rig_post(rig, random_plan(network, sides));
		sim_wander(network);
		if (sim_one_in(network, 6))
			withdraw_one(rig);
		while (rig->is_under_garbage && !sim_one_in(network, 4))
			sim_forge_garbage(network);
	}
	sim_run_for(network, sim_below(network, 20 * NS_PER_MS));
}

static void mixed_schedule(uint64_t seed)
{
	struct srd_rig *rig = shuffled_rig(seed);

	run_mixed_traffic(rig);
	sim_heal(&rig->network);
	srd_rig_finish(rig);
}

static void each_request_completes_once_with_its_bytes_or_its_status(NO_STATE)
{
	sim_for_each_seed(2000, mixed_schedule);
}

static void crowded_schedule(uint64_t seed)
{
	struct srd_rig *rig = shuffled_rig(seed);

	while (rig->transfer_count < SRD_RIG_TRANSFERS) {
		struct transfer_plan plan = random_plan(&rig->network, 1);

		plan.length %= 64;
		plan.refused_from = 0;
		srd_rig_post(rig, plan);
		if (sim_one_in(&rig->network, 100))
			sim_wander(&rig->network);
		if (sim_one_in(&rig->network, 20))
			withdraw_one(rig);
	}
	srd_rig_finish(rig);
}

static void more_requests_than_the_window_holds_all_complete(NO_STATE)
{
	sim_for_each_seed(100, crowded_schedule);
}

static void outage_schedule(uint64_t seed)
{
	struct srd_rig *rig = shuffled_rig(seed);
	struct sim_network *network = &rig->network;

	rig->may_give_up = true;
	run_mixed_traffic(rig);
	network->ends[sim_below(network, 2)].cut_until_ns = NEVER_NS;
	run_mixed_traffic(rig);
	srd_rig_finish(rig);

	rig->may_give_up = false;
	sim_heal(network);
	run_mixed_traffic(rig);
	srd_rig_finish(rig);
}

static void a_flow_that_gave_up_works_again_after_the_outage(NO_STATE)
{
	sim_for_each_seed(100, outage_schedule);
}

static bool lose_some_requests(struct sim_network *network, const struct sim_record *record)
{
	return record->side == 0 && sim_one_in(network, 5);
}

static void lost_requests_schedule(uint64_t seed)
{
	struct srd_rig *rig = srd_rig_create();
	struct sim_network *network = &rig->network;

	network->random.state = seed;
	network->drops = lose_some_requests;
	while (rig->transfer_count < 20) {
		struct transfer_plan plan = random_plan(network, 1);

		if (plan.opcode != SRD_OP_DATAGRAM)
			srd_rig_post(rig, plan);
		sim_run_for(network, sim_below(network, 200 * NS_PER_US));
	}
	srd_rig_finish(rig);
	assert_int_equal(sim_count(network, 0, COUNTER_RETRANS_PKTS), network->mishaps);
	assert_int_equal(sim_count(network, 1, COUNTER_RX_DUPLICATES), 0);
}

static void only_lost_segments_are_resent(NO_STATE)
{
	sim_for_each_seed(200, lost_requests_schedule);
}

static void garbage_schedule(uint64_t seed)
{
	struct srd_rig *rig = shuffled_rig(seed);

	rig->is_under_garbage = true;
	run_mixed_traffic(rig);
	sim_heal(&rig->network);
	srd_rig_finish(rig);
}

/* Buffers are exactly as long as their transfers, so a sanitizer sees any stray access. */
static void garbage_stays_within_targets_and_wedges_nothing(NO_STATE)
{
	sim_for_each_seed(300, garbage_schedule);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_request_completes_once_with_its_bytes_or_its_status),
		TEST(more_requests_than_the_window_holds_all_complete),
		TEST(a_flow_that_gave_up_works_again_after_the_outage),
		TEST(only_lost_segments_are_resent),
		TEST(garbage_stays_within_targets_and_wedges_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
