#include "nic/qp_state.h"

#include <errno.h>

#include "util/bits.h"
#include "util/log.h"

enum {
	STATE_COUNT = IBV_QPS_ERR + 1
};

struct attributes {
	uint32_t required;
	uint32_t optional;
};

struct rule {
	bool exists;
	struct attributes ud;
};

#define UD_ADDRESS (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY)
#define UD_TO_RTS (IBV_QP_CUR_STATE | IBV_QP_QKEY)

/* Every state may also go to RESET, and every other state to ERR, with no attributes. */
static const struct rule rules[STATE_COUNT][STATE_COUNT] = {
	[IBV_QPS_RESET][IBV_QPS_INIT] = { true, .ud.required = UD_ADDRESS },
	[IBV_QPS_INIT][IBV_QPS_INIT] = { true, .ud.optional = UD_ADDRESS },
	[IBV_QPS_INIT][IBV_QPS_RTR] = { true, .ud.optional = IBV_QP_PKEY_INDEX | IBV_QP_QKEY },
	[IBV_QPS_RTR][IBV_QPS_RTS] = { true, .ud = { IBV_QP_SQ_PSN, UD_TO_RTS } },
	[IBV_QPS_RTS][IBV_QPS_RTS] = { true, .ud.optional = UD_TO_RTS },
	[IBV_QPS_RTS][IBV_QPS_SQD] = { true, .ud.optional = IBV_QP_EN_SQD_ASYNC_NOTIFY },
	[IBV_QPS_SQD][IBV_QPS_SQD] = { true, .ud.optional = IBV_QP_PKEY_INDEX | IBV_QP_QKEY },
	[IBV_QPS_SQD][IBV_QPS_RTS] = { true, .ud.optional = UD_TO_RTS },
	[IBV_QPS_SQE][IBV_QPS_RTS] = { true, .ud.optional = UD_TO_RTS },
};

static const char *state_name(enum ibv_qp_state state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return (unsigned)state < ARRAY_SIZE(names) ? names[state] : "an unknown state";
}

struct qp_transition qp_transition_of(const struct ib_uverbs_modify_qp *attr,
				      enum ibv_qp_state current)
{
	struct qp_transition transition;

	transition.from = attr->attr_mask & IBV_QP_CUR_STATE ? attr->cur_qp_state : current;
	transition.to = attr->attr_mask & IBV_QP_STATE ? attr->qp_state : transition.from;
	return transition;
}

static const struct rule *find_rule(struct qp_transition transition)
{
	static const struct rule bare = { .exists = true };
	const struct rule *rule;

	if ((unsigned)transition.from >= STATE_COUNT || (unsigned)transition.to >= STATE_COUNT)
		return NULL;
	if (transition.to == IBV_QPS_RESET ||
	    (transition.to == IBV_QPS_ERR && transition.from != IBV_QPS_RESET))
		return &bare;
	rule = &rules[transition.from][transition.to];
	return rule->exists ? rule : NULL;
}

int qp_transition_check(struct qp_transition transition, enum ibv_qp_type type, uint32_t mask)
{
	const struct rule *rule = find_rule(transition);
	const char *from = state_name(transition.from);
	const char *to = state_name(transition.to);
	uint32_t missing;
	uint32_t extra;

	if (!rule || type != IBV_QPT_UD)
		return refuse(EINVAL, "a QP cannot go from %s to %s", from, to);
	missing = rule->ud.required & ~mask;
	extra = mask & ~(rule->ud.required | rule->ud.optional | IBV_QP_STATE);
	if (missing || extra)
		return refuse(EINVAL, "%s to %s: attribute mask %#x lacks %#x and must drop %#x",
			      from, to, mask, missing, extra);
	return 0;
}
