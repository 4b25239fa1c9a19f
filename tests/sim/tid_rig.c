#include "sim/tid_rig.h"

#include <stdio.h>

#include "transport/ib/psn.h"
#include "transport/rc/extension.h"

static bool is_of_kind(const struct sim_record *record, unsigned kind)
{
	uint8_t opcode = record->header[0];

	if (kind == ANY_CONTROL_PACKET)
		return tid_opcode_row(opcode)->kind != IB_KIND_TID_WRITE_DATA &&
		       tid_opcode_row(opcode)->kind != IB_KIND_TID_READ_RESPONSE;
	return kind == ANY_PACKET || kind == opcode;
}

static bool drops(struct sim_network *network, const struct sim_record *record)
{
	struct tid_rig *rig = container_of(network, struct tid_rig, rc.network);
	bool is_lost = false;

	for (struct tid_loss *loss = rig->losses; loss < rig->losses + rig->loss_count; loss++) {
		if (!is_of_kind(record, loss->kind))
			continue;
		if (loss->to_skip) {
			loss->to_skip--;
		} else if (loss->to_lose) {
			loss->to_lose--;
			is_lost = true;
		}
	}
	return is_lost;
}

static struct ib_headers headers_of(const struct sim_record *record)
{
	const struct rx_packet rx_packet = { .header = record->header,
					     .header_length = record->header_length };
	struct ib_packet packet = { 0 };

	assert_true(tid_parse(NULL, &rx_packet, &packet));
	return packet.headers;
}

static void describe(struct sim_end *sender, const struct sim_record *record, char *text,
		     size_t size)
{
	const struct ib_headers headers = headers_of(record);

	(void)sender;
	snprintf(text, size, "%s %#x, QP %#x, AETH %#x", tid_opcode_row(headers.opcode)->name,
		 headers.psn, headers.dest_qpn, headers.syndrome);
}

struct tid_rig *tid_rig_create(void)
{
	struct tid_rig *rig = suite_alloc(sizeof(*rig));
	struct sim_network *network = &rig->rc.network;

	rc_rig_init(&rig->rc);
	rig->ops = *network->ops;
	rig->ops.describe = describe;
	network->ops = &rig->ops;
	network->drops = drops;
	network->shape.window = 4 * MIB;
	network->shape.is_lossless = true;
	for (unsigned side = 0; side < ARRAY_SIZE(rig->contexts); side++)
		tid_context_init(&rig->contexts[side], 1, side);
	return rig;
}

struct rc_attr tid_rig_attr(void)
{
	struct rc_attr attr = rc_rig_attr();

	attr.psn_mask = PSN_MASK_31;
	attr.mtu = MTU_4096;
	attr.timeout_ns = TID_RIG_TIMEOUT_NS;
	return attr;
}

struct rc_node *tid_rig_connect(struct tid_rig *rig, struct rc_attr attr)
{
	return rc_rig_connect(&rig->rc, attr, FIRST_IB_PSN - 2, RC_RIG_JOBS);
}

static void detach(void *object)
{
	struct rc_qp *qp = object;

	if (qp->extension)
		qp->extension->ops->detach(qp);
}

void tid_node_attach(struct rc_node *node)
{
	tid_attach(&node->qp, context_of(node));
	suite_defer(detach, &node->qp);
}

struct rc_node *tid_node_negotiate(struct rc_node *node)
{
	tid_node_attach(node);
	tid_node_attach(node->peer);
	post(node, IB_SEND, 8);
	script_succeed(node);
	assert_true(tid_is_agreed(&node->qp) && tid_is_agreed(&node->peer->qp));
	network_of(node)->log_length = 0;
	return node;
}

struct rc_node *tid_script(struct rc_attr attr)
{
	struct rc_node *node = tid_node_negotiate(tid_rig_connect(tid_rig_create(), attr));

	for (unsigned side = 0; side < 2; side++) {
		hold_flows(&node[side], FIRST_FLOW);
		context_of(&node[side])->generations[FIRST_FLOW] = FIRST_GENERATION;
	}
	return node;
}

static void ignore_turn(struct timer *turn, uint64_t now_ns)
{
	(void)turn;
	(void)now_ns;
}

static struct tid_claim *add_bystander(const struct rc_node *node)
{
	struct tid_rig *rig = tid_rig_of(node);
	unsigned side = side_of(node);
	struct tid_claim *claim = &rig->bystanders[side][rig->bystander_count[side]++];

	rig->paths[side] = node->qp.path;
	tid_claim_init(claim, context_of(node), &rig->paths[side], ignore_turn);
	return claim;
}

void hold_flows(const struct rc_node *node, unsigned count)
{
	while (count--)
		tid_claim_flow(add_bystander(node));
}

void hold_pairs(const struct rc_node *node, unsigned count)
{
	struct tid_claim *claim = add_bystander(node);
	unsigned *held = &tid_rig_of(node)->held_pairs[side_of(node)];

	for (; count; count--) {
		assert_true(tid_claim_pairs(claim, 1));
		assert_int_equal(tid_map_pair(claim, &(struct tid_pair){ 0 }), (*held)++);
	}
}

static void release_side(struct tid_rig *rig, unsigned side)
{
	while (rig->bystander_count[side])
		tid_claim_end(&rig->bystanders[side][--rig->bystander_count[side]]);
	while (rig->held_pairs[side])
		tid_unmap_pair(&rig->contexts[side], --rig->held_pairs[side]);
}

void release_holdings(const struct rc_node *node)
{
	release_side(tid_rig_of(node), side_of(node));
}

void lose_kind(const struct rc_node *node, unsigned kind, unsigned skip, unsigned count)
{
	struct tid_rig *rig = tid_rig_of(node);

	assert_true(rig->loss_count < TID_RIG_LOSS_LIMIT);
	rig->losses[rig->loss_count++] = (struct tid_loss){ kind, skip, count };
}

void lose_nothing(const struct rc_node *node)
{
	tid_rig_of(node)->loss_count = 0;
}

/* Counts `*index` down through the matching records, and gives the one at which it ran out. */
static const struct sim_record *find_sent(const struct rc_node *sender, unsigned kind,
					  unsigned *index)
{
	const struct sim_network *network = network_of(sender);

	assert_true(network->log_length < SIM_LOG_LIMIT);
	for (unsigned i = 0; i < network->log_length; i++)
		if (network->log[i].side == side_of(sender) && is_of_kind(&network->log[i], kind) &&
		    !(*index)--)
			return &network->log[i];
	return NULL;
}

unsigned count_sent(const struct rc_node *sender, unsigned kind)
{
	unsigned left = ALL_OF_THEM;

	find_sent(sender, kind, &left);
	return ALL_OF_THEM - left;
}

const struct sim_record *record_sent(const struct rc_node *sender, unsigned kind, unsigned index)
{
	const struct sim_record *record = find_sent(sender, kind, &index);

	assert_non_null(record);
	return record ? record : network_of(sender)->log;
}

struct ib_headers headers_sent(const struct rc_node *sender, unsigned kind, unsigned index)
{
	return headers_of(record_sent(sender, kind, index));
}

void forge(const struct rc_node *sender, struct ib_headers headers, const void *payload,
	   uint32_t length)
{
	const struct iovec part = { (void *)payload, length };
	struct packet packet = { .payload = &part,
				 .payload_parts = length ? 1 : 0,
				 .payload_length = length };

	headers.dest_qpn = sender->qp.attr.dest_qpn;
	headers.pkey = sender->qp.attr.pkey;
	if (tid_is_opcode(headers.opcode) && !KDETH(headers).j_key)
		KDETH(headers).j_key = TID_J_KEY;
	assert_true(ib_send_as(sender->qp.path, &headers, &packet, tid_put_headers));
}

void tid_rig_finish(struct tid_rig *rig)
{
	rc_rig_finish(&rig->rc);
	for (unsigned side = 0; side < ARRAY_SIZE(rig->contexts); side++) {
		const struct tid_context *context = &rig->contexts[side];

		release_side(rig, side);
		assert_int_equal(context->free_flows, UINT32_MAX);
		assert_int_equal(context->free_pair_count, TID_PAIR_COUNT);
		assert_true(list_is_empty(&context->flow_queue));
		assert_true(list_is_empty(&context->pair_queue));
		assert_zeroed(context->mapped_pairs, sizeof(context->mapped_pairs));
	}
}

void tid_succeed(const struct rc_node *node)
{
	tid_rig_finish(tid_rig_of(node));
	assert_false(node->has_reported_error || node->peer->has_reported_error);
	assert_int_equal(node->failure, IB_OK);
	assert_int_equal(node->peer->failure, IB_OK);
}
