/* Receives, from their post until the device takes the next one. */
#pragma once

#include "check/queues.h"

struct receive {
	struct list link;
	const struct check_qp *queue;
	uint64_t wr_id;
	const struct stack *site;
	bool is_announced;
	struct ib_sge_list buffers;
	struct claim {
		struct iovec bytes; /* empty unless they are in the tree of posted buffers */
		const struct receive *receive;
	} claims[]; /* one for each SGE, and then the SGEs */
};

/* Starts a finding: "efa_0 QP 1, receive (wr_id ...): ". */
void receive_describe(const struct receive *receive, struct finding *finding);

void receives_drop(struct check_qp *qp);
void receives_forget_all(void);
