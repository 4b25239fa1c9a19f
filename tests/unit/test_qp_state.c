/* The QP state machine takes the transitions and the attributes that ibv_modify_qp(3) lists. */
#include "nic/core/qp_state.h"
#include "support/suite.h"

enum {
	PORT = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
	PEER = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
};

static const struct step {
	enum ibv_qp_type type;
	enum ibv_qp_state to; /* from the state before it */
	uint32_t required;
} bring_up[] = {
	{ IBV_QPT_UD, IBV_QPS_INIT, PORT | IBV_QP_QKEY },
	{ IBV_QPT_UD, IBV_QPS_RTR, 0 },
	{ IBV_QPT_UD, IBV_QPS_RTS, IBV_QP_SQ_PSN },
	{ IBV_QPT_UC, IBV_QPS_INIT, PORT | IBV_QP_ACCESS_FLAGS },
	{ IBV_QPT_UC, IBV_QPS_RTR, PEER },
	{ IBV_QPT_UC, IBV_QPS_RTS, IBV_QP_SQ_PSN },
	{ IBV_QPT_RC, IBV_QPS_INIT, PORT | IBV_QP_ACCESS_FLAGS },
	{ IBV_QPT_RC, IBV_QPS_RTR, PEER | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER },
	{ IBV_QPT_RC, IBV_QPS_RTS,
	  IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
		  IBV_QP_TIMEOUT },
};

static int check(enum ibv_qp_type type, unsigned from, unsigned to, uint32_t mask)
{
	return qp_transition_check((struct qp_transition){ from, to }, type, mask | IBV_QP_STATE);
}

static void bringing_a_qp_up_needs_each_required_attribute(NO_STATE)
{
	for (const struct step *step = bring_up; step < bring_up + ARRAY_SIZE(bring_up); step++) {
		for (unsigned bit = 0; bit < 32; bit++) {
			uint32_t mask = step->required & ~(1U << bit);

			assert_int_equal(check(step->type, step->to - 1, step->to, mask),
					 mask == step->required ? 0 : -EINVAL);
		}
	}
}

static void an_attribute_of_another_type_or_step_is_refused(NO_STATE)
{
	assert_int_equal(check(IBV_QPT_UD, IBV_QPS_RTS, IBV_QPS_RTS, IBV_QP_QKEY), 0);
	assert_int_equal(check(IBV_QPT_RC, IBV_QPS_RTS, IBV_QPS_RTS, IBV_QP_QKEY), -EINVAL);
	assert_int_equal(check(IBV_QPT_RC, IBV_QPS_RTS, IBV_QPS_RTS, IBV_QP_MIN_RNR_TIMER), 0);
	assert_int_equal(check(IBV_QPT_UC, IBV_QPS_RTS, IBV_QPS_RTS, IBV_QP_MIN_RNR_TIMER),
			 -EINVAL);
	assert_int_equal(check(IBV_QPT_RC, IBV_QPS_SQD, IBV_QPS_SQD, IBV_QP_TIMEOUT), 0);
	assert_int_equal(check(IBV_QPT_RC, IBV_QPS_RTS, IBV_QPS_RTS, IBV_QP_TIMEOUT), -EINVAL);
	assert_int_equal(check(IBV_QPT_RC, IBV_QPS_RTS, IBV_QPS_ERR, IBV_QP_PORT), -EINVAL);
}

static void only_the_specifications_transitions_exist(NO_STATE)
{
	/* To RESET, INIT, RTR, RTS, SQD, SQE and ERR: with no attributes, or with some. */
	static const char *const exists[] = {
		[IBV_QPS_RESET] = "xa.....", [IBV_QPS_INIT] = "xxx...x", [IBV_QPS_RTR] = "x..a..x",
		[IBV_QPS_RTS] = "x..xx.x",   [IBV_QPS_SQD] = "x..xx.x",  [IBV_QPS_SQE] = "x..x..x",
		[IBV_QPS_ERR] = "x.....x",
	};

	for (unsigned from = 0; from < ARRAY_SIZE(exists); from++) {
		for (unsigned to = 0; to < ARRAY_SIZE(exists); to++) {
			uint32_t mask = exists[from][to] == 'a' ? bring_up[to - 1].required : 0;

			assert_int_equal(check(IBV_QPT_UD, from, to, mask),
					 exists[from][to] == '.' ? -EINVAL : 0);
		}
	}
}

static void unknown_states_and_types_are_refused(NO_STATE)
{
	assert_int_equal(check(IBV_QPT_RC, IBV_QPS_UNKNOWN, IBV_QPS_RESET, 0), -EINVAL);
	assert_int_equal(check(IBV_QPT_RC, IBV_QPS_RTS, 255, 0), -EINVAL);
	assert_int_equal(check(IBV_QPT_RAW_PACKET, IBV_QPS_RTS, IBV_QPS_RTS, 0), -EINVAL);
}

static void the_mask_says_which_states_the_caller_gave(NO_STATE)
{
	struct ib_uverbs_modify_qp attr = { .cur_qp_state = IBV_QPS_SQE, .qp_state = IBV_QPS_ERR };
	struct qp_transition transition = qp_transition_of(&attr, IBV_QPS_RTS);

	assert_true(transition.from == IBV_QPS_RTS && transition.to == IBV_QPS_RTS);
	attr.attr_mask = IBV_QP_CUR_STATE;
	transition = qp_transition_of(&attr, IBV_QPS_RTS);
	assert_true(transition.from == IBV_QPS_SQE && transition.to == IBV_QPS_SQE);
	attr.attr_mask = IBV_QP_STATE;
	transition = qp_transition_of(&attr, IBV_QPS_RTS);
	assert_true(transition.from == IBV_QPS_RTS && transition.to == IBV_QPS_ERR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(bringing_a_qp_up_needs_each_required_attribute),
		TEST(an_attribute_of_another_type_or_step_is_refused),
		TEST(only_the_specifications_transitions_exist),
		TEST(unknown_states_and_types_are_refused),
		TEST(the_mask_says_which_states_the_caller_gave),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
