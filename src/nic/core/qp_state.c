#include "nic/core/qp_state.h"

#include <errno.h>

#include "util/bits.h"
#include "util/log.h"
#include "util/user_error.h"
#include "util/verb_names.h"

enum {
	STATE_COUNT = IBV_QPS_ERR + 1
};

struct attributes {
	uint32_t required;
	uint32_t optional;
};

enum {
	UD,
	UC,
	RC,
	TYPE_COUNT,
};

struct rule {
	bool exists;
	struct attributes by_type[TYPE_COUNT];
};

enum {
	UD_INIT = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
	UD_KEYS = IBV_QP_PKEY_INDEX | IBV_QP_QKEY,
	UD_RTS = IBV_QP_CUR_STATE | IBV_QP_QKEY,
	CONNECTED_INIT = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
	CONNECTED_CHANGES = IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX,
	UC_PEER = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
	UC_RTS = IBV_QP_CUR_STATE | IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PATH_MIG_STATE,
	UC_SQD = CONNECTED_CHANGES | IBV_QP_AV | IBV_QP_PATH_MIG_STATE,
	RC_RESPONDER = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	RC_REQUESTER =
		IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	RC_RTS = UC_RTS | IBV_QP_MIN_RNR_TIMER,
	RC_SQD = UC_SQD | IBV_QP_PORT | RC_RESPONDER | RC_REQUESTER,
	NOTIFY = IBV_QP_EN_SQD_ASYNC_NOTIFY,
};

/* Every state may also go to RESET, and every other state to ERR, with no attributes. */
/* clang-format off */
static const struct rule rules[STATE_COUNT][STATE_COUNT] = {
	[IBV_QPS_RESET][IBV_QPS_INIT] = { true, {
		{ UD_INIT, 0 }, { CONNECTED_INIT, 0 }, { CONNECTED_INIT, 0 } } },
	[IBV_QPS_INIT][IBV_QPS_INIT] = { true, {
		{ 0, UD_INIT }, { 0, CONNECTED_INIT }, { 0, CONNECTED_INIT } } },
	[IBV_QPS_INIT][IBV_QPS_RTR] = { true, {
		{ 0, UD_KEYS }, { UC_PEER, CONNECTED_CHANGES },
		{ UC_PEER | RC_RESPONDER, CONNECTED_CHANGES } } },
	[IBV_QPS_RTR][IBV_QPS_RTS] = { true, {
		{ IBV_QP_SQ_PSN, UD_RTS }, { IBV_QP_SQ_PSN, UC_RTS },
		{ IBV_QP_SQ_PSN | RC_REQUESTER, RC_RTS } } },
	[IBV_QPS_RTS][IBV_QPS_RTS] = { true, { { 0, UD_RTS }, { 0, UC_RTS }, { 0, RC_RTS } } },
	[IBV_QPS_RTS][IBV_QPS_SQD] = { true, { { 0, NOTIFY }, { 0, NOTIFY }, { 0, NOTIFY } } },
	[IBV_QPS_SQD][IBV_QPS_SQD] = { true, { { 0, UD_KEYS }, { 0, UC_SQD }, { 0, RC_SQD } } },
	[IBV_QPS_SQD][IBV_QPS_RTS] = { true, { { 0, UD_RTS }, { 0, UC_RTS }, { 0, RC_RTS } } },
	[IBV_QPS_SQE][IBV_QPS_RTS] = { true, {
		{ 0, UD_RTS }, { 0, IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS }, { 0, 0 } } },
};
/* clang-format on */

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

static void name_attributes(struct user_error *user_error, const char *lead, uint32_t mask)
{
	for (; mask; mask &= mask - 1, lead = " |") {
		const struct flag_names name = qp_attribute_names(mask & -mask);

		user_error_append(user_error, "%s %s%s", lead, name.text[0] == '0' ? "" : "IBV_QP_",
				  name.text);
	}
}

int qp_transition_check(struct qp_transition transition, enum ibv_qp_type type, uint32_t mask)
{
	const struct rule *rule = find_rule(transition);
	const char *from = qp_state_name(transition.from);
	const char *to = qp_state_name(transition.to);
	const struct attributes *attributes;
	struct user_error user_error;
	uint32_t missing;
	uint32_t extra;

	if (!rule || (type != IBV_QPT_UD && type != IBV_QPT_UC && type != IBV_QPT_RC))
		return refuse(EINVAL, "a QP cannot go from %s to %s", from, to);
	attributes = &rule->by_type[type == IBV_QPT_RC ? RC : (type == IBV_QPT_UC ? UC : UD)];
	missing = attributes->required & ~mask;
	extra = mask & ~(attributes->required | attributes->optional | IBV_QP_STATE);
	if (!missing && !extra)
		return 0;
	refuse_input(&user_error, "%s to %s: attribute mask %#x", from, to, mask);
	name_attributes(&user_error, " lacks", missing);
	name_attributes(&user_error, missing ? ", and must drop" : " must drop", extra);
	return refuse(EINVAL, "modify_qp: %s", user_error.text);
}
