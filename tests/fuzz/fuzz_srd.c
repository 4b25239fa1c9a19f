/* SRD. Each buffer is an allocation of its own, and every request must still end, once. */
#include "fuzz/packet_damage.h"
#include "sim/srd_rig.h"

static struct srd_rig *rig;

static void post(unsigned side)
{
	struct transfer_plan plan = { .side = side };

	plan.opcode = SRD_OP_SEND + fuzz_below(SRD_OP_ACK - SRD_OP_SEND);
	plan.length = fuzz_length(SRD_MTU, srd_opcodes[plan.opcode].traits & SRD_IS_RDMA ? 4 : 1);
	plan.has_immediate = plan.opcode != SRD_OP_READ && fuzz_one_in(2);
	plan.rnr_retry = (uint8_t)fuzz_below(SRD_RNR_FOREVER);
	plan.rnrs = fuzz_one_in(4) ? fuzz_below(4) : 0;
	plan.refusal = fuzz_one_in(16) ? SRD_BAD_ADDRESS : SRD_OK;
	srd_rig_post(rig, plan);
}

static void act(unsigned side)
{
	struct transfer *transfer;

	if (!rig->transfer_count || !fuzz_one_in(8)) {
		post(side);
		return;
	}
	transfer = rig->transfers[fuzz_below(rig->transfer_count)];
	if (!transfer->is_complete && !transfer->is_withdrawn)
		srd_rig_withdraw(rig, transfer);
}

void fuzz_target(void)
{
	rig = srd_rig_create();
	rig->is_under_garbage = true;
	damage_packets(&rig->network, act);
	srd_rig_finish(rig);
}
