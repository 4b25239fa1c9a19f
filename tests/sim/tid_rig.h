/* RC's rig with TID RDMA attached, and ways to lose, forge and look up its packets by opcode. */
#pragma once

#include "sim/rc_script.h"
#include "transport/tid/tid.h"

enum {
	KIB = 1024,
	MIB = 1024 * KIB,
	PAGE = TID_PAGE_SIZE,
	SEGMENT = TID_SEGMENT_LENGTH,
	MTU_4096 = 5,
	MTU_8192 = 6,

	/* What a scripted connection starts with, once it has negotiated. */
	FIRST_IB_PSN = 100,
	FIRST_FLOW = 3,
	FIRST_FLOW_QP = 0x801801,
	FIRST_GENERATION = 0x12345,
	FIRST_KDETH_PSN = 0x091a2800,

	/* Besides an opcode, for choosing packets. */
	ANY_PACKET = 0x100,
	ANY_CONTROL_PACKET,
	ALL_OF_THEM = 1000000,
	TID_RIG_LOSS_LIMIT = 4,
};

#define TID_RIG_TIMEOUT_NS ib_timeout_ns(14)

struct tid_loss {
	unsigned kind;
	unsigned to_skip;
	unsigned to_lose;
};

struct tid_rig {
	struct rc_rig rc;
	struct sim_ops ops;
	struct tid_context contexts[2];
	unsigned loss_count;
	struct tid_loss losses[TID_RIG_LOSS_LIMIT];
	/* Others' holdings in a side's context. */
	struct path *paths[2];
	unsigned bystander_count[2];
	struct tid_claim bystanders[2][2 * TID_FLOW_COUNT];
	unsigned held_pairs[2];
};

static inline struct tid_rig *tid_rig_of(const struct rc_node *node)
{
	return container_of(node->rig, struct tid_rig, rc);
}

static inline unsigned side_of(const struct rc_node *node)
{
	return container_of(node->qp.path, struct sim_end, path)->side;
}

static inline struct tid_context *context_of(const struct rc_node *node)
{
	return &tid_rig_of(node)->contexts[side_of(node)];
}

static inline uint64_t counter_of(const struct rc_node *node, unsigned counter)
{
	return node->qp.path->counters->value[counter];
}

/* It lasts for the test. Its network has a window of 4 MiB, and sends packets singly. */
struct tid_rig *tid_rig_create(void);

/* 31-bit PSNs, an MTU of 4096 and a timeout of 14. */
struct rc_attr tid_rig_attr(void);

/* A plain connection, whose next PSN after one SEND and OPFN will be FIRST_IB_PSN. */
struct rc_node *tid_rig_connect(struct tid_rig *rig, struct rc_attr attr);
void tid_node_attach(struct rc_node *node);

/* Attaches both ends, lets one SEND start their negotiation, and empties the log. */
struct rc_node *tid_node_negotiate(struct rc_node *node);

/* A negotiated connection on a rig of its own, where either side's first flow is FIRST_FLOW. */
struct rc_node *tid_script(struct rc_attr attr);

/* Others take so many more flows, or wait for them; or map so many pairs. */
void hold_flows(const struct rc_node *node, unsigned count);
void hold_pairs(const struct rc_node *node, unsigned count);
void release_holdings(const struct rc_node *node);

/* Of the packets of a kind that either side sends from now, loses `count` after the first `skip`.
 */
void lose_kind(const struct rc_node *node, unsigned kind, unsigned skip, unsigned count);
void lose_nothing(const struct rc_node *node);

/* What a node's side has logged. */
unsigned count_sent(const struct rc_node *sender, unsigned kind);
const struct sim_record *record_sent(const struct rc_node *sender, unsigned kind, unsigned index);
struct ib_headers headers_sent(const struct rc_node *sender, unsigned kind, unsigned index);

/* Sends a packet that the node's transport did not make. It is addressed here. */
void forge(const struct rc_node *sender, struct ib_headers headers, const void *payload,
	   uint32_t length);

/* As rc_rig_finish(); and then no flow, slot or place in a queue may be left. */
void tid_rig_finish(struct tid_rig *rig);

/* The same, and neither end may have failed. */
void tid_succeed(const struct rc_node *node);
