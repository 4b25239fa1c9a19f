/* Shorthand for scripted cases on one RC connection. `node` is the requester. */
#pragma once

#include "sim/rc_rig.h"
#include "sim/trace.h"
#include "support/bytes.h"
#include "support/suite.h"

#define assert_requests(node, trace) sim_assert_trace(network_of(node), 0, trace)
#define assert_replies(node, trace) sim_assert_trace(network_of(node), 1, trace)
#define post(node, ...) rc_node_post(node, (struct job_plan){ .operation = __VA_ARGS__ })

enum {
	MTU = RC_RIG_MTU
};

/* The PSN wraps between the second packet and the third. */
static inline struct rc_node *script_connect(struct rc_attr attr)
{
	return rc_rig_connect(rc_rig_create(), attr, attr.psn_mask - 1, RC_RIG_JOBS);
}

static inline struct sim_network *network_of(const struct rc_node *node)
{
	return &node->rig->network;
}

/* Bit N loses the Nth packet that this end sends from now. */
static inline void lose(const struct rc_node *sender, uint64_t mask)
{
	container_of(sender->qp.path, struct sim_end, path)->drop_mask = mask;
}

/* When the requester sent the packet that came after `index` others. */
static inline uint64_t time_of(const struct rc_node *node, unsigned index)
{
	return sim_sent(network_of(node), 0, index)->time_ns;
}

static inline void script_succeed(const struct rc_node *node)
{
	rc_rig_finish(node->rig);
	assert_false(node->has_reported_error);
	assert_int_equal(node->peer->failure, IB_OK);
}
