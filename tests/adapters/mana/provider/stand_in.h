/*
 * Replaces the driver for CQs and QPs, by answering those commands before verbsim sees them. The
 * test so learns where the provider's rings are and chooses their ids, and no device touches them.
 */
#pragma once

#include <rdma/ib_user_verbs.h>

#include "nic/mana/abi.h"

struct stand_in {
	/* The next answers. */
	int error; /* an errno, for one command */
	uint32_t cq_id;
	struct mana_rc_qp_reply qp_ids;

	/* The latest requests. */
	uint32_t cq_depth;
	struct mana_cq_request cq;
	struct mana_rc_qp_request
		qp; /* a UC QP's memory-management queue is MANA_RESPONDER_SQ here */
	struct mana_uc_qp_request uc_qp;
	struct ib_uverbs_modify_qp modify;

	unsigned modifies;
	int live_objects;
};

extern struct stand_in stand_in;
