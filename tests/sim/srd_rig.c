#include "sim/srd_rig.h"

#include <stdio.h>

#include "sim/trace.h"
#include "support/bytes.h"
#include "support/suite.h"

static struct srd_rig *rig_of(const struct srd_flow *flow)
{
	return container_of(container_of(flow->path, struct sim_end, path)->network, struct srd_rig,
			    network);
}

static struct srd_flow *flow_of(const struct sim_end *end)
{
	return &container_of(end->network, struct srd_rig, network)->flows[end->side];
}

static bool needs_receive(const struct transfer_plan *plan)
{
	return plan->opcode == SRD_OP_SEND || (plan->opcode == SRD_OP_WRITE && plan->has_immediate);
}

static bool has_arrived(const struct transfer *transfer)
{
	return !memcmp(transfer->destination, transfer->original, transfer->plan.length);
}

static enum srd_status planned_status(const struct transfer_plan *plan)
{
	if (plan->opcode == SRD_OP_DATAGRAM)
		return SRD_OK;
	if (plan->refusal)
		return plan->refusal;
	if (needs_receive(plan) && plan->rnr_retry != SRD_RNR_FOREVER &&
	    plan->rnrs > plan->rnr_retry)
		return SRD_RNR;
	return SRD_OK;
}

static void check_outcome(const struct transfer *transfer)
{
	const struct transfer_plan *plan = &transfer->plan;

	assert_int_equal(transfer->status, planned_status(plan));
	if (plan->opcode == SRD_OP_DATAGRAM)
		return;
	assert_int_equal(transfer->receives_used, needs_receive(plan) && !transfer->status);
	if (transfer->status == SRD_OK)
		assert_true(has_arrived(transfer));
	if (transfer->status == SRD_RNR)
		assert_int_equal(transfer->rnrs_given, plan->rnr_retry + 1);
}

static void hand_back(struct transfer *transfer)
{
	assert_false(transfer->is_complete || transfer->is_withdrawn);
	if (transfer->plan.opcode != SRD_OP_READ)
		memset(transfer->source, SIM_POISON, transfer->plan.length);
	memset(&transfer->request, SIM_POISON, sizeof(transfer->request));
}

static void complete(struct srd_flow *flow, struct srd_request *request, enum srd_status status)
{
	struct transfer *transfer = container_of(request, struct transfer, request);
	const struct srd_rig *rig = rig_of(flow);
	bool gave_up = status == SRD_UNRESPONSIVE || status == SRD_UNREACHABLE;

	hand_back(transfer);
	transfer->is_complete = true;
	transfer->status = status;
	if (!rig->is_under_garbage && !(gave_up && rig->may_give_up))
		check_outcome(transfer);
}

/* A transfer's number travels as its Q_Key. Like a device, this checks only the whole of it. */
static struct transfer *find_transfer(const struct srd_rig *rig, const struct srd_header *header)
{
	struct transfer *transfer =
		header->qkey < rig->transfer_count ? rig->transfers[header->qkey] : NULL;

	if (transfer && transfer->plan.opcode == header->opcode &&
	    (!(srd_opcodes[header->opcode].traits & SRD_IS_RDMA) ||
	     header->rdma.length == transfer->plan.length))
		return transfer;
	assert_true(rig->is_under_garbage);
	return NULL;
}

static enum srd_status verdict_on(const struct transfer *transfer, uint32_t segment_end)
{
	if (!transfer)
		return SRD_BAD_DEST_QPN;
	return segment_end >= transfer->plan.refused_from ? transfer->plan.refusal : SRD_OK;
}

static void check_delivery(const struct transfer *transfer, const struct srd_header *header,
			   bool uses_receive)
{
	if (header->opcode != SRD_OP_DATAGRAM)
		assert_true(transfer->bytes_delivered <= transfer->plan.length);
	if (!uses_receive)
		return;
	assert_int_equal(transfer->receives_used, 1);
	assert_int_equal(header->immediate, ~header->qkey);
	assert_true(has_arrived(transfer));
}

static int deliver(struct srd_flow *flow, const struct srd_header *header,
		   const struct rx_packet *rx_packet)
{
	const struct srd_rig *rig = rig_of(flow);
	struct transfer *transfer = find_transfer(rig, header);
	uint32_t offset = header->opcode == SRD_OP_WRITE ? header->rdma.segment_offset : 0;
	uint32_t end = offset + rx_packet->payload_length;
	enum srd_status status = verdict_on(transfer, end);
	struct iovec part;
	bool uses_receive;

	if (!transfer || status != SRD_OK)
		return status;
	if (header->opcode != SRD_OP_WRITE && end > transfer->plan.length)
		return SRD_BAD_LENGTH;
	uses_receive = needs_receive(&transfer->plan) && end == transfer->plan.length;
	if (uses_receive && transfer->rnrs_given < transfer->plan.rnrs) {
		transfer->rnrs_given++;
		return SRD_RNR;
	}
	part = (struct iovec){ transfer->destination + offset, rx_packet->payload_length };
	if (!flow->path->ops->place(flow->path, rx_packet, &part, 1))
		return SRD_NOT_PLACED;
	transfer->bytes_delivered += rx_packet->payload_length;
	transfer->receives_used += uses_receive;
	if (!rig->is_under_garbage)
		check_delivery(transfer, header, uses_receive);
	return SRD_OK;
}

static enum srd_status find_source(struct srd_flow *flow, const struct srd_header *header,
				   void **source)
{
	const struct transfer *transfer = find_transfer(rig_of(flow), header);

	if (transfer)
		*source = transfer->source + header->rdma.segment_offset;
	return verdict_on(transfer, header->rdma.segment_offset + header->rdma.segment_length);
}

static void receive(struct sim_end *end, const struct rx_packet *rx_packet)
{
	srd_receive(flow_of(end), rx_packet);
}

static void resume(struct sim_end *end)
{
	srd_resume(flow_of(end));
}

/* PSNs count from the flow's first. */
static void describe(struct sim_end *sender, const struct sim_record *record, char *text,
		     size_t size)
{
	static const char *const names[SRD_OP_COUNT] = {
		[SRD_OP_SEND] = "SEND", [SRD_OP_WRITE] = "WRITE",
		[SRD_OP_READ] = "READ", [SRD_OP_DATAGRAM] = "DATAGRAM",
		[SRD_OP_ACK] = "ACK",   [SRD_OP_READ_DATA] = "DATA",
		[SRD_OP_END] = "END",
	};
	struct srd_header header;
	struct srd_reply reply;
	const char *name;
	uint32_t psn;

	(void)sender;
	memcpy(&header, record->header, sizeof(header));
	memcpy(&reply, record->header, sizeof(reply));
	if (!(srd_opcodes[header.opcode].traits & SRD_IS_REPLY))
		reply = (struct srd_reply){ .count = 1, .psn = header.psn };
	name = reply.status ? "NAK" : names[header.opcode];
	psn = reply.psn - SRD_FIRST_PSN;
	if (reply.count == 1)
		snprintf(text, size, "%s %u", name, psn);
	else
		snprintf(text, size, "%s %u-%u", name, psn, psn + reply.count - 1);
}

struct srd_rig *srd_rig_create(void)
{
	static const struct sim_ops sim_ops = { receive, resume, describe };
	static const struct srd_ops srd_ops = { complete, deliver, find_source };
	static const struct srd_counter_map counts = { SRD_COUNT_TIMEOUTS, SRD_COUNT_GIVE_UPS,
						       SRD_COUNT_READ_BYTES };
	struct srd_rig *rig = suite_alloc(sizeof(*rig));

	sim_init(&rig->network, &sim_ops);
	for (unsigned side = 0; side < ARRAY_SIZE(rig->flows); side++)
		srd_flow_init(&rig->flows[side], &rig->network.ends[side].path, &srd_ops, counts);
	return rig;
}

static void set_parts(struct transfer *transfer)
{
	struct srd_request *request = &transfer->request;
	uint8_t opcode = transfer->plan.opcode;
	uint8_t *bytes = opcode == SRD_OP_READ ? transfer->destination : transfer->source;
	uint32_t second = srd_opcodes[opcode].traits & SRD_IS_RDMA ? 0 : request->length / 3;
	uint32_t first = request->length - second;

	request->parts[0] = (struct iovec){ bytes, first };
	request->parts[1] = (struct iovec){ bytes + first, second };
	request->part_count = !!first + !!second;
}

/* Where a read is cut depends on where it lands, which must not vary between runs of a seed. */
static uint8_t *alloc_destination(const struct transfer_plan *plan)
{
	enum {
		BLOCK = 128
	};
	uint8_t *bytes;

	if (plan->opcode != SRD_OP_READ || plan->length <= SRD_MTU)
		return suite_alloc(plan->length);
	bytes = suite_alloc(plan->length + BLOCK);
	return bytes + (plan->address - (uintptr_t)bytes) % BLOCK;
}

struct transfer *srd_rig_post(struct srd_rig *rig, struct transfer_plan plan)
{
	struct transfer *transfer = suite_alloc(sizeof(*transfer));
	uint32_t number = rig->transfer_count++;

	assert_true(number < SRD_RIG_TRANSFERS);
	rig->transfers[number] = transfer;
	transfer->plan = plan;
	transfer->original = suite_alloc(plan.length);
	pattern_fill(transfer->original, plan.length, number);
	transfer->source = memcpy(suite_alloc(plan.length), transfer->original, plan.length);
	transfer->destination = alloc_destination(&plan);
	transfer->request = (struct srd_request){
		.header = { .opcode = plan.opcode,
			    .flags = plan.has_immediate ? SRD_FLAG_IMMEDIATE : 0,
			    .qkey = number,
			    .immediate = ~number,
			    .rdma.address = plan.address },
		.length = plan.length,
		.rnr_retry = plan.rnr_retry,
	};
	set_parts(transfer);
	srd_post(&rig->flows[plan.side], &transfer->request);
	return transfer;
}

void srd_rig_withdraw(struct srd_rig *rig, struct transfer *transfer)
{
	srd_withdraw(&rig->flows[transfer->plan.side], &transfer->request);
	hand_back(transfer);
	transfer->is_withdrawn = true;
}

void srd_rig_finish(struct srd_rig *rig)
{
	sim_run_until_idle(&rig->network);
	for (unsigned i = 0; i < rig->transfer_count; i++) {
		const struct transfer *transfer = rig->transfers[i];

		assert_true(transfer->is_complete || transfer->is_withdrawn);
		if (rig->is_under_garbage || has_arrived(transfer))
			continue;
		assert_true(transfer->is_withdrawn || transfer->status != SRD_OK ||
			    transfer->plan.opcode == SRD_OP_DATAGRAM);
		assert_true(sim_is_partial_copy(transfer->destination, transfer->original,
						transfer->plan.length));
	}
	for (unsigned side = 0; side < ARRAY_SIZE(rig->flows); side++)
		assert_int_equal(rig->flows[side].requester.bytes_in_flight, 0);
}
