/* InfiniBand's QP state machine: which transitions exist, and which attributes each takes. */
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

struct qp_transition {
	enum ibv_qp_state from;
	enum ibv_qp_state to;
};

/* The transition that `attr` requests for a QP last put in state `current`, still unchecked. */
struct qp_transition qp_transition_of(const struct ib_uverbs_modify_qp *attr,
				      enum ibv_qp_state current);

/* Returns 0 or -EINVAL. */
int qp_transition_check(struct qp_transition transition, enum ibv_qp_type type, uint32_t mask);
